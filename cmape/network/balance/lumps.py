"""New paths for flows so large that a sixteenth of one changes an arc's price.

A sweep prices a trickle, so it offers thin idle arcs that no whole part fits on. Here each search prices the very
amount that is to move.
"""

import math

from cmape.network.balance.pathset import MOST_PATHS, PARTS, PathSet, adopt, drop_empty, path_of, trace
from cmape.network.balance.search import Search, cheapest, explore
from cmape.network.balance.sweep import Market, add, mean_price, path_cost
from cmape.network.compiled import inner, kernel, step
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Flows

_MOST_FLOWS = 48
_HOT = 0.02  # a toll of this part of the busiest arc's


@kernel
def refit(search: Search, flows: Flows, order: Ints, paths: PathSet, market: Market, price: Floats) -> None:
    """Moves all, half or one part of each path of the first flows that cross a busy arc. `price` is scratch."""
    left = _MOST_FLOWS
    for flow in order:
        if left and _is_hot(paths, flow, market):
            left -= 1
            for slot in range(MOST_PATHS):
                for portion in (1.0, 0.5, 0.0):
                    if slot < paths.held[flow]:
                        part = max(1, int(paths.share[slot, flow] * PARTS * portion)) / PARTS
                        _move(search, flows, flow, slot, part, paths, market, price)


@step
def _is_hot(paths: PathSet, flow: int, market: Market) -> bool:
    hot = False
    for slot in range(paths.held[flow]):
        for arc in path_of(paths, flow, slot):
            hot |= market.toll[arc] > _HOT * market.scale[arc]
    return hot


@inner
def _move(
    search: Search, flows: Flows, flow: int, slot: int, part: float, paths: PathSet, market: Market, price: Floats
) -> None:
    """Takes a part of the flow off one path, and puts it where it costs least."""
    amount, fresh, chosen = part * flows.rate[flow], paths.held[flow], slot
    _add_along(paths, flow, slot, -amount, market)
    for arc in search.graph.arcs:
        price[arc] = mean_price(market, arc, amount)
    least = 0.999 * path_cost(paths, flow, slot, price)
    for other in range(fresh):
        cost = path_cost(paths, flow, other, price)
        if cost < least:
            chosen, least = other, 0.999 * cost
    if fresh < MOST_PATHS or part == paths.share[slot, flow]:
        explore(search, flows.source[flow], flows.max_delay[flow] < math.inf, price)
        label = cheapest(search, flows.target[flow], flows.max_delay[flow])
        if label >= 0 and trace(search, label, paths, flow) and path_cost(paths, flow, fresh, price) < 0.999 * least:
            adopt(paths, flow)
            chosen = fresh
    _add_along(paths, flow, chosen, amount, market)
    paths.share[slot, flow] -= part
    paths.share[chosen, flow] += part
    drop_empty(paths, flow)


@step
def _add_along(paths: PathSet, flow: int, slot: int, amount: float, market: Market) -> None:
    for arc in path_of(paths, flow, slot):
        add(market, arc, amount)
