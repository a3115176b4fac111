"""Faults of closed loops that need a network to show, with the shipped domains and policies."""

import pytest

from cmape.language import codec
from tests.apps.networks import check_bookings, cut, delivered, network, rows, ways
from tests.rig import Rig

SQUARE = "A-B:10:1 A-C:10:1 C-B:10:1 A-D:10:2 D-B:10:2"


def sent_from_now(rig):
    """The list that will gather the orders which the backend is given."""
    backend, orders = rig.simulation.backend, []
    apply = backend.apply
    backend.apply = lambda new, now: (orders.extend(new), apply(new, now))
    return orders


def test_a_reload_a_restart_and_a_crash_all_end_in_the_same_network(tmp_path):
    scenario = network(SQUARE, "f:A-B:6:1 g:A-B:3:0 h:C-B:5:0", cut("A-B", lasting=60), cut("C-B", at=40))
    worlds = []
    for way in (None, {"clean": True}, {"clean": True, "same_network": False}, {"clean": False}):
        rig = Rig(tmp_path, scenario).run(20)
        worlds.append(codec.dump((rig.restart(**way) if way else rig).run(300).simulation.backend.world))
    assert all(world == worlds[0] for world in worlds)


def test_a_restart_with_nothing_changed_sends_no_step_and_loses_no_traffic(tmp_path):
    rig = Rig(tmp_path, network(SQUARE, "f:A-B:6:1 g:A-B:2:0", cut("A-B"))).run(60)
    orders = sent_from_now(rig)
    for _ in rig.restart().simulation.run(600):
        assert delivered(rig) == {"f": 6, "g": 2}
    assert orders == []


def test_editing_one_flow_changes_only_its_own_paths(tmp_path):
    rig = Rig(tmp_path, network(SQUARE, "f:A-B:4:1 g:A-B:2:0", cut("A-B"))).run(60)
    before, orders = ways(rig, "f"), sent_from_now(rig)
    rig.restart(clean=True, scenario=network(SQUARE, "f:A-B:4:1 g:A-D:2:0", cut("A-B"))).run(300)
    assert {write.name for order in orders for write in order.writes} == {"g"}
    assert (ways(rig, "f"), ways(rig, "g")) == (before, {"AD": 1})


def test_when_a_second_link_fails_under_a_running_plan_the_rest_is_planned_again(tmp_path):
    events = cut("A-B", at=5), cut("C-B", at=6)
    slow = {"kind": "slow-step", "delay": 2}
    rig = Rig(
        tmp_path,
        network(
            "A-B:10:1 A-C:10:1 C-B:10:1 A-D:10:2 D-B:10:2",
            "high:A-B:8:2 low:A-C:8:0 side:D-B:8:0",
            *events,
            faults=[slow],
        ),
    )
    first = rig.run(120).changes()[0]
    assert (first.status, [step.action for step in first.plan.steps]) == ("undone", ["throttle", "reroute"])
    assert "no longer holds" in first.reason
    assert delivered(rig) == {"high": 8, "low": 8, "side": 2}


def test_a_hundred_flaps_heard_out_of_order_move_traffic_only_a_few_times(tmp_path):
    flaps = {"every": 3, "until": 300, "link": "A-B", "set": {"up": False}, "lasting": 1}
    shuffled = {"kind": "reordered-observation", "chance": 0.5, "delay": "uniform(0, 5)", "from": 4}
    rig = Rig(tmp_path, network(SQUARE, "f:A-B:4:1", flaps, faults=[shuffled]))
    assert ways(rig.run(3), "f") == ways(rig.run(310), "f") == {"ACB": 1}
    assert ways(rig.run(3000), "f") == {"AB": 1}
    assert len(rig.changes()) == 2


@pytest.mark.parametrize("fault", ["slow-step", "refused-step", "partial-step"])
def test_a_flow_that_is_deleted_while_it_is_rerouted_leaves_nothing(tmp_path, fault):
    trouble = {"kind": fault, "action": "reroute", "delay": 4}
    rig = Rig(tmp_path, network(SQUARE, "f:A-B:6:1", cut("A-B"), faults=[trouble])).run(6)
    assert rig.loop.executor.working_on("Flow", "f")
    rig.ask(lambda loop: loop.facts["Flow"]["withdrawn"].write(loop.facts["Flow"].id("f"), True))
    for facts in (rig.run(100).loop.facts, rig.simulation.backend.world):
        assert rows(facts, "Flow") == {}
        assert not any(
            facts["Link"][f"{what}_{way}"].array.any() for what in ("booked", "held") for way in ("ab", "ba")
        )


@pytest.mark.parametrize("fault", ["refused-step", "lost-step"])
def test_a_step_that_the_network_does_not_take_is_undone_and_never_reported_done(tmp_path, fault):
    rig = Rig(tmp_path, network(SQUARE, "f:A-B:6:1", cut("A-B"), faults=[{"kind": fault}])).run(60)
    assert {change.status for change in rig.changes()} == {"undone"}
    assert rig.believed("Flow", "f", "paths") == rig.true("Flow", "f", "paths")
    check_bookings(rig.loop.facts)


def test_counters_that_wrap_and_reset_cause_no_change(tmp_path):
    counters = {"kind": "counters", "bits": 24, "every": 5, "chance": 0.2}
    rig = Rig(tmp_path, network(SQUARE, "f:A-B:6:1 g:A-B:2:0", faults=[counters]))
    for _ in rig.simulation.run(1800):
        assert rig.believed("Flow", "f", "rate") == pytest.approx(6e6, rel=0.01)
    assert rig.changes() == []


def test_room_that_a_change_frees_is_kept_until_it_can_no_longer_be_undone(tmp_path):
    window = {"Link": {"C-B": {"drain_from": 1, "drain_until": 1000}}}
    scenario = network(
        "A-C:10:1 C-B:10:1 A-B:10:9 C-E:10:1 A-E:10:1", "f:A-B:8:0 g:A-E:8:0", cut("A-E", at=2), objects=window
    )
    rig = Rig(
        tmp_path, scenario | {"faults": [{"kind": "refused-step", "action": "reroute", "delay": 5, "until": 1.5}]}
    )
    for _ in rig.simulation.run(60):
        assert max(rig.loop.facts["Link"]["booked_ab"].array) <= 10e6
    assert delivered(rig) == {"f": 8, "g": 8}
