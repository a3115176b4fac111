"""The commands, against a real daemon."""

import json
import time

import pytest

from cmape.cli import wording
from tests.cli import terminal
from tests.servers import free_port
from tests.service.daemons import cmape, configure, daemons  # noqa: F401
from tests.service.networks import CUT, add_flow, ring, route


@pytest.fixture
def start(daemons, tmp_path):  # noqa: F811
    return lambda scenario, **config: daemons(
        configure(tmp_path, scenario, **config), state=None, env={"LOGNAME": "noc"}
    )


def answer(daemon, *args, status=0):
    result = daemon.command(*args, "--json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def test_a_change_waits_for_approval_and_can_be_rejected_and_undone(start):
    daemon = start(ring(events=CUT), mode="approve")
    daemon.wait_for(lambda: daemon.items("changes", status="proposed"))
    assert "#1 flows-connected(video) proposed: reroute(video, [A>D>C])" in daemon.command("status").stdout
    assert route(daemon) == list("ABC")
    assert answer(daemon, "approve", 1)["status"] == "done"
    assert route(daemon) == list("ADC")

    asked = add_flow(daemon, "mail")
    assert (asked.status_code, asked.json()["reason"]) == (202, "change 2 waits for approval")
    assert "rejected by admin (noc)" in daemon.command("reject", 2).stdout
    again = daemon.command("approve", 2)
    assert (again.returncode, again.stderr) == (1, "cmape: change 2 is not waiting for approval\n")
    assert daemon.command("approve", 99).returncode == 2

    acts = [(act["who"], act["what"]) for act in answer(daemon, "history", "--acts")["items"]]
    assert acts == [("admin (noc)", "reject"), ("admin", "add flow"), ("admin (noc)", "approve")]
    assert [change["id"] for change in answer(daemon, "history", "--status", "done", "--since", "1h")["items"]] == [1]
    assert "[approved by admin (noc)]\n  recover(video) by detour" in daemon.command("history", 1).stdout


def test_many_proposals_are_decided_at_once_and_none_that_is_newer_than_asked(start, tmp_path, monkeypatch):
    flows = [{"name": f"f{number}", "from": "A", "to": "C", "rate": "100k"} for number in range(25)]
    daemon = start(ring(flows=flows), mode="approve")
    monkeypatch.chdir(tmp_path)
    run = terminal.cmape
    assert "did you mean 'A-B'?" in run("fail", "link", "B-A").err
    assert run("fail", "link", "A-B").out == "The link A-B has failed.\n"
    daemon.wait_for(lambda: "`cmape approve --all --through 25` lets these 25 run" in run("status").out)
    assert "and 5 more" in run("status").out

    for bad in ([], [1, "--all"], [1, "--through", 1], ["--all", "--intent", "nothing"]):
        assert run("approve", *bad).status == 2
    assert run("approve", "--all", "--intent", "flows-home").out == "No such change is proposed.\n"
    assert run("reject", "--all", "--through", 2).out == "Changes: 2 refused\n"
    assert run("approve", "--all", "--through", 24, "--json").json == {"changes": {"done": 22}, "setbacks": []}
    assert [change["id"] for change in daemon.items("changes", status="proposed")] == [25]
    assert sum(route(daemon, flow["name"]) == list("ADC") for flow in flows) == 22

    assert run("heal", "link", "A-B").status == 0
    daemon.wait_for(lambda: not daemon.items("changes", status="proposed"))
    terminal.edit(tmp_path / "cmape.yaml", "approve", "aprove")
    refused = run("reload")
    assert (refused.status, "did you mean 'approve'" in refused.err) == (2, True)


def test_a_drain_moves_traffic_without_loss_and_an_undo_moves_it_back(start):
    daemon = start(ring())
    assert answer(daemon, "drain", "link", "A-B")["state"] == "drained"
    assert route(daemon) == list("ADC")
    assert {write["values"].get("delivered", 2e6) for write in daemon.items("history/Flow/video")[:-1]} == {2e6}
    assert "is in service" in daemon.command("drain", "link", "A-B", "--back").stdout

    (moved,) = daemon.items("changes", intent="flows-off-drains")
    assert answer(daemon, "undo", moved["id"])["status"] == "undone"
    assert route(daemon) == list("ABC")

    window = answer(daemon, "drain", "node", "D", "--from", "1h", "--for", "30m")
    assert (window["state"], window["until"] - window["from"]) == ("scheduled", pytest.approx(1800))
    assert daemon.items("drains") == [window]
    assert daemon.command("drain", "node", "D", "--until", "2001-01-01").returncode == 2

    daemon.http.put("/api/v1/drains/node/D", json={"from": time.time() + 0.2, "duration": 0.5}).raise_for_status()
    daemon.wait_for(lambda: len(daemon.items("changes", subject="D", status="done")) == 2)
    assert daemon.items("drains") == []


def test_nothing_starts_during_a_pause_and_a_backup_brings_back_all_of_it(start, daemons):  # noqa: F811
    daemon = start(ring())
    assert "paused, by admin (noc)" in daemon.command("pause", "--reason", "fibre works").stdout
    assert add_flow(daemon, "mail").json()["reason"] == "the loop is paused"
    assert answer(daemon, "drain", "link", "A-B", status=1)["state"] == "draining"
    assert "did you mean 'flows-home'" in daemon.command("pause", "flows-hom").stderr
    assert answer(daemon, "backup", "monday.db")["bytes"] > 0
    assert daemon.command("restore", "monday.db").returncode == 2
    assert not daemon.items("changes")
    assert answer(daemon, "resume")["paused"] is None
    daemon.wait_for(lambda: route(daemon, "mail"))

    assert daemon.command("restore", "monday.db", "--state-dir", "copy").returncode == 0
    copy = daemons("cmape.yaml", state="copy")
    assert (copy.get("status")["paused"]["reason"], route(copy, "mail")) == ("fibre works", [])


def test_status_is_light_and_sends_no_token_to_an_address_that_is_not_its_daemons(start):
    daemon = start(ring())
    result = daemon.command("status", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "http.client" in imported) == (0, True)
    assert not imported & {"numba", "numpy", "sqlalchemy", "fastapi", "torch"}

    elsewhere = daemon.command("status", "--url", f"http://127.0.0.1:{free_port()}")
    assert (elsewhere.returncode, "there is no token for" in elsewhere.stderr) == (2, True)
    wrong = daemon.command("status", env={"CMAPE_TOKEN": "wrong"})
    assert (wrong.returncode, "does not know this token" in wrong.stderr) == (2, True)


def test_with_no_daemon_status_is_a_negative_answer(tmp_path):
    nothing = cmape("status", cwd=tmp_path)
    assert (nothing.returncode, "cmape run" in nothing.stderr) == (1, True)
    silent = cmape("status", "--url", f"127.0.0.1:{free_port()}", cwd=tmp_path, env={"CMAPE_TOKEN": "any"})
    assert (silent.returncode, "no daemon answers" in silent.stderr) == (1, True)


def test_control_characters_never_reach_the_terminal():
    act = {"at": 0, "who": "a\x1b[2J", "what": "pause", "target": "b\nc\u202e", "detail": {}}
    assert list(wording.acts({"items": [act]}))[1] == r"1970-01-01T00:00:00Z  a\x1b[2J  pause b\nc\u202e"
