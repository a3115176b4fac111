"""Whole parts of a few large flows on a small network, packed under a target utilisation.

Where a flow's fifth path or half a part would matter, moves that each lower the cost get stuck. Here a flow swaps one
path and deals out all its parts again, for better or worse. The fine on an arc grows for as long as it stays overfull,
which drives the search out of local minima (as in the router PathFinder: McMurchie and Ebeling, 1995).
"""

import math
from typing import NamedTuple

import numpy as np

from cmape.network.balance.pathset import MOST_PATHS, PARTS, PathSet, adopt, drop_empty, path_of, round_shares, trace
from cmape.network.balance.search import Search, cheapest, explore
from cmape.network.balance.start import Start
from cmape.network.compiled import kernel, step
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Flows, Routing

_MOST_FLOWS, _MOST_ARCS = 128, 512
_DRAWS, _MOST_BATCHES, _PATIENCE = 500, 48, 12  # it gives up after that many batches without a gain
_LEAST_GAIN = 0.002
_DEPTH = 0.3  # fines start this part of the way from the peak to the goal
_FORGETTING = 0.99


class _Bins(NamedTuple):
    """By arc. A unit of load costs `base`, and above `room` also `fine`. Loads below `record` are a gain."""

    load: Floats
    room: Floats
    record: Floats
    base: Floats
    fine: Floats
    price: Floats  # scratch


def packed(start: Start, routing: Routing, load: Floats, goal: float) -> tuple[Routing, Floats]:
    """An installable routing with a peak nearer the `goal`, and its load; or the given ones."""
    network, flows = start.network, start.flows
    movable, peak = np.flatnonzero(start.movable & (flows.rate > 0)), network.peak(load)
    if peak <= goal or not 0 < len(movable) <= _MOST_FLOWS or len(start.search.graph.arcs) > _MOST_ARCS:
        return routing, load
    paths, random, fine, idle = PathSet.build(routing, 0), np.random.default_rng(0), np.ones(len(load)), 0
    round_shares(paths, movable)
    trial = network.reserved + paths.routing().load(flows.rate, len(load))
    for _ in range(_MOST_BATCHES):
        paths, record = paths.with_room(_DRAWS * len(network.transit)), max(goal, peak * (1 - _LEAST_GAIN))
        levels = network.capacity * (record - _DEPTH * (record - goal)), network.capacity * record
        bins = _Bins(trial, *levels, 1e-3 * random.random(len(load)), fine, np.zeros(len(load)))
        draws = random.integers((0, 0, 1), (len(movable), MOST_PATHS, PARTS // 2), (_DRAWS, 3))
        _pack(start.search, flows, movable, draws, paths, bins)
        tried, idle = paths.routing(), idle + 1
        trial = network.reserved + tried.load(flows.rate, len(load))
        if network.peak(trial) <= record * (1 + 1e-9):
            routing, load, peak, idle = tried, trial.copy(), network.peak(trial), 0
        if idle == _PATIENCE or (record == goal and not idle) or peak <= goal:
            break
    return routing, load


@kernel
def _pack(search: Search, flows: Flows, movable: Ints, draws: Ints, paths: PathSet, bins: _Bins) -> None:
    """Swaps until it gains. A row of `draws` is a flow, the slot to give up, and the parts to find a path for."""
    for row in range(len(draws)):
        flow = movable[draws[row, 0]]
        # Flows that cause no trouble move too, now and then, which makes room for those that do.
        if row % 3 == 0 or _is_over(paths, flow, bins):
            _swap(search, flows, flow, draws[row, 1], draws[row, 2], paths, bins)
            gain = True
            for arc in search.graph.arcs:
                gain &= bins.load[arc] <= bins.record[arc]
                over = bins.load[arc] > bins.room[arc]
                bins.fine[arc] = bins.fine[arc] + 1 if over else 1 + (bins.fine[arc] - 1) * _FORGETTING
            if gain:
                return


@step
def _is_over(paths: PathSet, flow: int, bins: _Bins) -> bool:
    over = False
    for slot in range(paths.held[flow]):
        for arc in path_of(paths, flow, slot):
            over |= bins.load[arc] > bins.room[arc]
    return over


@step
def _swap(search: Search, flows: Flows, flow: int, given_up: int, parts: int, paths: PathSet, bins: _Bins) -> None:
    """Gives up the path in that slot, if there is one, for the cheapest for that many parts."""
    rate, barred = flows.rate[flow], -1
    if given_up < paths.held[flow]:
        _resize(paths, flow, given_up, 0.0, rate, bins)
    for arc in search.graph.arcs:
        bins.price[arc] = _cost(bins, arc, rate * parts / PARTS)
    explore(search, flows.source[flow], flows.max_delay[flow] < math.inf, bins.price)
    label = cheapest(search, flows.target[flow], flows.max_delay[flow])
    if label >= 0 and trace(search, label, paths, flow):
        barred = given_up if given_up < paths.held[flow] else -1
        adopt(paths, flow)
    _deal(paths, flow, barred, rate, bins)
    drop_empty(paths, flow)


@step
def _deal(paths: PathSet, flow: int, barred: int, rate: float, bins: _Bins) -> None:
    """Puts each part on the path where it costs least. Of two paths that are the same, the second gets none."""
    for slot in range(paths.held[flow]):
        _resize(paths, flow, slot, 0.0, rate, bins)
    for _ in range(PARTS):
        best, least = 0, np.inf
        for slot in range(paths.held[flow]):
            cost = np.inf if slot == barred else 0.0
            for arc in path_of(paths, flow, slot):
                cost += _cost(bins, arc, rate / PARTS)
            if cost < least:
                best, least = slot, cost
        _resize(paths, flow, best, paths.share[best, flow] + 1 / PARTS, rate, bins)


@step
def _resize(paths: PathSet, flow: int, slot: int, share: float, rate: float, bins: _Bins) -> None:
    for arc in path_of(paths, flow, slot):
        bins.load[arc] += (share - paths.share[slot, flow]) * rate
    paths.share[slot, flow] = share


@step
def _cost(bins: _Bins, arc: int, more: float) -> float:
    over = min(more, bins.load[arc] + more - bins.room[arc])
    return float(bins.base[arc] * more + bins.fine[arc] * max(over, 0.0))
