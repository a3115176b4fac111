"""Which slices of lower priority would have to end for one that does not fit."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cmape.apps.routing import room
from cmape.apps.routing.bookings import by_arc, legs_of
from cmape.apps.slicing.bookings import booked_by, cpu_of
from cmape.apps.slicing.hosts import free_cpu
from cmape.apps.slicing.layouts import PASSING, Functions, Links, fit_of
from cmape.apps.slicing.placing import Fit
from cmape.apps.slicing.wiring import Placement, flows_of, wired
from cmape.language.facts import Facts

# By ("cpu", host) and ("rate", arc).
Amounts = Counter[tuple[str, int]]


class Eviction(NamedTuple):
    victims: tuple[int, ...]
    placement: Placement


def evictions(facts: Facts, slice: int, functions: Functions, links: Links, most_hops: int) -> tuple[Eviction, ...]:
    """The lowest priorities give way first, and among them the least profitable. No victim could be spared."""
    lower = _lower(facts, slice)

    def without(count: int) -> Fit:
        return fit_of(facts, slice, functions, links, most_hops, without=lower[:count])

    if not lower or without(0).short not in PASSING:
        return ()
    # A try costs in proportion to those that it leaves out, and most requests need only a few.
    most = 1
    while without(most).short:
        if most >= len(lower):
            return ()
        most *= 2
    enough = bisect_left(range(most), True, lo=most // 2, key=lambda count: not without(count).short)
    fit = without(enough)
    placement = wired(facts, slice, links, fit.hosts, fit.paths)
    return (Eviction(_needed(facts, lower[:enough], _lack(facts, slice, functions, placement)), placement),)


def _lower(facts: Facts, slice: int) -> list[int]:
    slices = facts["Slice"]
    priority, profit = slices["priority"].array, slices["profit"].array
    lower = np.flatnonzero((slices["_account"].array != 0) & (priority < priority[slice]))
    ordered: list[int] = lower[np.lexsort((profit[lower], priority[lower]))].tolist()
    return ordered


def _amounts(cpu: Iterable[tuple[int, float]], rates: dict[int, int]) -> Amounts:
    amounts = Amounts({("rate", arc): rate for arc, rate in rates.items()})
    for host, amount in cpu:
        amounts.update({("cpu", host): amount})
    return amounts


def _held(facts: Facts, slice: int) -> Amounts:
    legs = (leg for flow in flows_of(facts, slice) for leg in room.booked_by(facts, flow))
    return _amounts(booked_by(facts, slice), by_arc(legs))


def _lack(facts: Facts, slice: int, functions: Functions, placement: Placement) -> Amounts:
    """What a placement needs beyond what is free or the slice's own."""
    legs = (leg for wire in placement.wires for leg in legs_of(facts, [wire.path], wire.rate))
    wanted = _amounts(zip(placement.hosts, map(cpu_of, functions), strict=True), by_arc(legs))
    free = free_cpu(facts, 0)
    wanted.subtract({(kind, at): free[at] if kind == "cpu" else room.room_on(facts, at) for kind, at in wanted})
    return wanted - _held(facts, slice)


def _needed(facts: Facts, candidates: Sequence[int], lack: Amounts) -> tuple[int, ...]:
    """Starts from all that hold some of what is lacking, and spares whom it can, the last first."""
    victims = {each: held for each in candidates if not (held := _held(facts, each)).keys().isdisjoint(lack)}
    surplus = {key: sum(held[key] for held in victims.values()) - amount for key, amount in lack.items()}
    for victim, held in reversed(list(victims.items())):
        if all(held[key] <= left for key, left in surplus.items()):
            surplus = {key: left - held[key] for key, left in surplus.items()}
            del victims[victim]
    return tuple(victims)
