"""The methods that need only the traffic matrix, and no live trials: `cmape route`, the baselines and the bounds."""

import numpy as np

from cmape.experiments import optimum
from cmape.experiments.routing import route
from cmape.experiments.studies.link_weights import rsir
from cmape.experiments.studies.link_weights.setting import instance_of, on_weights
from cmape.network.balance.solver import GAP, ROUNDS
from cmape.network.igp import ecmp_load, throughput
from cmape.network.weights import HIGHEST_WEIGHT, tune_weights

OSPF, ECMP, RSIR, SEARCH, LP, LP_FLOOR = "OSPF", "ECMP", "RSIR", "local search", "LP", "LP with a floor"
WEIGHTS, EACH_WAY = "cmape weights", "cmape weights, one each way"
PATHS, PATHS_FLOOR = "cmape paths", "cmape paths with a floor"
_FLOOR, _MOVES, _HIGHEST = 0.8, 5000, 20


def throughputs(load: float, seed: int, draws: int) -> dict[str, float]:
    """What each method delivers. The random search tries `draws` sets of weights."""
    instance = instance_of(load, seed)
    network, flows = instance.network, instance.flows
    drawn = np.random.default_rng(seed).integers(1, _HIGHEST + 1, (draws, len(instance.topology.links)))

    def search(symmetric: bool) -> float:
        return tune_weights(
            network, flows, objective="throughput", split=False, symmetric=symmetric, highest=_HIGHEST, moves=_MOVES
        ).after

    return {
        OSPF: throughput(network, flows, split=False)[0],
        ECMP: throughput(network, flows)[0],
        RSIR: rsir.reroute(network, flows, staggered=False),
        f"{RSIR}, one source at a time": rsir.reroute(network, flows, staggered=True),
        "best random weights": max(on_weights(network, flows, weights)[0] for weights in drawn),
        SEARCH: search(symmetric=True),
        f"{SEARCH}, a weight each way": search(symmetric=False),
        WEIGHTS: route.weights(instance, "throughput", None, HIGHEST_WEIGHT, _MOVES, 0)["delivered"],
        EACH_WAY: route.weights(instance, "throughput", None, HIGHEST_WEIGHT, 2 * _MOVES, 0, each_way=True)[
            "delivered"
        ],
        PATHS_FLOOR: route.routes(instance, "throughput", GAP, ROUNDS, _FLOOR)["delivered"],
        PATHS: route.routes(instance, "throughput", GAP, ROUNDS, 0.0)["delivered"],
        LP_FLOOR: optimum.most_throughput(network, flows, _FLOOR),
        LP: optimum.most_throughput(network, flows),
    }


def utilisations(seed: int) -> dict[str, float]:
    """Each method's highest utilisation before any drop at full load, when that is the objective."""
    instance = instance_of(1.0, seed)
    network, flows = instance.network, instance.flows
    return {
        OSPF: network.peak(ecmp_load(network, flows, split=False)),
        ECMP: network.peak(ecmp_load(network, flows)),
        SEARCH: tune_weights(network, flows, split=False, highest=_HIGHEST, moves=_MOVES).after,
        WEIGHTS: route.weights(instance, "utilisation", None, HIGHEST_WEIGHT, None, 0)["mlu"],
        PATHS: route.routes(instance, "utilisation", GAP, ROUNDS, _FLOOR)["mlu"],
        LP: optimum.least_mlu(network, flows),
    }
