"""Chooses helpers and their paths together, by growing a tree from the requester.

An arc's price is a high power of the time that it would need for all the bits that are to cross it. So the cheapest
path avoids the slowest arcs first, and is short where nothing is at stake. Each step adds the helper that is cheapest
to reach. The first try uses the true prices and the others blur them; the one whose slowest arc is quickest wins.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.apps.erasure_repair.fabric import Fabric
from cmape.apps.routing.bookings import Paths
from cmape.network.balance.search import Places, rise, sink
from cmape.network.compiled import kernel, step
from cmape.network.paths import Floats, Graph, Ints

# The most by which a try stretches an arc's time.
BLUR = 0.25
POWER = 8


class Wish(NamedTuple):
    """So many `helpers` among the `candidates`, each to send `bits`. With `combine`, they may send to each other."""

    requester: int
    candidates: Ints
    helpers: int
    bits: float
    combine: bool
    tries: int


class Ground(NamedTuple):
    graph: Graph
    room: Floats  # by arc, in bit/s; 0 closes it
    load: Floats  # by arc, in bits
    blur: Floats  # try t multiplies the time of an arc by blur[arc + t]


class Inlets(NamedTuple):
    """The arcs that a helper's bits could take, by the node that they enter: `arc[start[node] : start[node + 1]]`.

    Numbers are unsigned, which spares each index a test for being negative.
    """

    start: Places
    arc: Places
    tail: Places
    first: Places  # how many of them leave a candidate, and then which
    price: Floats
    added: Floats  # the bits of this try


class Scratch(NamedTuple):
    wanted: NDArray[np.bool_]  # by node, whether it is a candidate that is not yet chosen
    cost: Floats  # by node
    via: Ints  # by node, its inlet towards the tree, or -1
    heap: Places
    heap_cost: Floats
    members: Ints  # the requester, then the chosen helpers
    trail: Ints  # for each chosen helper, the inlets on its path and then -1 - its id
    best: Ints  # the same for the best try, with arcs for inlets


def grow(fabric: Fabric, load: Floats, wish: Wish, random: np.random.Generator) -> Paths | None:
    """A path from each chosen helper, whose bits are added to `load`; None if too few can be reached."""
    nodes, arcs = len(fabric.graph.start) - 1, len(fabric.room)
    ground = Ground(fabric.graph, fabric.room * fabric.open, load, 1 + BLUR * random.random(arcs + wish.tries))
    inlets = Inlets(np.zeros(nodes + 1, np.uint32), *np.zeros((3, arcs + 1), np.uint32), *np.empty((2, arcs)))
    scratch = Scratch(
        np.zeros(nodes, np.bool_),
        np.empty(nodes),
        np.empty(nodes, np.int64),
        np.empty(arcs + nodes + 2, np.uint32),
        np.empty(arcs + nodes + 2),
        np.empty(wish.helpers + 1, np.int64),
        *np.empty((2, wish.helpers * nodes), np.int64),
    )
    paths, taken = [], list[int]()
    for entry in scratch.best[: _search(ground, wish, inlets, scratch)].tolist():
        if entry < 0:
            paths.append(fabric.path(-1 - entry, taken))
            taken = []
        else:
            taken.append(entry)
    return tuple(paths) or None


@kernel
def _search(ground: Ground, wish: Wish, inlets: Inlets, scratch: Scratch) -> int:
    """How many entries the best try has; 0 if too few helpers can be reached."""
    size, least_worst, least_total = 0, np.inf, np.inf
    for attempt in range(wish.tries):
        for candidate in wish.candidates:
            scratch.wanted[candidate] = True
        if not attempt:
            _gather(ground, scratch.wanted, inlets)
        entries, worst, total = _try(ground, wish, inlets, scratch, attempt), 0.0, 0.0
        if not entries:
            return 0
        for entry in range(entries):
            inlet = scratch.trail[entry]
            if inlet >= 0:
                price = _price(ground, inlets.arc[inlet], inlets.added[inlet], 0)
                worst, total = max(worst, price), total + price
        if worst < least_worst or (worst == least_worst and total < least_total):
            size, least_worst, least_total = entries, worst, total
            for entry in range(entries):
                scratch.best[entry] = scratch.trail[entry]
                if scratch.trail[entry] >= 0:
                    scratch.best[entry] = inlets.arc[scratch.trail[entry]]
    for entry in range(size):
        if scratch.best[entry] >= 0:
            ground.load[scratch.best[entry]] += wish.bits
    return size


@step
def _gather(ground: Ground, wanted: NDArray[np.bool_], inlets: Inlets) -> None:
    """Leaves out the hosts that have nothing to send, which are most of a data centre's nodes."""
    graph, count = ground.graph, 0
    for node in range(len(wanted)):
        for position in range(graph.start[node], graph.start[node + 1]):
            arc, tail = graph.arcs[position] ^ 1, graph.head[graph.arcs[position]]
            if ground.room[arc] > 0 and (wanted[tail] or graph.start[tail + 1] - graph.start[tail] > 1):
                inlets.arc[count], inlets.tail[count] = arc, tail
                if wanted[tail]:
                    inlets.first[0] += 1
                    inlets.first[inlets.first[0]] = count
                count += 1
        inlets.start[node + 1] = count


@step
def _try(ground: Ground, wish: Wish, inlets: Inlets, scratch: Scratch, attempt: int) -> int:
    """How many entries its trail has; 0 if too few helpers can be reached."""
    for inlet in range(inlets.start[-1]):
        inlets.added[inlet], inlets.price[inlet] = 0.0, _price(ground, inlets.arc[inlet], wish.bits, attempt)
    scratch.members[0], entry = wish.requester, 0
    for chosen in range(1, wish.helpers + 1):
        node = _nearest(inlets, scratch, chosen if wish.combine else 1, _toll(inlets, scratch.wanted))
        if node < 0:
            return 0
        scratch.members[chosen], scratch.wanted[node] = node, False
        while scratch.via[node] >= 0:
            taken = scratch.trail[entry] = scratch.via[node]
            inlets.added[taken] += wish.bits
            inlets.price[taken] = _price(ground, inlets.arc[taken], inlets.added[taken] + wish.bits, attempt)
            node, entry = ground.graph.head[inlets.arc[taken]], entry + 1
        scratch.trail[entry] = -1 - scratch.members[chosen]
        entry += 1
    return entry


@step
def _toll(inlets: Inlets, wanted: NDArray[np.bool_]) -> float:
    least = np.inf
    for place in range(1, inlets.first[0] + 1):
        if wanted[inlets.tail[inlets.first[place]]]:
            least = min(least, inlets.price[inlets.first[place]])
    return least


@step
def _nearest(inlets: Inlets, scratch: Scratch, roots: int, toll: float) -> int:
    """The wanted node with the cheapest path to one of the first `roots` members, or -1.

    It is Dijkstra's algorithm, backwards. Every path pays at least the `toll` to leave its wanted node.
    """
    cost, heap, heap_cost = scratch.cost, scratch.heap, scratch.heap_cost
    for each in range(len(cost)):
        cost[each] = np.inf
    for place in range(roots):
        root = scratch.members[place]
        if scratch.wanted[root]:
            scratch.via[root] = -1
            return int(root)
        cost[root], scratch.via[root], heap[place], heap_cost[place] = 0.0, -1, root, 0.0
    size, found, least = roots, -1, np.inf
    while size and heap_cost[0] + toll < least:
        node, reached = heap[0], heap_cost[0]
        size -= 1
        sink(heap, heap_cost, size)
        if reached == cost[node]:
            for inlet in range(inlets.start[node], inlets.start[node + 1]):
                tail, dearer = inlets.tail[inlet], reached + inlets.price[inlet]
                if dearer < min(cost[tail], least):
                    cost[tail], scratch.via[tail] = dearer, inlet
                    if scratch.wanted[tail]:
                        found, least = tail, dearer
                    elif dearer + toll < least:
                        rise(heap, heap_cost, size, tail, dearer)
                        size += 1
    return found


@step
def _price(ground: Ground, arc: int, bits: float, attempt: int) -> float:
    seconds = (ground.load[arc] + bits) / ground.room[arc]
    return float((seconds * ground.blur[arc + attempt] if attempt else seconds) ** POWER)
