"""What `cmape route` answers, as JSON: the best installable routing, or better IGP weights."""

import time
from typing import Literal

import numpy as np

from cmape.network.balance import solver
from cmape.network.balance.solver import Solution, admitted, balance, limited
from cmape.network.igp import ecmp_load, throughput
from cmape.network.instance import Instance, Json, greatest
from cmape.network.paths import Floats
from cmape.network.problem import Flows

Objective = Literal["utilisation", "fair", "throughput"]


def routes(instance: Instance, objective: Objective, gap: float, rounds: int, floor: float) -> Json:
    """The objective matters only where demand does not fit."""
    network, flows = instance.network, instance.flows
    solver.warm(overload=False)
    ecmp = network.peak(ecmp_load(network, flows))
    ceiling = min(1.0, ecmp)  # the gap is not to make the result worse than ECMP's
    began = time.perf_counter()
    solution = balance(network, flows, instance.installed, gap=gap, rounds=rounds, ceiling=ceiling)
    seconds = time.perf_counter() - began
    if solution.mlu > 1:
        solver.warm()
        began, kept = time.perf_counter(), floor if objective == "throughput" else None
        solution = admitted(network, flows, solution, instance.installed, gap=gap, rounds=rounds, floor=kept)
        if objective == "utilisation" and solution.mlu > (1 + gap) * solution.lower_bound:
            solution = _rebalanced(instance, solution, gap, rounds)
        seconds += time.perf_counter() - began
    listed = instance.named_flows(np.ones(len(flows.rate), np.bool_))
    for flow, paths in zip(listed, instance.named_paths(solution.routing), strict=True):
        flow["paths"] = paths
    for id in np.flatnonzero(solution.limit < np.inf).tolist():
        listed[id]["limit"] = solution.limit.item(id)
    offered = solution.routing.load(flows.rate, len(network.capacity))
    return {
        **_summary(instance, offered, solution.lower_bound, ecmp, seconds),
        "rounds": solution.rounds,
        "fits": not (solution.limit < np.inf).any(),
        "delivered": float(np.minimum(flows.rate, solution.limit)[~solution.unreachable].sum()),
        "unreachable": instance.named_flows(solution.unreachable),
        "late": instance.named_flows(solution.late),
        "prices": instance.named_arcs(greatest(solution.prices * network.capacity), price=solution.prices),
        "flows": listed,
    }


def weights(
    instance: Instance,
    objective: Objective,
    most_changes: int | None,
    highest: int,
    moves: int | None,
    seed: int,
    each_way: bool = False,
) -> Json:
    """`mlu` is that of ECMP on the new weights, and `ecmp_mlu` that on the old."""
    from cmape.network.weights import tune_weights, warm

    network, flows = instance.network, instance.flows
    # Routers know nothing of delay bounds and pins, so the bound must not either.
    free = balance(network, Flows.build(flows.source, flows.target, flows.rate))
    warm()
    began = time.perf_counter()
    aim: Literal["throughput", "utilisation"] = "throughput" if objective == "throughput" else "utilisation"
    tuning = tune_weights(
        network, flows, most_changes, objective=aim, symmetric=not each_way, highest=highest, moves=moves, seed=seed
    )
    seconds, tuned = time.perf_counter() - began, network._replace(weight=tuning.weight)
    ecmp = network.peak(ecmp_load(network, flows))
    arcs, old, new = np.flatnonzero(network.usable), network.weight.astype(np.int64), tuning.weight.astype(np.int64)
    return {
        **_summary(instance, ecmp_load(tuned, flows), free.lower_bound, ecmp, seconds),
        "delivered": throughput(tuned, flows)[0],
        "ecmp_delivered": throughput(network, flows)[0],
        "unreachable": instance.named_flows(free.unreachable),
        "changed_links": len(tuning.changed),
        "changes": instance.named_arcs(arcs[old[arcs] != new[arcs]], old=old, new=new),
        "weights": instance.named_arcs(arcs, weight=new),
    }


def _rebalanced(instance: Instance, fair: Solution, gap: float, rounds: int) -> Solution:
    """The fair paths, moved just enough to bring the offered rates' MLU within the gap, unless a priority loses by it.

    Paths made for the MLU alone would overload links that need not be, since only the busiest counts.
    """
    network, flows = instance.network, instance.flows
    lowest = limited(network, flows, balance(network, flows, fair.routing, prices=fair.prices, gap=gap, rounds=rounds))
    loss = np.minimum(flows.rate, fair.limit) - np.minimum(flows.rate, lowest.limit)
    if (np.bincount(np.unique(flows.priority, return_inverse=True)[1], loss)[1:] > 1e-9 * flows.rate.sum()).any():
        return fair
    return lowest._replace(rounds=fair.rounds + lowest.rounds)


def _summary(instance: Instance, load: Floats, bound: float, ecmp: float, seconds: float) -> Json:
    mlu = instance.network.peak(load)
    return {
        **instance.described(),
        "mlu": mlu,
        "lower_bound": min(bound, mlu),
        "gap": max(0.0, mlu / bound - 1) if bound else None if mlu else 0.0,
        "ecmp_mlu": ecmp,
        "seconds": seconds,
        "busiest": instance.busiest(load),
    }
