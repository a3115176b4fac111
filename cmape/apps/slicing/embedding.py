"""Two ways to give a slice's functions distinct hosts of their tier, and its virtual links paths with room."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.apps.routing.bookings import Path
from cmape.apps.routing.room import Floats, Space, booked_by, kernels
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode, cpu_of
from cmape.apps.slicing.hosts import Hosts, in_tier
from cmape.language.facts import Facts

_BEAM, _FINALISTS = 32, 8
# The hop-aware score is in hops. These weigh a host's utilisation, its worth to slices with more links, and a move.
_CORE_USE, _EDGE_USE, _NEIGHBOUR, _MOVE = 1.0, 0.3, 0.2, 100.0


class Wire(NamedTuple):
    name: str
    rate: float
    path: Path


class Placement(NamedTuple):
    hosts: tuple[int, ...]
    wires: tuple[Wire, ...]


class Request(NamedTuple):
    """`ends` are the positions in `functions` that each link joins."""

    slice: int
    functions: Sequence[VirtualNode]
    links: Sequence[VirtualLink]
    most_hops: int

    @property
    def ends(self) -> list[tuple[int, int]] | None:
        """None if a link names a function that is not there."""
        at = {function.name: position for position, function in enumerate(self.functions)}
        ends = [(at[link.source], at[link.target]) for link in self.links if link.source in at and link.target in at]
        return ends if len(ends) == len(self.links) else None


def ranked(
    facts: Facts, slice: int, functions: Sequence[VirtualNode], links: Sequence[VirtualLink], most_hops: int
) -> tuple[Placement, ...]:
    """SARA's embedding (Villota-Jacome et al., 2022): hosts by free CPU times the free bandwidth of their links."""
    space, free = _by_hops(facts), Hosts.for_slice(facts, slice).free
    spare = np.maximum(np.minimum(space.room[0::2], space.room[1::2]), 0.0) * np.isfinite(space.weight)
    score = free * np.bincount(space.graph.head, spare.repeat(2), len(free))
    hosts = []
    for function in functions:
        able = in_tier(facts, function.tier) & (free >= cpu_of(function))
        hosts.append(int(np.where(able, score, -1.0).argmax()))
        if not able[hosts[-1]]:
            return ()
        free[hosts[-1]] = -1.0
    return _wire(facts, Request(slice, functions, links, most_hops), space, hosts)


def hop_aware(
    facts: Facts, slice: int, functions: Sequence[VirtualNode], links: Sequence[VirtualLink], most_hops: int
) -> tuple[Placement, ...]:
    """Hosts with few hops between them and low utilisation. A placed slice keeps what hosts it can."""
    return _near(facts, Request(slice, functions, links, most_hops), _by_hops(facts), Hosts.for_slice(facts, slice))


def despite_drains(
    facts: Facts, slice: int, functions: Sequence[VirtualNode], links: Sequence[VirtualLink], most_hops: int
) -> tuple[Placement, ...]:
    """As `hop_aware`, but the slice may stay on its drained hosts, and its paths may cross drained nodes."""
    hosts = Hosts.for_slice(facts, slice, may_stay=True)
    return _near(facts, Request(slice, functions, links, most_hops), _by_hops(facts, drains=False), hosts)


def _near(facts: Facts, request: Request, space: Space, hosts: Hosts) -> tuple[Placement, ...]:
    slice = request.slice
    own = [(flow, booked_by(facts, flow)) for flow in sorted(facts["Flow"]["slice"].index("Slice")[slice])]
    # Several methods ask about one request, so the last answer is kept for as long as all that it rests on is the same.
    arrays = space.weight, space.room, space.graph.head, hosts.free, hosts.cpu
    placed = facts["Slice"].names[slice], facts["Slice"]["hosts"].data[slice], own, list(facts["Node"]["tier"].data)
    key = request, placed, [array.tobytes() for array in arrays]
    if facts.cache.get("slicing.embedding", (None,))[0] != key:
        found = (_wire(facts, request, space, best) for best in _closest(facts, request, space, hosts))
        facts.cache["slicing.embedding"] = key, next(filter(None, found), ())
    placements: tuple[Placement, ...] = facts.cache["slicing.embedding"][1]
    return placements


def _by_hops(facts: Facts, drains: bool = True) -> Space:
    space = Space.of(facts, drains=drains)
    space.weight[np.isfinite(space.weight)] = 1.0
    return space


def _closest(facts: Facts, request: Request, space: Space, hosts: Hosts) -> list[list[int]]:
    """The best few choices of hosts, by a beam search that places next the function most linked to those placed."""
    if (ends := request.ends) is None:
        return []
    linked: list[list[int]] = [[] for _ in request.functions]
    for one, other in ends:
        linked[one].append(other)
        linked[other].append(one)
    current, used = facts["Slice"]["hosts"].data[request.slice], 1 - hosts.free / np.maximum(hosts.cpu, 1e-9)
    distances = _Distances.of(facts, space, request.most_hops, min((link.rate for link in request.links), default=0.0))
    beam, score = np.zeros((1, len(linked)), np.int64), np.zeros(1)
    done: set[int] = set()
    for _ in linked:
        waiting = [each for each in range(len(linked)) if each not in done]
        position = max(waiting, key=lambda each: (sum(map(done.__contains__, linked[each])), len(linked[each])))
        function = request.functions[position]
        tier = in_tier(facts, function.tier)
        cost = np.where(tier & (hosts.free >= cpu_of(function)), used, math.inf)
        cost *= _CORE_USE if function.tier == "core" else _EDGE_USE
        if len(linked[position]) <= (function.tier != "core"):
            cost += _NEIGHBOUR * distances.neighbours(~tier)
        if len(current) == len(linked):
            cost[current[position]] -= _MOVE
        total = score[:, None] + cost
        for other in linked[position]:
            if other in done:
                total += distances.from_each(beam[:, other])
        total[np.arange(len(beam))[:, None], beam] = math.inf
        flat = total.ravel()
        able = np.flatnonzero(flat < math.inf)
        best = able[flat[able].argsort(kind="stable")[:_BEAM]]
        beam, score = beam[best // len(cost)], flat[best]
        beam[:, position] = best % len(cost)
        done.add(position)
    finalists: list[list[int]] = beam[:_FINALISTS].tolist()
    return finalists


class _Distances:
    """Hops over the links that have room both ways, inf beyond a limit. A node's row is found when first needed."""

    def __init__(self, space: Space, most_hops: int) -> None:
        self._space, self._most_hops, self._size = space, most_hops, len(space.graph.start) - 1
        self._hops, self._known = np.empty((self._size, self._size), np.float32), np.zeros(self._size, np.bool_)
        self._open = np.isfinite(space.weight).repeat(2)

    @classmethod
    def of(cls, facts: Facts, space: Space, most_hops: int, need: float) -> "_Distances":
        weight = np.where(np.minimum(space.room[0::2], space.room[1::2]) >= need, space.weight, math.inf)
        key = most_hops, len(space.graph.start), space.graph.head.tobytes(), weight.tobytes()
        known = facts.cache.setdefault("slicing.distances", {})
        if key not in known:
            if len(known) > 3:
                known.clear()
            known[key] = cls(Space(space.graph, weight, np.zeros_like(space.room)), most_hops)
        distances: _Distances = known[key]
        return distances

    def from_each(self, nodes: NDArray[np.int64]) -> NDArray[np.float32]:
        if not self._known[nodes].all():
            for node in set(nodes[~self._known[nodes]].tolist()):
                hops = kernels().shortest_tree(self._space.graph, node, self._space.weight, self._space.room).distance
                self._hops[node], self._known[node] = np.where(hops <= self._most_hops, hops, math.inf), True
        return self._hops[nodes]

    def neighbours(self, among: NDArray[np.bool_]) -> Floats:
        """How many of some nodes each node has a link to."""
        head = self._space.graph.head
        tail = head.reshape(-1, 2)[:, ::-1].ravel()
        return np.bincount(tail, among[head] & self._open, self._size).astype(np.float64)


def _wire(facts: Facts, request: Request, space: Space, hosts: Sequence[int]) -> tuple[Placement, ...]:
    """Routes the virtual links in order. One that has a flow already gets that flow's booking back first."""
    if (ends := request.ends) is None:
        return ()
    left, wires = Space(space.graph, space.weight, space.room.copy()), []
    for number, (link, (source, target)) in enumerate(zip(request.links, ends, strict=True), 1):
        name = f"{facts['Slice'].names[request.slice]}/{number}"
        left.give_back(booked_by(facts, facts["Flow"].find(name)))
        way = left.shortest(hosts[source], hosts[target], link.rate, request.most_hops)
        if way is None:
            return ()
        left.take(way.arcs, link.rate)
        wires.append(Wire(name, link.rate, Path(way.nodes, way.links, 1.0)))
    return (Placement(tuple(hosts), tuple(wires)),)
