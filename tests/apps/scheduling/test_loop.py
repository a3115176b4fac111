import numpy as np
import pytest
import yaml

from cmape.apps.scheduling.bursts import Bursts
from cmape.apps.scheduling.gauges import GAUGES
from cmape.apps.scheduling.model import window_seed
from cmape.apps.scheduling.reading import MOST_SENDS, installed, slotted
from cmape.errors import InputError
from tests.apps.scheduling.fabrics import GRID, RULES
from tests.cli.terminal import ROOT, cmape
from tests.rig import Rig, document, merged

BRIEF = (
    "objects: {Scheduler: {learned: {rounds: 0}, learned-neighbours: {rounds: 0}, rollouts: {rounds: 0, futures: 4}}}"
)
# Three flows meet at the port from B to C: one from afar, and two that enter at B.
FORK = """
uses: [scheduling]
topology:
  links:
    - {name: A-B, between: [A, B], capacity: 10G}
    - {name: B-C, between: [B, C], capacity: 1G}
    - {name: C-D, between: [C, D], capacity: 2.5G}
flows:
  - {name: far, from: A, to: D, rate: 400M}
  - {name: near, from: B, to: C, rate: 400M}
  - {name: small, from: B, to: C, rate: 30M}
"""


def fork(folder, *more):
    return Rig(folder, merged(FORK, BRIEF, *more))


def fabric_of(rig):
    return slotted(rig.loop.facts, 1).fabric


def test_the_shipped_scenario_installs_the_planner_and_measures_what_its_kernels_give(tmp_path):
    scenario = yaml.safe_load((ROOT / "scenarios/scheduling.yaml").read_text())["spec"]
    rig = Rig(tmp_path, merged(scenario, "objects: {Scheduler: {learned: {rounds: 0}}}")).run(1)
    world, fabric = rig.simulation.backend.world, fabric_of(rig)
    assert rig.true("Fabric", "switches", "scheduler") == "rollouts"
    bursts = Bursts.draw(fabric, 20, window_seed(world, 1))
    found = bursts.play(installed(world, 1, fabric))
    measured = [rig.believed("Fabric", "switches", name) for name in ("max_latency", "jain_all", "bound")]
    assert measured == [found.latency.mean(), found.jain_all.mean(), bursts.bound().mean()]
    assert rig.believed("Flow", "f1", "max_latency") == found.worst[:, 0].mean()
    assert found.latency.mean() < bursts.play(RULES["med-ha"]).latency.mean()
    ours, papers = (Bursts.draw(each, 50, 0).play(RULES["med-ha"]) for each in (fabric, GRID))
    assert np.array_equal(ours.jain_all, papers.jain_all)


def test_links_of_any_speed_and_flows_of_any_rate_become_slots(tmp_path):
    fabric = fabric_of(fork(tmp_path))
    assert fabric.widths[:3] == (10, 1, 2.5)
    assert [route.packets for route in fabric.routes] == [8, 8, 0.6]
    assert np.diff(fabric.wiring().first_queue).tolist() == [1, 3, 1, 1, 1]


def test_flows_with_one_ingress_share_a_queue(tmp_path):
    fabric = fabric_of(fork(tmp_path, "objects: {Flow: {near: {ingress: rack}, small: {ingress: rack}}}"))
    assert np.diff(fabric.wiring().first_queue).tolist() == [1, 2, 1, 1, 1]


def test_a_burst_stays_small_beside_a_very_slow_link(tmp_path):
    links = [{"between": ["A", "B"], "capacity": "400G"}, {"between": ["B", "C"], "capacity": "1M"}]
    flows = [{"from": "A", "to": "B", "rate": "300G"}, {"from": "A", "to": "C", "rate": "1T"}]
    assert fabric_of(fork(tmp_path, {"topology": {"links": links}, "flows": flows})).sends <= MOST_SENDS + 1


def test_each_window_gets_one_change_and_other_bursts(tmp_path):
    rig = fork(tmp_path).run(1)
    first = rig.believed("Fabric", "switches", "jain_all")
    assert rig.run(700).story() == [(at, "done", "install") for at in (0, 300, 600)]
    assert rig.believed("Fabric", "switches", "jain_all") != first
    latency, _, used = (gauge.read(rig.loop.facts) for gauge in GAUGES)
    assert latency["measured",] >= latency["bound",] >= 4
    assert [name for (name,), on in used.items() if on] == [rig.true("Fabric", "switches", "scheduler")] != ["fifo"]


def test_a_window_lasts_a_second_at_least(tmp_path):
    rig = fork(tmp_path, "objects: {Fabric: {switches: {window: 0, sees: port}}}").run(2.5)
    assert rig.story() == [(at, "done", "install") for at in (0, 1, 2)]


def test_a_scheduler_is_replaced_at_once_when_the_switches_lose_sight_of_what_it_needs(tmp_path):
    keen = "objects: {Scheduler: {rollouts: {overhead: -1}}}"
    rig = fork(tmp_path, keen, {"events": [{"at": 10, "for": {"fabric": "Fabric"}, "set": {"sees": "'port'"}}]}).run(9)
    assert rig.true("Fabric", "switches", "scheduler") == "rollouts"
    assert rig.true("Scheduler", rig.run(11).true("Fabric", "switches", "scheduler"), "needs") == "port"


def test_no_packet_crosses_a_dead_switch(tmp_path):
    events = [{"at": 10, "node": "D", "set": {"up": False}}, {"at": 20, "node": "B", "set": {"up": False}}]
    rig = fork(tmp_path, {"events": events}).run(15)
    assert {port.switch for port in fabric_of(rig).ports} == {"B", "C"}
    assert rig.believed("Flow", "far", "max_latency") == 0 < rig.believed("Flow", "near", "max_latency")
    assert rig.run(400).believed("Fabric", "switches", "max_latency") == 0
    assert not rig.simulation.result().summary["errors"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("objects: {Flow: {far: {paths: [{nodes: [A, D], links: [A-B], share: 1}]}}}", "from A to D, and the link A-B"),
        ("objects: {Fabric: {switches: {sees: neighbors}}}", "did you mean 'neighbours'"),
        ("objects: {Fabric: {switches: {slots: 0}}}", "slots: 0, which must be from 1"),
        ("objects: {Fabric: {mine: {}}}", "one Fabric, 'switches'"),
        ("objects: {Scheduler: {mine: {ahead: -1}}}", "must say `needs: neighbours`"),
        ("objects: {Node: {C: {exit_capacity: 0}}}", "needs an exit_capacity"),
        ("topology: {forwarding: igp}", "no route to schedule on"),
    ],
)
def test_what_cannot_be_scheduled_is_refused_with_its_cause(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        fork(tmp_path, more)


def test_the_command_names_the_place_of_a_route_over_a_missing_link(tmp_path):
    flows = [{"from": "A", "to": "C", "rate": "1M", "via": ["A-C"]}]
    (file := tmp_path / "mine.yaml").write_text(
        yaml.safe_dump(document("Scenario", "mine", merged(FORK, {"flows": flows})))
    )
    run = cmape("simulate", file)
    assert run.status == 2
    assert "mine.yaml:" in run.err
    assert "unknown link 'A-C'" in run.err
