"""Shortest and widest paths over the arcs that have room.

Nodes and links are known by their ids. Arc `2 * link` runs from the link's end `a` to its end `b`, and `2 * link + 1`
runs back. `weight` has one entry for each link id and is never negative. `room` has one for each arc, and an arc is
used only if its room is at least `need`; a room of `-inf` or a weight of `inf` closes it whatever the need.
Among equally short paths the one with fewest hops wins, and the same input always gives the same path.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from cmape.network.compiled import step

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


class Graph(NamedTuple):
    """Which arcs leave each node: `arcs[start[node] : start[node + 1]]`. Build it with `Graph.build`."""

    start: Ints
    arcs: Ints
    head: Ints  # by arc, the node where it ends; it starts at head[arc ^ 1]

    @classmethod
    def build(cls, a: ArrayLike, b: ArrayLike, exists: ArrayLike, nodes: int = 0) -> "Graph":
        """The graph of the links where `exists` holds. It covers node ids below `nodes` even if they have no link."""
        head = np.column_stack((b, a)).astype(np.int64).ravel()
        present = np.repeat(np.asarray(exists, np.bool_), 2)
        if len(present) != len(head):
            raise ValueError("a, b and exists need one entry for each link id")
        arcs = np.flatnonzero(present)
        tails = head[arcs ^ 1]
        start = np.concatenate(([0], np.bincount(tails, minlength=nodes).cumsum()))
        return cls(start, arcs[np.argsort(tails, kind="stable")], head)


class Path(NamedTuple):
    """A path as ids from source to target. From a node to itself it has one node and no links."""

    nodes: tuple[int, ...]
    links: tuple[int, ...]
    arcs: tuple[int, ...]


class Tree(NamedTuple):
    """The shortest paths from one source, by node id. A node out of reach has distance `inf` and -1 hops."""

    graph: Graph
    source: int
    distance: Floats
    hops: Ints
    via: Ints  # the arc by which the node is reached, or -1

    def path(self, target: int) -> Path | None:
        """The path to `target`, or None if it is out of reach."""
        if target != self.source and not (0 <= target < len(self.via) and self.via.item(target) >= 0):
            return None
        via, head = self.via.item, self.graph.head.item
        nodes, arcs = [target], []
        while target != self.source:
            arc = via(target)
            target = head(arc ^ 1)
            nodes.append(target)
            arcs.append(arc)
        arcs.reverse()
        return Path(tuple(nodes[::-1]), tuple([arc >> 1 for arc in arcs]), tuple(arcs))


def shortest_tree(graph: Graph, source: int, weight: ArrayLike, room: ArrayLike, need: float = 0.0) -> Tree:
    """The shortest paths with room from `source` to every node. With equal weights, `hops` is the hop distance."""
    return Tree(graph, source, *_dijkstra(*graph, *_columns(graph, weight, room), float(need), int(source), -1, False))


def shortest_path(
    graph: Graph,
    source: int,
    target: int,
    weight: ArrayLike,
    room: ArrayLike,
    need: float = 0.0,
    max_hops: int | None = None,
) -> Path | None:
    """The shortest path with room, of at most `max_hops` links if that is given, or None if there is none."""
    query = (*graph, *_columns(graph, weight, room), float(need), int(source), int(target))
    path = Tree(graph, source, *_dijkstra(*query, False)).path(target)
    if path is None or max_hops is None or len(path.links) <= max_hops:
        return path
    arcs = _bellman_ford(*query, max(0, int(max_hops)))
    if not len(arcs):
        return None
    return Path((source, *graph.head[arcs].tolist()), tuple((arcs >> 1).tolist()), tuple(arcs.tolist()))


def widest_path(
    graph: Graph, source: int, target: int, weight: ArrayLike, room: ArrayLike, need: float = 0.0
) -> tuple[Path, float] | None:
    """The shortest of the paths whose tightest arc has the most room, with that room; None if it is below `need`."""
    if source == target:
        return Path((source,), (), ()), np.inf
    tightness, hops, _ = _dijkstra(*graph, *_columns(graph, weight, room), float(need), int(source), int(target), True)
    if not 0 <= target < len(hops) or hops[target] < 0:
        return None
    width = -float(tightness[target])
    path = shortest_path(graph, source, target, weight, room, width)
    return (path, width) if path else None


def warm() -> None:
    """Compiles the kernels, or loads them from the cache, so that the first real query does not wait."""
    shortest_path(Graph.build([0, 1], [0, 2], [False, True]), 1, 2, np.ones(2), np.ones(4), max_hops=0)


def _columns(graph: Graph, weight: ArrayLike, room: ArrayLike) -> tuple[Floats, Floats]:
    """The arrays in the one layout that the kernels are compiled for, checked because kernels check no bounds."""
    weights, rooms = np.ascontiguousarray(weight, np.float64), np.ascontiguousarray(room, np.float64).ravel()
    if min(2 * len(weights), len(rooms)) < len(graph.head):
        raise ValueError("weight needs an entry for each link id, and room one for each arc")
    return weights, rooms


@njit(cache=True, nogil=True)
def _dijkstra(
    start: Ints,
    arcs: Ints,
    head: Ints,
    weight: Floats,
    room: Floats,
    need: float,
    source: int,
    target: int,
    widest: bool,
) -> tuple[Floats, Ints, Ints]:
    """Each node's label, hops and last arc; only the path to `target` is final if the search stops there.

    A label is the path's weight or, if `widest`, minus the room of its tightest arc.
    """
    nodes = len(start) - 1
    label = np.empty(nodes, np.float64)
    hops = np.empty(nodes, np.int64)
    via = np.empty(nodes, np.int64)
    heap = np.empty(nodes, np.int64)
    slot = np.empty(nodes, np.int64)  # a node's position in the heap, or one of these two:
    unseen, settled = -1, -2
    for node in range(nodes):
        label[node], hops[node], via[node], slot[node] = np.inf, -1, -1, unseen
    if not 0 <= source < nodes:
        return label, hops, via
    label[source], hops[source], heap[0], size = -np.inf if widest else 0.0, 0, source, 1
    while size > 0 and heap[0] != target:
        node = heap[0]
        size -= 1
        _sink(heap, slot, size, label, hops)
        slot[node] = settled
        for position in range(start[node], start[node + 1]):
            arc = arcs[position]
            other = head[arc]
            if slot[other] == settled or not _open(arc, weight, room, need):
                continue
            reach = max(label[node], -room[arc]) if widest else label[node] + weight[arc >> 1]
            if _before(reach, hops[node] + 1, label[other], hops[other]):
                label[other], hops[other], via[other] = reach, hops[node] + 1, arc
                if slot[other] == unseen:
                    slot[other] = size
                    size += 1
                _rise(heap, slot, other, label, hops)
    return label, hops, via


@njit(cache=True, nogil=True)
def _bellman_ford(
    start: Ints,
    arcs: Ints,
    head: Ints,
    weight: Floats,
    room: Floats,
    need: float,
    source: int,
    target: int,
    max_hops: int,
) -> Ints:
    """The arcs of the shortest path of at most `max_hops` hops between two nodes of the graph; empty if none."""
    nodes = len(start) - 1
    best = np.empty(nodes, np.float64)
    before = np.empty(nodes, np.float64)
    via = np.empty((max_hops + 1, nodes), np.int64)  # the last arc, where a path of that many hops beats all with fewer
    for node in range(nodes):
        best[node] = 0.0 if node == source else np.inf
    length = 0
    for hop in range(1, max_hops + 1):
        for node in range(nodes):
            before[node], via[hop, node] = best[node], -1
        for node in range(nodes):
            if node == source if hop == 1 else via[hop - 1, node] >= 0:
                for position in range(start[node], start[node + 1]):
                    arc = arcs[position]
                    reach = before[node] + weight[arc >> 1]
                    if reach < best[head[arc]] and _open(arc, weight, room, need):
                        best[head[arc]], via[hop, head[arc]] = reach, arc
        if via[hop, target] >= 0:
            length = hop
    path = np.empty(length, np.int64)
    for hop in range(length, 0, -1):
        path[hop - 1] = via[hop, target]
        target = head[path[hop - 1] ^ 1]
    return path


@step
def _open(arc: int, weight: Floats, room: Floats, need: float) -> bool:
    return bool(room[arc] >= need and room[arc] > -np.inf and weight[arc >> 1] < np.inf)


@step
def _before(label: float, hops: int, other_label: float, other_hops: int) -> bool:
    return label < other_label or (label == other_label and hops < other_hops)


@step
def _rise(heap: Ints, slot: Ints, node: int, label: Floats, hops: Ints) -> None:
    """Moves a node whose label has fallen towards the top of the heap."""
    at = slot[node]
    while at > 0:
        parent = heap[(at - 1) >> 1]
        if not _before(label[node], hops[node], label[parent], hops[parent]):
            break
        heap[at], slot[parent] = parent, at
        at = (at - 1) >> 1
    heap[at], slot[node] = node, at


@step
def _sink(heap: Ints, slot: Ints, size: int, label: Floats, hops: Ints) -> None:
    """Replaces the top of a heap that has just shrunk to `size`."""
    node, at = heap[size], 0
    while 2 * at + 1 < size:
        below = 2 * at + 1
        child, sibling = heap[below], heap[below + 1]
        if below + 1 < size and _before(label[sibling], hops[sibling], label[child], hops[child]):
            child, below = sibling, below + 1
        if not _before(label[child], hops[child], label[node], hops[node]):
            break
        heap[at], slot[child] = child, at
        at = below
    heap[at], slot[node] = node, at
