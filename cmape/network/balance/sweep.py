"""Gradient projection with column generation: traffic moves from dear paths to cheap ones, a flow at a time.

An arc's toll is `scale * exp(steepness * (utilisation - top))`, and its price is that plus a small `base` that keeps
paths short over idle arcs. A move updates the loads and tolls of its arcs at once, so the next flow sees it.
"""

import math
from typing import NamedTuple

import numpy as np

from cmape.network.balance.pathset import MOST_PATHS, PARTS, SLOTS, PathSet, adopt, drop_empty, path_of, trace
from cmape.network.balance.search import COST, Search, Sources, cheapest, explore
from cmape.network.compiled import inner, kernel, step
from cmape.network.paths import Floats, Ints

_MOST_EXPONENT = 200.0


class Market(NamedTuple):
    """The loads and prices, by arc."""

    load: Floats
    toll: Floats
    price: Floats
    base: Floats
    scale: Floats
    slope: Floats  # steepness / capacity: how fast the toll's logarithm grows with the load
    height: float  # steepness * top
    side: Ints  # during a move, 1 on the arcs that gain and -1 on those that lose; otherwise 0
    touched: Ints  # the arcs of that move

    @classmethod
    def build(cls, load: Floats, base: Floats, scale: Floats, slope: Floats, height: float) -> "Market":
        toll = scale * np.exp(np.minimum(load * slope - height, _MOST_EXPONENT))
        scratch = np.zeros(len(load), np.int64), np.empty(len(load), np.int64)
        return cls(load, toll, toll + base, base, scale, slope, float(height), *scratch)


class Pace(NamedTuple):
    """A new path must be cheaper than a flow's best by the part `margin` and by the amount `least`."""

    margin: float
    least: float
    whole: bool  # only whole `PARTS` move, among at most `MOST_PATHS` paths


@kernel
def sweep(search: Search, sources: Sources, paths: PathSet, rate: Floats, market: Market, pace: Pace) -> None:
    """Offers each flow its source's cheapest path, and evens out its paths. Sources go in the order of `nodes`."""
    for source in sources.nodes:
        explore(search, source, sources.bounded[source], market.price)
        for position in range(sources.start[source], sources.start[source + 1]):
            flow = sources.flows[position]
            if rate[flow] == 0:
                continue
            best, cost = _best(paths, flow, market.price)
            worth, fresh = cost * (1 - pace.margin) - pace.least, paths.held[flow]
            label = cheapest(search, sources.target[flow], sources.max_delay[flow])
            offered = label >= 0 and search.value[label, COST] < worth and fresh < SLOTS
            # Prices have moved since the search, so the path is priced again. Being cheaper, it is also new.
            if offered and trace(search, label, paths, flow) and path_cost(paths, flow, fresh, market.price) < worth:
                adopt(paths, flow)
                best = fresh
            if paths.held[flow] > 1:
                _gather(paths, flow, best, rate[flow], market, pace.whole)


@kernel
def even_out(flows: Ints, paths: PathSet, rate: Floats, market: Market, whole: bool) -> None:
    """Moves these flows' traffic among the paths that they have."""
    for flow in flows:
        if paths.held[flow] > 1 and rate[flow] > 0:
            _gather(paths, flow, _best(paths, flow, market.price)[0], rate[flow], market, whole)


@step
def add(market: Market, arc: int, amount: float) -> None:
    """Changes an arc's load, and its price with it."""
    market.load[arc] += amount
    growth = amount * market.slope[arc]
    if abs(growth) < 0.05:  # most moves are this small, and the series is much quicker than exp
        market.toll[arc] *= 1 + growth * (1 + growth * (0.5 + growth * (1 / 6)))
    else:
        market.toll[arc] = _toll(market, arc, 0.0)
    market.price[arc] = market.toll[arc] + market.base[arc]


@step
def room_below(market: Market, arc: int, price: float) -> float:
    """The load that the arc can take before its toll alone reaches `price`."""
    return float((math.log(price / market.scale[arc]) + market.height) / market.slope[arc] - market.load[arc])


@step
def mean_price(market: Market, arc: int, more: float) -> float:
    """The mean of an arc's price while its load changes by `more`."""
    growth = more * market.slope[arc]
    if abs(growth) < 0.05:
        return float(market.price[arc] + market.toll[arc] * growth * (0.5 + growth * (1 / 6)))
    return float(abs((_toll(market, arc, more) - market.toll[arc]) / growth) + market.base[arc])


@step
def _toll(market: Market, arc: int, more: float) -> float:
    exponent = (market.load[arc] + more) * market.slope[arc] - market.height
    return float(market.scale[arc] * math.exp(min(exponent, _MOST_EXPONENT)))


@step
def path_cost(paths: PathSet, flow: int, slot: int, price: Floats) -> float:
    cost = 0.0
    for arc in path_of(paths, flow, slot):
        cost += price[arc]
    return cost


@step
def _best(paths: PathSet, flow: int, price: Floats) -> tuple[int, float]:
    best, least = 0, np.inf
    for slot in range(paths.held[flow]):
        cost = path_cost(paths, flow, slot, price)
        if cost < least:
            best, least = slot, cost
    return best, least


@inner
def _gather(paths: PathSet, flow: int, best: int, rate: float, market: Market, whole: bool) -> None:
    """Moves traffic from each of the flow's other paths to its best."""
    crowded = whole and paths.held[flow] > MOST_PATHS  # then the new path can only take the place of another
    for slot in range(paths.held[flow]):
        if slot == best:
            continue
        arcs, has = _difference(paths, flow, slot, best, market), paths.share[slot, flow]
        part = min(has, _newton_step(market, arcs, has * rate) / rate)
        if whole and part > 0:
            part = has if crowded else max(1, int(part * PARTS + 0.5)) / PARTS
            part = part if _lowers_cost(market, arcs, part * rate) else 0.0
        elif part > has - 1e-9:
            part = has
        for position in range(arcs):
            arc = market.touched[position]
            if part > 0:
                add(market, arc, market.side[arc] * part * rate)
            market.side[arc] = 0
        paths.share[slot, flow] -= part
        paths.share[best, flow] += part
        crowded = crowded and part == 0
    drop_empty(paths, flow)


@step
def _difference(paths: PathSet, flow: int, losing: int, gaining: int, market: Market) -> int:
    """Fills `side` and `touched` with the arcs that the two paths do not share, and returns how many there are."""
    arcs = 0
    for arc in path_of(paths, flow, gaining):
        market.side[arc] = 1
    for arc in path_of(paths, flow, losing):
        market.side[arc] -= 1
        market.touched[arcs] = arc
        arcs += market.side[arc] != 0
    for arc in path_of(paths, flow, gaining):
        if market.side[arc]:
            market.touched[arcs] = arc
            arcs += 1
    return arcs


@step
def _newton_step(market: Market, arcs: int, most: float) -> float:
    """The amount that would make the two sides' prices equal, were their logarithms linear in it."""
    dear = cheap = fall = rise = 0.0
    for position in range(arcs):
        arc = market.touched[position]
        if market.side[arc] < 0:
            dear, fall = dear + market.price[arc], fall + market.toll[arc] * market.slope[arc]
        else:
            cheap, rise = cheap + market.price[arc], rise + market.toll[arc] * market.slope[arc]
    if dear <= cheap:
        return 0.0
    ratio = math.log(dear / cheap)
    amount = min(most, ratio / (fall / dear + rise / cheap))
    for position in range(arcs):
        arc = market.touched[position]
        if market.side[arc] > 0 and amount * market.slope[arc] > ratio:  # a thin idle arc must not be flooded
            amount = min(amount, room_below(market, arc, dear))
    return max(amount, 0.0)


@step
def _lowers_cost(market: Market, arcs: int, amount: float) -> bool:
    """Whether the move lowers the sum of the prices' integrals, which is what the sweeps minimise."""
    change = 0.0
    for position in range(arcs):
        arc = market.touched[position]
        more = market.side[arc] * amount
        change += more * mean_price(market, arc, more)
    return change < 0
