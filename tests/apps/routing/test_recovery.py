from pathlib import Path

import pytest

from cmape import assembly
from cmape.experiments.simulate import simulate
from cmape.language.expressions.code import Scope
from tests.apps.networks import M, cut, delivered, edited, network, ways
from tests.rig import Rig

TRIANGLE = "A-B:10:1 A-C:10:1 C-B:10:1"
NARROW = "A-B:10:1 A-C:4:1 C-B:4:1 A-D:4:2 D-B:4:2"


def actions(rig, **filters):
    return [action for _, _, *steps in rig.story(**filters) for action in steps]


def test_in_the_ring_video_is_served_in_full_and_backup_gets_the_rest():
    result = simulate(assembly.load(None, Path(__file__).parents[3] / "examples/ring/scenario.yaml"))
    assert {name: flow["delivered"] for name, flow in result.flows.items()} == {"video": 6 * M, "backup": 4 * M}


def test_a_flow_takes_the_shortest_detour_that_has_room(tmp_path):
    rig = Rig(tmp_path, network("A-B:10:1 A-C:4:1 C-B:4:1 A-D:9:2 D-B:9:2 A-E:9:3 E-B:9:3", "f:A-B:6:0", cut("A-B")))
    assert ways(rig.run(6), "f") == {"ADB": 1}


def test_parallel_links_have_their_own_fate(tmp_path):
    rig = Rig(tmp_path, network("A-B:10:1 A-B#2:10:2", "f:A-B:6:0", cut("A-B"))).run(6)
    assert rig.true("Flow", "f", "paths")[0]["links"] == ["A-B#2"]


def test_a_flow_is_split_when_no_one_path_has_room(tmp_path):
    rig = Rig(tmp_path, network(NARROW, "f:A-B:6:0", cut("A-B"))).run(6)
    assert ways(rig, "f") == {"ACB": 2 / 3, "ADB": 1 / 3}
    assert delivered(rig) == {"f": 6}


def test_a_flow_counts_its_own_booking_once(tmp_path):
    rig = Rig(tmp_path, network("S-A:7:1 " + TRIANGLE, "f:S-B:6:0", cut("A-B"))).run(6)
    assert actions(rig) == ["reroute"]
    assert delivered(rig) == {"f": 6}


def test_a_lower_priority_is_moved_aside_if_it_has_somewhere_to_go(tmp_path):
    # `back` fills C-E, so no part of `high` can go that way.
    flows = "high:A-B:8:1 low:E-B:5:0 back:C-E:8:2"
    rig = Rig(tmp_path, network(TRIANGLE + " E-C:8:1 E-B:9:9", flows, cut("A-B", at=1))).run(2)
    assert (ways(rig, "high"), ways(rig, "low")) == ({"ACB": 1}, {"EB": 1})
    assert delivered(rig) == {"high": 8, "low": 5, "back": 8}


def test_the_lowest_priority_is_limited_no_more_than_needed(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "high:A-B:6:2 middle:C-B:3:1 low:C-B:4:0", cut("A-B", at=1))).run(20)
    assert actions(rig) == ["throttle", "reroute"]
    assert delivered(rig) == {"high": 6, "middle": 3, "low": 1}


def test_a_flow_is_connected_even_where_there_is_no_room_at_all(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "low:A-B:6:0 high:C-B:10:1", cut("A-B", at=1))).run(2)
    assert ways(rig, "low") == {"ACB": 1}
    assert delivered(rig) == {"high": 10, "low": 0}


def test_limits_are_lifted_by_priority_as_room_returns(tmp_path):
    shrinks = [{"at": at, "flow": "top", "set": {"rate": rate}} for at, rate in ((20, "5M"), (60, "1M"))]
    rig = Rig(tmp_path, network(TRIANGLE, "top:C-B:9:3 one:A-B:4:2 two:A-B:4:1", cut("A-B", at=1), *shrinks))
    assert delivered(rig.run(19)) == {"top": 9, "one": 1, "two": 0}
    assert delivered(rig.run(59)) == {"top": 5, "one": 4, "two": 1}
    assert delivered(rig.run(99)) == {"top": 1, "one": 4, "two": 4}
    assert rig.true("Flow", "two", "limit") == "inf"


def test_traffic_leaves_at_once_and_returns_only_after_the_link_has_stayed_up(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "f:A-B:6:0", cut("A-B", lasting=10))).run(200)
    assert rig.story() == [(5, "done", "reroute"), (35, "done", "reroute")]
    assert ways(rig, "f") == {"AB": 1}


@pytest.mark.parametrize("period", [2, 30, 120])
def test_a_hundred_flaps_cause_only_a_few_changes(tmp_path, period):
    flaps = {"every": period, "until": 100 * period, "link": "A-B", "set": {"up": False}, "lasting": 1}
    rig = Rig(tmp_path, network(TRIANGLE, "one:A-B:4:1", flaps)).run(100 * period + 1500)
    assert len(rig.changes()) <= 12
    assert ways(rig, "one") == {"AB": 1}


@pytest.mark.parametrize("restart_at", [25, 45, 55], ids=["between failures", "while it is down", "in its hold-down"])
def test_a_restart_does_not_shorten_the_hold_down_of_a_flapping_link(tmp_path, restart_at):
    scenario = network(
        TRIANGLE, "f:A-B:4:1", cut("A-B", 5, lasting=1), cut("A-B", 10, lasting=1), cut("A-B", 40, lasting=10)
    )
    undisturbed = Rig(tmp_path, scenario).run(60).believed("Link", "A-B", "usable_from")
    restarted = Rig(tmp_path, scenario).run(restart_at).restart().run(60).believed("Link", "A-B", "usable_from")
    assert restarted == undisturbed == pytest.approx(50 + 10 * 2**2, abs=2)


def test_new_paths_keep_off_a_silent_link_and_old_ones_stay_on_it(tmp_path):
    silence = {"kind": "silent-object", "at": 1, "link": "C-B", "lasting": 100}
    scenario = network(TRIANGLE + " A-D:10:2 D-B:10:2", "f:A-B:2:0 g:C-B:2:0", cut("A-B"), faults=[silence])
    rig = Rig(tmp_path, scenario).run(90)
    assert (ways(rig, "f"), ways(rig, "g")) == ({"ADB": 1}, {"CB": 1})


@pytest.mark.parametrize(("flows", "method"), [("a:A-B:5:0 b:A-B:5:0", "move_one"), ("a:A-B:9.5:0", "split_one")])
def test_a_congested_link_is_relieved_once_and_traffic_does_not_swing_back(tmp_path, flows, method):
    rig = Rig(tmp_path, network(TRIANGLE, flows)).run(600)
    assert [change.plan.choice for change in rig.changes()] == [f"relieve.{method}"]
    assert max(link["utilisation"] for link in rig.simulation.result().links.values()) < 0.85


def test_what_a_link_drops_is_spilled_over_any_room(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "a:A-B:11:0 b:A-C:8.7:1")).run(60)
    assert delivered(rig) == {"a": 11, "b": 8.7}


@pytest.mark.parametrize("what", [{"link": "C-B"}, {"node": "C"}])
def test_a_drain_empties_in_its_window_loses_nothing_and_is_taken_back(tmp_path, what):
    ((type, name),) = [(type.title(), name) for type, name in what.items()]
    window = {type: {name: {"drain_from": 10, "drain_until": 50}}}
    rig = Rig(tmp_path, network("A-C:10:1 C-B:10:1 A-B:10:9", "f:A-B:6:0", objects=window))
    empty = Scope(rig.loop.facts.schema).with_params({"it": type}).condition("it.empty").call
    seen = {}
    for until in (9, 11, 100):
        for _ in rig.simulation.run(until):
            assert delivered(rig) == {"f": 6}
        seen[until] = empty(rig.loop.facts, rig.loop.facts[type].id(name))
    assert seen == {9: False, 11: True, 100: False}


def test_a_flow_stays_on_a_drained_link_rather_than_lose_traffic(tmp_path):
    drain = {"Link": {"A-B": {"drain_from": 1}}}
    rig = Rig(tmp_path, network("A-B:10:1 A-C:4:1 C-B:4:1", "f:A-B:6:0", objects=drain)).run(60)
    assert (ways(rig, "f"), delivered(rig)) == ({"AB": 1}, {"f": 6})


def test_a_drained_link_is_better_than_no_path(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "f:A-B:6:0", cut("A-B"), objects={"Link": {"C-B": {"drain_from": 1}}}))
    assert delivered(rig.run(6)) == {"f": 6}


def test_a_withdrawn_flow_is_deleted_with_its_booking(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "f:A-B:6:2", objects={"Flow": {"f": {"withdrawn": True}}})).run(1)
    assert delivered(rig) == {}
    assert rig.believed("Link", "A-B", "booked_ab") == 0


def test_nothing_is_moved_when_most_links_look_down_at_once(tmp_path):
    links = " ".join(f"A-B#{n}:10:{n}" for n in range(1, 13))
    most = {"at": 5, "for": {"link": "Link"}, "where": "link.delay < 8.5ms", "set": {"up": False}}
    rig = Rig(tmp_path, network(links, "f:A-B:6:0", most)).run(60)
    assert rig.changes(status="done") == []


def test_without_its_intent_traffic_does_not_return(tmp_path):
    config = edited(tmp_path)
    policy = tmp_path / "policies/routing.yaml"
    policy.write_text("---\n".join(d for d in policy.read_text().split("---\n") if "flows-home" not in d))
    rig = Rig(tmp_path, network(TRIANGLE, "f:A-B:6:0", cut("A-B", lasting=10)), config=config).run(200)
    assert ways(rig, "f") == {"ACB": 1}


DETOUR, SPLIT = (
    f"        {name}:\n          choose: {{paths: {name}s(flow)}}\n          do:\n            - reroute(flow, paths)\n"
    for name in ("detour", "split")
)


@pytest.mark.parametrize(
    ("edit", "method"),
    [
        ((DETOUR, DETOUR), "detour"),
        ((DETOUR + SPLIT, SPLIT + DETOUR), "split"),
        (("      cost: 1000\n", "      cost: 0.5\n"), "ration"),
    ],
)
def test_the_order_and_the_costs_in_the_runbook_decide_the_plan(tmp_path, edit, method):
    config = edited(tmp_path, ("domains", "routing", *edit))
    rig = Rig(tmp_path, network(TRIANGLE, "f:A-B:6:0", cut("A-B")), config=config).run(6)
    assert [change.plan.tree[0].method for change in rig.changes()] == [method]
