"""Bid prices (Talluri and van Ryzin, 1998), solved again from recent demand whenever what is free changes.

Requests like the recent ones are expected to go on arriving at the recent rate. For each of a few times ahead, the
pools get the prices at which those that would still be running then, and would pay, just fill what is free by then.
Two things soften that, since the future is random and the solution should be smooth:

    the share of a class that pays is 1 - r ** 16, where r is its rent over its worth;
    a pool at price p is filled to what is free plus `spread` times ln(p / `usual`).

`usual` is the geometric mean of what a unit of the pool earns, and `spread` is `caution` standard deviations of what
arrives. So a pool whose price is low keeps room for requests that pay more.
"""

import math
from typing import NamedTuple

import numpy as np

from cmape.apps.slicing.kernels.substrate import Columns, Records, Space
from cmape.apps.slicing.tiers import CORE
from cmape.network.compiled import inlined, inner, kernel, step
from cmape.network.paths import Floats, Ints

POOLS = 3  # core CPU, other CPU, and bandwidth times hops
# In usual durations from now: where each period ends, and the time at which it is priced.
ENDS = (0.1, 0.25, 0.5, 0.9, 1.6, math.inf)
AHEAD = (0.05, 0.17, 0.37, 0.7, 1.2, 2.5)
PERIODS = len(ENDS)
# A burst is no rate: requests are taken to have come over at least this many usual durations, or fewer if they fill
# the memory.
LEAST_SPAN, LEAST_FULL_SPAN = 1 / 16, 1 / 256
# A pool with this many spreads to spare is as good as free.
PLENTY = 12.0
_TOLERANCE, _ROUNDS = 1e-3, 60

# Requests of like proportions. `sums` are of their use of each pool, margin, toll and worth. `rent` is what they pay
# at the usual prices, over their worth, and `running` is the worth of those that will have arrived and not left.
_CLASS = np.dtype(
    [("key", "i8"), ("slot", "i8"), ("sums", "f8", 6), ("rent", "f8", POOLS), ("margins", "f8", PERIODS),
     ("running", "f8", PERIODS)]
)  # fmt: skip
# `level` is ln(price / usual), as solved for the amount `solved` free. `back` is what will have been released.
_POOL = np.dtype(
    [("free", "f8"), ("total", "f8"), ("share", "f8"), ("usual", "f8"), ("lump", "f8"), ("back", "f8", PERIODS),
     ("offered", "f8", PERIODS), ("solved", "f8", PERIODS), ("level", "f8", PERIODS), ("price", "f8", PERIODS)]
)  # fmt: skip
# `stretch` is the mean hops of the live slices' traffic, `core` the core's share of all CPU, and `ahead` the time for
# which requests will have been arriving when each period is priced.
_STATE = np.dtype([("classes", "i8"), ("duration", "f8"), ("stretch", "f8"), ("core", "f8"), ("ahead", "f8", PERIODS)])


class Requests(NamedTuple):
    """By request: the fields of its `Demand`, then until when it runs and what it has booked, or 0."""

    at: Floats
    duration: Floats
    margin: Floats
    toll: Floats
    core: Floats
    edge: Floats
    anywhere: Floats
    bandwidth: Floats
    likeness: Ints
    expires: Floats
    on_core: Floats
    on_edge: Floats
    carried: Floats


class Outlook(NamedTuple):
    """What is expected, and the prices for it. All is worked out from the facts; old prices only speed up the next."""

    state: Records
    pools: Records
    classes: Records
    slots: Ints  # a hash table from a key to its class, or -1

    @classmethod
    def sized(cls, requests: int) -> "Outlook":
        """For a memory of up to this many requests."""
        slots = np.full(2 << requests.bit_length(), -1)
        return cls(np.zeros(1, _STATE), np.zeros(POOLS, _POOL), np.zeros(requests, _CLASS), slots)


@kernel
def take_stock(columns: Columns, space: Space, pools: Records) -> None:
    """What is free in each pool. Bandwidth runs out where the traffic is, so a link counts as much as it carries."""
    for pool in pools:
        pool.free = pool.total = 0.0
    for node in range(len(space.hosts)):
        host = space.hosts[node]
        if host.free > -np.inf:
            pool = pools[0 if host.tier == CORE else 1]
            pool.free += max(host.free, 0.0)
            pool.total += columns.cpu[node]
    traffic = weighted = 0.0
    for arc in range(space.shared, len(space.room), 1 + space.shared):
        capacity = columns.capacity[arc >> 1]
        if -np.inf < space.room[arc] < capacity:
            booked = capacity - max(space.room[arc], 0.0)
            traffic, weighted = traffic + booked, weighted + booked * booked / max(capacity, 1e-9)
    if weighted:
        pools[2].total = traffic * traffic / weighted
        pools[2].free = pools[2].total - traffic
    for pool in pools:
        pool.share = 1 - pool.free / pool.total if pool.total else 0.0


@kernel
def expect(outlook: Outlook, requests: Requests, recent: Ints, full: bool, live: Ints, now: float) -> None:
    """After `take_stock`, learns the demand from the `recent` requests, oldest first, and when the `live` leave."""
    state, pools = outlook.state[0], outlook.pools
    latest, batches, total, count, rate, carried = -np.inf, 0, 0.0, 0, 0.0, 0.0
    for request in recent:
        latest, batches = requests.at[request], batches + (requests.at[request] > latest)
        if requests.margin[request] > 0:
            total, count = total + math.sqrt(requests.duration[request]), count + 1
    for request in live:
        rate, carried = rate + requests.bandwidth[request], carried + requests.carried[request]
    # That is the mean of exponential durations, and one that is far longer than the rest moves it little.
    state.duration = (total / count) ** 2 * 4 / math.pi if total else 1.0
    state.stretch = carried / rate if carried and rate else 1.0
    state.core = pools[0].total / max(pools[0].total + pools[1].total, 1e-9)
    for pool in pools:
        pool.back[:], pool.offered[:], pool.solved[:] = 0.0, 0.0, -1.0
    for request in live:
        expect_back(outlook, requests, request, now)
    span = now - requests.at[recent[0]] if len(recent) else 0.0
    span = max(span, state.duration * (LEAST_FULL_SPAN if full else LEAST_SPAN))
    # Where requests come in batches, the rest of this one wants the same room.
    company = span / batches - span / len(recent) if batches else 0.0
    for period in range(PERIODS):
        state.ahead[period] = AHEAD[period] * state.duration + company
    _classify(outlook, requests, recent)
    _scale(outlook, span)


@inlined
def expect_back(outlook: Outlook, requests: Requests, request: int, now: float) -> None:
    pools = outlook.pools
    for period in range(PERIODS):
        if requests.expires[request] - now <= AHEAD[period] * outlook.state[0].duration:
            pools[0].back[period] += requests.on_core[request]
            pools[1].back[period] += requests.on_edge[request]
            pools[2].back[period] += requests.carried[request]


@inlined
def asks_of(requests: Requests, at: int) -> tuple[float, ...]:
    return requests.core[at], requests.edge[at], requests.anywhere[at], requests.bandwidth[at]


@step
def _uses(outlook: Outlook, asks: tuple[float, ...]) -> tuple[float, ...]:
    """What a request that is not yet placed can be expected to take of each pool."""
    state, (core, edge, anywhere, bandwidth) = outlook.state[0], asks
    return core + anywhere * state.core, edge + anywhere * (1 - state.core), bandwidth * state.stretch


@step
def _classify(outlook: Outlook, requests: Requests, recent: Ints) -> None:
    """Sums up the requests by class, and their squares by pool, each weighted by its duration within the outlook."""
    state, classes, slots = outlook.state[0], outlook.classes, outlook.slots
    for known in classes[: state.classes]:
        slots[known.slot] = -1
    count, ahead = 0, state.ahead
    core = edge = bandwidth = 0.0
    for at in recent:
        margin, duration, key = (
            requests.margin[at],
            min(requests.duration[at], ahead[PERIODS - 1]),
            requests.likeness[at],
        )
        if not (margin > 0 and duration > 0):
            continue
        slot = key & (len(slots) - 1)
        while slots[slot] >= 0 and classes[slots[slot]].key != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            new, slots[slot], count = classes[count], count, count + 1
            new.key, new.slot, new.sums[:], new.margins[:] = key, slot, 0.0, 0.0
        group = classes[slots[slot]]
        uses = _uses(outlook, asks_of(requests, at))
        for index, amount in enumerate((uses[0], uses[1], uses[2], margin, requests.toll[at])):
            group.sums[index] += amount * duration
        for period in range(PERIODS):
            group.margins[period] += margin * min(duration, ahead[period])
        core, edge = core + uses[0] * uses[0] * duration, edge + uses[1] * uses[1] * duration
        bandwidth += uses[2] * uses[2] * duration
    state.classes = count
    outlook.pools[0].lump, outlook.pools[1].lump, outlook.pools[2].lump = core, edge, bandwidth


@step
def _scale(outlook: Outlook, span: float) -> None:
    """Turns sums into rates, and measures each pool in what it usually earns."""
    state = outlook.state[0]
    classes = outlook.classes[: state.classes]
    for group in classes:
        worth = group.sums[5] = max(group.sums[3] - group.sums[4] * state.stretch, 0.0)
        for period in range(PERIODS):
            group.running[period] = group.margins[period] * worth / group.sums[3] / span
    for index in range(POOLS):
        pool, earned, paying, taken = outlook.pools[index], 0.0, 0.0, 0.0
        for group in classes:
            if group.sums[index] and group.sums[5]:
                earned += group.sums[index] * math.log(group.sums[5] / group.sums[index])
                paying += group.sums[index]
            taken += group.sums[index]
        pool.usual = math.exp(earned / paying) if paying else 0.0
        pool.lump = pool.lump / taken if paying else 0.0
        for group in classes:
            group.rent[index] = pool.usual * group.sums[index] / group.sums[5] if group.sums[5] else 0.0
            for period in range(PERIODS):
                pool.offered[period] += group.rent[index] * group.running[period]


@inlined
def rent_of(outlook: Outlook, uses: tuple[float, ...], duration: float, caution: float, idle: float) -> float:
    """The mean over its life of what a request's share of the pools costs. A pool booked below `idle` is free."""
    pools, mean, paid, begins = outlook.pools, outlook.state[0].duration, 0.0, 0.0
    if not (caution > 0 and duration > 0):
        return 0.0
    for period in range(PERIODS):
        ends = min(ENDS[period] * mean, duration)
        if ends > begins:
            if _outdated(pools, period):
                _solve(pools, outlook.classes[: outlook.state[0].classes], period, caution)
            for index in range(POOLS):
                if pools[index].share >= idle:
                    paid += (ends - begins) * uses[index] * pools[index].price[period]
        begins = ends
    return paid / duration


@inlined
def rebate_of(outlook: Outlook, toll: float, bandwidth: float, carried: float) -> float:
    """What a placement's hops cost above the usual. It comes off the rent, since the next request would pay it too."""
    return max(0.0, float(toll * (carried / bandwidth - outlook.state[0].stretch))) if carried else 0.0


@inlined
def merit_of(
    outlook: Outlook, asks: tuple[float, ...], margin: float, toll: float, duration: float, caution: float
) -> float:
    """Worth over rent, or over size while there are no prices, in fine steps so that rounding breaks no tie."""
    uses, worth = _uses(outlook, asks), margin - toll * outlook.state[0].stretch
    size = uses[0] / max(outlook.pools[0].total, 1e-9) + uses[1] / max(outlook.pools[1].total, 1e-9)
    cost = rent_of(outlook, uses, duration, caution, 0.0) or size
    return float(np.floor(256 * math.log(worth / max(cost, 1e-100)))) if worth > 0 else -1e9


@step
def _outdated(pools: Records, period: int) -> bool:
    outdated = False
    for pool in pools:
        outdated |= pool.solved[period] != pool.free + pool.back[period]
    return outdated


@step
def _limits(pools: Records, index: int, period: int, caution: float) -> tuple[float, float]:
    """What is free in a pool and its spread, at the usual price."""
    pool = pools[index]
    if not pool.usual:
        return 0.0, 1.0
    free, lump = (pool.free + pool.back[period]) * pool.usual, pool.lump * pool.usual
    if index == 2 and not pool.total:
        free = np.inf
    spread = caution * math.sqrt(lump * (min(pool.offered[period], free) + lump))
    return min(free, pool.offered[period] + PLENTY * spread), spread


@inner
def _solve(pools: Records, classes: Records, period: int, caution: float) -> None:
    """Newton's method in the logarithms of the prices, with steps halved until the convex dual falls."""
    free0, spread0 = _limits(pools, 0, period, caution)
    free1, spread1 = _limits(pools, 1, period, caution)
    free2, spread2 = _limits(pools, 2, period, caution)
    x0, x1, x2 = pools[0].level[period], pools[1].level[period], pools[2].level[period]
    d0 = d1 = d2 = 0.0
    lowest = np.inf
    for _ in range(_ROUNDS):
        z0, z1, z2 = math.exp(x0 + d0), math.exp(x1 + d1), math.exp(x2 + d2)
        # The excess of demand in each pool, and how fast it falls as each price rises.
        g0, g1, g2 = -free0 - spread0 * (x0 + d0), -free1 - spread1 * (x1 + d1), -free2 - spread2 * (x2 + d2)
        dual = -z0 * (g0 + spread0) - z1 * (g1 + spread1) - z2 * (g2 + spread2)
        h00, h11, h22, h01, h02, h12 = spread0 / z0, spread1 / z1, spread2 / z2, 0.0, 0.0, 0.0
        for group in classes:
            u0, u1, u2, worth = group.rent[0], group.rent[1], group.rent[2], group.running[period]
            ratio = u0 * z0 + u1 * z1 + u2 * z2
            if ratio < 1:
                power = ratio**15
                paying, slope = worth * (1 - power * ratio), worth * 16 * power
                dual += worth * (16 / 17 - ratio + power * ratio * ratio / 17)
                g0, g1, g2 = g0 + paying * u0, g1 + paying * u1, g2 + paying * u2
                h00, h11, h22 = h00 + slope * u0 * u0, h11 + slope * u1 * u1, h22 + slope * u2 * u2
                h01, h02, h12 = h01 + slope * u0 * u1, h02 + slope * u0 * u2, h12 + slope * u1 * u2
        if not dual <= lowest + 1e-12 * abs(lowest):
            d0, d1, d2 = d0 / 2, d1 / 2, d2 / 2
            continue
        lowest, x0, x1, x2 = dual, x0 + d0, x1 + d1, x2 + d2
        # Gaussian elimination.
        h11, h12, g1 = h11 - h01 * h01 / h00, h12 - h01 * h02 / h00, g1 - h01 * g0 / h00
        h22, g2 = h22 - h02 * h02 / h00 - h12 * h12 / h11, g2 - h02 * g0 / h00 - h12 * g1 / h11
        d2 = g2 / h22
        d1 = (g1 - h12 * d2) / h11
        d0 = (g0 - h01 * d1 - h02 * d2) / h00
        d0, d1, d2 = d0 / z0, d1 / z1, d2 / z2
        if max(abs(d0), abs(d1), abs(d2)) < _TOLERANCE:
            x0, x1, x2 = x0 + d0, x1 + d1, x2 + d2
            break
        # No price leaps far above the usual one, or far below the least that it can have.
        shrink = min(_reach(x0, d0), _reach(x1, d1), _reach(x2, d2))
        d0, d1, d2 = d0 * shrink, d1 * shrink, d2 * shrink
    for index, level in enumerate((x0, x1, x2)):
        pool = pools[index]
        pool.level[period], pool.price[period] = level, pool.usual * math.exp(level)
        pool.solved[period] = pool.free + pool.back[period]


@step
def _reach(level: float, step: float) -> float:
    """The part of a step that may be taken."""
    most = max(1.0, -level) if step > 0 else max(1.0, level + PLENTY + 1)
    return min(1.0, most / max(abs(step), 1e-100))
