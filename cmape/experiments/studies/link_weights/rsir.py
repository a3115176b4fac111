"""RSIR's link costs (Casas-Velasco, Caicedo and da Fonseca), and what its routes deliver as it follows them.

Once RSIR's Q-learning has converged, a pair takes its cheapest path, which the `q-routing` study checks. So the routes
here come from Dijkstra.
"""

import numpy as np

from cmape.network.igp import Routers, Tables, converge, deliver, throughput
from cmape.network.paths import Floats
from cmape.network.problem import Flows, Network

_LEAST_ROOM = 5e3  # bit/s
_SMOOTHING = 0.3


def scaled(by_arc: Floats) -> Floats:
    """By link, its worse direction, from 0 for the best link to 100 for the worst."""
    worse: Floats = by_arc.reshape(-1, 2).max(axis=1)
    return 100 * (worse - float(worse.min())) / (float(np.ptp(worse)) or 1.0)


def bandwidth_costs(network: Network, carried: Floats) -> Floats:
    """By link. The ALBRL paper's RSIR has only this term."""
    return 1 + scaled(1 / np.maximum(network.capacity - carried, _LEAST_ROOM))


def reroute(network: Network, flows: Flows, staggered: bool) -> float:
    """The mean traffic delivered over the second half of a run that starts from OSPF's paths.

    In each period all pairs follow the last period's costs or, if `staggered`, one source follows smoothed costs.
    """
    pairs, nodes = np.arange(len(flows.rate)), len(network.transit)
    # Each pair has a row of the tables to itself, since sources may disagree on the way to a destination.
    routers = Routers.build(network, flows, split=False)._replace(
        targets=flows.target, start=np.arange(len(pairs) + 1), source=flows.source, rate=flows.rate
    )
    tables, seen = Tables.build(network, len(pairs)), throughput(network, flows, split=False)[1]
    passed, load, delivered = np.ones(len(seen)), np.zeros(len(seen)), []

    def follow_weights(chosen: list[int]) -> None:
        for pair in chosen:
            converge(routers, flows.target[pair], tables, pair)

    follow_weights(pairs.tolist())
    for period in range(4 * nodes if staggered else 12):
        routers.weight[:] = bandwidth_costs(network, seen).repeat(2)
        follow_weights((pairs[flows.source == period % nodes] if staggered else pairs).tolist())
        delivered.append(deliver(network, routers, tables, pairs, passed, load))
        seen += (_SMOOTHING if staggered else 1.0) * (load * passed - seen)
    return float(np.mean(delivered[len(delivered) // 2 :]))
