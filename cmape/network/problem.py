"""A network, its flows and their routing as flat arrays. Arcs are numbered as in `paths.py`; rates are bit/s."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cmape.network.compiled import kernel
from cmape.network.paths import Floats, Graph, Ints

Bools = NDArray[np.bool_]


class Network(NamedTuple):
    """What traffic can cross. All is by arc, but `transit` is by node."""

    graph: Graph
    capacity: Floats  # 0 where the arc is dead or does not exist
    weight: Floats  # the IGP's
    delay: Floats
    usable: Bools  # False where the arc is dead, or traffic is to keep off it
    transit: Bools  # False where traffic may start and end but not pass through
    reserved: Floats  # load that is not ours to move

    @classmethod
    def build(
        cls,
        graph: Graph,
        capacity: ArrayLike,
        weight: ArrayLike | None = None,
        delay: ArrayLike | None = None,
        usable: ArrayLike | None = None,
        transit: ArrayLike | None = None,
        reserved: ArrayLike | None = None,
    ) -> "Network":
        arcs = len(graph.head)
        speed = np.zeros(arcs)
        speed[graph.arcs] = np.maximum(_column(capacity, arcs, 0.0, np.float64)[graph.arcs], 0.0)
        return cls(
            graph,
            speed,
            _column(weight, arcs, 1.0, np.float64),
            _column(delay, arcs, 0.0, np.float64),
            _column(usable, arcs, True, np.bool_) & (speed > 0),
            _column(transit, len(graph.start) - 1, True, np.bool_),
            _column(reserved, arcs, 0.0, np.float64),
        )

    def without(self, links: ArrayLike) -> "Network":
        """The network with these links dead."""
        alive = np.ones((len(self.capacity) // 2, 2), np.bool_)
        alive[np.asarray(links, np.int64)] = False
        return self._replace(capacity=self.capacity * alive.ravel(), usable=self.usable & alive.ravel())

    def open_graph(self) -> Graph:
        """The graph of the usable arcs."""
        start, arcs, head = self.graph
        kept = self.usable[arcs]
        return Graph(np.concatenate(([0], kept.cumsum()))[start], arcs[kept], head)

    def utilisation(self, load: Floats) -> Floats:
        """By arc; 0 where it is dead."""
        used: Floats = np.divide(load, self.capacity, out=np.zeros(len(load)), where=self.capacity > 0)
        return used

    def peak(self, load: Floats) -> float:
        """The highest utilisation."""
        return float(self.utilisation(load).max(initial=0.0))


class Flows(NamedTuple):
    """What is to be carried, by flow."""

    source: Ints
    target: Ints
    rate: Floats
    priority: Ints  # the greater is served first
    max_delay: Floats  # on each of its paths; inf for no bound
    pinned: Bools  # it stays on its installed paths while they are alive

    @classmethod
    def build(
        cls,
        source: ArrayLike,
        target: ArrayLike,
        rate: ArrayLike,
        priority: ArrayLike | None = None,
        max_delay: ArrayLike | None = None,
        pinned: ArrayLike | None = None,
    ) -> "Flows":
        """A rate that is negative or not finite counts as 0."""
        rates = np.asarray(rate, np.float64)
        size = len(rates)
        return cls(
            _column(source, size, 0, np.int64),
            _column(target, size, 0, np.int64),
            np.where((rates > 0) & (rates < np.inf), rates, 0.0),
            _column(priority, size, 0, np.int64),
            _column(max_delay, size, np.inf, np.float64),
            _column(pinned, size, False, np.bool_),
        )

    def check(self, network: Network) -> None:
        """Raises `ValueError` for an end that the network lacks, because kernels check no bounds."""
        for ends in (self.source, self.target):
            if len(ends) and not 0 <= ends.min() <= ends.max() < len(network.transit):
                raise ValueError("a flow ends at a node that the graph does not cover")


class Routing(NamedTuple):
    """Flow `f` has the paths `first[f] : first[f + 1]`. Path `p` crosses `arcs[start[p] : start[p + 1]]`."""

    first: Ints
    start: Ints
    arcs: Ints
    share: Floats  # by path, its part of the flow

    @classmethod
    def build(cls, flows: Iterable[Sequence[tuple[Sequence[int], float]]]) -> "Routing":
        """From each flow's paths, as pairs of arcs and share."""
        listed = list(flows)
        paths = [path for own in listed for path in own]
        return cls(
            np.array([0, *accumulate(map(len, listed))], np.int64),
            np.array([0, *accumulate(len(arcs) for arcs, _ in paths)], np.int64),
            np.array([arc for arcs, _ in paths for arc in arcs], np.int64),
            np.array([share for _, share in paths], np.float64),
        )

    @classmethod
    def empty(cls, flows: int) -> "Routing":
        return cls(np.zeros(flows + 1, np.int64), np.zeros(1, np.int64), np.zeros(0, np.int64), np.zeros(0))

    def paths(self, flow: int) -> list[tuple[tuple[int, ...], float]]:
        return [
            (tuple(self.arcs[self.start[path] : self.start[path + 1]].tolist()), self.share.item(path))
            for path in range(self.first[flow], self.first[flow + 1])
        ]

    def load(self, rate: Floats, arcs: int) -> Floats:
        """What the flows put on each of that many arcs at these rates."""
        if len(rate) != len(self.first) - 1 or self.arcs.max(initial=-1) >= arcs:
            raise ValueError("the routing has other flows or arcs")
        load = np.zeros(arcs)
        _add_load(self, np.ascontiguousarray(rate, np.float64), load)
        return load

    def take(self, flows: ArrayLike) -> "Routing":
        """The routing of these flows alone, in this order."""
        first, paths = _slices(self.first, np.asarray(flows, np.int64))
        start, entries = _slices(self.start, paths)
        return Routing(first, start, self.arcs[entries], self.share[paths])

    def where(self, own: Bools, other: "Routing") -> "Routing":
        """These paths for the flows where `own` holds, and the other routing's for the rest."""
        paths, arcs = len(self.share) + len(other.share), len(self.arcs) + len(other.arcs)
        first = np.zeros(len(own) + 1, np.int64)
        mixed = Routing(first, np.zeros(paths + 1, np.int64), np.empty(arcs, np.int64), np.empty(paths))
        _mix(self, other, own, mixed)
        return mixed.trimmed()

    def trimmed(self) -> "Routing":
        """Without the unused ends of arrays that a kernel has filled."""
        paths = self.first[-1]
        return Routing(self.first, self.start[: paths + 1], self.arcs[: self.start[paths]], self.share[:paths])


def _column(values: ArrayLike | None, size: int, default: float, dtype: DTypeLike) -> NDArray[Any]:
    """A copy in the one layout that the kernels are compiled for."""
    column = np.full(size, default, dtype) if values is None else np.array(values, dtype).ravel()
    if len(column) < size:
        raise ValueError(f"expected {size} values, not {len(column)}")
    return column[:size]


def _slices(start: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Where the chosen slices start once they are laid end to end, and their entries."""
    lengths = start[chosen + 1] - start[chosen]
    packed = np.concatenate(([0], lengths.cumsum()))
    return packed, np.arange(packed[-1]) + np.repeat(start[chosen] - packed[:-1], lengths)


@kernel
def _add_load(routing: Routing, rate: Floats, load: Floats) -> None:
    for flow in range(len(rate)):
        for path in range(routing.first[flow], routing.first[flow + 1]):
            amount = rate[flow] * routing.share[path]
            for entry in range(routing.start[path], routing.start[path + 1]):
                load[routing.arcs[entry]] += amount


@kernel
def _mix(one: Routing, other: Routing, own: Bools, mixed: Routing) -> None:
    paths = entries = 0
    for flow in range(len(own)):
        routing = one if own[flow] else other
        for path in range(routing.first[flow], routing.first[flow + 1]):
            for entry in range(routing.start[path], routing.start[path + 1]):
                mixed.arcs[entries] = routing.arcs[entry]
                entries += 1
            mixed.share[paths], mixed.start[paths + 1] = routing.share[path], entries
            paths += 1
        mixed.first[flow + 1] = paths
