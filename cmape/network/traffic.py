"""Traffic over time: measured series, seeded gravity demands, and how rates swell and ebb through a day."""

import math
from collections.abc import Iterator
from heapq import nlargest
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.network.topology import Demand, Topology, distinct

DAY = 86_400.0


class Series(NamedTuple):
    """From `times[step]` on, demand `d` has the rate `rates[step, d]`. The first step holds from the start."""

    times: NDArray[np.float64]
    rates: NDArray[np.float64]

    def step_at(self, time: float) -> int:
        return max(0, int(np.searchsorted(self.times, time, "right")) - 1)


class Traffic(NamedTuple):
    """Demands, and the series of their rates if those change."""

    demands: list[Demand]
    series: Series | None = None

    def at(self, time: float) -> "Traffic":
        """With the demands at their rates of that time."""
        if self.series is None:
            return self
        rates = self.series.rates[self.series.step_at(time)].tolist()
        return self._replace(demands=[each._replace(rate=rate) for each, rate in zip(self.demands, rates, strict=True)])


def gravity_demands(topology: Topology, flows: int, total: float, seed: int) -> list[Demand]:
    """The `flows` largest demands of a gravity matrix (all connected pairs, if there are fewer), largest first.

    Their rates sum to `total` bit/s. What a node sends and what it receives are drawn from an exponential distribution
    (Roughan, "Simplifying the synthesis of Internet traffic matrices", 2005).
    """
    random = Random(seed)
    linked, island = {end for link in topology.links for end in (link.a, link.b)}, topology.islands()
    nodes = [node for node in topology.nodes if node in linked]
    senders = sorted(((random.expovariate(1), node) for node in nodes), reverse=True)
    receivers = sorted(((random.expovariate(1), node) for node in nodes), reverse=True)

    def candidates() -> Iterator[tuple[float, str, str]]:
        # The pair of ranks (i, j) is no larger than i * j pairs, of which at least half join two different nodes.
        for rank, (sent, source) in enumerate(senders, 1):
            for received, target in receivers[: 2 * flows // rank]:
                if source != target and island[source] == island[target]:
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
