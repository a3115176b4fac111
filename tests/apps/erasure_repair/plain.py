"""The repairs' inner loops in plain Python, as oracles for the kernels."""

import math
from collections import Counter
from heapq import heappop, heappush


def fair_rates(routes, room):
    """Max-min fairness: the arc with the least to give fixes the rate of all that cross it."""
    rates, spare = {}, {arc: room[arc] for route in routes.values() for arc in route}
    while users := Counter(arc for flow, route in routes.items() if flow not in rates for arc in route):
        tightest = min(users, key=lambda arc: spare[arc] / users[arc])
        level = max(0.0, spare[tightest] / users[tightest])
        for flow, route in routes.items():
            if flow not in rates and tightest in route:
                rates[flow] = level
                for arc in route:
                    spare[arc] -= level
    return rates


def ends(routes, bits, room):
    left, ended, now = dict(enumerate(bits)), [math.inf] * len(bits), 0.0
    while left:
        rates = fair_rates({flow: routes[flow] for flow in left}, room)
        wait = min(left[flow] / rates[flow] for flow in left)
        now += wait
        for flow in list(left):
            left[flow] -= rates[flow] * wait
            if left[flow] <= 1e-12 * bits[flow]:
                ended[flow] = now
                del left[flow]
    return ended


def entering(fabric):
    """By node, each usable arc into it, with the arc's tail and room."""
    head, into = fabric.graph.head.tolist(), {}
    for arc in fabric.graph.arcs.tolist():
        if fabric.open[arc] and fabric.room[arc] > 0:
            into.setdefault(head[arc], []).append((arc, head[arc ^ 1], float(fabric.room[arc])))
    return into


def grow(into, load, wish, blur):
    """The helpers in the order of their choice, each with its arcs."""
    room, best = {arc: room for arcs in into.values() for arc, _, room in arcs}, None
    for attempt in range(wish.tries):
        added, chosen = Counter(), {}
        while len(chosen) < wish.helpers:
            roots = [wish.requester, *(chosen if wish.combine else ())]

            def price(arc, room, attempt=attempt, added=added):
                return ((load[arc] + added[arc] + wish.bits) / room * (blur[arc + attempt] if attempt else 1)) ** 8

            if not (found := nearest(into, roots, set(wish.candidates.tolist()) - set(chosen), price)):
                return None
            chosen[found[0]] = found[1]
            for arc in found[1]:
                added[arc] += wish.bits
        prices = [((load[arc] + added[arc]) / room[arc]) ** 8 for arcs in chosen.values() for arc in arcs]
        if best is None or (max(prices, default=0), sum(prices)) < best[0]:
            best = (max(prices, default=0), sum(prices)), chosen
    return best[1]


def nearest(into, roots, wanted, price):
    heap, settled = [(0.0, root, ()) for root in sorted(roots)], set()
    while heap:
        cost, node, arcs = heappop(heap)
        if node in wanted:
            return node, arcs
        if node not in settled:
            settled.add(node)
            for arc, tail, room in into.get(node, ()):
                if tail not in settled:
                    heappush(heap, (cost + price(arc, room), tail, (arc, *arcs)))
    return None
