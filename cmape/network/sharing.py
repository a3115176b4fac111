"""The rate that traffic gets on shared arcs: strict priority first, then weighted max-min fairness."""

from heapq import heappop, heappush

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from cmape.network.compiled import step
from cmape.network.paths import Floats, Ints

# The demand, in bit/s, of a transfer that takes all that it can get.
UNLIMITED = 1e18


def share(
    demand: ArrayLike,
    weight: ArrayLike,
    priority: ArrayLike,
    start: ArrayLike,
    arcs: ArrayLike,
    capacity: ArrayLike,
    part: ArrayLike | None = None,
) -> Floats:
    """The rate of each subflow. Subflow `i` crosses `arcs[start[i] : start[i + 1]]`, and `capacity` is by arc.

    A greater priority is served first. Within one priority, rates rise together in proportion to `weight`, and each
    stops at its demand or when one of its arcs is full. A subflow with no arcs gets its demand. A dead arc has
    capacity 0. Beside each entry of `arcs`, `part` may give the part of the rate that crosses there.
    For n subflows that cross m arcs in all, it takes O((n + m) log(n + m)).
    """
    rate, spare = np.array(demand, np.float64), np.maximum(np.asarray(capacity, np.float64), 0.0)
    weights, priorities = np.ascontiguousarray(weight, np.float64), np.asarray(priority, np.float64)
    starts, crossed = np.ascontiguousarray(start, np.int64), np.ascontiguousarray(arcs, np.int64)
    if not len(rate) == len(weights) == len(priorities) == len(starts) - 1:
        raise ValueError("demand, weight and priority need an entry for each subflow, and start one more")
    if not (np.isfinite(rate + weights) & ((rate == 0) | ((rate > 0) & (weights > 0)))).all():
        raise ValueError("a demand is finite and not negative, and a subflow with demand needs a positive weight")
    owner = np.repeat(np.arange(len(rate)), np.diff(starts))
    parts = np.ones(len(crossed)) if part is None else np.asarray(part, np.float64)
    # An arc that can carry all that is offered to it limits nobody, so only the others take part.
    binding = (np.bincount(crossed, rate[owner] * parts, len(spare)) > spare)[crossed] & (rate > 0)[owner]
    owner, crossed, parts = owner[binding], crossed[binding], parts[binding]
    if len(owner):
        lengths = np.bincount(owner, minlength=len(rate))
        contended = np.flatnonzero(lengths)
        order = contended[np.lexsort((rate[contended] / weights[contended], -priorities[contended]))]
        classes = np.concatenate(([0], np.flatnonzero(np.diff(priorities[order])) + 1, [len(order)]))
        _fill(rate, weights, order, classes, np.concatenate(([0], lengths.cumsum())), crossed, parts, owner, spare)
    return rate


def drain(
    amount: ArrayLike, start: ArrayLike, arcs: ArrayLike, capacity: Floats, feeds: ArrayLike | None = None
) -> Floats:
    """When each transfer ends, if all share the arcs max-min fairly, and anew whenever one ends.

    `start`, `arcs` and `capacity` are as in `share`. Transfer `feeds[i]`, unless that is -1, begins only once transfer
    `i` has ended. One that never gets a rate ends at `inf`.
    """
    left, starts = np.array(amount, np.float64), np.ascontiguousarray(start, np.int64)
    fed = np.full(len(left), -1) if feeds is None else np.ascontiguousarray(feeds, np.int64)
    crossed, ends = np.ascontiguousarray(arcs, np.int64), np.full(len(left), np.inf)
    if not (len(left) == len(fed) == len(starts) - 1 and starts[-1] == len(crossed)):
        raise ValueError("amount and feeds need an entry for each transfer, and start one more")
    _drain(left, fed, starts, crossed, np.maximum(capacity, 0.0), ends)
    return ends


def warm() -> None:
    """Compiles the kernel, or loads it from the cache, so that the first overload does not wait."""
    share([2.0], [1.0], [0], [0, 1], [0], [1.0])


@njit(cache=True, nogil=True)
def _fill(
    rate: Floats,
    weight: Floats,
    order: Ints,
    classes: Ints,
    start: Ints,
    arcs: Ints,
    part: Floats,
    owner: Ints,
    spare: Floats,
) -> None:
    """Lowers `rate` from the demands to the fair shares by progressive filling, and uses up `spare`.

    `order[classes[k] : classes[k + 1]]` are one priority's subflows, by rising demand per weight. Subflow `owner[e]`
    crosses `arcs[e]`. A level is a rate per weight. The level at which an arc fills only rises as subflows
    stop, so a heap of old levels is a heap of lower bounds, corrected when they reach the top.
    """
    stopped = np.zeros(len(rate), np.int64)
    first = np.zeros(len(spare), np.int64)  # with `following`, each arc's entries in this class, counted from 1
    following = np.zeros(len(arcs) + 1, np.int64)
    rising = np.zeros(len(spare), np.float64)  # the weight of the subflows that have not stopped
    summed = np.zeros(len(spare), np.float64)  # what `rising` was when last added up afresh
    heap = [(np.inf, -1)]
    for rank in range(len(classes) - 1):
        for position in range(classes[rank], classes[rank + 1]):
            flow = order[position]
            for entry in range(start[flow], start[flow + 1]):
                arc = arcs[entry]
                if first[arc] == 0:
                    rising[arc], summed[arc] = 0.0, np.inf
                    heappush(heap, (0.0, arc))
                following[entry + 1], first[arc] = first[arc], entry + 1
        position = classes[rank]
        while position < classes[rank + 1] or len(heap) > 1:
            flow = order[position] if position < classes[rank + 1] else -1
            if flow >= 0 and (stopped[flow] or rate[flow] / weight[flow] <= heap[0][0]):
                _stop(flow, np.inf, rate, weight, start, arcs, part, stopped, rising, spare)
                position += 1
                continue
            bound, arc = heappop(heap)
            if rising[arc] < 1e-4 * summed[arc]:  # subtraction has eaten its precision
                rising[arc], entry = 0.0, first[arc]
                while entry:
                    rising[arc] += 0.0 if stopped[owner[entry - 1]] else weight[owner[entry - 1]] * part[entry - 1]
                    entry = following[entry]
                summed[arc] = rising[arc]
            level = spare[arc] / rising[arc] if rising[arc] > 0 else bound
            if bound < level < np.inf:
                heappush(heap, (level, arc))
                continue
            while first[arc]:
                _stop(owner[first[arc] - 1], level, rate, weight, start, arcs, part, stopped, rising, spare)
                first[arc] = following[first[arc]]


@njit(cache=True, nogil=True)
def _drain(left: Floats, feeds: Ints, start: Ints, arcs: Ints, spare: Floats, ends: Floats) -> None:
    """When a transfer ends, the rates below its own stay as they are, so only those from that `level` up are redone."""
    rate, ones = np.zeros(len(left), np.float64), np.zeros(len(left) + len(arcs), np.float64)
    waits, owner = np.zeros(len(left), np.int64), np.zeros(len(arcs), np.int64)
    redone, classes = np.zeros(len(left), np.int64), np.zeros(2, np.int64)
    for entry in range(len(ones)):
        ones[entry] = 1.0
    for flow in range(len(left)):
        if feeds[flow] >= 0:
            waits[feeds[flow]] += 1
        for entry in range(start[flow], start[flow + 1]):
            owner[entry] = flow
    now, level = 0.0, 0.0
    while True:
        classes[1], soonest = 0, np.inf
        for flow in range(len(left)):
            if rate[flow] >= level:
                for entry in range(start[flow], start[flow + 1]):
                    spare[arcs[entry]] += rate[flow]
                rate[flow] = 0.0
                if ends[flow] == np.inf and not waits[flow]:
                    redone[classes[1]], rate[flow] = flow, UNLIMITED
                    classes[1] += 1
        if classes[1]:
            _fill(rate, ones, redone, classes, start, arcs, ones, owner, spare)
        for flow in range(len(left)):
            if left[flow] < soonest * rate[flow] and rate[flow] > 0:
                soonest = left[flow] / rate[flow]
        if soonest == np.inf:
            return
        now, level = now + soonest, np.inf
        for flow in range(len(left)):
            if rate[flow] > 0 and left[flow] <= soonest * rate[flow] * (1 + 1e-12):
                ends[flow], level = now, min(level, rate[flow] * (1 - 1e-9))
                if feeds[flow] >= 0:
                    waits[feeds[flow]], level = waits[feeds[flow]] - 1, 0.0
            left[flow] -= rate[flow] * soonest


@step
def _stop(
    flow: int,
    level: float,
    rate: Floats,
    weight: Floats,
    start: Ints,
    arcs: Ints,
    part: Floats,
    stopped: Ints,
    rising: Floats,
    spare: Floats,
) -> None:
    """Fixes a subflow's rate at `level` or at its demand, unless it has stopped already."""
    if not stopped[flow]:
        stopped[flow], rate[flow] = 1, min(rate[flow], level * weight[flow])
        for entry in range(start[flow], start[flow + 1]):
            rising[arcs[entry]] -= weight[flow] * part[entry]
            spare[arcs[entry]] = max(0.0, spare[arcs[entry]] - rate[flow] * part[entry])
