"""Flows that routers forward by the links' weights: their loads, what arrives, and better weights. It loads Numba."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cmape.apps.routing.arrays import flows_of
from cmape.apps.routing.ordering import Reweighting
from cmape.apps.routing.room import Floats, both_ways, graph_of
from cmape.language.facts import Facts
from cmape.network.compiled import kernel
from cmape.network.igp import Routers, Tables, converge, deliver, ecmp_load, throughput
from cmape.network.paths import Graph, Ints
from cmape.network.problem import Flows, Network
from cmape.network.weights import Tuning, tune_weights

# Losses come from an iteration that is no more exact than this.
_LOSS_TOLERANCE = 1e-4


@cache
def warm() -> None:
    """Compiles the kernels that the loop itself calls under overload, so that the first overload does not wait."""
    Prospect.of(Network.build(Graph.build([0, 0], [1, 1], [True, True]), np.ones(4)), Flows.build([0], [1], [4.0]))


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


def _with(network: Network, changes: Sequence[tuple[int, int]]) -> Network:
    weight = network.weight.copy()
    for link, value in changes:
        weight[2 * link : 2 * link + 2] = value
    return network._replace(weight=weight)


def outlook(facts: Facts) -> Floats:
    """By arc, the forecast traffic over capacity."""
    network, flows = _forecast(facts)
    return network.utilisation(ecmp_load(network, flows))


class Prospect(NamedTuple):
    """What some weights would do to the forecast traffic."""

    loads: Floats  # by arc, over capacity
    loss: float  # the share of the traffic that full links drop

    @classmethod
    def of(cls, network: Network, flows: Flows) -> "Prospect":
        loads = network.utilisation(ecmp_load(network, flows))
        if loads.max() <= 1 or not flows.rate.any():
            return cls(loads, 0.0)
        reachable, _ = throughput(network._replace(capacity=np.full(len(loads), np.inf)), flows)
        return cls(loads, max(0.0, reachable - throughput(network, flows)[0]) / flows.rate.sum())


def prospect(facts: Facts, changes: Sequence[tuple[int, int]] = ()) -> Prospect:
    network, flows = _forecast(facts)
    return Prospect.of(_with(network, changes), flows)


def no_more_lost(before: Prospect, after: Prospect) -> bool:
    return after.loss <= before.loss + _LOSS_TOLERANCE


def harmless(before: Prospect, after: Prospect) -> bool:
    """No arc is newly overloaded, the worst overload is no worse, and no more is dropped."""
    allowed = np.where(before.loads > 1, before.loads.max(), 1.0) + 1e-9
    return bool((after.loads <= allowed).all()) and no_more_lost(before, after)


def reweigh(facts: Facts, most: int, gain: float) -> tuple[Reweighting, ...]:
    """At most so many new weights, in an order in which each is harmless, as far as they lower the highest outlook."""
    network, flows = _forecast(facts)
    return _in_order(network, flows, tune_weights(network, flows, most), harmless, lambda each: each.loads.max(), gain)


def trade(facts: Facts, most: int, gain: float, moves: int) -> tuple[Reweighting, ...]:
    """The same for a lower loss, in an order in which none raises it."""
    network, flows = _forecast(facts)
    tuning = tune_weights(network, flows, most, objective="throughput", moves=moves)
    return _in_order(network, flows, tuning, no_more_lost, lambda each: each.loss, gain)


def _in_order(
    network: Network,
    flows: Flows,
    tuning: Tuning,
    allowed: Callable[[Prospect, Prospect], bool],
    cost: Callable[[Prospect], float],
    gain: float,
) -> tuple[Reweighting, ...]:
    """Each time the best change that is allowed, up to the lowest cost; nothing for less than the gain."""
    waiting = [Reweighting(link, int(tuning.weight[2 * link])) for link in tuning.changed.tolist()]
    made: list[Reweighting] = []
    states = [Prospect.of(network, flows)]
    while waiting:
        tried = {change: Prospect.of(_with(network, [*made, change]), flows) for change in waiting}
        costs = {change: cost(state) for change, state in tried.items() if allowed(states[-1], state)}
        if not costs:
            break
        made.append(min(costs, key=costs.__getitem__))
        states.append(tried[made[-1]])
        waiting.remove(made[-1])
    reached = [cost(state) for state in states]
    return tuple(made[: np.argmin(reached)]) if min(reached) <= reached[0] - gain else ()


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
