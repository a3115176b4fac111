"""Routes and their traffic as the arrays that the kernels read. Times are in slots."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.uint32]
Floats = NDArray[np.float64]
# Stands for a port with no limit.
_WIDEST = 1e6


class Port(NamedTuple):
    """A switch's output: `way` tells its links apart, and is None for its exit."""

    switch: Hashable
    way: Hashable


class Route(NamedTuple):
    """In each burst, `packets` enter it in distinct random slots of the `span` from `start`, `age` slots old.

    A fraction of a packet is a chance of one more, and more packets than slots are spread evenly. Routes with the same
    `ingress` share their first queue.
    """

    ports: tuple[Port, ...]
    ingress: Hashable
    packets: float
    start: int = 0
    span: int = 1
    age: int = 0


class Wiring(NamedTuple):
    """A hop is a route's visit to a port. A route's hops are consecutive, between two that mean "delivered"."""

    first_queue: Ints  # by port, and one more
    width: Floats  # by port: packets a slot
    queue: Ints  # by hop
    port: Ints  # by hop; the number of ports once delivered
    left: Ints  # by hop: links left, this one included
    route: Ints  # by hop
    age: Ints  # by hop: that of its route's packets when they enter
    first_hop: Ints  # this and the rest are by route
    start: Ints
    span: Ints
    packets: Floats


@dataclass(frozen=True)
class Fabric:
    """Each port has one queue for each input from which a route reaches it. Equal fabrics hash alike."""

    routes: tuple[Route, ...]
    ports: tuple[Port, ...]
    widths: tuple[float, ...]

    @classmethod
    def of(cls, routes: Sequence[Route], widths: Mapping[Port, float] = {}) -> "Fabric":
        """A port sends one packet a slot, unless `widths` says otherwise."""
        ports = tuple(dict.fromkeys(port for route in routes for port in route.ports))
        return cls(tuple(routes), ports, tuple(min(widths.get(port, 1.0), _WIDEST) for port in ports))

    @property
    def slots(self) -> int:
        """In how many slots packets may enter."""
        return max((route.start + route.span for route in self.routes), default=1)

    @property
    def sends(self) -> float:
        """How many times a packet is sent in a burst, in the mean."""
        return sum(route.packets * len(route.ports) for route in self.routes)

    @property
    def size(self) -> float:
        """About how long a burst takes to play, in sends."""
        return self.sends + self.slots * sum(len(route.ports) for route in self.routes) / 4

    @property
    def busiest(self) -> float:
        """How many slots the busiest port needs for its packets of a burst, in the mean."""
        packets: Counter[Port] = Counter()
        for route in self.routes:
            packets.update(dict.fromkeys(route.ports, route.packets))
        return max((packets[port] / width for port, width in zip(self.ports, self.widths, strict=True)), default=0.0)

    def wiring(self) -> Wiring:
        numbers = {port: number for number, port in enumerate(self.ports)}
        inputs: list[dict[Hashable, int]] = [{} for _ in self.ports]
        hops, first_hop = [(0, len(self.ports), 0, 0, 0)], []
        for number, route in enumerate(self.routes):
            first_hop.append(len(hops))
            for done, (source, port) in enumerate(zip((route.ingress, *route.ports), route.ports, strict=False)):
                own = inputs[numbers[port]]
                hops.append(
                    (own.setdefault(source, len(own)), numbers[port], len(route.ports) - done, number, route.age)
                )
            hops.append((0, len(self.ports), 0, number, route.age))
        first_queue = np.cumsum([0, *map(len, inputs)], dtype=np.uint32)
        place, at, left, owner, age = np.array(hops, np.uint32).T.copy()
        times = [(first, route.start, route.span) for first, route in zip(first_hop, self.routes, strict=True)]
        first, start, span = np.array(times, np.uint32).reshape(-1, 3).T.copy()
        widths, packets = np.array(self.widths, float), np.array([route.packets for route in self.routes], float)
        return Wiring(first_queue, widths, first_queue[at] + place, at, left, owner, age, first, start, span, packets)
