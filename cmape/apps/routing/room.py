"""Where traffic can go: the room on each arc, and paths through it. Room is capacity - booked - held."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cmape.apps.routing.bookings import Leg, Path, Paths, by_arc, growth, joins, legs_of
from cmape.language.facts import Facts

if TYPE_CHECKING:
    from cmape.network.paths import Graph
    from cmape.network.paths import Path as Way

Floats = NDArray[np.float64]
MOST_PATHS = 4


@cache
def kernels() -> ModuleType:
    """The path kernels, imported at first use because Numba is slow to load."""
    from cmape.network import paths

    return paths


def graph_of(facts: Facts) -> Graph:
    links, size = facts["Link"], len(facts["Node"].exists.data)
    a, b = links["a"], links["b"]
    key = a.version, b.version, links.exists.version, len(a.data), size
    if facts.cache.get("routing.graph", (None,))[0] != key:
        facts.cache["routing.graph"] = key, kernels().Graph.build(a.array, b.array, links.exists.array, size)
    graph: Graph = facts.cache["routing.graph"][1]
    return graph


def both_ways(facts: Facts, attribute: str) -> Floats:
    """`booked`, `held` or `ahead`, by arc."""
    links = facts.tables["Link"].columns
    forward = links[f"{attribute}_ab"].array
    amounts = np.empty(2 * len(forward))
    amounts[0::2], amounts[1::2] = forward, links[f"{attribute}_ba"].array
    return amounts


def free_room(facts: Facts) -> Floats:
    """By arc. A silent link has none."""
    links = facts.tables["Link"].columns
    room: Floats = np.floor(links["capacity"].array).repeat(2) - both_ways(facts, "booked") - both_ways(facts, "held")
    room[links["silent"].array.repeat(2)] = 0.0
    return room


def delay_of(facts: Facts, links: Iterable[int]) -> float:
    """Summed to the nanosecond, so that three links of 1 ms meet a bound of 3 ms."""
    return float(round(sum(map(facts.tables["Link"].columns["delay"].data.__getitem__, links)), 9))


def may_take(facts: Facts, flow: int, paths: Paths) -> bool:
    """A flow may always stay where it is. A pinned one leaves live paths only to go home."""
    flows = facts.tables["Flow"].columns
    pinned, max_delay = flows["pinned"].data[flow] and flows["connected"].data[flow], flows["max_delay"].data[flow]
    if (not pinned and max_delay == math.inf) or paths == flows["paths"].data[flow]:
        return True
    quick = all(delay_of(facts, path.links) <= max_delay for path in paths)
    return quick and (not pinned or paths == flows["home"].data[flow])


def room_on(facts: Facts, arc: int) -> float:
    links, link = facts.tables["Link"].columns, arc >> 1
    booked, held = ("booked_ba", "held_ba") if arc & 1 else ("booked_ab", "held_ab")
    return float((links["capacity"].data[link] - links[booked].data[link] - links[held].data[link]) // 1)


def booked_by(facts: Facts, flow: int) -> tuple[Leg, ...]:
    legs: tuple[Leg, ...] = facts.tables["Flow"].columns["_legs"].data[flow]
    return legs


def flows_on(facts: Facts, arc: int) -> dict[int, int]:
    """What each flow has booked on an arc."""
    legs = facts["Flow"]["_legs"].data
    return {
        flow: amount
        for flow in sorted(facts["Flow"]["paths"].index("Link")[arc >> 1])
        if (amount := sum([leg.amount for leg in legs[flow] if arc in leg.arcs]))
    }


def has_room(facts: Facts, flow: int, paths: Paths, rate: float) -> bool:
    """Whether the paths are alive and can take a rate in place of what the flow, if any, has booked."""
    links = facts.tables["Link"].columns
    legs, silent = legs_of(facts, paths, rate), links["silent"].data
    if len(legs) != len(paths):
        return False
    capacity = links["capacity"].data
    booked, held = (links["booked_ab"].data, links["booked_ba"].data), (links["held_ab"].data, links["held_ba"].data)
    for arc, more in growth(legs, booked_by(facts, flow)).items():
        link, way = arc >> 1, arc & 1
        if more > 0 and (more > capacity[link] - booked[way][link] - held[way][link] or silent[link]):
            return False
    return True


def most_on(facts: Facts, paths: Paths, room: Sequence[float], booked: Iterable[Leg]) -> float:
    """The highest rate that paths can take in place of what a flow has booked, with this room by arc."""
    own, shares = by_arc(booked), dict[int, float]()
    for arcs, share, _ in legs_of(facts, paths, 0.0):
        for arc in arcs:
            shares[arc] = shares.get(arc, 0.0) + share
    return min(
        ((max(room[arc], 0.0) + own.get(arc, 0)) // part for arc, part in shares.items() if part), default=math.inf
    )


def fits(facts: Facts, flow: int, paths: Paths, limit: float) -> bool:
    flows = facts.tables["Flow"].columns
    whole = joins(paths, flows["source"].data[flow], flows["target"].data[flow])
    return whole and has_room(facts, flow, paths, min(limit, flows["rate"].data[flow]))


def peak(facts: Facts, flow: int, paths: Paths) -> float:
    """The forecast load of the fullest arc on some paths, were all of the flow on them."""
    return _fullest(facts, flow, paths, -math.inf)


def rise(facts: Facts, flow: int, paths: Paths) -> float:
    """The same among the arcs to which that would add more than the rounding of its paths."""
    return _fullest(facts, flow, paths, 2 * MOST_PATHS)


def _fullest(facts: Facts, flow: int, paths: Paths, beyond: float) -> float:
    flows, links = facts.tables["Flow"].columns, facts.tables["Link"].columns
    capacity, ahead = links["capacity"].data, (links["ahead_ab"].data, links["ahead_ba"].data)
    booked, held = (links["booked_ab"].data, links["booked_ba"].data), (links["held_ab"].data, links["held_ba"].data)
    own = by_arc(booked_by(facts, flow) + flows["_ahead"].data[flow])
    forecast, loads = flows["rate"].data[flow] * (1 + flows["headroom"].data[flow]), []
    for arc, amount in by_arc(legs_of(facts, paths, forecast)).items():
        if (more := amount - own.get(arc, 0)) > beyond:
            link, way = arc >> 1, arc & 1
            speed = capacity[link]
            room = (speed - booked[way][link] - held[way][link]) // 1
            loads.append(1 - (room - ahead[way][link] - more) / (speed if speed > 1.0 else 1.0))
    return max(loads, default=0.0)


@dataclass(slots=True)
class Space:
    """A scratch copy of the network for one search: `weight` by link, and `room` by arc. Closed links weigh inf.

    No path weighs more than `max_delay`.
    """

    graph: Graph
    weight: Floats
    room: Floats
    max_delay: float = math.inf

    @classmethod
    def of(cls, facts: Facts, target: int = 0, ceiling: float = 1.0, drains: bool = True) -> Space:
        """The usable links, filled to at most `ceiling`. With `drains`, no drained node but `target` can be entered."""
        links, graph = facts.tables["Link"].columns, graph_of(facts)
        room = np.floor(links["capacity"].array * ceiling).repeat(2)
        room -= both_ways(facts, "booked")
        room -= both_ways(facts, "held")
        drained = facts.tables["Node"].columns["drained"].array
        if drains and drained.any():
            room[drained[graph.head] & (graph.head != target)] = -math.inf
        return cls(graph, np.where(links["usable_from"].array <= facts.now, links["delay"].array, math.inf), room)

    @classmethod
    def for_flow(cls, facts: Facts, flow: int, ceiling: float = 1.0) -> Space:
        """The same, with the flow's own booking given back, and its delay bound."""
        space = cls.of(facts, facts.tables["Flow"].columns["target"].data[flow], ceiling)
        space.give_back(booked_by(facts, flow))
        space.max_delay = facts.tables["Flow"].columns["max_delay"].data[flow]
        return space

    def give_back(self, legs: Iterable[Leg]) -> None:
        for arcs, _, amount in legs:
            for arc in arcs:
                self.room[arc] += amount

    def take(self, arcs: Iterable[int], amount: float) -> None:
        for arc in arcs:
            self.room[arc] -= amount

    def shortest(self, source: int, target: int, need: float, most_hops: int | None = None) -> Way | None:
        way: Way | None = kernels().shortest_path(self.graph, source, target, self.weight, self.room, need, most_hops)
        if way and self.max_delay < math.inf and round(self.weight[list(way.links)].sum(), 9) > self.max_delay:
            return None
        return way

    def spread(self, source: int, target: int, need: float, most: int = MOST_PATHS) -> list[tuple[Way, float]]:
        """Up to `most` ways with an amount for each, widest first, that carry as much of `need` as they can."""
        left = Space(self.graph, self.weight, self.room.copy(), self.max_delay)
        parts: list[tuple[Way, float]] = []
        while need > 0 and len(parts) < most:
            widest = kernels().widest_path(self.graph, source, target, self.weight, left.room, 1.0)
            if widest is None:
                break
            # Where the wide ways are too slow, a narrow one may be quick enough.
            direct = widest[1] <= need and self.max_delay == math.inf
            way = widest[0] if direct else left.shortest(source, target, min(widest[1], need))
            way = way or left.shortest(source, target, 1.0)
            if way is None:
                break
            amount = float(left.room[list(way.arcs)].min(initial=need))
            left.take(way.arcs, amount)
            parts.append((way, amount))
            need -= amount
        return parts


def whole(way: Way) -> Paths:
    return (Path(way.nodes, way.links, 1.0),)
