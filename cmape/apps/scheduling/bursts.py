"""Bursts of traffic on a fabric: drawing them, playing them under a scheduler, and their bound. It loads Numba."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmape.apps.scheduling import rollouts, switching
from cmape.apps.scheduling.schedulers import Scheduler, weights_of
from cmape.apps.scheduling.wiring import Fabric, Floats, Ints, Port, Route, Wiring


class Outcomes(NamedTuple):
    """By burst. Latencies are in slots."""

    latency: Floats  # the highest
    jain_all: Floats  # over all packets' latencies
    jain_max: Floats  # over the routes' highest latencies
    crowding: Floats  # the logarithm of the sum of 3 to the power of each latency
    delivered: Floats  # packets
    worst: Ints  # by burst and route; 0 for a route that had no packet

    def cost(self, fairness: float) -> float:
        """The mean of what a planner minimises."""
        unfairness = 2 - self.jain_all - self.jain_max
        return float(np.mean(self.latency + rollouts.CROWDING_WEIGHT * self.crowding + fairness * unfairness))


class Bursts(NamedTuple):
    """Each burst starts on an empty network. Its salt settles its ties, so all schedulers meet the same luck."""

    fabric: Fabric
    wiring: Wiring
    arrivals: Ints  # by burst, slot and route
    salts: Ints

    @classmethod
    def draw(cls, fabric: Fabric, count: int, seed: int | Sequence[int]) -> "Bursts":
        """With the same seed, more bursts begin with the same ones."""
        wiring, arrivals = fabric.wiring(), np.zeros((count, fabric.slots, len(fabric.routes)), np.uint32)
        salts = np.random.default_rng(seed).integers(2**31, size=count + 1, dtype=np.uint32)
        rollouts.draw(wiring, int(salts[0]), arrivals[0], 0, arrivals)
        return cls(fabric, wiring, arrivals, salts[1:])

    def memory(self, count: int) -> Ints:
        """Room for the states of so many bursts, whether they go on as these do or as any that is drawn."""
        packets = np.maximum(np.einsum("bsr->br", self.arrivals).max(axis=0), np.ceil(self.wiring.packets)).sum()
        return np.zeros((count, switching.memory_size(self.wiring, int(packets))), np.uint32)

    def play(self, scheduler: Scheduler) -> Outcomes:
        count, slots, routes = self.arrivals.shape
        settings = np.array(scheduler.weights, float), float(scheduler.margin), float(scheduler.fairness)
        futures, (memory, copy) = np.zeros((scheduler.futures, slots, routes), np.uint32), self.memory(2)
        choices = np.zeros(len(self.fabric.ports), np.uint32)
        desk = rollouts.Desk(*settings, futures, np.zeros((2, scheduler.futures)), memory, copy, choices)
        worst, figures = np.zeros((count, routes), np.uint32), np.zeros((count, switching.FIGURES))
        rollouts.play(self.wiring, desk, self.arrivals, self.salts, worst, figures)
        return outcomes_of(figures, worst)

    def bound(self) -> Floats:
        """By burst, a highest latency that no scheduler gets below, even one that knows the future.

        Each port is taken alone, as if its packets waited nowhere else. Each hop then is a route of its own, whose
        packets are older by the rest of their way, and to serve the oldest first is optimal.
        """
        fabric = self.fabric
        hops = [(number, route, done) for number, route in enumerate(fabric.routes) for done in range(len(route.ports))]
        routes = [
            Route(route.ports[done : done + 1], hop, 0.0, done, fabric.slots, route.age + len(route.ports) - 1)
            for hop, (_, route, done) in enumerate(hops)
        ]
        alone = Fabric(tuple(routes), fabric.ports, fabric.widths)
        arrivals = np.zeros((len(self.salts), alone.slots, len(hops)), np.uint32)
        for hop, (number, _, done) in enumerate(hops):
            arrivals[:, done : done + fabric.slots, hop] = self.arrivals[:, :, number]
        return Bursts(alone, alone.wiring(), arrivals, self.salts).play(Scheduler(weights_of({"age": 1}))).latency


def outcomes_of(figures: Floats, worst: Ints) -> Outcomes:
    latency, jain_all, jain_max, crowding, delivered = figures.T
    return Outcomes(latency, jain_all, jain_max, crowding, delivered, worst)


def warm() -> None:
    Bursts.draw(Fabric.of([Route((Port(0, None),), 0, 1.0)]), 1, 0).bound()
