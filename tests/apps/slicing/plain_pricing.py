"""The price and the whole policy in plain Python, as the oracle of the kernels."""

import copy
import math
from collections import defaultdict
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from cmape.apps.slicing.demand import Demand
from cmape.apps.slicing.kernels.pricing import AHEAD, ENDS, LEAST_FULL_SPAN, LEAST_SPAN, PLENTY
from tests.apps.slicing.plain_embedding import embed, has_hosts

POOLS = range(3)


class Admitted(NamedTuple):
    hosts: list
    paths: list
    profit: float
    demand: Demand
    uses: tuple


def dot(one, other):
    return sum(a * b for a, b in zip(one, other, strict=True))


def stock(net):
    """By pool, what is free and what there is."""
    pools = [[node for node, tier in enumerate(net.tiers) if (tier == "core") == core] for core in (True, False)]
    free, total = ([sum(amounts[node] for node in pool) for pool in pools] for amounts in (net.free, net.cpu))
    loads = [(net.capacity[link] - room, net.capacity[link]) for (link, _), room in net.room.items()]
    traffic = sum(booked for booked, _ in loads)
    bandwidth = traffic**2 / sum(booked**2 / capacity for booked, capacity in loads) if traffic else 0.0
    return [*free, bandwidth - traffic], [*total, bandwidth]


class Prices:
    """For the batch at `now`. `live` and `net` may change, and `changed` must then be called."""

    def __init__(self, net, recent, live, now, market, levels):
        self.net, self.live, self.now, self.market, self.levels = net, live, now, market, levels
        self.changed()
        paying = [demand for demand in recent if demand.margin > 0]
        self.duration = sum(demand.duration**0.5 for demand in paying) / len(paying) if paying else 0.0
        self.duration = self.duration**2 * 4 / math.pi or 1.0
        carried, rate = sum(each.uses[2] for each in live), sum(each.demand.bandwidth for each in live)
        self.stretch = carried / rate if carried else 1.0
        least = LEAST_FULL_SPAN if len(recent) >= market.memory else LEAST_SPAN
        span = max(now - recent[0].at if recent else 0.0, least * self.duration)
        company = span / len({demand.at for demand in recent}) - span / len(recent) if recent else 0.0

        alike = defaultdict(list)
        for demand in paying:
            if demand.duration > 0:
                alike[demand.likeness].append(demand)
        self.classes, squares = [], [0.0] * 3
        for members in alike.values():
            durations = [min(each.duration, AHEAD[-1] * self.duration + company) for each in members]
            uses = [self.uses(each) for each in members]
            taken = [dot(durations, [each[pool] for each in uses]) for pool in POOLS]
            squares = [squares[pool] + dot(durations, [each[pool] ** 2 for each in uses]) for pool in POOLS]
            margin = dot(durations, [each.margin for each in members])
            worth = max(0.0, margin - self.stretch * dot(durations, [each.toll for each in members]))
            running = [
                sum(each.margin * min(each.duration, ahead * self.duration + company) for each in members) / span
                for ahead in AHEAD
            ]
            self.classes.append((taken, worth, [each * worth / margin for each in running]))
        self.usual, self.lump = [0.0] * 3, [0.0] * 3
        for pool in POOLS:
            if earning := [(taken[pool], worth) for taken, worth, _ in self.classes if taken[pool] and worth]:
                self.usual[pool] = math.exp(fmean([math.log(b / a) for a, b in earning], [a for a, _ in earning]))
                self.lump[pool] = self.usual[pool] * squares[pool] / sum(each[0][pool] for each in self.classes)

    def changed(self):
        (self.free, self.total), self.solved = stock(self.net), {}

    def uses(self, demand):
        core = self.total[0] / (self.total[0] + self.total[1])
        anywhere = demand.anywhere
        return demand.core + anywhere * core, demand.edge + anywhere * (1 - core), demand.bandwidth * self.stretch

    def at(self, period):
        if period not in self.solved:
            classes = [
                ([self.usual[pool] * taken[pool] / worth for pool in POOLS], running[period])
                for taken, worth, running in self.classes
                if worth
            ]
            ahead = AHEAD[period] * self.duration
            gone = [each.uses for each in self.live if each.demand.at + each.demand.duration - self.now <= ahead]
            free, spread = [0.0] * 3, [1.0] * 3
            for pool in (pool for pool in POOLS if self.usual[pool]):
                offered = sum(rent[pool] * running for rent, running in classes)
                room = self.usual[pool] * (self.free[pool] + sum(uses[pool] for uses in gone))
                room = math.inf if pool == 2 and not self.total[pool] else room
                spread[pool] = self.market.caution * math.sqrt(self.lump[pool] * (min(offered, room) + self.lump[pool]))
                free[pool] = min(room, offered + PLENTY * spread[pool])
            self.levels[period] = clear(classes, free, spread, self.levels[period])
            self.solved[period] = [self.usual[pool] * math.exp(self.levels[period][pool]) for pool in POOLS]
        return self.solved[period]

    def rent(self, uses, duration, idle):
        if not (self.market.caution and duration):
            return 0.0
        shares = [1 - free / total if total else 0.0 for free, total in zip(self.free, self.total, strict=True)]
        charged, paid, begins = [use * (share >= idle) for use, share in zip(uses, shares, strict=True)], 0.0, 0.0
        for period, end in enumerate(ENDS):
            if (ends := min(end * self.duration, duration)) > begins:
                paid, begins = paid + (ends - begins) * dot(charged, self.at(period)), ends
        return paid / duration

    def merit(self, demand):
        uses, worth = self.uses(demand), demand.margin - demand.toll * self.stretch
        size = sum(uses[pool] / max(self.total[pool], 1e-9) for pool in (0, 1))
        cost = self.rent(uses, demand.duration, 0.0) or size
        return math.floor(256 * math.log(worth / max(cost, 1e-100))) if worth > 0 else -1e9


def clear(classes, free, spread, levels):
    """The logarithms of the prices at which each pool's demand is `free + spread * level`, by damped Newton steps."""

    def look(levels):
        prices = [math.exp(level) for level in levels]
        excess = [-free[pool] - spread[pool] * levels[pool] for pool in POOLS]
        dual = -sum(prices[pool] * (excess[pool] + spread[pool]) for pool in POOLS)
        slopes = [[spread[pool] / prices[pool] * (pool == other) for other in POOLS] for pool in POOLS]
        for rent, running in classes:
            if (ratio := dot(rent, prices)) < 1:
                dual += running * (1 - ratio - (1 - ratio**17) / 17)
                for pool in POOLS:
                    excess[pool] += running * (1 - ratio**16) * rent[pool]
                    for other in POOLS:
                        slopes[pool][other] += running * 16 * ratio**15 * rent[pool] * rent[other]
        return dual, [change / price for change, price in zip(_solved(slopes, excess), prices, strict=True)]

    dual, step = look(levels)
    for _ in range(500):
        if (size := max(map(abs, step))) < 1e-4:
            return [level + change for level, change in zip(levels, step, strict=True)]
        tried = [level + change * min(1, 4 / size) for level, change in zip(levels, step, strict=True)]
        if (found := look(tried))[0] <= dual + 1e-12 * abs(dual):
            levels, (dual, step) = tried, found
        else:
            step = [change * min(1, 4 / size) / 2 for change in step]
    raise AssertionError("the prices did not settle")


def _solved(matrix, vector):
    rows = [[*row, value] for row, value in zip(matrix, vector, strict=True)]
    for pivot in POOLS:
        rows[pivot] = [value / rows[pivot][pivot] for value in rows[pivot]]
        for row in POOLS:
            if row != pivot:
                rows[row] = [a - rows[row][pivot] * b for a, b in zip(rows[row], rows[pivot], strict=True)]
    return [row[-1] for row in rows]


def decide(net, trace, market, together=True):
    """By the number of each request that is admitted, how. `net` is left with the bookings of the last moment."""
    kinds, empty = [trace.kinds[kind] for kind in trace.kind], copy.deepcopy(net)
    could_fit = {kind: embed(empty, kind) for kind in trace.kinds}
    demands = [
        Demand.of(at, kind.functions, kind.links, duration, revenue - kind.cpu_cost, kind.hop_cost)
        for kind, at, duration, revenue in zip(kinds, *(column.tolist() for column in trace[2:5]), strict=True)
    ]
    admitted, live, history, levels = {}, {}, [], [[0.0] * 3 for _ in ENDS]
    for now, group in groupby(range(len(kinds)), lambda number: demands[number].at):
        for number in [number for number in live if demands[number].at + demands[number].duration <= now]:
            net.book(*live.pop(number)[:2], kinds[number], -1)
        history = [each for each in history if each.at >= history[-market.memory :][0].at]
        prices, batch = Prices(net, history, live.values(), now, market, levels), list(group)
        order = sorted(batch, key=lambda n: (-trace.priority[n], -prices.merit(demands[n]))) if together else batch
        for number in order:
            if deal := _deal(net, prices, kinds[number], demands[number]):
                admitted[number] = live[number] = deal
                net.book(deal.hosts, deal.paths, kinds[number], 1)
                prices.changed()
        history += [demands[number] for number in batch if could_fit[kinds[number]]]
    return admitted


def _deal(net, prices, kind, demand):
    idle = prices.market.idle
    if not has_hosts(net, kind) or demand.margin < prices.rent((demand.core, demand.edge, 0), demand.duration, idle):
        return None
    if not (found := embed(net, kind)):
        return None
    hosts, paths = found
    cpu = [function.cpu for function in kind.functions]
    core = dot(cpu, [net.tiers[host] == "core" for host in hosts])
    uses = core, sum(cpu) - core, dot([link.rate for link in kind.links], map(len, paths))
    profit = demand.margin - kind.hop_cost * uses[2]
    rebate = max(0.0, kind.hop_cost * (uses[2] - demand.bandwidth * prices.stretch))
    pays = profit > 0 and profit >= prices.rent(uses, demand.duration, idle) - rebate
    return Admitted(hosts, paths, profit, demand, uses) if pays else None
