"""Starting, stopping, restarting and reloading a real process."""

import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.servers import require
from tests.service.daemons import cmape, configure, document, write
from tests.service.networks import CUT, add_flow, ring, route

EXAMPLES = Path(__file__).parents[2] / "examples"


def refused(result, words):
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1), result.stderr
    assert words in result.stderr


def test_the_demo_decides_keeps_its_state_private_and_has_sound_metrics(daemons, tmp_path):
    daemon = daemons(state=None)
    daemon.wait_for(lambda: re.search(r"Z #1 [\w-]+\(", daemon.log), 20)
    state = tmp_path / ".cmape" / "demo"
    assert stat.S_IMODE(state.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in state.iterdir()} == {0o600}
    assert "1P2L" in daemon.command("status").stdout

    daemon.wait_for(lambda: daemon.metric("cmape_learning_rewards_total"))
    text = daemon.http.get("/metrics").text
    lint = subprocess.run([require("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
    assert all(sample.name.startswith("cmape_") for sample in daemon.samples())

    assert daemon.stop(signal.SIGINT) == 0
    assert not re.search("Traceback|GET /|error:", daemon.log)
    assert daemon.command("status").returncode == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_goes_on_where_it_stopped_with_what_it_learned(daemons, tmp_path, number):
    shutil.copytree(EXAMPLES / "services", tmp_path, dirs_exist_ok=True)
    breaks = [{"every": "0.2s", "for": {"service": "Service"}, "set": {"service.healthy": False}}]
    objects = {"Service": {f"s{n}": {"load": 0.2} for n in range(5)}}
    write(tmp_path / "scenario.yaml", document("Scenario", "quick", objects=objects, events=breaks))
    daemon = daemons("cmape.yaml")
    daemon.wait_for(lambda: daemon.metric("cmape_learning_rewards_total") >= 5)
    daemon.post("pause", reason="for the night")
    last, token = daemon.get("changes", limit=1)["items"][0]["id"], daemon.token
    assert daemon.stop(number) == (0 if number == signal.SIGTERM else -number)

    daemon.start()
    assert daemon.token == token
    assert daemon.get("status")["paused"]["reason"] == "for the night"
    assert daemon.metric("cmape_paused") == 1
    daemon.post("resume")
    daemon.wait_for(lambda: daemon.get("changes", limit=1)["items"][0]["id"] > last)
    assert sum(option["tries"] for option in daemon.get(f"changes/{last + 1}")["decision"]["weighed"]) >= 5


def test_time_does_not_go_back_at_a_restart_on_an_earlier_clock(daemons, tmp_path):
    daemon = daemons(configure(tmp_path, ring()))
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "cmape.db")) as database, database:
        ((row, body),) = [
            (r, b) for r, b in database.execute("SELECT rowid, body FROM memory") if json.loads(b)[0] == "clock"
        ]
        later = json.loads(body)[1] + 86400
        text = json.dumps(["clock", later])
        database.execute(
            "UPDATE memory SET body = ? WHERE rowid = ?",
            [type(body)(text, "ascii") if isinstance(body, bytes) else text, row],
        )
    daemon.start()
    assert add_flow(daemon, "new").status_code == 201
    assert daemon.get("changes")["items"][0]["at"] >= later
    assert daemon.metric("cmape_clock_ahead_seconds") == pytest.approx(86400, abs=200)


def test_a_broken_reload_changes_nothing_and_the_next_good_one_takes_effect(daemons, tmp_path):
    def intent(name, ensure):
        return document("Intent", name, **{"for": {"flow": "Flow"}}, ensure=ensure, by="recover(flow)")

    def names():
        return [each["name"] for each in daemon.items("intents")]

    policy = write(tmp_path / "policy.yaml", intent("first", "flow.connected"))
    daemon = daemons(configure(tmp_path, ring(events=CUT), policies=["policy.yaml"]))
    daemon.wait_for(lambda: route(daemon) == list("ADC"))
    assert daemon.http.post("/-/reload").json() == {"reloaded": True, "needs_restart": []}

    write(policy, intent("second", "flow.conected"))
    answer = daemon.http.post("/-/reload")
    assert answer.status_code == 422
    assert re.search(r"policy.yaml:\d+:\d+: .*did you mean 'connected'", answer.json()["detail"])
    assert (names(), daemon.metric("cmape_config_last_reload_successful")) == (["first"], 0)
    assert daemon.get("status")["reload_error"] == answer.json()["detail"]
    assert add_flow(daemon, "meanwhile").status_code == 201

    write(policy, intent("third", "flow.connected"))
    configure(tmp_path, ring(events=CUT), policies=["policy.yaml"], lease="20s")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(lambda: "reloaded by SIGHUP; a restart is needed for lease" in daemon.log)
    assert (names(), daemon.metric("cmape_config_last_reload_successful")) == (["third"], 1)
    assert not [sample for sample in daemon.samples() if sample.labels.get("intent") == "first"]
    assert (route(daemon), len(daemon.items("changes"))) == (list("ADC"), 2)
    reloads = [act["detail"]["reloaded"] for act in daemon.items("acts") if act["what"] == "reload"]
    assert reloads == [True, False, True]


def test_a_port_in_use_is_one_message_and_nothing_is_made(tmp_path):
    config = configure(tmp_path, ring())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cmape("run", config, "--listen", f"127.0.0.1:{taken.getsockname()[1]}", cwd=tmp_path)
    refused(result, "address already in use")
    assert sorted(os.listdir(tmp_path)) == ["cmape.yaml", "scenario.yaml"]


def test_a_state_folder_that_cannot_be_written_is_one_message(tmp_path):
    result = cmape("run", configure(tmp_path, ring()), "--listen", ":0", "--state-dir", "cmape.yaml/x", cwd=tmp_path)
    refused(result, "cannot write the state folder cmape.yaml/x")


def test_a_second_daemon_on_one_sqlite_file_is_refused_and_the_first_goes_on(daemons, tmp_path):
    daemon = daemons(configure(tmp_path, ring(), database="sqlite:///own.db"), state=None)
    for options in ([], ["--state-dir", "other/state"]):
        refused(cmape("run", "cmape.yaml", "--listen", ":0", *options, cwd=tmp_path), f"writing to {tmp_path}/own.db")
    assert not (tmp_path / "other").exists()
    assert daemon.command("status").returncode == 0


def test_while_the_database_is_locked_nothing_is_acknowledged_and_then_it_recovers(daemons, tmp_path):
    daemon = daemons(configure(tmp_path, ring()))
    with closing(sqlite3.connect(daemon.state / "cmape.db", timeout=30)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        assert add_flow(daemon, "unsure").status_code == 503
        assert "database is locked" in daemon.http.get("/-/ready").text
        assert add_flow(daemon, "never").status_code == 503
        assert daemon.http.get("/-/healthy").status_code == 200
        assert daemon.metric("cmape_errors_total", kind="database") == 1
    daemon.wait_for(lambda: daemon.ready)
    assert add_flow(daemon, "unsure").status_code == 201
    assert sorted(flow["name"] for flow in daemon.items("flows")) == ["unsure", "video"]


def test_on_postgresql_a_standby_takes_over_and_the_old_leader_writes_nothing(daemons, tmp_path, postgres):
    config = configure(tmp_path, ring(), database={"env": "DATABASE"}, lease="3s")
    first = daemons(config, env={"DATABASE": postgres.url})
    second = daemons(config, ready=False, state="second", env={"DATABASE": postgres.url})
    assert add_flow(first, "before").status_code == 201
    second.wait_for(lambda: second.get("status")["phase"] == "standby")
    assert (second.ready, add_flow(second, "early").status_code, second.metric("cmape_leader")) == (False, 503, 0)
    assert len(second.items("changes")) == 1

    first.process.send_signal(signal.SIGSTOP)
    second.wait_for(lambda: second.ready)
    assert add_flow(second, "after").status_code == 201
    first.process.send_signal(signal.SIGCONT)
    assert add_flow(first, "late").status_code == 503
    first.wait_for(lambda: first.get("status")["phase"] == "standby")

    assert second.stop() == 0
    first.wait_for(lambda: first.ready)
    assert sorted(flow["name"] for flow in first.items("flows")) == ["after", "before", "video"]
    assert first.get("flows/after")["delivered"] == 1000
    assert [change["subject"] for change in first.items("changes")] == [["after"], ["before"]]

    postgres.stop()
    first.wait_for(lambda: not first.ready)
    seen = [first.http.get(path).text for path in ("/metrics", "/-/ready", "/api/v1/status", "/api/v1/acts")]
    postgres.start()
    first.wait_for(lambda: first.ready)
    assert postgres.password not in "".join([*seen, first.log, second.log])
