"""Flows that routers forward by the links' weights: their loads, what arrives, and better weights. It loads Numba."""

from collections.abc import Sequence

import numpy as np

from cmape.apps.routing.arrays import flows_of
from cmape.apps.routing.ordering import Reweighting
from cmape.apps.routing.room import Floats, both_ways, graph_of
from cmape.language.facts import Facts
from cmape.network.compiled import kernel
from cmape.network.igp import Routers, Tables, converge, deliver, ecmp_load
from cmape.network.paths import Ints
from cmape.network.problem import Flows, Network
from cmape.network.weights import tune_weights


def _network(facts: Facts, reserved: Floats) -> Network:
    """Routers use every live link, whatever the loop thinks of it."""
    links = facts["Link"]
    capacity = (np.maximum(links["capacity"].array, 1.0) * links["alive"].array).repeat(2)
    return Network.build(graph_of(facts), capacity, links["weight"].array.repeat(2), reserved=reserved)


def _forecast(facts: Facts) -> tuple[Network, Flows]:
    ids = np.flatnonzero(facts["Flow"]["igp"].array)
    flows = flows_of(facts, ids)
    rate = flows.rate * (1 + facts["Flow"]["headroom"].array[ids])
    return _network(facts, both_ways(facts, "booked") + both_ways(facts, "ahead")), flows._replace(rate=rate)


def outlook(facts: Facts, changes: Sequence[tuple[int, int]] = ()) -> Floats:
    """By arc, the forecast traffic over capacity, were some links to have other weights."""
    return _outlook(*_forecast(facts), changes)


def _outlook(network: Network, flows: Flows, changes: Sequence[tuple[int, int]]) -> Floats:
    weight = network.weight.copy()
    for link, value in changes:
        weight[2 * link : 2 * link + 2] = value
    return network.utilisation(ecmp_load(network._replace(weight=weight), flows))


def harmless(before: Floats, after: Floats) -> bool:
    """No arc is newly overloaded, and the worst overload is no worse."""
    return bool((after <= np.where(before > 1, before.max(), 1.0) + 1e-9).all())


def reweigh(facts: Facts, most: int, gain: float) -> tuple[Reweighting, ...]:
    """At most so many new weights, in an order in which each is harmless, as far as they lower the highest outlook."""
    network, flows = _forecast(facts)
    tuning = tune_weights(network, flows, most)
    waiting = [Reweighting(link, int(tuning.weight[2 * link])) for link in tuning.changed.tolist()]
    made: list[Reweighting] = []
    loads = [_outlook(network, flows, made)]
    while waiting:
        tried = {change: _outlook(network, flows, [*made, change]) for change in waiting}
        safe = [change for change in waiting if harmless(loads[-1], tried[change])]
        if not safe:
            break
        made.append(min(safe, key=lambda change: tried[change].max()))
        loads.append(tried[made[-1]])
        waiting.remove(made[-1])
    peaks = [load.max() for load in loads]
    return tuple(made[: np.argmin(peaks)]) if min(peaks) <= peaks[0] - gain else ()


def carry(facts: Facts, ids: Ints, carried: Floats) -> tuple[Floats, Floats]:
    """What arrives of these flows, and what each arc then carries with the traffic that is `carried` already."""
    network, flows = _network(facts, carried), flows_of(facts, ids)
    routers = Routers.build(network, flows, split=True)
    tables, load, passed = Tables.build(network, len(routers.targets)), np.zeros(len(carried)), np.ones(len(carried))
    arriving = np.zeros_like(tables.distance)
    for row, target in enumerate(routers.targets):
        converge(routers, target, tables, row)
        arriving[row, target] = 1.0
    deliver(network, routers, tables, np.arange(len(routers.targets)), passed, load)
    _trace_back(tables, network.graph.head, passed, arriving)
    return flows.rate * arriving[np.searchsorted(routers.targets, flows.target), flows.source], load * passed


@kernel
def _trace_back(tables: Tables, head: Ints, passed: Floats, arriving: Floats) -> None:
    """Fills in, by destination and node, the part of the traffic from there that arrives."""
    for row in range(len(tables.size)):
        for entry in range(tables.size[row] - 1, -1, -1):
            arc = tables.arcs[row, entry]
            arriving[row, head[arc ^ 1]] += tables.part[row, entry] * passed[arc] * arriving[row, head[arc]]
