import os
import subprocess
from pathlib import Path

import pytest

from cmape.lab import sandbox
from tests.cli.terminal import COMMAND, cmape
from tests.lab.rig import flow, links, require_lab, steadily, write_scenario
from tests.servers import wait_for

RING = links("A-B", "B-C", "C-D", "D-A", capacity="1 Gbit/s")


def processes_with(mark):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            found += [folder.name] * (mark.encode() in (folder / "environ").read_bytes())
        except OSError:
            continue
    return found


def test_a_scenario_is_played_with_real_packets_and_reported_as_a_simulation_is(tmp_path, monkeypatch):
    require_lab()
    monkeypatch.setenv("CMAPE_STATE_DIR", str(tmp_path / "real"))
    flows = [flow("video", "A-B", "B-C", rate="100 Mbit/s"), flow("cut off", rate="20 Mbit/s", ends="DB")]
    events = [
        {"at": "0.5s", "flow": "video", "set": {"rate": "200 Mbit/s"}},
        {"at": "1s", "node": "B", "set": {"up": "false"}},
        {"at": "1s", "link": "C-D", "set": {"delay": "5 ms"}},
    ]
    path, _ = write_scenario(tmp_path, topology=RING, flows=flows, events=events, duration="8s")
    simulated = cmape("simulate", path, "--json").json

    def plays_alike():
        run = cmape("lab", path, "--json")
        if run.status:
            pytest.fail(run.err)
        print(run.out, run.err)
        check_alike(run.json, simulated)

    steadily(plays_alike, attempts=3)
    assert not (tmp_path / "real").exists()


def check_alike(real, simulated):
    for name, ours in real["flows"].items():
        theirs = simulated["flows"][name]
        assert ours["paths"] == theirs["paths"]
        assert (ours["rate"], ours["delivered"]) == pytest.approx((theirs["rate"], theirs["delivered"]), rel=0.1)
    assert real["flows"]["cut off"]["outage_seconds"] > 5 > 3 > real["flows"]["video"]["outage_seconds"]
    for name, link in simulated["links"].items():
        assert real["links"][name] == {
            "up": "B" not in name,
            "utilisation": pytest.approx(link["utilisation"], abs=0.1),
        }
    recoveries = [c for c in real["changes"] if (c["intent"], c["subject"]) == ("flows-connected", ["video"])]
    assert [(c["status"], c["at"] >= 1, c["steps"][0]["action"]) for c in recoveries] == [("done", True, "reroute")]
    assert real["summary"]["skipped"] == ["Link.delay"]
    assert real["summary"]["overruns"] <= sum(each["lost"] for each in real["flows"].values())


def test_a_lab_that_is_killed_leaves_no_process_and_no_file(tmp_path):
    require_lab()
    path, _ = write_scenario(tmp_path, topology=RING)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*COMMAND, "lab", path], cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL) as lab:
        try:
            # The command, unshare, the keeper, the daemon and both of Open vSwitch's.
            wait_for(lambda: len(processes_with(f"TMPDIR={tmp_path}")) >= 6)
        finally:
            lab.kill()
    wait_for(lambda: not processes_with(f"TMPDIR={tmp_path}"))
    assert os.listdir(tmp_path) == ["scenario.yaml"]


def test_every_missing_program_is_named_with_its_package(tmp_path, monkeypatch):
    pytest.importorskip("os_ken")
    monkeypatch.setattr(sandbox, "search_path", lambda: str(tmp_path))
    run = cmape("lab", write_scenario(tmp_path, topology=RING)[0])
    assert run.status == 2
    assert all(word in run.err for word in ("ovs-vswitchd", "ethtool", "apt-get install", "openvswitch-switch"))


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({}, "a topology of 1 to 250 nodes"),
        ({"topology": RING, "events": [{"every": "1s", "link": "A-B", "set": {"up": "true"}}]}, "repeats for ever"),
        ({"topology": RING, "flows": [flow(f"f{n}") for n in range(501)]}, "up to 500 flows"),
    ],
)
def test_a_scenario_that_the_lab_cannot_play_is_refused(tmp_path, scenario, cause):
    require_lab()
    run = cmape("lab", write_scenario(tmp_path, **scenario)[0])
    assert (run.status, cause in run.err) == (2, True)
