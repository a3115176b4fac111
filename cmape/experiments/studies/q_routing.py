"""RSIR's Q-routing on NSFNet, with its whole table and with only the entries on a planner's best paths.

After Casas-Velasco, Caicedo and da Fonseca, and Ordonez et al. (2022). Each pair of switches has a table of its own: a
state is a switch, an action a neighbour, and the undiscounted sum of link costs is minimised.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise, permutations, product
from random import Random
from typing import NamedTuple

import networkx as nx
import numpy as np

from cmape.contracts import Experience, Option
from cmape.experiments import plots
from cmape.experiments.statistics import interval, ratio
from cmape.experiments.studies.link_weights.rsir import bandwidth_costs, scaled
from cmape.experiments.studies.link_weights.setting import instance_of
from cmape.experiments.study import Findings, Row, Trial
from cmape.network.igp import ecmp_load, throughput
from cmape.network.paths import Floats
from cmape.plan.learn.qlearning import QLearning

WHOLE, PRUNED = "RSIR", "planner-pruned RSIR"
BANDWIDTH, ALL_TERMS = "bandwidth", "bandwidth, delay and loss"
EPISODES = 300
_LOAD, _PATHS, _RATE, _GREEDY, _NEAR = 0.5, 3, 0.9, 0.8, 1.01
# A seed learns every fifth pair, so five seeds cover them all.
_STRIDE = 5

# By switch, the cost of the link to each neighbour that it may choose.
Entries = Mapping[int, Mapping[int, float]]


class Lesson(NamedTuple):
    """How one pair learned, or the mean of several pairs."""

    entries: float
    updates: float  # until its greedy path stayed near the optimum
    cost: float  # of its last greedy path over the optimum's; inf if that never arrives
    near: Floats  # by episode, whether the greedy path was near the optimum at its end


def costs_of(terms: str, seed: int) -> Entries:
    """From the links' state under OSPF."""
    instance = instance_of(_LOAD, seed)
    network, flows = instance.network, instance.flows
    costs = bandwidth_costs(network, throughput(network, flows, split=False)[1])
    if terms == ALL_TERMS:
        overload = np.maximum(network.utilisation(ecmp_load(network, flows, split=False)), 1.0)
        costs += scaled(network.delay) + scaled(1 - 1 / overload)
    entries: dict[int, dict[int, float]] = {}
    for arc, head in enumerate(network.graph.head.tolist()):
        entries.setdefault(network.graph.head.item(arc ^ 1), {})[head] = costs.item(arc >> 1)
    return entries


def prune(costs: Entries, source: int, target: int) -> tuple[Entries, float]:
    """The entries on the pair's cheapest loop-free paths, and the cost of the first."""
    graph = nx.DiGraph([(node, hop, {"cost": cost}) for node, hops in costs.items() for hop, cost in hops.items()])
    paths = list(islice(nx.shortest_simple_paths(graph, source, target, "cost"), _PATHS))
    kept: dict[int, dict[int, float]] = {}
    for node, hop in sorted({step for path in paths for step in pairwise(path)}):
        kept.setdefault(node, {})[hop] = costs[node][hop]
    return kept, sum(costs[node][hop] for node, hop in pairwise(paths[0]))


def learn(entries: Entries, source: int, target: int, least: float, random: Random) -> Lesson:
    """The table starts blank. Ties go to the lowest neighbour, so the order of the entries tells it nothing."""
    hops = {node: sorted(own) for node, own in entries.items() if node != target}
    options = {node: [Option(str(hop), 0.0) for hop in own] for node, own in hops.items()}
    # The learner's own discount is below 1, so the value of the next switch goes into the reward.
    learner, value, best = QLearning(rate=_RATE), dict.fromkeys([*hops, target], 0.0), dict.fromkeys(hops, 0)

    def greedy_cost() -> float:
        node, cost = source, 0.0
        for _ in hops:
            node, cost = (hop := hops[node][best[node]]), cost + entries[node][hop]
            if node == target:
                return cost / least
        return np.inf

    updates, settled, cost, near = 0, 0, greedy_cost(), np.zeros(EPISODES)
    for episode in range(EPISODES):
        node = source
        while node != target:
            pick, count = best[node], len(hops[node])
            if count > 1 and random.random() >= _GREEDY:
                pick = (pick + random.randrange(1, count)) % count
            hop = hops[node][pick]
            reward = value[hop] - entries[node][hop]
            learner.learn(Experience(updates, 0.0, WHOLE, None, (node,), options[node][pick], reward))
            values = [estimate.value for estimate in learner.estimate((node,), options[node])]
            value[node], updates = max(values), updates + 1
            settled = updates if cost > _NEAR else settled
            if best[node] != (leader := values.index(value[node])):
                best[node] = leader
                cost = greedy_cost()
            node = hop
        near[episode] = cost <= _NEAR
    return Lesson(sum(map(len, hops.values())), settled, cost, near)


def compare(terms: str, seed: int, stride: int) -> dict[str, Lesson]:
    """Each method's mean over this seed's pairs."""
    costs, random = costs_of(terms, seed), Random(seed)
    lessons: dict[str, list[Lesson]] = {WHOLE: [], PRUNED: []}
    for source, target in list(permutations(sorted(costs), 2))[seed % stride :: stride]:
        kept, least = prune(costs, source, target)
        lessons[WHOLE].append(learn(costs, source, target, least, random))
        lessons[PRUNED].append(learn(kept, source, target, least, random))
    return {method: Lesson(*(part.mean(axis=0) for part in _columns(own))) for method, own in lessons.items()}


def _columns(lessons: Sequence[Lesson]) -> list[Floats]:
    return [np.array(column, float) for column in zip(*lessons, strict=True)]


def run(trial: Trial) -> Findings:
    seeds, stride = (range(3), 3 * _STRIDE) if trial.quick else (range(30), _STRIDE)
    settings, rows, kept = (BANDWIDTH, ALL_TERMS), list[Row](), []
    found = iter(trial.runner.map(compare, product(settings, seeds, [stride]), "seeds"))
    with plots.panels(plot := trial.folder / "learning.png", len(settings)) as panels:
        for terms, axes in zip(settings, panels, strict=True):
            own = [next(found) for _ in seeds]
            columns = {method: _columns([each[method] for each in own]) for method in (WHOLE, PRUNED)}
            rows += _rows(terms, columns)
            kept.append(ratio(columns[PRUNED][0], columns[WHOLE][0]).mean)
            near = {method: each[-1] for method, each in columns.items()}
            plots.draw_curves(axes, near, "episodes", "share of pairs within 1% of the optimum", f"costs by {terms}")
            axes.set_xscale("log")
    notes = [
        "The headline is the share of the Q-table that pruning keeps, under the costs for which that is higher.",
        f"{len(seeds)} seeds at {_LOAD:.0%} load, each with one in {stride} of the pairs, for {EPISODES} episodes.",
        "The costs stay fixed, so the planner's first path is already the optimum. The papers give no such figures.",
    ]
    return Findings(rows, max(kept), [plot], notes)


def _rows(terms: str, columns: Mapping[str, Sequence[Floats]]) -> Iterator[Row]:
    for method, (entries, updates, cost, near) in columns.items():
        yield Row.of(method, terms, "table entries", interval(entries))
        yield Row.of(method, terms, "updates to stay within 1%", interval(updates))
        yield Row.of(method, terms, "path cost over the optimum", interval(cost))
        yield Row.of(method, terms, "share of pairs within 1%", interval(near[:, -1]))
    for place, metric in enumerate(("share of the table kept", "share of the updates")):
        yield Row.of(PRUNED, terms, metric, ratio(columns[PRUNED][place], columns[WHOLE][place]))
