from concurrent.futures import Future
from random import Random

import networkx as nx
import pytest

from cmape.apps.routing import balancing, solving
from cmape.language.facts import Facts
from cmape.plan.htn.search import search
from tests.apps.networks import M, check_bookings, cut, delivered, edited, loads, network, rows, ways
from tests.rig import Rig

TRIANGLE = "A-B:10:1 A-C:10:1 C-B:10:1"
# Too small for a relief to move one of them alone, and too many for it to move enough.
MICE = " ".join(f"m{n}:A-B:0.0501:0" for n in range(196))


def busiest(rig):
    return max(link["utilisation"] for link in rig.simulation.result().links.values())


def with_flows(scenario, **by_name):
    for flow in scenario["flows"]:
        flow.update(by_name.get(flow["name"], {}))
    return scenario


def crowded(seed):
    random = Random(seed)
    graph = nx.connected_watts_strogatz_graph(10, 4, 0.4, seed=seed)
    links = [f"n{a}-n{b}:{random.choice([400, 1000])}:{random.randint(1, 9)}" for a, b in graph.edges]
    pairs = [random.sample(list(graph), 2) for _ in range(60)]
    most = (200, 280, 400)[seed % 3]
    flows = [f"f{n}:n{a}-n{b}:{random.uniform(5, most):.3f}:{random.randint(0, 2)}" for n, (a, b) in enumerate(pairs)]
    slow = {"kind": "slow-step", "chance": 0.7, "delay": "uniform(0, 0.2)"}
    return network(" ".join(links), " ".join(flows), faults=[slow])


@pytest.mark.parametrize("seed", range(6))
def test_in_whatever_order_the_moves_land_none_adds_to_a_link_beyond_its_capacity(tmp_path, seed):
    rig = Rig(tmp_path, crowded(seed), config={"seed": seed})
    world = rig.simulation.backend.world
    capacity = {name: link["capacity"] for name, link in rows(world, "Link").items()}
    before, revision = loads(world), None
    assert any(load > capacity[link] for (link, _), load in before.items())
    for _ in rig.simulation.run(20):
        if revision != (revision := rig.simulation.backend.revision):
            sent = loads(world)
            assert all(load <= max(capacity[link], before[link, tail]) + 50 for (link, tail), load in sent.items())
            before = sent
    assert any(step.action == "steer" for change in rig.simulation.changes.values() for step in change.plan.steps)
    assert all(load <= 1.01 * capacity[link] for (link, _), load in before.items())
    check_bookings(rig.loop.facts)


def test_many_small_flows_are_balanced_in_one_change_that_moves_no_more_than_needed(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, MICE)).run(600)
    (change,) = rig.changes()
    assert change.intent == "network-balanced"
    assert 0.78 < busiest(rig) <= 0.8
    assert len(change.plan.steps) <= 40


def test_the_solver_relieves_a_link_by_moving_several_flows(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, " ".join(f"f{n}:A-B:0.19:0" for n in range(50)))).run(60)
    assert [change.plan.choice for change in rig.changes()] == ["relieve.rebalance"]
    assert busiest(rig) <= 0.8


def test_the_network_is_left_alone_when_the_gain_is_small(tmp_path):
    assert Rig(tmp_path, network("A-B:10:1 A-C:0.2:1 C-B:0.2:1", MICE)).run(600).changes() == []


def test_pins_delay_bounds_and_drains_are_honoured(tmp_path):
    links = TRIANGLE + " A-D:10:1 D-B:10:5 A-E:10:1 E-B:10:1"
    flows = "pinned:A-B:4:0 quick:A-B:4:0 brisk:A-B:4:0 free:A-B:4:0"
    scenario = network(links, flows, objects={"Node": {"E": {"drain_from": 0}}})
    with_flows(scenario, pinned={"pinned": True}, quick={"max_delay": "1ms"}, brisk={"max_delay": "2ms"})
    rig = Rig(tmp_path, scenario).run(60)
    assert (ways(rig, "pinned"), ways(rig, "quick")) == ({"AB": 1}, {"AB": 1})
    assert ways(rig, "brisk").keys() <= {"AB", "ACB"}
    assert "AEB" not in ways(rig, "free")
    assert busiest(rig) < 0.9


def test_recovery_never_breaks_a_delay_bound(tmp_path):
    scenario = network("A-B:10:1 A-C:4:1 C-B:4:1 A-D:9:5 D-B:9:5", "f:A-B:6:0", cut("A-B"), cut("A-C", at=20))
    rig = Rig(tmp_path, with_flows(scenario, f={"max_delay": "2ms"})).run(19)
    assert (ways(rig, "f"), delivered(rig)) == ({"ACB": 1}, {"f": 4})
    assert (ways(rig.run(21), "f"), delivered(rig)) == ({"ACB": 1}, {"f": 0})


def test_a_pinned_flow_leaves_only_a_dead_path_and_returns_to_it(tmp_path):
    scenario = network(TRIANGLE, "f:A-B:6:0", cut("A-B", lasting=5), objects={"Link": {"C-B": {"drain_from": 15}}})
    rig = Rig(tmp_path, with_flows(scenario, f={"pinned": True}))
    assert ways(rig.run(25), "f") == {"ACB": 1}
    assert ways(rig.run(60), "f") == {"AB": 1}


def test_demand_that_cannot_fit_is_limited_fairly_from_the_lowest_priority_and_later_let_in_again(tmp_path):
    surge = {"at": 10, "flow": "high", "set": {"rate": "6M"}, "lasting": 100}
    rig = Rig(tmp_path, network("A-B:10:1", "high:A-B:1:1 big:A-B:4:0 other:A-B:2:0 small:A-B:1:0", surge)).run(60)
    limits = {name: float(flow["limit"]) / M for name, flow in rows(rig.loop.facts, "Flow").items()}
    fair, none = pytest.approx(1.5, rel=1e-4), float("inf")
    assert limits == {"high": none, "big": fair, "other": fair, "small": none}
    assert {flow["limit"] for flow in rows(rig.run(120).loop.facts, "Flow").values()} == {"inf"}


def test_growing_traffic_is_moved_before_it_fills_its_link(tmp_path):
    grows = {"every": 60, "until": 420, "for": {"flow": "Flow"}, "set": {"rate": "flow.rate * 1.2"}}
    rig = Rig(tmp_path, network(TRIANGLE, "a:A-B:2:0 b:A-B:2:0", grows))
    assert max(busiest(rig) for _ in rig.simulation.run(500)) < 0.9
    assert sum(delivered(rig).values()) > 14
    assert {change.intent for change in rig.changes()} == {"network-balanced"}


@pytest.mark.parametrize("strategy", ["learn", "1L2P", "IXLP"])
def test_every_strategy_can_relieve_a_link(tmp_path, strategy):
    config = edited(tmp_path, ("policies", "routing", "strategy: 1P2L", f"strategy: {strategy}"))
    rig = Rig(tmp_path, network(TRIANGLE, "a:A-B:5:0 b:A-B:3:0 c:A-B:1.5:0"), config=config).run(4.9)
    assert [change.intent for change in rig.changes()] == ["no-congestion"]
    assert busiest(rig) < 0.85


def test_a_large_solve_goes_to_the_worker_and_holds_up_no_recovery(tmp_path):
    flows = " ".join(f"m{n}:A-B:0.0095:0" for n in range(1010))
    rig = Rig(tmp_path, network(TRIANGLE + " C-D:9:1 C-D#2:9:2", flows + " f:C-D:1:0", cut("C-D", at=6)))
    jobs = []

    def worker(*job):
        jobs.append((*job, Future()))
        return jobs[-1][-1]

    rig.loop.planner._worker = worker
    assert [change.intent for change in rig.run(7).changes()] == ["flows-connected"]
    ((intent, snapshot, binding, query, answer),) = [job for job in jobs if job[0] == "network-balanced"]
    by = rig.loop.analyzer.trackers[intent].intent.by
    answer.set_result(search(Facts.from_snapshot(rig.loop.facts.schema, snapshot), by, binding, query))
    rig.simulation.wake()
    assert rig.run(8).changes()[-1].intent == "network-balanced"
    assert busiest(rig) <= 0.8


def test_a_large_solve_that_gained_nothing_is_repeated_for_a_lower_limit_but_not_for_a_higher(tmp_path, monkeypatch):
    facts = Rig(tmp_path, network("A-B:10:1", " ".join(f"m{n}:A-B:0.0095:0" for n in range(1010)))).run(0).loop.facts
    solves = []

    def rebalance(*_):
        solves.append(limit)
        return ()

    monkeypatch.setattr(balancing, "rebalance", rebalance)
    for limit in (1000.0, 2000.0, 3000.0, 500.0):
        facts["Flow"]["limit"].write(facts["Flow"].id("m0"), limit)
        assert solving.rebalancings(facts, 0.8, 0.03) == ()
    assert solves == [1000, 500]
