import signal

from tests.cli.terminal import cmape, edit
from tests.rig import HEALTHY, SERVICES, fails, merged
from tests.service.daemons import configure, daemons, document, write  # noqa: F401


def test_a_daemon_is_questioned_while_it_runs_and_after_it_was_killed(tmp_path, daemons, monkeypatch):  # noqa: F811
    intents = [document("Intent", "healthy", **merged(HEALTHY))]
    own = write(tmp_path / "own.yaml", document("Domain", "own", **merged(SERVICES)), *intents)
    daemon = daemons(configure(tmp_path, fails("db", at=0.2), mode="approve", domains=["own.yaml"]))
    monkeypatch.setenv("CMAPE_STATE_DIR", str(daemon.state))
    daemon.wait_for(lambda: daemon.items("changes"))
    assert "change 1 waits for approval" in cmape("explain", "healthy").out
    assert cmape("approve", 1).status == 0
    daemon.wait_for(lambda: daemon.get("changes/1/explanation")["outcome"]["restored"])

    live = cmape("explain", 1, "--json").json
    assert [each["chosen"] for each in live["methods"]] == [True, False]
    assert "The decisions are the same: 1 change." in cmape("replay", 1).out
    assert cmape("replay", "--from", "1h", "--json").json["same"]
    edit(own, "cost: 3", "cost: 0.5")
    remote = cmape("replay", 1, "--url", daemon.url)
    assert (remote.status, "+ #1" in remote.out, "fail_over(db)" in remote.out) == (1, True, True)
    assert daemon.post("replays", change=1, recorded=True).json()["same"]
    for body in ({}, {"change": 9}, {"change": 1, "from": 0}, {"from": 5, "until": 4}, {"from": 1, "until": 2}):
        assert daemon.post("replays", **body).status_code == 422
    for args in (["helthy"], [9], [1, "--subject", "db"], ["healthy", "--subject", "x"]):
        assert cmape("explain", *args).status == 2

    daemon.stop(signal.SIGKILL)
    assert cmape("explain", "#1", "--json").json == live
    assert cmape("explain", "healthy").status == 1
    assert cmape("replay", 1).out == remote.out
    assert cmape("replay", 1, "--export", tmp_path / "incident.yaml").status == 0
    assert cmape("check", tmp_path / "incident.yaml", "--json").json["tests"][0]["failure"] is None
    assert "never overwrites" in cmape("replay", 1, "--export", tmp_path / "incident.yaml").err
