"""Paths and ingress limits for demand that does not fit.

Priorities join from the highest down. What those above were admitted stays, though it may move. In a priority that
does not fit, each flow sends more while its paths cost less than the traffic is worth, and less while they cost more.
An arc's toll is carried over from round to round, so it settles where the arc is just full (the exponential method of
multipliers: Tseng and Bertsekas, 1993).
"""

import math
from typing import NamedTuple

import numpy as np

from cmape.network.balance.descent import Descent
from cmape.network.balance.pathset import PathSet, path_of
from cmape.network.balance.start import Start
from cmape.network.balance.sweep import Market, add, room_below
from cmape.network.compiled import kernel
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Bools, Flows, Network, Routing
from cmape.network.sharing import share

NEARLY_ONE = 1 - 1e-9
_MOST_CLASSES = 16
_STEEPNESS = 20.0
_LEAST_TOLL = 1e-3
_TRICKLE = 1e-6


class _Appetite(NamedTuple):
    """A flow sends from `least` to `most`. One more bit/s is worth `(unit / rate) ** fairness`, so at least 1."""

    flows: Ints
    least: Floats
    most: Floats
    unit: float
    fairness: float


class Terms(NamedTuple):
    """As `solver.solve` has them."""

    ceiling: float
    floor: float | None
    gap: float
    rounds: int


def admit(start: Start, routing: Routing, terms: Terms) -> tuple[Routing, Floats, int]:
    """From the balanced `routing` of demand that does not fit to a better one, the rates that fit, and the rounds."""
    flows, rounds = start.flows, 0
    classes = _classes(flows.priority, (np.diff(routing.first) > 0) & (flows.rate > 0))
    sent, above = np.zeros(len(flows.rate)), np.zeros(len(flows.rate), np.bool_)
    for members in classes:
        wish, whole = sent.copy(), (sent >= flows.rate * NEARLY_ONE)[above].all()
        wish[members], bound, last = flows.rate[members], np.inf, members is classes[-1]
        # Those above may make room, but if rounding then costs them anything, they stay where they were.
        for movable in [start.movable] * bool(whole) + [start.movable & ~above]:
            descent = Descent(start._replace(flows=flows._replace(rate=wish), routing=routing, movable=movable))
            tried = _join(descent, members, terms, may_fit=not (whole and last))
            bound = min(bound, descent.bound)
            fits, rounds = fitting(start.network, flows, tried, terms.ceiling, descent.rate), rounds + descent.rounds
            if (fits >= sent * NEARLY_ONE).all():
                break
        if whole and not last and bound * NEARLY_ONE <= terms.ceiling and (fits < wish * NEARLY_ONE).any():
            # Rounding has luck in it. This is the very search that these flows would get if there were no others.
            alone = Descent(start._replace(flows=flows._replace(rate=wish), movable=start.movable & (wish > 0)))
            own, load = alone.lowest(terms.gap, 0.0, terms.ceiling, terms.rounds)
            rounds += alone.rounds
            if start.network.peak(load) * NEARLY_ONE <= terms.ceiling:
                tried, fits = own.where(wish > 0, tried), wish
        routing, sent, above[members] = tried, fits, True
    return routing, sent, rounds


def _join(descent: Descent, members: Ints, terms: Terms, may_fit: bool) -> Routing:
    """Routes one more priority, and lowers its rates in `descent.rate` if they do not fit."""
    ceiling, floor, gap, rounds = terms
    routing, load = descent.lowest(gap, ceiling, ceiling, rounds if may_fit or floor else 0)
    if (peak := descent.network.peak(load)) <= ceiling:
        return routing
    most, together = descent.rate.copy(), ceiling / peak
    least = max(_TRICKLE, (floor or 0.0) * together) * most
    descent.scale(members, together)
    if floor is None:
        _fill(descent, _Appetite(members, least, most, most[members].max(), 2.0), ceiling, gap, (rounds + 1) // 2)
    else:
        _fill(descent, _Appetite(members, least, most, 1.0, 0.0), ceiling, gap, rounds)
    return descent.paths.routing()


def fitting(
    network: Network, flows: Flows, routing: Routing, ceiling: float, wish: Floats, taken: Floats | None = None
) -> Floats:
    """As much of each `wish` as the paths have room for beside the rates `taken`: by priority, then max-min fairly."""
    room = network.capacity * ceiling - network.reserved
    if taken is not None:
        room -= routing.load(taken, len(room))
    part = np.repeat(routing.share, np.diff(routing.start))
    return share(wish, np.ones(len(wish)), flows.priority, routing.start[routing.first], routing.arcs, room, part)


def _classes(priority: Ints, wanted: Bools) -> list[Ints]:
    """The flows of each priority from the highest down. Where there are very many, the lowest join as one."""
    levels = np.unique(priority[wanted])[::-1][:_MOST_CLASSES]
    return [
        np.flatnonzero(wanted & (priority <= level if level == levels[-1] else priority == level)) for level in levels
    ]


def _fill(descent: Descent, appetite: _Appetite, ceiling: float, gap: float, rounds: int) -> None:
    """Finds rates and paths together. The last third of the rounds is on installable shares."""
    base = descent.length * (0.1 * _LEAST_TOLL / descent.length[descent.network.capacity > 0].mean())
    toll = np.ones(len(base))
    for number in range(rounds):
        whole = number >= 2 * rounds // 3
        if number == 2 * rounds // 3:
            descent.round_shares()
        steepness = _STEEPNESS * (1 + 4 * number / rounds)
        market = Market.build(descent.load, base, toll, steepness / ceiling * descent.per_capacity, steepness)
        descent.sweep(market, gap, whole)
        for _ in range(3):
            _adjust(appetite, descent.paths, descent.rate, market)
        toll = np.clip(market.toll, np.maximum(toll / 3, _LEAST_TOLL), np.minimum(toll * 10, 1e30))
    descent.rounds += rounds


@kernel
def _adjust(appetite: _Appetite, paths: PathSet, rate: Floats, market: Market) -> None:
    """Takes a Newton step in each flow's rate, towards where its price equals its worth."""
    for flow in appetite.flows:
        price = rise = 0.0
        for slot in range(paths.held[flow]):
            for arc in path_of(paths, flow, slot):
                price += paths.share[slot, flow] * market.price[arc]
                rise += paths.share[slot, flow] * market.toll[arc] * market.slope[arc]
        worth = (appetite.unit / rate[flow]) ** appetite.fairness
        if price == 0 or (price <= worth and rate[flow] >= appetite.most[flow]):
            continue
        ratio = math.log(worth / price)
        more = ratio / (rise / price + appetite.fairness / rate[flow])
        least = max(appetite.least[flow], rate[flow] / 4) if appetite.fairness else appetite.least[flow]
        more = min(max(more, least - rate[flow]), appetite.most[flow] - rate[flow])
        for slot in range(paths.held[flow] if more > 0 and ratio > 0 else 0):
            for arc in path_of(paths, flow, slot):
                if more * market.slope[arc] > ratio:
                    part = paths.share[slot, flow]
                    more = min(more, max(0.0, room_below(market, arc, worth / part)) / part)
        rate[flow] += more
        for slot in range(paths.held[flow] if more else 0):
            for arc in path_of(paths, flow, slot):
                add(market, arc, more * paths.share[slot, flow])
