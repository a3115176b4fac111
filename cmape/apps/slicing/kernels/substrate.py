"""The network as the kernels see it: the facts' own columns, what is free on them, and paths with room.

Nodes, links and arcs are known by their ids, as in `cmape.network.paths`. Node 0 does not exist.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.network.compiled import inlined, kernel, step
from cmape.network.paths import Floats, Ints

Bools = NDArray[np.bool_]
Records = NDArray[Any]

# `spare` is the room on a host's links. Its neighbours with CPU free are `native` if of its tier, or else `foreign`.
_HOST = np.dtype([("free", "f8"), ("used", "f8"), ("spare", "f8"), ("tier", "i8"), ("native", "i4"), ("foreign", "i4")])
_VISIT = np.dtype([("delay", "f8"), ("node", "i4"), ("hops", "i4"), ("arc", "i4"), ("parent", "i4")])
_ROUNDING = 1 + 1e-9


class Columns(NamedTuple):
    """Attributes of nodes, then of links. Where both ways of a link share its capacity, `booked_ba` is `booked_ab`."""

    tier: Ints
    cpu: Floats
    booked_cpu: Floats
    held_cpu: Floats
    up: Bools
    drained: Bools
    last_seen: Floats
    capacity: Floats
    booked_ab: Floats
    booked_ba: Floats
    held_ab: Floats
    held_ba: Floats
    usable_from: Floats


class Space(NamedTuple):
    """What is free, as `survey` found it; -inf for what cannot be used. An arc's room is at `arc | shared`."""

    start: Ints
    arcs: Ints
    head: Ints
    delay: Floats
    shared: int
    hosts: Records
    room: Floats
    visits: Records  # the queue of `explore`
    latest: Ints  # by node, its last place in that queue, or -1

    @classmethod
    def over(cls, graph: tuple[Ints, Ints, Ints], delay: Floats, most_hops: int, shared: bool = False) -> "Space":
        nodes = len(graph[0]) - 1
        hosts, visits = np.zeros(nodes, _HOST), np.empty(nodes * (most_hops + 1), _VISIT)
        return cls(*graph, delay, int(shared), hosts, np.zeros(len(graph[2])), visits, np.full(nodes, -1))


@kernel
def survey(columns: Columns, space: Space, now: float, despite_drains: bool) -> None:
    """Finds what is free. With `despite_drains`, paths may cross drained nodes."""
    hosts, room, head = space.hosts, space.room, space.head
    for node in range(len(hosts)):
        host = hosts[node]
        usable = columns.up[node] and not columns.drained[node] and columns.last_seen[node] == np.inf
        free = columns.cpu[node] - columns.booked_cpu[node] - columns.held_cpu[node]
        host.free, host.tier = free if usable else -np.inf, columns.tier[node]
        host.used = 1 - free / max(columns.cpu[node], 1e-9)
        host.spare, host.native, host.foreign = 0.0, 0, 0
    for link in range(len(room) >> 1):
        a, b = head[2 * link + 1], head[2 * link]
        drained = (columns.drained[a] or columns.drained[b]) and not despite_drains
        if a == 0 or drained or columns.usable_from[link] > now:
            room[2 * link] = room[2 * link + 1] = -np.inf
            continue
        room[2 * link] = columns.capacity[link] - columns.booked_ab[link] - columns.held_ab[link]
        room[2 * link + 1] = columns.capacity[link] - columns.booked_ba[link] - columns.held_ba[link]
        spare = max(0.0, min(room[2 * link], room[2 * link + 1]))
        _meet(hosts[a], hosts[b], spare)
        _meet(hosts[b], hosts[a], spare)


@step
def _meet(host: Any, neighbour: Any, spare: float) -> None:
    host.spare += spare
    host.native += neighbour.free > 0 and neighbour.tier == host.tier
    host.foreign += neighbour.free > 0 and neighbour.tier != host.tier


@inlined
def explore(space: Space, origin: int, target: int, link: Any, most_hops: int) -> int:
    """Fills `visits`, breadth first, with where a virtual link can reach, and gives their number.

    Traffic runs away from `origin` if the link is `outward`, and else towards it. Under a bound on delay a node is
    visited again if more hops get there sooner. The search ends with a visit to `target`, if it gets there.
    """
    visits, latest, first = space.visits, space.latest, space.visits[0]
    first.node, first.hops, first.delay, latest[origin] = origin, 0, 0.0, 0
    back, bounded, count, at = 1 - link.outward, link.max_delay < np.inf, 1, 0
    found = origin == target
    while at < count and visits[at].hops < most_hops and not found:
        here = visits[at]
        for position in range(space.start[here.node], space.start[here.node + 1]):
            arc = space.arcs[position]
            node = space.head[arc]
            known = latest[node]
            if (known >= 0 and not bounded) or space.room[(arc ^ back) | space.shared] < link.rate:
                continue
            delay = here.delay + space.delay[arc >> 1]
            if delay > link.max_delay * _ROUNDING or (known >= 0 and delay >= visits[known].delay):
                continue
            if known < 0 or visits[known].hops <= here.hops:
                known = latest[node] = count
                count += 1
            visit = visits[known]
            visit.node, visit.hops, visit.delay, visit.arc, visit.parent = node, here.hops + 1, delay, arc ^ back, at
            found = node == target
            if found:
                break
        at += 1
    for at in range(count):
        latest[visits[at].node] = -1
    return count


@inlined
def route(space: Space, origin: int, target: int, link: Any, most_hops: int, path: Ints) -> bool:
    """Takes room on a path with the fewest hops. `path` gets their number, then the arcs in the traffic's order."""
    visit = space.visits[explore(space, origin, target, link, most_hops) - 1]
    if visit.node != target:
        return False
    path[0] = visit.hops
    while visit.hops:
        path[visit.hops if link.outward else path[0] + 1 - visit.hops] = visit.arc
        visit = space.visits[visit.parent]
    add_room(space, path, -link.rate)
    return True


@inlined
def add_room(space: Space, path: Ints, amount: float) -> None:
    for hop in range(1, path[0] + 1):
        space.room[path[hop] | space.shared] += amount
