"""Candidates for a flow that has lost its path or some of its rate. Each function gives at most one."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cmape.apps.routing.bookings import Path, Paths, by_arc, growth, joins, legs_of
from cmape.apps.routing.room import Space, booked_by, flows_on, free_room, most_on, room_on, whole
from cmape.language.facts import Facts

if TYPE_CHECKING:
    from cmape.network.paths import Path as Way

    Parts = list[tuple[Way, float]]

# In seconds of delay: more than any path, so a last resort crosses as few unusable links as it can.
_RELUCTANCE = 1000.0


class Route(NamedTuple):
    """Paths, and the ingress limit under which a flow fits on them."""

    paths: Paths
    limit: float


def demand_of(facts: Facts, flow: int, limit: float = math.inf) -> tuple[int, int, float]:
    """A flow's source, target and whole rate, or as much of it as a limit lets in."""
    flows = facts.tables["Flow"].columns
    return flows["source"].data[flow], flows["target"].data[flow], (min(flows["rate"].data[flow], limit) + 1e-4) // 1


def detours(facts: Facts, flow: int, limit: float = math.inf) -> tuple[Paths, ...]:
    way = Space.for_flow(facts, flow).shortest(*demand_of(facts, flow, limit))
    return (whole(way),) if way else ()


def splits(facts: Facts, flow: int, limit: float = math.inf) -> tuple[Paths, ...]:
    """The widest path, and others for what it cannot take."""
    source, target, need = demand_of(facts, flow, limit)
    routes = _routes(Space.for_flow(facts, flow).spread(source, target, need), need)
    return tuple(route.paths for route in routes if route.limit == math.inf)


def limited_detours(facts: Facts, flow: int, limit: float) -> tuple[Paths, ...]:
    return detours(facts, flow, limit) or splits(facts, flow, limit)


def claims(facts: Facts, flow: int) -> tuple[Route, ...]:
    source, target, need = demand_of(facts, flow)

    def find(space: Space) -> Parts:
        return [(way, need)] if (way := space.shortest(source, target, need)) else []

    return _routes(_over_lower(facts, flow, find), need) if need else ()


def rations(facts: Facts, flow: int) -> tuple[Route, ...]:
    """A pinned flow gets the room that there is on its own paths."""
    source, target, need = demand_of(facts, flow)
    flows = facts["Flow"]
    if flows["pinned"].data[flow] and flows["connected"].data[flow]:
        paths = flows["paths"].data[flow]
        most = most_on(facts, paths, free_room(facts).tolist(), booked_by(facts, flow))
        return (Route(paths, most if most < need else math.inf),)
    return _routes(_over_lower(facts, flow, lambda space: space.spread(source, target, need)), need)


def last_resorts(facts: Facts, flow: int) -> tuple[Route, ...]:
    source, target, need = demand_of(facts, flow)
    space, links = Space.for_flow(facts, flow), facts["Link"]
    shunned = np.isinf(space.weight) | np.isinf(space.room).reshape(-1, 2).any(axis=1)
    live = links["alive"].array & ~links["silent"].array
    # Under a delay bound, the weights must be the true delays.
    reluctance = _RELUCTANCE * shunned * (space.max_delay == math.inf)
    space.weight, space.room = np.where(live, links["delay"].array + reluctance, math.inf), free_room(facts)
    space.give_back(booked_by(facts, flow))
    if parts := space.spread(source, target, need):
        return _routes(parts, need)
    way = space.shortest(source, target, -math.inf)
    return (Route(whole(way), 0.0 if need else math.inf),) if way else ()


def _routes(parts: Parts, need: float) -> tuple[Route, ...]:
    total = sum(amount for _, amount in parts)
    paths = tuple(Path(way.nodes, way.links, amount / total) for way, amount in parts)
    return (Route(paths, total if total < need else math.inf),) if parts else ()


def _over_lower(facts: Facts, flow: int, find: Callable[[Space], Parts]) -> Parts:
    """What `find` gives if the bookings of lower priorities count as room. A connected flow may stay on its links.

    Those bookings are added up only on the arcs that a search picks; until then an arc counts as empty.
    """
    space, flows, links = Space.for_flow(facts, flow), facts["Flow"], facts["Link"]
    if flows["connected"].data[flow]:
        for arc, amount in by_arc(booked_by(facts, flow)).items():
            if not links["silent"].data[arc >> 1]:
                space.weight[arc >> 1], space.room[arc] = links["delay"].data[arc >> 1], room_on(facts, arc) + amount
    priority = flows["priority"].data
    if not flows["sending"].array[flows["priority"].array < priority[flow]].any():
        return find(space)
    free = space.room.copy()
    guessed = np.isfinite(free) & (free < flows["rate"].data[flow])
    space.room[guessed] = links["capacity"].array.repeat(2)[guessed]
    while True:
        parts = find(space)
        unsure = {arc for way, _ in parts for arc in way.arcs if guessed[arc]}
        if not unsure:
            return parts
        for arc in unsure:
            lower = [amount for other, amount in flows_on(facts, arc).items() if priority[other] < priority[flow]]
            space.room[arc], guessed[arc] = free[arc] + sum(lower), False


def _wanted(facts: Facts, flow: int, route: Route) -> dict[int, int]:
    rate = min(facts["Flow"]["rate"].data[flow], route.limit)
    return growth(legs_of(facts, route.paths, rate), booked_by(facts, flow))


def _shortfall(facts: Facts, flow: int, route: Route) -> dict[int, float]:
    wanted = _wanted(facts, flow, route)
    return {arc: short for arc, more in wanted.items() if more > 0 and (short := more - room_on(facts, arc)) > 0}


def in_the_way(facts: Facts, flow: int, route: Route) -> tuple[int, ...]:
    """Enough flows of lower priority to make room: the lowest first, and of those the largest."""
    priority = facts["Flow"]["priority"].data
    chosen: set[int] = set()
    for arc, short in _shortfall(facts, flow, route).items():
        amounts = flows_on(facts, arc)
        for other in sorted(amounts, key=lambda other: (priority[other], -amounts[other])):
            if short > 0 and priority[other] < priority[flow]:
                chosen.add(other)
                short -= amounts[other]
    sending = facts["Flow"]["sending"].data
    return tuple(sorted(chosen, key=lambda other: (priority[other], -sending[other], other)))


def allowance(facts: Facts, other: int, flow: int, route: Route) -> float:
    """The most that `other` may send on its paths if the flow is to fit; inf if it is not in the way."""
    legs, most = booked_by(facts, other), math.inf
    own = by_arc(legs)
    for arc, short in _shortfall(facts, flow, route).items():
        if own.get(arc):
            most = min(most, max(0.0, own[arc] - short) // sum(leg.share for leg in legs if arc in leg.arcs))
    return most


def ways_out(facts: Facts, other: int, flow: int, route: Route) -> tuple[Paths, ...]:
    if facts["Flow"]["pinned"].data[other]:
        return ()
    space = Space.for_flow(facts, other)
    for arc, more in _wanted(facts, flow, route).items():
        space.room[arc] -= max(more, 0)
    way = space.shortest(*demand_of(facts, other))
    return (whole(way),) if way else ()


def home_after(facts: Facts, flow: int, paths: Paths) -> Paths:
    """A flow's home is where it was before its first move or, if it was nowhere, its shortest path."""
    flows = facts.tables["Flow"].columns
    source, target = flows["source"].data[flow], flows["target"].data[flow]
    home: Paths = flows["home"].data[flow] or flows["paths"].data[flow]
    if not joins(home, source, target):
        space = Space.of(facts)
        way = Space(space.graph, facts["Link"]["delay"].array, np.zeros_like(space.room)).shortest(source, target, 0)
        home = whole(way) if way else ()
    return () if home == paths else home
