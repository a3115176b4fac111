"""The loop-free routes among which a sender's flows may choose."""

from collections.abc import Callable, Hashable, Iterator
from itertools import islice, pairwise
from typing import TypeVar
from zlib import crc32

import numpy as np

from cmape.apps.navigation.loads import passable
from cmape.apps.navigation.types import MOST_ROUTES
from cmape.apps.routing.bookings import Path, Paths
from cmape.apps.routing.room import Floats, graph_of, kernels
from cmape.language.facts import Facts

T = TypeVar("T")
_MOST_KEPT = 5000


def routes(facts: Facts, sender: int, count: int, through_drains: bool) -> Paths:
    senders, links, nodes = facts["Sender"], facts["Link"], facts["Node"]
    source, target, via = (senders[name].data[sender] for name in ("source", "target", "via"))
    open = passable(facts)
    if not through_drains:
        avoided = nodes["drained"].array.copy()
        avoided[[source, target]] = False
        open &= ~(links["drained"].array | avoided[links["a"].array] | avoided[links["b"].array])
    weight = np.where(open, links["delay"].array, np.inf)
    found = _given(facts, sender, weight) if via else _detours(facts, source, target, weight)
    count = 0 if source == target else min(max(count, 1), MOST_ROUTES)
    return per_map(facts, (source, target, via, count, open.tobytes()), lambda: tuple(islice(found, count)))


def permitted(facts: Facts, sender: int, nodes: tuple[int, ...]) -> bool:
    """Whether a route joins the sender's ends, and is among its `via` if it has any."""
    source, target, via = (facts["Sender"][name].data[sender] for name in ("source", "target", "via"))
    return nodes[:1] + nodes[-1:] == (source, target) and (not via or nodes in via)


def per_map(facts: Facts, key: Hashable, make: Callable[[], T]) -> T:
    """What `make` gave for this key, when the links last had their present ends, delays and capacities."""
    known: dict[Hashable, T] = facts.cache.setdefault("navigation", {})
    key = key, *(crc32(facts["Link"][name].data) for name in ("a", "b", "delay", "capacity"))
    if key not in known:
        if len(known) >= _MOST_KEPT:
            known.clear()
        known[key] = make()
    return known[key]


def links_between(facts: Facts, one: int, other: int) -> list[int]:
    a, b = (facts["Link"][end].index("Node") for end in "ab")
    return sorted(a[one] & b[other] | a[other] & b[one])


def _given(facts: Facts, sender: int, weight: Floats) -> Iterator[Path]:
    """Each over the quickest of parallel links."""
    for nodes in facts["Sender"]["via"].data[sender]:
        links = [min(links_between(facts, *ends), key=weight.item, default=0) for ends in pairwise(nodes)]
        sound = permitted(facts, sender, nodes) and len(set(nodes)) == len(nodes)
        if sound and np.isfinite(weight[links]).all():
            yield Path(nodes, tuple(links), 1.0)


def _detours(facts: Facts, source: int, target: int, weight: Floats) -> Iterator[Path]:
    """The shortest route, each wider one, a way round each link of the shortest, and then Yen's next shortest.

    By length alone, the routes of a large network would differ in a few hops and share the rest.
    """
    graph, capacity = graph_of(facts), facts["Link"]["capacity"].array.repeat(2)
    waiting: dict[Path, tuple[int, float]] = {}
    need = 0.0
    while way := kernels().shortest_path(graph, source, target, weight, capacity, need):
        waiting[Path(way.nodes, way.links, 1.0)] = 0, weight[list(way.links)].sum()
        need = np.nextafter(capacity[list(way.arcs)].min(), np.inf)
    taken: list[Path] = []
    while waiting:
        del waiting[last := min(waiting, key=waiting.__getitem__)]
        yield last
        taken.append(last)
        closed = weight.copy()
        for hop, switch in enumerate(last.nodes[:-1]):
            closed[[path.links[hop] for path in taken if path.links[:hop] == last.links[:hop]]] = np.inf
            if way := kernels().shortest_path(graph, switch, target, closed, capacity):
                path = Path(last.nodes[:hop] + way.nodes, last.links[:hop] + way.links, 1.0)
                waiting.setdefault(path, (min(len(taken), 2), weight[list(path.links)].sum()))
            closed[graph.arcs[graph.start[switch] : graph.start[switch + 1]] >> 1] = np.inf
