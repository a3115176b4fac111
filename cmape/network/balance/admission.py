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
from cmape.network.balance.pathset import PathSet
from cmape.network.balance.sweep import Market, add, room_below
from cmape.network.compiled import kernel
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Bools, Flows, Network, Routing
from cmape.network.sharing import share

_MOST_CLASSES = 8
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


def admit(descent: Descent, ceiling: float, floor: float | None, gap: float, rounds: int) -> Routing:
    """An installable routing for the traffic that fits, which is left in `descent.rate`."""
    flows, routed = descent.start.flows, ~descent.start.unreachable | descent.start.intact
    descent.rate[:] = 0.0
    classes = _classes(flows.priority, routed & (flows.rate > 0))
    for members in classes:
        descent.rate[members] = flows.rate[members]
        descent.forget()
        last = members is classes[-1]
        if floor or not last:
            descent.descend(gap, ceiling, descent.rounds + rounds)
        if descent.peak > ceiling or last:
            least = max(_TRICKLE, (floor or 0.0) * ceiling / max(descent.peak, ceiling)) * flows.rate
            appetite = _Appetite(members, least, flows.rate, flows.rate[members].max(), 2.0 if floor is None else 0.0)
            _fill(descent, appetite, ceiling, gap, rounds)
            descent.rate[:] = fitting(descent.network, flows, descent.paths.routing(), ceiling, descent.rate)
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
    """The flows of each priority from the highest down. Where there are very many, neighbours join as one."""
    levels = np.unique(priority[wanted])[::-1]
    groups = np.array_split(levels, min(len(levels), _MOST_CLASSES)) if len(levels) else []
    return [np.flatnonzero(wanted & (priority <= group[0]) & (priority >= group[-1])) for group in groups]


def _fill(descent: Descent, appetite: _Appetite, ceiling: float, gap: float, rounds: int) -> None:
    """Finds rates and paths together. The last third of the rounds is on installable shares."""
    base = descent.length * (0.1 * _LEAST_TOLL / descent.length[descent.network.capacity > 0].mean())
    descent.rate[appetite.flows] /= max(1.0, descent.peak / ceiling)
    descent.forget()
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
        for slot in range(paths.count[flow]):
            for entry in range(paths.begin[slot, flow], paths.end[slot, flow]):
                arc = paths.pool[entry]
                price += paths.share[slot, flow] * market.price[arc]
                rise += paths.share[slot, flow] * market.toll[arc] * market.slope[arc]
        worth = (appetite.unit / rate[flow]) ** appetite.fairness
        if price == 0 or (price <= worth and rate[flow] >= appetite.most[flow]):
            continue
        ratio = math.log(worth / price)
        more = ratio / (rise / price + appetite.fairness / rate[flow])
        least = max(appetite.least[flow], rate[flow] / 4) if appetite.fairness else appetite.least[flow]
        more = min(max(more, least - rate[flow]), appetite.most[flow] - rate[flow])
        for slot in range(paths.count[flow] if more > 0 and ratio > 0 else 0):
            for entry in range(paths.begin[slot, flow], paths.end[slot, flow]):
                if more * market.slope[paths.pool[entry]] > ratio:
                    part = paths.share[slot, flow]
                    more = min(more, max(0.0, room_below(market, paths.pool[entry], worth / part)) / part)
        rate[flow] += more
        for slot in range(paths.count[flow] if more else 0):
            for entry in range(paths.begin[slot, flow], paths.end[slot, flow]):
                add(market, paths.pool[entry], more * paths.share[slot, flow])
