"""New paths for many flows at once. Each flow gets the room that those before it have left."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cmape.apps.routing.bookings import Path, Paths, joins, legs_of
from cmape.apps.routing.room import Space, delay_of, kernels
from cmape.language.facts import Facts

if TYPE_CHECKING:
    from cmape.network.paths import Tree


class Shift(NamedTuple):
    """A flow, and paths for all of it."""

    flow: int
    paths: Paths


def restorations(facts: Facts, group: Sequence[int]) -> tuple[Shift, ...]:
    """What each flow has lost goes on its backup, or else on the shortest path with room. Live paths stay.

    A flow that has no such path is left out. One that is draining moves as a whole.
    """
    flows, shifts = facts.tables["Flow"].columns, []
    names = "source", "target", "rate", "paths", "backup", "max_delay", "connected", "draining"
    source, target, rate, paths, backup, max_delay, connected, draining = (flows[name].data for name in names)
    finder = _Finder(facts, [end[flow] for end in (source, target) for flow in group])
    for flow in group:
        if connected[flow] and not draining[flow]:
            shifts.append(Shift(flow, paths[flow]))
            continue
        kept = live_part(facts, flow) if len(paths[flow]) > 1 and not draining[flow] else ()
        lost = 1 - sum([path.share for path in kept]) if kept else 1.0
        need = lost * rate[flow]
        spare = backup[flow][0] if backup[flow] and joins(backup[flow], source[flow], target[flow]) else None
        way = finder.take(spare, need, max_delay[flow]) if spare else None
        if way := way or finder.find(source[flow], target[flow], need, max_delay[flow]):
            shifts.append(Shift(flow, with_share(kept, way, lost)))
    return tuple(shifts)


def homecomings(facts: Facts, group: Sequence[int]) -> tuple[Shift, ...]:
    home = facts["Flow"]["home"].data
    return tuple([Shift(flow, home[flow]) for flow in group])


def failovers(facts: Facts, flow: int) -> tuple[Paths, ...]:
    """The flow's live paths, with the rest of it on its backup if that is usable and has room."""
    flows, kept = facts.tables["Flow"].columns, live_part(facts, flow)
    lost = 1 - sum(path.share for path in kept)
    for spare in flows["backup"].data[flow][:1] if lost > 1e-9 else ():
        if way := _Finder(facts).take(spare, lost * flows["rate"].data[flow], flows["max_delay"].data[flow]):
            return (with_share(kept, way, lost),)
    return ()


def live_part(facts: Facts, flow: int) -> Paths:
    flows = facts.tables["Flow"].columns
    paths: Paths = flows["paths"].data[flow]
    if not joins(paths, flows["source"].data[flow], flows["target"].data[flow]):
        return ()
    return tuple([path for path in paths if legs_of(facts, (path,), 0.0)])


def with_share(paths: Paths, way: tuple[tuple[int, ...], tuple[int, ...]], share: float) -> Paths:
    """The paths with that much more on a way, given as nodes and links."""
    if not paths:
        return (Path(*way, share),)
    more = sum(path.share for path in paths if path.links == way[1])
    return (*(path for path in paths if path.links != way[1]), Path(*way, share + more))


class _Finder:
    """One tree of shortest paths serves all flows from or to a node, for as long as its paths have room.

    A flow uses the tree of the end that occurs more often among `ends`.
    """

    def __init__(self, facts: Facts, ends: Sequence[int] = ()) -> None:
        self._facts, self._space, self._ends = facts, Space.of(facts), Counter(ends)
        self._room, self._weight = self._space.room.data, self._space.weight.data
        self._trees: dict[int, Tree] = {}

    def take(self, path: Path, need: float, max_delay: float) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """Books a given path, if it is usable, quick enough and has room."""
        legs = legs_of(self._facts, (path,), 0.0)
        usable = legs and all(self._weight[link] < math.inf for link in path.links)
        if usable and delay_of(self._facts, path.links) <= max_delay and self._book(legs[0].arcs, need):
            return path.nodes, path.links
        return None

    def find(
        self, source: int, target: int, need: float, max_delay: float
    ) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """Books the shortest path with room."""
        space, back = self._space, self._ends[target] > self._ends[source]
        root, leaf = (target, source) if back else (source, target)
        if (tree := self._trees.get(root)) is None:
            tree = self._trees[root] = kernels().shortest_tree(space.graph, root, space.weight, space.room, -math.inf)
        if (way := tree.path(leaf)) is None or tree.distance.item(leaf) > max_delay + 1e-9:
            return None
        if self._book([arc ^ 1 for arc in way.arcs] if back else way.arcs, need):
            return (way.nodes[::-1], way.links[::-1]) if back else (way.nodes, way.links)
        space.max_delay = max_delay
        if (way := space.shortest(source, target, need)) is None:
            return None
        self._book(way.arcs, need)
        return way.nodes, way.links

    def _book(self, arcs: Sequence[int], need: float) -> bool:
        room = self._room
        if min(map(room.__getitem__, arcs), default=need) < need:
            return False
        for arc in arcs:
            room[arc] -= need  # type: ignore[call-overload]
        return True
