"""A navigation scenario as a map and a set of departures, on which any policy can be tried one flow at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cmape.apps.navigation.functions import bits_of
from cmape.apps.navigation.loads import DEAD, Load, load_of
from cmape.apps.routing.room import Floats, graph_of
from cmape.errors import InputError
from cmape.experiments.simulate import Simulation, opened
from cmape.language.facts import Facts
from cmape.network import paths

LEAST_TTL = 30


class Departure(NamedTuple):
    """A flow, and the load that it meets."""

    sender: int
    source: int
    target: int
    bits: float
    load: Load


# From the arcs that a flow has crossed and the switch that it is at, the number of a port.
Chooser = Callable[[Sequence[int], int], int]


@dataclass(frozen=True)
class Course:
    """`facts` are those at the scenario's start, and `chances` say how often each departure happens."""

    facts: Facts
    departures: Sequence[Departure]
    chances: Floats

    @cached_property
    def ports(self) -> list[list[int]]:
        """By switch, the arcs that leave it."""
        graph = graph_of(self.facts)
        return [arcs.tolist() for arcs in np.split(graph.arcs, graph.start[1:-1])]

    @cached_property
    def head(self) -> list[int]:
        return list(graph_of(self.facts).head.tolist())

    @cached_property
    def delay(self) -> list[float]:
        """By arc."""
        return list(self.facts["Link"]["delay"].array.repeat(2).tolist())

    @cached_property
    def ttl(self) -> int:
        """The hops after which a flow is dropped."""
        return max(LEAST_TTL, len(self.facts["Node"].members))

    @cached_property
    def readings(self) -> list[list[tuple[int, ...]]]:
        """By departure and switch, the band of each port."""
        bands = [each.load.band.tolist() for each in self.departures]
        return [[tuple(band[arc] for arc in arcs) for arcs in self.ports] for band in bands]

    @cached_property
    def ideals(self) -> list[float]:
        """By departure, the shortest path's delay and the widest path's transmission time; inf with no live path."""
        return [self._ideal(each) for each in self.departures]

    def _ideal(self, departure: Departure) -> float:
        _, source, target, bits, load = departure
        query = graph_of(self.facts), source, target, self.delay[::2], np.where(load.band == DEAD, -np.inf, load.free)
        shortest, widest = paths.shortest_path(*query), paths.widest_path(*query)
        return sum(self.delay[arc] for arc in shortest.arcs) + bits / widest[1] if shortest and widest else math.inf

    def port(self, switch: int, neighbour: int) -> int:
        return [self.head[arc] for arc in self.ports[switch]].index(neighbour)

    def completion(self, number: int, arcs: Sequence[int]) -> float:
        """Of a departure that crossed these arcs; inf unless they end at its target."""
        _, _, target, bits, load = self.departures[number]
        if not arcs or self.head[arcs[-1]] != target:
            return math.inf
        return sum(self.delay[arc] for arc in arcs) + bits / min(map(load.free.item, arcs))

    def follow(self, number: int, choose: Chooser) -> list[int]:
        """The arcs that a departure crosses until it arrives, meets a dead port or runs out of hops."""
        _, switch, target, _, load = self.departures[number]
        arcs: list[int] = []
        while switch != target and len(arcs) < self.ttl:
            if load.band.item(arc := self.ports[switch][choose(arcs, switch)]) == DEAD:
                break
            arcs.append(arc)
            switch = self.head[arc]
        return arcs

    def names(self, number: int, arcs: Sequence[int]) -> tuple[str, ...]:
        switches = self.departures[number].source, *(self.head[arc] for arc in arcs)
        return tuple(self.facts["Node"].names[switch] for switch in switches)

    def distinct(self) -> "Course":
        """With each kind of departure once, all equally likely: by sender, and the least loaded first."""
        kinds = {(each.sender, each.load.band.sum(), each.load.free.tobytes()): each for each in self.departures}
        return replace(
            self, departures=[kinds[key] for key in sorted(kinds)], chances=np.full(len(kinds), 1 / len(kinds))
        )


def course_of(scenario: str | Path, most: int, seed: int = 0) -> Course:
    """The first departures of a scenario, less those from a switch that is cut off."""
    with opened(scenario, "navigation", seed) as simulation:
        world = simulation.backend.world
        start = Facts.from_snapshot(world.schema, world.snapshot())
        departures = list(islice(_departures(simulation, start), most))
    if not departures:
        raise InputError(f"no flow sets out in {scenario}; it needs a Sender, and an event that raises its `sent`")
    return Course(start, departures, np.full(len(departures), 1 / len(departures)))


def _departures(simulation: Simulation, start: Facts) -> Iterator[Departure]:
    """On the links that were there at the start."""
    world, graph = simulation.backend.world, graph_of(start)
    senders, sent = world["Sender"], dict[str, int]()
    for _ in simulation.run():
        for sender in senders.members:
            name, count = senders.names[sender], senders["sent"].data[sender]
            if count > sent.get(name, 0):
                source, target = senders["source"].data[sender], senders["target"].data[sender]
                band, free = load_of(world)
                load = Load(band[: len(graph.head)], free[: len(graph.head)])
                known = source != target and max(source, target) < len(start["Node"].names)
                if known and (load.band[graph.arcs[graph.start[source] : graph.start[source + 1]]] != DEAD).any():
                    yield Departure(sender, source, target, bits_of(world, sender), load)
            sent[name] = count
