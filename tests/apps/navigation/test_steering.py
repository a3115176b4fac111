import numpy as np
import pytest
import yaml

from cmape import catalogue
from cmape.apps.navigation.gauges import GAUGES
from cmape.errors import InputError
from cmape.experiments.studies.navigation import tasks
from tests.apps.navigation.courses import compiled_times
from tests.cli.terminal import cmape
from tests.rig import Rig, merged

EVADE = yaml.safe_load(catalogue.shipped_files("scenarios")["navigation"].read_text())["spec"]
DIRECT, DETOUR = (route.split() for route in tasks.TASKS[tasks.EVADE].routes)
SEND = {"every": 1, "for": {"sender": "Sender"}, "set": {"sent": "sender.sent + 1"}}
DIAMOND = """
uses: [navigation]
topology:
  links:
    - {between: [A, B], delay: 1ms}
    - {between: [B, D], delay: 1ms}
    - {between: [A, C], delay: 2ms}
    - {between: [C, D], delay: 2ms}
objects:
  Sender:
    it: {source: A, target: D, bytes: 10M}
"""
LOADED = {"flows": [{"name": "load", "from": "B", "to": "D", "rate": "9.5G"}]}


def diamond(folder, *events, sender=None, more=None, **files):
    own = {"events": [SEND, *events], "objects": {"Sender": {"it": sender or {}}}}
    return Rig(folder, merged(DIAMOND, own, more or {}), **files)


def way(rig, until):
    return "".join(rig.run(until).true("Sender", "it", "path"))


def test_the_loop_learns_the_published_routes_by_the_same_decisions_as_the_study(tmp_path):
    rig, cases, times, paths = Rig(tmp_path, EVADE), [], [], []
    for second in range(1, 41):
        cases.append(int(rig.run(second).true("Flow", "west", "rate") > 0))
        times.append(rig.true("Sender", "nysernet", "completion"))
        paths.append(rig.true("Sender", "nysernet", "path"))
    assert times == pytest.approx(compiled_times(tasks.course(tasks.EVADE), np.array(cases))[0].tolist())
    assert paths[20:] == [[DIRECT, DETOUR][case] for case in cases[20:]]
    assert len(rig.changes()) < 8


def test_simulate_keeps_small_flows_on_the_loaded_link_and_sends_large_ones_round():
    senders = cmape("simulate", "navigation-differentiate", "--json").json["objects"]["Sender"]
    assert [" ".join(each["path"]) for each in senders.values()] == list(tasks.TASKS[tasks.DIFFERENTIATE].routes)
    assert sum(each["finished"] for each in senders.values()) == 300


def test_what_was_learned_survives_a_crash(tmp_path):
    rig = diamond(tmp_path, more=LOADED)
    assert [way(rig, 1), way(rig, 5)] == ["ABD", "ACD"]
    changes, timings = len(rig.changes()), rig.believed("Sender", "it", "timings")
    rig.restart(same_network=False)
    assert rig.believed("Sender", "it", "timings") == timings
    assert [way(rig, second) for second in (6, 7, 8)] == ["ACD"] * 3
    assert len(rig.changes()) == changes


def test_a_route_is_tried_again_once_its_congestion_has_faded_from_memory(tmp_path):
    rig = diamond(tmp_path, {"at": 3.5, "flow": "load", "set": {"rate": 0}}, sender={"memory": 5}, more=LOADED)
    assert [way(rig, 6), way(rig, 40)] == ["ACD", "ABD"]


def test_the_load_of_flows_that_routers_forward_counts_too(tmp_path):
    assert way(diamond(tmp_path, more=LOADED | {"topology": {"forwarding": "igp"}}), 3) == "ACD"


def test_large_flows_take_the_wide_route_from_the_start(tmp_path):
    thin = {"at": 0, "link": "B-D", "set": {"capacity": "1 Gbit/s"}}
    assert [way(diamond(tmp_path, thin, sender={"bytes": size}), 1) for size in ("10M", "10k")] == ["ACD", "ABD"]


def test_flows_keep_off_dead_switches_and_every_one_is_counted(tmp_path):
    fail = [{"at": at, "node": node, "set": {"up": False}, "lasting": 4} for at, node in ((1.5, "B"), (3.5, "C"))]
    rig = diamond(tmp_path, *fail)
    assert [way(rig, second) for second in range(1, 7)] == ["ABD", "ACD", "ACD", "A", "A", "ABD"]
    assert [rig.believed("Sender", "it", name) for name in ("sent", "finished", "dropped")] == [6, 4, 2]
    assert [dict(gauge.read(rig.loop.facts)) for gauge in GAUGES] == [
        {("finished",): 4, ("dropped",): 2},
        {("it",): pytest.approx(0.011)},
        {("steered",): 1, ("unsteered",): 0},
    ]


def test_a_deleted_link_takes_its_routes_with_it(tmp_path):
    assert way(diamond(tmp_path, {"at": 1.5, "link": "B-D", "delete": "link"}), 2) == "ACD"


def test_a_drained_switch_is_used_only_when_there_is_no_other_way(tmp_path):
    cut = {"at": 1.5, "link": "C-D", "set": {"up": False}}
    rig = diamond(tmp_path, cut, more={"objects": {"Node": {"B": {"drained": True}}}})
    assert [way(rig, 1), way(rig, 2)] == ["ACD", "ABD"]


def test_in_shadow_mode_flows_keep_to_the_shortest_path(tmp_path):
    rig = diamond(tmp_path, more=LOADED, config="{mode: shadow}")
    assert way(rig, 5) == "ABD"
    assert {change.status for change in rig.changes()} == {"shadowed"}


def test_a_sender_keeps_to_the_routes_that_it_is_given(tmp_path):
    assert way(diamond(tmp_path, sender={"via": [["A", "C", "D"]]}), 3) == "ACD"


@pytest.mark.parametrize(
    ("sender", "message"),
    [
        ({"via": [["A", "D"]]}, "crosses a missing link: there is none between A and D"),
        ({"via": [["A", "B"]]}, "does not lead from A to D"),
        ({"via": [["A", "B", "A", "C", "D"]]}, "has a loop"),
        ({"target": "A"}, "both its source and its target"),
        ({"target": "island"}, "cannot reach island"),
        ({"bytes": 0}, "`bytes` of at least 1"),
        ({"memory": 0}, "`memory` of at least 1"),
    ],
)
def test_an_impossible_sender_is_refused_with_the_cause(tmp_path, sender, message):
    with pytest.raises(InputError, match=f"Sender 'it' .*{message}"):
        diamond(tmp_path, sender=sender, more={"objects": {"Node": {"island": {}}}})


@pytest.mark.parametrize("edit", [{"target": 'Node["C"]'}, {"via": '[[Node["A"], Node["C"], Node["D"]]]'}])
def test_a_steering_that_no_longer_fits_its_sender_carries_no_flow(tmp_path, edit):
    event = {"at": 2.5, "for": {"sender": "Sender"}, "set": edit}
    rig = diamond(tmp_path, {"at": 1.5, "node": "C", "set": {"up": False}}, event).run(5)
    assert [rig.true("Sender", "it", name) for name in ("finished", "dropped")] == [2, 3]
