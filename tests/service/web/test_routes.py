"""Logging in, and the routes that the page polls."""

import re
import time

import pytest

from cmape.contracts import Experience, Option
from cmape.service.api import logins
from cmape.service.settings import Token
from cmape.service.web.curves import curve
from tests.service.web.sites import NODES, READER, code_for

pytestmark = pytest.mark.xdist_group("web")


def ask(daemon, method, path, secret):
    return daemon.http.request(method, f"/api/v1/{path}", headers={"Authorization": f"Bearer {secret}"})


def test_the_page_needs_no_token_and_nothing_else_is_served_beside_it(daemon):
    anyone = {"Authorization": ""}
    answer = daemon.http.get("/", headers=anyone)
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert answer.headers["referrer-policy"] == "no-referrer"
    for path in ("/web/page.py", "/web/..%2Fpage.py", "/web/%2E%2E/api/v1/status", "/web/"):
        assert daemon.http.get(path, headers=anyone).status_code == 404
    for path in ("map", "overview", "timeline", "profit", "caller", "curve"):
        assert daemon.http.get(f"/api/v1/web/{path}", headers=anyone).status_code == 401


def test_the_commands_link_buys_one_session_which_names_its_user_and_cannot_prolong_itself(daemon):
    printed = daemon.command("web", env={"LOGNAME": "noc.1"}).stdout
    code = re.fullmatch(rf"{daemon.url}/#login=(\S+)\n", printed)[1]
    assert ask(daemon, "GET", "status", code).status_code == 401
    session = ask(daemon, "POST", "sessions", code).json()["session"]
    assert ask(daemon, "GET", "web/caller", session).json() == {"name": "admin (noc.1)", "writes": True}
    refused = [("sessions", code), ("sessions", session), ("logins", session)]
    assert [ask(daemon, "POST", *each).status_code for each in refused] == [401, 401, 403]


def test_no_link_goes_into_a_log_that_is_kept_unless_it_is_asked_for(plain_daemon):
    assert ("#login" in plain_daemon.log, "`cmape web`" in plain_daemon.log) == (False, True)


def test_a_readers_session_only_reads(daemon):
    session = ask(daemon, "POST", "sessions", code_for(daemon, READER)).json()["session"]
    assert ask(daemon, "GET", "web/overview", session).status_code == 200
    assert {ask(daemon, "POST", path, session).status_code for path in ("pause", "simulation")} == {403}


def test_codes_and_sessions_end_with_time_or_with_their_token_and_cannot_be_edited(monkeypatch):
    token, replaced, codes = Token("admin", True, b"one"), Token("admin", True, b"two"), logins.Codes()
    code, session = codes.make(logins.Caller(token)).encode(), logins.session_for(logins.Caller(token)).encode()
    assert logins.holder_of(session, [replaced, token]).token == token
    assert (logins.holder_of(session, [replaced]), codes.spend(code, [replaced])) == (None, None)
    assert logins.holder_of(b"9" + session, [token]) is None
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + logins.CODE_SECONDS + 1)
    assert (codes.spend(code, [token]), bool(logins.holder_of(session, [token]))) == (None, True)
    monkeypatch.setattr(time, "time", lambda: now + 13 * 3600)
    assert logins.holder_of(session, [token]) is None


def test_a_simulated_node_fails_and_heals_on_request_and_the_audit_trail_says_who_asked(daemon, plain_daemon):
    for up, down in [(False, [1]), (True, [])]:
        assert daemon.post("simulation", kind="node", name=NODES[1], up=up).status_code == 200
        assert daemon.get("web/overview")["network"]["nodes"]["down"] == down
    act = daemon.get("acts")["items"][0]
    assert (act["who"], act["what"], act["target"]) == ("admin", "heal node", NODES[1])
    assert daemon.post("simulation", kind="link", name="nowhere", up=False).status_code == 404
    assert daemon.post("simulation", kind="link", name="left", up="no").status_code == 422
    assert plain_daemon.post("simulation", kind="link", name="left", up=False).status_code == 404


def test_a_poll_gets_the_changes_that_moved_since_its_mark_or_is_told_that_they_are_not_known(daemon):
    mark = daemon.get("web/overview")["mark"]
    daemon.post("slices", name="polled", tenant="t", sst=3, duration="1m", price=0)
    later = daemon.get("web/overview", mark=mark)
    assert [each["status"] for each in later["moved"] if each["subject"] == ["polled"]][-1] == "done"
    assert not [each for each in daemon.get("web/overview", mark=later["mark"])["moved"] if "polled" in each["subject"]]
    assert [daemon.get("web/overview", mark=mark + gap)["moved"] for gap in (-1000, 1000)] == [None, None]


def test_the_baseline_is_what_the_planners_choice_really_earns_there_and_not_what_the_twin_promises():
    def lesson(busy, choice, reward, change=1):
        notes = {"planner": ["restart", 9.0]} if change else {}
        return Experience(0, 0.0, "healthy", change, [busy], Option(choice, 0.0), reward), notes

    tried = [lesson(True, "restart", -1), lesson(True, "restart", 3), lesson(False, "restart", 9)]
    shown = curve([*tried, lesson(True, "fail_over", 7), lesson(False, "fail_over", 7), lesson(True, "idle", 0, None)])
    assert shown["reward"] == [-1, 3, 9, 7, 7, 0]
    assert shown["baseline"] == [-1, 3, 9, 1, 9, None]
    assert shown["differs"] == [False, False, False, True, True, False]
