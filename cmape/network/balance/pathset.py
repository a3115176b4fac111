"""The paths that each flow holds while the solver works, and their way in from and out to a `Routing`."""

from typing import NamedTuple

import numpy as np
from numba import njit

from cmape.network.balance.search import ARC, PARENT, Places, Search, Sources, cheapest, explore
from cmape.network.compiled import kernel, step
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Bools, Routing

MOST_PATHS = 4
PARTS = 16
SLOTS = 8


class PathSet(NamedTuple):
    """The path in a flow's slot crosses `pool[begin[slot, flow] : end[slot, flow]]`. It uses its first `held` slots.

    Slots come first so that the memory of the later ones, which few flows use, is never touched.
    """

    held: Ints
    begin: Places
    end: Places
    share: Floats
    pool: Places
    used: Ints  # one number: how much of the pool is taken

    @classmethod
    def build(cls, routing: Routing, spare: int, kept: Bools | None = None) -> "PathSet":
        """The routing's paths, or the `kept` ones with their shares scaled up, and room for `spare` more arcs."""
        flows, used = len(routing.first) - 1, len(routing.arcs)
        shape = max(SLOTS, int(np.diff(routing.first).max(initial=0))), flows
        pool = np.empty(used + spare, np.uint32)
        pool[:used] = routing.arcs
        slots = np.empty(shape, np.uint32), np.empty(shape, np.uint32), np.empty(shape)
        paths = cls(np.zeros(flows, np.int64), *slots, pool, np.array([used]))
        _read(routing, np.ones(len(routing.share), np.bool_) if kept is None else kept, paths)
        return paths

    def routing(self) -> Routing:
        paths = int(self.held.sum())
        first, start = np.zeros(len(self.held) + 1, np.int64), np.zeros(paths + 1, np.int64)
        routing = Routing(first, start, np.empty(self.used[0], np.int64), np.empty(paths))
        _write(self, routing)
        return routing.trimmed()

    def with_room(self, nodes: int) -> "PathSet":
        """These paths in a pool that is at most two thirds full, and can take the longest path."""
        if 3 * self.used[0] + 3 * nodes <= 2 * len(self.pool):
            return self
        routing = self.routing()
        return PathSet.build(routing, 3 * len(routing.arcs) + 8 * len(self.held) + 8 * nodes)


@njit(inline="always")  # a `step` cannot return an array
def path_of(paths: PathSet, flow: int, slot: int) -> Places:
    return paths.pool[paths.begin[slot, flow] : paths.end[slot, flow]]


@step
def trace(search: Search, label: int, paths: PathSet, flow: int) -> bool:
    """Writes a label's path into the flow's next slot, if the pool has room. It is the flow's only after `adopt`."""
    begin = end = paths.used[0]
    if begin + len(search.latest) > len(paths.pool):
        return False
    while label:
        paths.pool[end], label = search.link[label, ARC], search.link[label, PARENT]
        end += 1
    for offset in range((end - begin) >> 1):
        left, right = begin + offset, end - 1 - offset
        paths.pool[left], paths.pool[right] = paths.pool[right], paths.pool[left]
    slot = paths.held[flow]
    paths.begin[slot, flow], paths.end[slot, flow], paths.share[slot, flow] = begin, end, 0.0
    return True


@step
def adopt(paths: PathSet, flow: int) -> None:
    paths.used[0] = paths.end[paths.held[flow], flow]
    paths.held[flow] += 1


@step
def drop_empty(paths: PathSet, flow: int) -> None:
    kept = 0
    for slot in range(paths.held[flow]):
        if paths.share[slot, flow] > 0:
            paths.begin[kept, flow], paths.end[kept, flow] = paths.begin[slot, flow], paths.end[slot, flow]
            paths.share[kept, flow] = paths.share[slot, flow]
            kept += 1
    paths.held[flow] = kept
    if kept == 1:
        paths.share[0, flow] = 1.0


@kernel
def place(search: Search, sources: Sources, price: Floats, paths: PathSet) -> bool:
    """Puts flows that have no path on their cheapest, if they have one. False if the pool ran out first."""
    for source in sources.nodes:
        explored = False
        for position in range(sources.start[source], sources.start[source + 1]):
            flow = sources.flows[position]
            if paths.held[flow]:
                continue
            if not explored:
                explore(search, source, sources.bounded[source], price)
                explored = True
            label = cheapest(search, sources.target[flow], sources.max_delay[flow])
            if label >= 0:
                if not trace(search, label, paths, flow):
                    return False
                adopt(paths, flow)
                paths.share[0, flow] = 1.0
    return True


@kernel
def add_load(paths: PathSet, rate: Floats, load: Floats) -> None:
    for flow in range(len(rate)):
        for slot in range(paths.held[flow]):
            amount = rate[flow] * paths.share[slot, flow]
            for arc in path_of(paths, flow, slot):
                load[arc] += amount


@kernel
def round_shares(paths: PathSet, flows: Ints) -> None:
    """Keeps each of these flows' largest `MOST_PATHS` paths, in whole `PARTS` by largest remainder."""
    share = paths.share
    for flow in flows:
        while paths.held[flow] > MOST_PATHS:
            least = 0
            for slot in range(paths.held[flow]):
                least = slot if share[slot, flow] < share[least, flow] else least
            share[least, flow] = 0.0
            drop_empty(paths, flow)
        total, left = 0.0, PARTS if paths.held[flow] else 0
        for slot in range(paths.held[flow]):
            total += share[slot, flow]
        for slot in range(paths.held[flow]):
            share[slot, flow] = share[slot, flow] / total * PARTS
            left -= int(share[slot, flow])
        for _ in range(left):
            most = 0
            for slot in range(paths.held[flow]):
                most = slot if share[slot, flow] % 1 > share[most, flow] % 1 else most
            share[most, flow] = int(share[most, flow]) + 1
        for slot in range(paths.held[flow]):
            share[slot, flow] = int(share[slot, flow]) / PARTS
        drop_empty(paths, flow)


@kernel
def _read(routing: Routing, kept: Bools, paths: PathSet) -> None:
    for flow in range(len(paths.held)):
        total, slot = 0.0, 0
        for path in range(routing.first[flow], routing.first[flow + 1]):
            if kept[path]:
                paths.begin[slot, flow], paths.end[slot, flow] = routing.start[path], routing.start[path + 1]
                paths.share[slot, flow] = routing.share[path]
                total += routing.share[path]
                slot += 1
        paths.held[flow] = slot
        if abs(total - 1) > 1e-6:
            for scaled in range(slot):
                paths.share[scaled, flow] /= total


@kernel
def _write(paths: PathSet, routing: Routing) -> None:
    path = entries = 0
    for flow in range(len(paths.held)):
        for slot in range(paths.held[flow]):
            for arc in path_of(paths, flow, slot):
                routing.arcs[entries] = arc
                entries += 1
            routing.share[path], routing.start[path + 1] = paths.share[slot, flow], entries
            path += 1
        routing.first[flow + 1] = path
