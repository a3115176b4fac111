"""The proof from counters, against routing known demands before and after the drain."""

import math
from random import Random

import networkx as nx
import pytest

from cmape import catalogue
from cmape.apps.ospf.drain import load_without


def ecmp(links, demands):
    """The traffic on each link, by its number and the node that sends it."""
    graph = nx.MultiGraph([(a, b, {"weight": weight}) for a, b, weight in links])
    sent = dict.fromkeys(((number, end) for number, link in enumerate(links) for end in link[:2]), 0.0)
    for (source, target), rate in demands.items():
        far, waiting = nx.single_source_dijkstra_path_length(graph, target), {source: rate}
        for node in sorted(far, key=far.get, reverse=True):
            hops = [
                (number, to)
                for number, (a, b, weight) in enumerate(links)
                for at, to in ((a, b), (b, a))
                if at == node and far[to] + weight == far[node]
            ]
            for number, to in hops:
                sent[number, node] += waiting.get(node, 0) / len(hops)
                waiting[to] = waiting.get(to, 0) + waiting.get(node, 0) / len(hops)
    return sent


@pytest.fixture(scope="module")
def measured():
    domain = catalogue.runbooks([], ["ospf"]).domain

    def facts_for(links, sent):
        facts = domain.facts()
        nodes = {end: facts.create("Node", str(end)) for end in sorted({end for link in links for end in link[:2]})}
        for n, (a, b, weight) in enumerate(links):
            counters = {"sent_ab": sent.get((n, a), 0), "sent_ba": sent.get((n, b), 0)}
            facts.create("Link", str(n), {"a": nodes[a], "b": nodes[b], "weight": weight, "capacity": 100, **counters})
        return facts

    return facts_for


def test_no_link_that_gains_traffic_ends_above_the_bound_whatever_the_demands(measured):
    random, exact = Random(0), 0
    for _ in range(120):
        nodes = range(random.randint(3, 8))
        pairs = [(n, (n + 1) % len(nodes)) for n in nodes] + [random.sample(nodes, 2) for _ in nodes[2:]]
        links = [(a, b, random.randint(1, 3)) for a, b in pairs]
        demands = {tuple(random.sample(nodes, 2)): random.uniform(1, 30) for _ in range(random.randint(1, 12))}
        before, after = ecmp(links, demands), ecmp([(*links[0][:2], 65535), *links[1:]], demands)
        worst = max((after[arc] / 100 for arc in after if after[arc] > before[arc] + 1e-9), default=0)
        bound = load_without(measured(links, before), 1)
        assert worst - 1e-9 <= bound < math.inf
        exact += worst > 0 and bound < worst + 1e-9
    assert exact > 12


def test_a_busy_link_that_the_traffic_crosses_either_way_does_not_count(measured):
    links = [("A", "B", 1), ("B", "C", 1), ("C", "A", 1), ("S", "A", 1), ("B", "T", 1)]
    assert load_without(measured(links, ecmp(links, {"ST": 40, "SA": 55, "BT": 55, "AC": 10})), 1) == 0.5


@pytest.mark.parametrize(("attribute", "value"), [("up", False), ("costed_out", True), ("last_seen", 5.0)])
def test_nothing_is_proved_if_the_way_round_is_down_or_out_or_silent(measured, attribute, value):
    facts = measured([("A", "B", 1), ("B", "C", 1), ("C", "A", 1)], {})
    assert load_without(facts, 1) == 0
    facts["Link"][attribute].write(2, value)
    assert load_without(facts, 1) == math.inf
