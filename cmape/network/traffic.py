"""Invented traffic for simulations: seeded gravity demands, and how they swell and ebb through a day."""

import math
from collections.abc import Iterator
from heapq import nlargest
from random import Random

from cmape.network.topology import Demand, Topology, distinct

DAY = 86_400.0


def gravity_demands(topology: Topology, flows: int, total: float, seed: int) -> list[Demand]:
    """The `flows` largest demands of a gravity matrix (all pairs, if there are fewer), largest first.

    Their rates sum to `total` bit/s. What a node sends and what it receives are drawn from an exponential distribution
    (Roughan, "Simplifying the synthesis of Internet traffic matrices", 2005).
    """
    random = Random(seed)
    senders = sorted(((random.expovariate(1), node) for node in topology.nodes), reverse=True)
    receivers = sorted(((random.expovariate(1), node) for node in topology.nodes), reverse=True)

    def candidates() -> Iterator[tuple[float, str, str]]:
        # The pair of ranks (i, j) is no larger than i * j pairs, of which at least half join two different nodes.
        for rank, (sent, source) in enumerate(senders, 1):
            for received, target in receivers[: 2 * flows // rank]:
                if source != target:
                    yield sent * received, source, target

    pairs = nlargest(flows, candidates())
    mass = sum(size for size, _, _ in pairs)
    names = distinct([f"{source}-{target}" for _, source, target in pairs])
    return [
        Demand(name, source, target, total * size / mass)
        for name, (size, source, target) in zip(names, pairs, strict=True)
    ]


def daily_factor(time: float, swing: float, peak: float = 20 * 3600, period: float = DAY) -> float:
    """What multiplies a mean rate at `time`: 1 + swing at `peak`, 1 - swing half a period later, never below 0."""
    return max(0.0, 1 + swing * math.cos(math.tau * (time - peak) / period))
