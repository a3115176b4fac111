"""New paths for many flows at once. Each flow gets the room that those before it have left."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cmape.apps.routing.bookings import Path, Paths, joins, legs_of
from cmape.apps.routing.ordering import Move
from cmape.apps.routing.room import Space, delay_of, kernels
from cmape.language.facts import Facts

if TYPE_CHECKING:
    from cmape.network.paths import Ints, Tree
    from cmape.network.paths import Path as Way

# The bit/s that are kept back when shares are scaled, so that rounding adds to no link.
_ROUNDING = 64
_CUTS_KEPT = 16


class Shift(NamedTuple):
    """A flow, and paths for all of it."""

    flow: int
    paths: Paths


def restorations(facts: Facts, group: Sequence[int]) -> tuple[Move, ...]:
    """What each flow has lost goes on its backup, or else on the shortest path with room. Live paths stay.

    A flow that is draining moves as a whole, and one that is limited stays where it is. One that is cut off and finds
    no room is limited to its live paths or to the widest, unless a lower priority exists that might give way.
    """
    table, moves = facts["Flow"], []
    names = "source", "target", "rate", "priority", "paths", "backup", "max_delay", "connected", "draining"
    source, target, rate, priority, paths, backup, max_delay, connected, draining = (table[n].data for n in names)
    finder = _Finder(facts, [end[flow] for end in (source, target) for flow in group])
    lowest = table["priority"].array[table.exists.array].min(initial=priority[group[0]]) if group else 0
    for flow in group:
        if connected[flow] and not draining[flow]:
            moves.append(Move(flow, paths[flow], math.inf))
            continue
        kept = _live_part(facts, flow) if len(paths[flow]) > 1 and not draining[flow] else ()
        lost = 1 - sum([path.share for path in kept]) if kept else 1.0
        need, ends = lost * rate[flow], (source[flow], target[flow])
        finder.space.max_delay = max_delay[flow]
        path = finder.take(backup[flow][0], need) if backup[flow] and joins(backup[flow], *ends) else None
        if path := path or finder.find(*ends, need):
            moves.append(Move(flow, _with_share(kept, path, lost), math.inf))
        elif connected[flow] or priority[flow] > lowest:
            continue
        elif kept:
            rest = tuple([path._replace(share=path.share / (1 - lost)) for path in kept])
            moves.append(Move(flow, rest, max(0.0, table["sending"].data[flow] - _ROUNDING)))
        elif rationed := finder.ration(*ends, need):
            moves.append(Move(flow, (rationed[0],), rationed[1]))
    return tuple(moves)


def homecomings(facts: Facts, group: Sequence[int]) -> tuple[Shift, ...]:
    home = facts["Flow"]["home"].data
    return tuple([Shift(flow, home[flow]) for flow in group])


def failovers(facts: Facts, flow: int) -> tuple[Paths, ...]:
    """The flow's live paths, with the rest of it on its backup if that is usable and has room."""
    flows, kept, finder = facts["Flow"], _live_part(facts, flow), _Finder(facts)
    lost, finder.space.max_delay = 1 - sum(path.share for path in kept), flows["max_delay"].data[flow]
    for spare in flows["backup"].data[flow][:1] if lost > 1e-9 else ():
        if finder.take(spare, lost * flows["rate"].data[flow]):
            return (_with_share(kept, spare, lost),)
    return ()


def _live_part(facts: Facts, flow: int) -> Paths:
    flows = facts.tables["Flow"].columns
    paths: Paths = flows["paths"].data[flow]
    if not joins(paths, flows["source"].data[flow], flows["target"].data[flow]):
        return ()
    return tuple([path for path in paths if legs_of(facts, (path,), 0.0)])


def _with_share(paths: Paths, new: Path, share: float) -> Paths:
    """The paths, with that much more on the way of a new one."""
    if not paths:
        return (new,)
    share += sum(path.share for path in paths if path.links == new.links)
    return (*(path for path in paths if path.links != new.links), new._replace(share=share))


class _Finder:
    """Gives out paths within the `max_delay` of its `space`, and takes their traffic off its room.

    One tree of shortest paths serves all flows from or to a node, for as long as its paths have room. A flow uses
    the tree of the end that occurs more often among `ends`.
    """

    def __init__(self, facts: Facts, ends: Sequence[int] = ()) -> None:
        self.space = Space.of(facts)
        self._facts, self._ends, self._room = facts, Counter(ends), self.space.room.data
        self._trees: dict[int, Tree] = {}
        # From searches that failed: by node whether it was reached, and the arcs that lead out from those that were.
        self._cuts: deque[tuple[list[bool], Ints]] = deque(maxlen=_CUTS_KEPT)

    def take(self, path: Path, need: float) -> Path | None:
        """A given path, if it is usable and has room."""
        legs, space = legs_of(self._facts, (path,), 0.0), self.space
        usable = legs and max(map(space.weight.item, path.links), default=0.0) < math.inf
        quick = usable and delay_of(self._facts, path.links) <= space.max_delay
        return path if quick and self._book(legs[0].arcs, need) else None

    def find(self, source: int, target: int, need: float) -> Path | None:
        """The shortest path with room."""
        way = self._shortest(source, target)
        if way and not self._book(way.arcs, need):
            if not self._may_reach(source, target, need):
                return None
            if way := self.space.shortest(source, target, need):
                self._book(way.arcs, need)
            else:
                self._note_cut(source, need)
        return Path(way.nodes, way.links, 1.0) if way else None

    def ration(self, source: int, target: int, need: float) -> tuple[Path, float] | None:
        """The widest path and its room or, if all are full, the shortest and 0."""
        space, hopeful = self.space, self._may_reach(source, target, 1.0)
        parts = space.spread(source, target, need, 1) if hopeful else []
        way, limit = parts[0] if parts else (self._shortest(source, target), 0.0)
        if way is None:
            return None
        if hopeful and not parts:
            self._note_cut(source, 1.0)
        space.take(way.arcs, limit)
        return Path(way.nodes, way.links, 1.0), limit

    def _note_cut(self, source: int, need: float) -> None:
        space, graph = self.space, self.space.graph
        inside = kernels().shortest_tree(graph, source, space.weight, space.room, need).hops >= 0
        leaving = graph.arcs[inside[graph.head[graph.arcs ^ 1]] & ~inside[graph.head[graph.arcs]]]
        self._cuts.appendleft((inside.tolist(), leaving[np.isfinite(space.weight[leaving >> 1])]))

    def _may_reach(self, source: int, target: int, need: float) -> bool:
        """A failure that leaves too little room cuts off many flows at one place, which need not be found for each."""
        return not any(
            inside[source] and not inside[target] and self.space.room[leaving].max(initial=-math.inf) < need
            for inside, leaving in self._cuts
        )

    def _shortest(self, source: int, target: int) -> Way | None:
        """Whatever the room."""
        space, back = self.space, self._ends[target] > self._ends[source]
        root, leaf = (target, source) if back else (source, target)
        if (tree := self._trees.get(root)) is None:
            tree = self._trees[root] = kernels().shortest_tree(space.graph, root, space.weight, space.room, -math.inf)
        if (way := tree.path(leaf)) is None or tree.distance.item(leaf) > space.max_delay + 1e-9:
            return None
        return type(way)(way.nodes[::-1], way.links[::-1], tuple([arc ^ 1 for arc in way.arcs[::-1]])) if back else way

    def _book(self, arcs: Sequence[int], need: float) -> bool:
        room = self._room
        for arc in arcs:
            if room[arc] < need:
                return False
        for arc in arcs:
            room[arc] -= need  # type: ignore[call-overload]
        return True
