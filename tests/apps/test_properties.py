"""Random topologies, requests and failures, checked against NetworkX and against sums made afresh."""

from random import Random

import networkx as nx
import pytest

from cmape import assembly
from cmape.experiments.simulate import simulate
from tests.apps.networks import alive, check_bookings, graph_with_room, loads, network, rows
from tests.apps.slicing.requests import PRIVILEGES
from tests.rig import Rig


def random_scenario(seed):
    """Rates never change, so only a healed link, which brings stranded flows back to life, can add load unasked."""
    random = Random(seed)
    graph = nx.connected_watts_strogatz_graph(random.randint(8, 12), 4, 0.4, seed=seed)
    links = [f"n{a}-n{b}:{random.choice([400, 1000, 2000])}:{random.randint(1, 9)}" for a, b in graph.edges]
    pairs = [random.sample(list(graph), 2) for _ in range(25)]
    flows = [f"f{n}:n{a}-n{b}:{random.uniform(20, 500):.3f}:{random.randint(0, 2)}" for n, (a, b) in enumerate(pairs)]
    during = {"random": True, "until": 200}
    request = {"sst": "pick([1, 2, 3])", "duration": "exponential(60s)", "priority": "integer(0, 2)"}
    events = [
        {**during, "every": 15, "choose": {"link": "Link"}, "set": {"up": False}, "lasting": "exponential(30s)"},
        {**during, "every": 90, "choose": {"node": "Node"}, "set": {"up": False}, "lasting": "exponential(10s)"},
        {**during, "every": 4, "create": {"slice": "Slice"}, "set": request},
    ]
    return network(" ".join(links), " ".join(flows), *events)


@pytest.mark.parametrize("seed", range(4))
def test_flows_are_recovered_and_nothing_is_overbooked_whatever_fails(tmp_path, seed):
    rig = Rig(tmp_path, random_scenario(seed), config={"seed": seed, **PRIVILEGES})
    facts, before, live_before = rig.loop.facts, None, None
    while rig.now < 230:
        cycle = rig.simulation.step(230)
        sent, live = loads(facts), alive(facts)
        if before is not None and live.keys() <= live_before.keys():
            for (link, tail), load in sent.items():
                assert load <= max(live[link]["capacity"], before[link, tail]) + 50
        before, live_before = sent, live
        if cycle.due == rig.now or any(change.status == "running" for change in rig.simulation.changes.values()):
            continue
        check_bookings(facts)
        trackers = rig.loop.analyzer.trackers["flows-connected"]
        for name, flow in rows(facts, "Flow").items():
            if not all(link in live for path in flow["paths"] for link in path["links"]):
                reachable = nx.has_path(graph_with_room(facts, name, -1e18), flow["source"], flow["target"])
                # A flow that had no way at all rests for a tenth of a second for each that is in the same state.
                rests = trackers.violations[facts["Flow"].id(name),].not_before - rig.now
                assert not reachable or 0 < rests <= 0.1 * len(facts["Flow"].members)
    assert rig.simulation.result().summary["errors"] == []
    assert {change.status for change in rig.simulation.changes.values()} == {"done"}


def test_the_demo_soon_shows_an_admission_a_refusal_a_relief_and_a_recovery():
    changes = simulate(assembly.load(None), until=30).changes
    assert {"admit", "decline"} <= {step["action"] for change in changes for step in change["steps"]}
    assert {"no-congestion", "flows-connected"} <= {change["intent"] for change in changes}
