"""What routers that run OSPF or IS-IS do with traffic: hop by hop along shortest paths, by the arcs' weights.

With `split`, a router shares traffic equally among its arcs that lie on a shortest path (ECMP). Without it, the lowest
next hop takes all. A weight below 1 counts as 1.
"""

from typing import NamedTuple

import numpy as np

from cmape.network.balance.search import COST, Search, explore
from cmape.network.compiled import kernel
from cmape.network.paths import Floats, Graph, Ints
from cmape.network.problem import Flows, Network

_DAMPING, _TOLERANCE, _MOST_ITERATIONS = 0.8, 1e-4, 200


class Routers(NamedTuple):
    """The usable network, and the traffic by destination."""

    graph: Graph
    backwards: Search  # along the arcs in reverse, from a destination
    weight: Floats  # by reverse arc: that of `arc` is `weight[arc ^ 1]`
    split: bool
    targets: Ints
    start: Ints  # with `source` and `rate`, what each of the targets is sent
    source: Ints
    rate: Floats
    waiting: Floats  # scratch, by node

    @classmethod
    def build(cls, network: Network, flows: Flows, split: bool) -> "Routers":
        flows.check(network)
        reverse = np.arange(len(network.capacity)) ^ 1
        backwards = Search.build(network._replace(usable=network.usable[reverse]), bounded=False)
        order, counts = np.argsort(flows.target, kind="stable"), np.bincount(flows.target)
        targets = np.flatnonzero(counts)
        traffic = targets, np.concatenate(([0], counts[targets].cumsum())), flows.source[order], flows.rate[order]
        weight = np.maximum(network.weight[reverse], 1.0)
        return cls(network.open_graph(), backwards, weight, split, *traffic, np.zeros(len(network.transit)))


class Tables(NamedTuple):
    """A row is the way to one destination: `size` arcs, upstream first, each with a part of its tail's traffic."""

    size: Ints
    arcs: Ints
    part: Floats
    distance: Floats  # by row and node

    @classmethod
    def build(cls, network: Network, rows: int) -> "Tables":
        shape = rows, len(network.capacity)
        distance = np.empty((rows, len(network.transit)))
        return cls(np.zeros(rows, np.int64), np.empty(shape, np.int64), np.empty(shape), distance)


def ecmp_load(network: Network, flows: Flows, split: bool = True) -> Floats:
    """The load offered to each arc, with what is reserved. Unreachable flows add none."""
    load = network.reserved.copy()
    _offer(Routers.build(network, flows, split), Tables.build(network, 1), np.ones(len(load)), load)
    return load


def throughput(network: Network, flows: Flows, split: bool = True) -> tuple[float, Floats]:
    """The traffic that arrives when senders do not back off, and what each arc carries. See `deliver`."""
    routers = Routers.build(network, flows, split)
    tables, load = Tables.build(network, len(routers.targets)), np.zeros(len(network.capacity))
    for row, target in enumerate(routers.targets):
        converge(routers, target, tables, row)
    passed = np.ones(len(load))
    return deliver(network, routers, tables, np.arange(len(routers.targets)), passed, load), load * passed


@kernel
def converge(routers: Routers, target: int, tables: Tables, row: int) -> None:
    """Fills a row of the tables for a destination."""
    graph, search, distance = routers.graph, routers.backwards, tables.distance[row]
    explore(search, target, False, routers.weight)
    nodes = size = 0
    for node in range(len(distance)):
        distance[node] = search.offer[node, COST]
        nodes += distance[node] < np.inf
    for rank in range(nodes - 1, 0, -1):
        node, first = search.reached[rank], size
        for position in range(graph.start[node], graph.start[node + 1]):
            arc = graph.arcs[position]
            hop = graph.head[arc]
            if distance[hop] + routers.weight[arc ^ 1] != distance[node] or not (search.transit[hop] or hop == target):
                continue
            if routers.split or size == first:
                tables.arcs[row, size] = arc
                size += 1
            elif hop < graph.head[tables.arcs[row, first]]:
                tables.arcs[row, first] = arc
        for entry in range(first, size):
            tables.part[row, entry] = 1 / (size - first)
    tables.size[row] = size


@kernel
def forward(routers: Routers, index: int, tables: Tables, row: int, passed: Floats, load: Floats) -> float:
    """Adds one target's traffic to the loads, and returns what arrives. An arc lets the part `passed` through."""
    waiting, head = routers.waiting, routers.graph.head
    for node in range(len(waiting)):
        waiting[node] = 0.0
    for flow in range(routers.start[index], routers.start[index + 1]):
        waiting[routers.source[flow]] += routers.rate[flow]
    for entry in range(tables.size[row]):
        arc = tables.arcs[row, entry]
        amount = waiting[head[arc ^ 1]] * tables.part[row, entry]
        load[arc] += amount
        waiting[head[arc]] += amount * passed[arc]
    return float(waiting[routers.targets[index]])


@kernel
def deliver(network: Network, routers: Routers, tables: Tables, rows: Ints, passed: Floats, load: Floats) -> float:
    """What arrives if a full arc drops the same part of all its traffic, which thins the load downstream.

    Iterates from the given `passed` to the fixed point, and leaves in `load` what reaches each arc.
    """
    arrived = 0.0
    for _ in range(_MOST_ITERATIONS):
        arrived = error = 0.0
        for arc in range(len(load)):
            load[arc] = network.reserved[arc]
        for index in range(len(rows)):
            arrived += forward(routers, index, tables, rows[index], passed, load)
        for arc in range(len(load)):
            wrong = (network.capacity[arc] / load[arc] if load[arc] > network.capacity[arc] else 1.0) - passed[arc]
            passed[arc] += _DAMPING * wrong
            error = max(error, abs(wrong))
        if error < _TOLERANCE:
            break
    return arrived


@kernel
def _offer(routers: Routers, tables: Tables, passed: Floats, load: Floats) -> None:
    for index in range(len(routers.targets)):
        converge(routers, routers.targets[index], tables, 0)
        forward(routers, index, tables, 0, passed, load)
