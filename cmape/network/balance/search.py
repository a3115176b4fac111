"""The cheapest paths from one source to all its flows' targets, within their delay bounds.

A label is a path from the source. Labels are settled in order of cost, and one is kept only if it is quicker than those
settled at its node before. Where no flow has a bound, delays count as 0, and this is Dijkstra's algorithm.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.network.compiled import kernel, step
from cmape.network.paths import Floats, Graph, Ints
from cmape.network.problem import Bools, Flows, Network

Places = NDArray[np.uint32]
_LABELS_PER_ARC = 32


class Sources(NamedTuple):
    """The flows that may move, by source: node `n` sends `flows[start[n] : start[n + 1]]`."""

    nodes: Ints  # those that send any
    start: Ints
    flows: Ints
    bounded: Bools  # by node, whether one of its flows has a delay bound
    target: Ints  # by flow
    max_delay: Floats  # by flow

    @classmethod
    def build(cls, flows: Flows, chosen: Bools, nodes: int) -> "Sources":
        ids = np.flatnonzero(chosen)
        source = flows.source[ids]
        counts = np.bincount(source, minlength=nodes)
        bounded = np.zeros(nodes, np.bool_)
        bounded[flows.source[chosen & (flows.max_delay < np.inf)]] = True
        start = np.concatenate(([0], counts.cumsum()))
        ordered = ids[np.argsort(source, kind="stable")]
        return cls(np.flatnonzero(counts), start, ordered, bounded, flows.target, flows.max_delay)


class Search(NamedTuple):
    """The usable network, and the labels of the last search."""

    graph: Graph  # unsigned, as are the heap's labels, which spares each index a test for being negative
    lag: Floats  # by arc, its delay
    transit: Bools
    latest: Ints  # by node, the label settled there last, which is the quickest; -1 for none
    offer: Floats  # by node, the cost and the delay of the cheapest label made for it, and the least delay settled
    value: Floats  # by label, its cost and its delay
    link: Ints  # by label, its last arc, the label that it extends, and the one settled at its node before it
    heap: Places
    heap_cost: Floats
    reached: Ints  # the nodes in order of their least cost, then -1

    @classmethod
    def build(cls, network: Network, bounded: bool) -> "Search":
        graph, nodes = network.open_graph(), len(network.transit)
        labels = 2 + len(graph.arcs) * (_LABELS_PER_ARC if bounded else 1)
        return cls(
            Graph._make(column.astype(np.uint32) for column in graph),
            network.delay,
            network.transit,
            latest=np.empty(nodes, np.int64),
            offer=np.empty((nodes, 3)),
            value=np.empty((labels, 2)),
            link=np.empty((labels, 3), np.int64),
            heap=np.empty(labels, np.uint32),
            heap_cost=np.empty(labels),
            reached=np.empty(nodes + 1, np.int64),
        )


COST, DELAY, SETTLED = range(3)
ARC, PARENT, EARLIER = range(3)


@kernel
def explore(search: Search, source: int, bounded: bool, price: Floats) -> float:
    """Labels the network from `source`. Paths that cost more than the result may be missed, if labels ran out."""
    graph, offer, value, link = search.graph, search.offer, search.value, search.link
    for node in range(len(search.latest)):
        search.latest[node] = -1
        offer[node, COST] = offer[node, DELAY] = offer[node, SETTLED] = np.inf
    value[0, COST] = value[0, DELAY] = offer[source, COST] = offer[source, DELAY] = 0.0
    search.heap[0], made, size, nodes, exact_below = 0, 1, 1, 0, np.inf
    while size:
        label = search.heap[0]
        size -= 1
        sink(search.heap, search.heap_cost, size)
        node = graph.head[link[label, ARC]] if label else source
        cost, delay = value[label, COST], value[label, DELAY]
        if delay >= offer[node, SETTLED]:
            continue
        search.reached[nodes] = node
        nodes += search.latest[node] < 0
        link[label, EARLIER], search.latest[node], offer[node, SETTLED] = search.latest[node], label, delay
        if label and not search.transit[node]:
            continue
        for position in range(graph.start[node], graph.start[node + 1]):
            arc = graph.arcs[position]
            other, dearer, later = graph.head[arc], cost + price[arc], delay + search.lag[arc] if bounded else 0.0
            if dearer < offer[other, COST]:
                offer[other, COST], offer[other, DELAY] = dearer, later
            elif not bounded or later >= min(offer[other, DELAY], offer[other, SETTLED]):
                continue
            if made == len(value):
                exact_below = min(exact_below, dearer)
                continue
            value[made, COST], value[made, DELAY], link[made, ARC], link[made, PARENT] = dearer, later, arc, label
            rise(search.heap, search.heap_cost, size, made, dearer)
            made += 1
            size += 1
    search.reached[nodes] = -1
    return exact_below


@step
def cheapest(search: Search, target: int, max_delay: float) -> int:
    """The label of the cheapest path to `target` within the bound, or -1."""
    found, label = -1, search.latest[target]
    while label >= 0 and search.value[label, DELAY] <= max_delay:
        found, label = label, search.link[label, EARLIER]
    return found


@kernel
def measure(search: Search, sources: Sources, price: Floats, distance: Floats) -> None:
    """Writes, for each flow, a cost that none of its paths is below. Unless labels run out, one path has that cost."""
    for source in sources.nodes:
        exact_below = explore(search, source, sources.bounded[source], price)
        for position in range(sources.start[source], sources.start[source + 1]):
            flow = sources.flows[position]
            label = cheapest(search, sources.target[flow], sources.max_delay[flow])
            distance[flow] = min(exact_below, search.value[label, COST] if label >= 0 else np.inf)


@step
def rise(heap: Places, costs: Floats, at: int, label: int, cost: float) -> None:
    while at > 0 and cost < costs[(at - 1) >> 1]:
        heap[at], costs[at] = heap[(at - 1) >> 1], costs[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at], costs[at] = label, cost


@step
def sink(heap: Places, costs: Floats, size: int) -> None:
    """Replaces the top of a heap that has just shrunk to `size`."""
    label, cost, at = heap[size], costs[size], 0
    while 2 * at + 1 < size:
        below = 2 * at + 1
        below += costs[below + 1] < costs[below]
        if costs[below] >= cost:
            break
        heap[at], costs[at] = heap[below], costs[below]
        at = below
    heap[at], costs[at] = label, cost
