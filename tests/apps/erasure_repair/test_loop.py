import math

import pytest
import yaml

from cmape import catalogue
from cmape.apps.erasure_repair.gauges import GAUGES
from tests.cli.terminal import cmape
from tests.rig import Rig, document, merged

# Three hosts behind the switch `far` reach the requester `r` by `left` or `right`. A block takes 1 s at 1 Gbit/s.
WIRES = ["a far", "b far", "c far", "far left", "far right", "left r", "right r"]
DIAMOND = {
    "uses": ["erasure-repair"],
    "duration": 30,
    "topology": {"capacity": "1G", "links": [{"between": wire.split()} for wire in WIRES]},
    "objects": {"Repair": {"x": {"requester": "r", "survivors": ["a", "b", "c"], "k": 2, "m": 2, "megabytes": 125}}},
}


def diamond(events=(), flows=(), **repair):
    return merged(DIAMOND, {"objects": {"Repair": {"x": repair}}, "events": list(events), "flows": list(flows)})


def down(node, at, **more):
    return {"at": at, "node": node, "set": {"up": False}, **more}


def seconds(rig):
    return rig.run(30).true("Repair", "x", "seconds")


def file_of(folder, scenario):
    (folder / "own.yaml").write_text(yaml.safe_dump(document("Scenario", "own", scenario)))
    return folder / "own.yaml"


@pytest.mark.parametrize(
    ("repair", "expected"),
    [
        ({"scheme": "ospf"}, 2),
        ({}, 1),
        ({"extra": 1}, 2),
        ({"scheme": "pipelined"}, 1),
        ({"pipelining": True}, 2 / 3),
        ({"survivors": ["r", "a"], "scheme": "ecmp"}, 1),
        ({"survivors": ["r", "a"], "pipelining": True}, 1),
    ],
)
def test_each_scheme_takes_what_arithmetic_says(tmp_path, repair, expected):
    assert seconds(Rig(tmp_path, diamond(**repair))) == pytest.approx(expected, rel=0.01)


def test_helpers_combine_nothing_unless_they_are_said_to_be_able_to(tmp_path):
    assert all(stream["helper"] for stream in Rig(tmp_path, diamond()).run(1).true("Repair", "x", "streams"))


@pytest.mark.parametrize(("repair", "expected"), [({}, 1.5), ({"scheme": "ospf"}, 2), ({"pipelining": True}, 0.75)])
def test_when_a_switch_fails_only_the_missing_bytes_are_sent_around_it(tmp_path, repair, expected):
    rig = Rig(tmp_path, diamond([down("left", 0.5)], **repair)).run(0.5)
    assert not any("left" in path["nodes"] for each in rig.true("Repair", "x", "streams") for path in each["paths"])
    assert seconds(rig) == pytest.approx(expected, rel=0.02)


def test_a_plan_made_on_an_old_report_sends_nothing_twice(tmp_path):
    rig = Rig(tmp_path, diamond()).run(0.5)
    assert rig.believed("Repair", "x", "progress") == 0
    rig.ask(lambda loop: loop.facts["Node"]["up"].write(loop.facts["Node"].id("left"), False))
    assert seconds(rig) == pytest.approx(1.5)


def test_the_bytes_of_a_helper_that_has_died_still_count(tmp_path):
    rig = Rig(tmp_path, diamond([down("a", 1)], scheme="ospf"))
    assert seconds(rig) == pytest.approx(2)
    halves = [("a", 0, 62_500_000), ("b", 0, 125_000_000), ("c", 62_500_000, 125_000_000)]
    assert [tuple(piece.values()) for piece in rig.true("Repair", "x", "received")] == halves


def test_a_repair_with_too_few_blocks_in_reach_says_so_and_goes_on_when_one_returns(tmp_path):
    rig = Rig(tmp_path, diamond([down("a", 0.5, lasting=10), down("b", 0.5)])).run(5)
    assert rig.believed("Repair", "x", "problem") == "too few surviving blocks: 1 can reach r, and it needs 2"
    assert 10.5 < seconds(rig) <= 11.5
    assert rig.believed("Repair", "x", "problem") == ""


def test_repairs_take_only_what_flows_leave_and_move_away_when_those_grow(tmp_path):
    flows = [{"name": "f", "from": "left", "to": "r", "rate": 0}]
    rig = Rig(tmp_path, diamond([{"at": 0.5, "flow": "f", "set": {"rate": "900M"}}], flows))
    assert seconds(rig) == pytest.approx(1.5)
    assert rig.true("Flow", "f", "delivered") == 900e6
    assert [change.intent for change in rig.changes()] == ["repairs-on-course", "repairs-on-time"]


def test_the_trees_share_the_bytes_anew_when_one_of_them_speeds_up(tmp_path):
    flows = [{"name": "f", "from": "left", "to": "r", "rate": "500M"}]
    events = [{"at": 0.5, "flow": "f", "set": {"rate": 0}}]
    rig = Rig(tmp_path, diamond(events, flows, pipelining=True, k=1, megabytes=250))
    assert seconds(rig) == pytest.approx(0.5 + 1.25 / 2, rel=0.01)
    assert [change.intent for change in rig.changes()] == ["repairs-on-course", "stripes-even"]


def test_a_restart_in_the_middle_loses_no_bytes(tmp_path):
    rig = Rig(tmp_path, diamond(megabytes=625)).run(2.5)
    metrics = {gauge.name: gauge.read(rig.loop.facts) for gauge in GAUGES}
    assert metrics["repair_missing_bytes"][()] == pytest.approx(375e6)
    assert metrics["repair_traffic_bps"][()] == 2e9
    assert metrics["repairs"] == {("waiting",): 0, ("running",): 1, ("done",): 0}
    assert seconds(rig.restart(same_network=False)) == pytest.approx(5)
    assert len(rig.changes()) == 1


def edited(at, lasting=None, **values):
    return {"at": at, "for": {"repair": "Repair"}, "set": values, **({"lasting": lasting} if lasting else {})}


def test_a_new_requester_starts_with_no_bytes(tmp_path):
    rig = Rig(tmp_path, diamond([down("r", 0.5), edited(2, requester='Node["far"]')]))
    assert seconds(rig) == pytest.approx(3)


@pytest.mark.parametrize(("values", "cause"), [({"k": 0}, "RS(0, 2) is no code"), ({"megabytes": "inf"}, "not inf")])
def test_a_repair_that_an_event_makes_senseless_says_so_and_keeps_its_bytes(tmp_path, values, cause):
    rig = Rig(tmp_path, diamond([edited(0.5, lasting=2, **values)])).run(1)
    assert cause in rig.believed("Repair", "x", "problem")
    assert not rig.true("Repair", "x", "done")
    assert seconds(rig) == pytest.approx(3)


def test_a_long_repair_takes_far_fewer_cycles_than_seconds(tmp_path):
    rig = Rig(tmp_path, diamond(megabytes=250_000)).run(2001)
    assert rig.true("Repair", "x", "seconds") == pytest.approx(2000)
    assert rig.simulation.cycles < 400


def test_repairs_that_begin_together_are_one_change_and_share_the_links(tmp_path):
    other = {"objects": {"Repair": {"y": DIAMOND["objects"]["Repair"]["x"]}}}
    rig = Rig(tmp_path, merged(diamond(), other))
    assert seconds(rig) == pytest.approx(2)
    assert rig.true("Repair", "y", "seconds") == pytest.approx(2)
    assert [list(change.subject) for change in rig.changes()] == [["x", "y"]]


def test_the_papers_learner_finds_the_way_around_a_dead_switch(tmp_path):
    rig = Rig(tmp_path, diamond([down("left", 0)], scheme="dqn-ec", k=1))
    assert seconds(rig) == pytest.approx(1)
    assert "dqn_ec" in rig.changes()[0].plan.choice


def test_the_shipped_scenario_runs_on_a_fat_tree_of_another_size(tmp_path):
    text = (catalogue.shipped_folder("scenarios") / "erasure-repair.yaml").read_text()
    (tmp_path / "six.yaml").write_text(text.replace("fat-tree/8", "fat-tree/6"))
    result = cmape("simulate", tmp_path / "six.yaml", "--json").json
    times = [repair["seconds"] for repair in result["objects"]["Repair"].values()]
    assert len(times) == 10
    assert all(1.024 <= time < math.inf for time in times)
    assert not result["summary"]["errors"]
    assert len(result["links"]) == 162
    assert 30.5 in [change["at"] for change in result["changes"]]


def stream(nodes, links):
    paths = [{"nodes": nodes.split(), "links": links.split(), "share": 1}]
    return [{"helper": "a", "paths": paths, "spans": [{"start": 0, "end": 10}]}]


CREATED = {"repair.requester": '"r"', "repair.survivors": '[Node["a"]]'}


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (diamond(survivors=["a"]), "too few surviving blocks: RS(2, 2) needs 2, and it lists 1 survivor"),
        (diamond([{"at": 1, "create": {"repair": "Repair"}, "set": CREATED}]), "too few surviving blocks: RS(6, 3)"),
        (diamond(survivors=["a", "a"]), "a is listed twice"),
        (diamond(k=0), "RS(0, 2) is no code"),
        (diamond(k=1, m=1), "RS(1, 1) has 2 blocks"),
        (diamond(extra=2), "extra must be from 0 to 1"),
        (diamond(megabytes=0), "megabytes must be from"),
        (diamond(megabytes="128M"), "to 10,000,000, not 1.28e+08"),
        (diamond(scheme="stripped"), "did you mean 'striped'?"),
        (diamond(streams=stream("a r", "a-r")), "unknown Link 'a-r'"),
        (diamond(streams=stream("a r", "a-far")), "from a to r, and the link a-far does not join them"),
        (diamond(streams=stream("a far", "a-far")), "it must lead to the requester"),
        ({**DIAMOND, "topology": {"name": "fat-tree/7"}}, "an even number of ports from 2 to 64, not 7"),
        ({**DIAMOND, "topology": {"name": "fattree8"}}, "as fat-tree/8"),
    ],
)
def test_an_impossible_repair_is_refused_with_its_cause(tmp_path, scenario, message):
    run = cmape("simulate", file_of(tmp_path, scenario))
    assert run.status == 2
    assert message in run.err
