"""What a network delivers: links are shared by priority, then max-min fairly.

Flows that routers forward by weights come on top, and a full link drops the same part of each.
"""

from itertools import chain

import numpy as np

from cmape.apps.routing.room import Floats, both_ways
from cmape.language.facts import Column, Facts


class FairSharing:
    outputs = ("Flow.delivered", "Link.utilisation")

    def settle(self, facts: Facts) -> None:
        flows, links = facts["Flow"], facts["Link"]
        capacity = links["capacity"].array.repeat(2)
        delivered, carried = traffic(facts)
        used = np.clip(carried / np.maximum(capacity, 1.0), 0.0, 1.0)
        # An arc with no capacity carries nothing, and is full as soon as anything is sent to it.
        used[(capacity <= 0) & (both_ways(facts, "booked") > capacity)] = 1.0
        _write(flows["delivered"], delivered)
        _write(links["utilisation"], np.maximum(used[0::2], used[1::2]).round(9))


def traffic(facts: Facts) -> tuple[Floats, Floats]:
    """What arrives of each flow, and what each arc carries."""
    flows = facts["Flow"]
    delivered, carried = flows["sending"].array.copy(), both_ways(facts, "booked")
    overloaded = np.flatnonzero(carried > facts["Link"]["capacity"].array.repeat(2))
    if len(overloaded):
        over = flows["paths"].index("Link")
        _drop(facts, sorted(set().union(*(over[arc >> 1] for arc in overloaded.tolist()))), delivered, carried)
    if flows["igp"].array.any():
        from cmape.apps.routing.igp import carry

        ids = np.flatnonzero(flows["igp"].array)
        delivered[ids], carried = carry(facts, ids, carried)
    return delivered, carried


def _drop(facts: Facts, contending: list[int], delivered: Floats, carried: Floats) -> None:
    """Takes what the contending flows lose off their deliveries and off the arcs that they cross."""
    from cmape.network.sharing import share

    booked = [*map(facts["Flow"]["_legs"].data.__getitem__, contending)]
    if not (legs := [*chain.from_iterable(booked)]):
        return
    owners, (ways, shares, amounts) = np.repeat(contending, [*map(len, booked)]), zip(*legs, strict=True)
    lengths = np.fromiter(map(len, ways), np.int64, len(ways))
    start = np.concatenate(([0], lengths.cumsum()))
    arcs, demand = np.fromiter(chain.from_iterable(ways), np.int64, start[-1]), np.array(amounts, np.float64)
    priority, capacity = facts["Flow"]["priority"].array[owners], facts["Link"]["capacity"].array.repeat(2)
    lost = demand - share(demand, shares, priority, start, arcs, capacity)
    delivered -= np.bincount(owners, lost, len(delivered))
    carried -= np.bincount(arcs, lost.repeat(lengths), len(carried))


def _write(column: Column, values: Floats) -> None:
    changed = np.flatnonzero(values != column.array)
    for id, value in zip(changed.tolist(), values[changed].tolist(), strict=True):
        column.write(id, value)
