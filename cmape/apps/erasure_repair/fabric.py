"""The network as repairs see it, in arrays, and the rates that they get on it. Importing this loads Numba."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.apps.erasure_repair.pieces import length
from cmape.apps.erasure_repair.streams import Stream, delay_of
from cmape.apps.routing.bookings import Path, Paths
from cmape.network.paths import Floats, Graph, Ints, Tree, shortest_tree
from cmape.network.sharing import UNLIMITED, drain, share


class Burden(NamedTuple):
    """The bits that a stream has still to send over each of its arcs."""

    arcs: Ints
    bits: float


class Fabric(NamedTuple):
    graph: Graph
    room: Floats  # by arc, the bit/s that other traffic leaves; 0 where it is dead
    open: NDArray[np.bool_]  # by arc, whether new streams may take it
    weight: Floats  # by link, the IGP's

    def towards(self, requester: int) -> Tree:
        """Each node's distance by weight to the requester, over open arcs."""
        backwards = self.open.reshape(-1, 2)[:, ::-1].ravel()
        return shortest_tree(self.graph, requester, self.weight, np.where(backwards, 0.0, -np.inf))

    def leaving(self, node: int) -> Ints:
        return self.graph.arcs[self.graph.start[node] : self.graph.start[node + 1]]

    def path(self, source: int, arcs: Sequence[int]) -> Path:
        return Path((source, *map(self.graph.head.item, arcs)), tuple([arc >> 1 for arc in arcs]), 1.0)

    def arcs(self, paths: Paths) -> Ints:
        head = self.graph.head.item
        hops = [hop for path in paths for hop in zip(path.links, path.nodes[1:], strict=True)]
        return np.array([2 * link + (head(2 * link) != node) for link, node in hops], np.int64)

    def burdens(self, streams: Iterable[Stream]) -> list[Burden]:
        """Of streams that have not begun."""
        return [Burden(self.arcs(paths), 8 * length(spans) * (1 + delay_of(paths))) for _, paths, spans in streams]

    def load(self, burdens: Sequence[Burden]) -> Floats:
        """By arc, the bits that are still to cross it."""
        start, arcs = _flat(burdens)
        bits = np.repeat(np.array([burden.bits for burden in burdens]), np.diff(start))
        return np.bincount(arcs, bits, len(self.room)).astype(np.float64)

    def rates(self, burdens: Sequence[Burden]) -> Floats:
        """Their max-min fair shares of the room."""
        count = len(burdens)
        return share(np.full(count, UNLIMITED), np.ones(count), np.zeros(count), *_flat(burdens), self.room)

    def ends(self, burdens: Sequence[Burden], feeds: Sequence[int] | None = None) -> Floats:
        """When each has sent its last bit, if nothing else changes. `feeds` is as for `drain`."""
        return drain([burden.bits for burden in burdens], *_flat(burdens), self.room, feeds)


def _flat(burdens: Sequence[Burden]) -> tuple[list[int], Ints]:
    arcs = [burden.arcs for burden in burdens]
    return [0, *accumulate(map(len, arcs))], np.concatenate([*arcs, np.zeros(0, np.int64)])
