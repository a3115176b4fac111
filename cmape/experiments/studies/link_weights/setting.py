"""NSFNet as in the ALBRL paper (Chen et al., 2022), with one gravity matrix for each seed."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from cmape.network.igp import throughput
from cmape.network.instance import Instance
from cmape.network.paths import Floats
from cmape.network.problem import Flows, Network
from cmape.network.topology import Topology, from_links, from_topohub
from cmape.network.traffic import gravity_demands

CAPACITY = 10e6
# Equal weights give paths by hop count, and this one leaves room on both sides.
FIRST_WEIGHT = 8
# While a method learns, each demand is off by up to this share at each step.
NOISE = 0.1


@cache
def _nsfnet() -> Topology:
    topology = from_topohub("sndlib/nobel-us", CAPACITY)
    return from_links([link._replace(weight=FIRST_WEIGHT) for link in topology.links], topology.nodes)


def instance_of(load: float, seed: int) -> Instance:
    """At a load of 1, the demands add up to the links' speeds."""
    topology = _nsfnet()
    total = load * CAPACITY * len(topology.links)
    return Instance.build(topology, gravity_demands(topology, len(topology.nodes) ** 2, total, seed))


def on_weights(network: Network, flows: Flows, by_link: ArrayLike, split: bool = False) -> tuple[float, Floats]:
    """The traffic that arrives with these weights, and what each arc carries."""
    return throughput(network._replace(weight=np.asarray(by_link, np.float64).repeat(2)), flows, split)
