"""A sender's routes as a tree for the kernels, and its tallies as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cmape.apps.navigation import kernels
from cmape.apps.navigation.kernels import Tallies, Tree
from cmape.apps.navigation.loads import BANDS, EDGES, Ints, Load, left
from cmape.apps.navigation.routes import per_map
from cmape.apps.navigation.types import MOST_GRADES, MOST_STEPS, Sighting, Steering, Timing
from cmape.apps.routing.bookings import Path
from cmape.apps.routing.room import Floats
from cmape.language.facts import Facts

_FORGOTTEN = 1e-4


class Hop(NamedTuple):
    arc: int
    tail: int
    head: int
    delay: float
    capacity: float


Route = tuple[Hop, ...]
# A switch, the link that a flow came by (0 at its source), and a link on.
Turn = tuple[int, int, int]


@dataclass(frozen=True)
class Chart:
    tree: Tree
    rooms: tuple[float, ...]
    heads: tuple[int, ...]  # by step, the switch that it leads to
    turns: dict[Turn, int]

    def table(self) -> Floats:
        return np.zeros((len(self.heads), len(self.rooms)))

    def installed(self, steering: Steering | None) -> Floats:
        """With no table of the right size, switches take the first live port."""
        table = self.table()
        return np.reshape(steering.onward, table.shape) if steering and len(steering.onward) == table.size else table

    def value(self, tallies: Tallies, bits: float, optimism: float, guide: Floats | None) -> tuple[float, Floats]:
        """The expected completion time by a table, or with none by the best; and that time from each step on."""
        onward, odds = self.table(), np.zeros((len(self.heads), BANDS))
        return kernels.value(
            self.tree, tallies, bits, optimism, onward if guide is None else guide, onward, odds
        ), onward

    def walk(self, onward: Floats, load: Load, bits: float) -> tuple[Ints, float]:
        """A flow's steps and its completion time."""
        trail = np.zeros(len(self.heads), np.int64)
        hops, seconds = kernels.walk(self.tree, onward, load, bits, trail)
        return trail[: hops + 1], seconds

    def tallies(self, sightings: Sequence[Sighting] = (), timings: Sequence[Timing] = ()) -> Tallies:
        """Those of other turns and other rooms are left out."""
        tallies = Tallies(np.zeros((len(self.turns), 2, BANDS)), np.zeros(len(self.rooms)), np.zeros(len(self.rooms)))
        for switch, came, link, slowed, flows in sightings:
            if (turn := self.turns.get((switch, came, link))) is not None and len(flows) == BANDS:
                tallies.seen[turn, int(slowed)] = flows
        for room, count, pace in timings:
            if room in self.rooms:
                grade = self.rooms.index(room)
                tallies.timed[grade], tallies.pace[grade] = count, pace
        return tallies

    def sightings(self, tallies: Tallies, earlier: Sequence[Sighting], memory: float) -> tuple[Sighting, ...]:
        """The earlier ones of other turns stay while they fade, since their routes may come back."""
        kept, turns = 1 - 1 / memory, list(self.turns)
        others = [each for each in earlier if each[:3] not in self.turns and sum(each.flows) > _FORGOTTEN]
        own = [
            Sighting(*turns[turn], bool(slowed), tuple(tallies.seen[turn, slowed].tolist()))
            for turn, slowed in np.argwhere(tallies.seen.sum(2) > _FORGOTTEN).tolist()
        ]
        return (*own, *(each._replace(flows=tuple(kept * count for count in each.flows)) for each in others))

    def timings(self, tallies: Tallies, earlier: Sequence[Timing]) -> tuple[Timing, ...]:
        own = map(Timing, self.rooms, tallies.timed.tolist(), tallies.pace.tolist())
        others = [each for each in earlier if each.room not in self.rooms]
        return (*(each for each in own if each.flows), *others[:MOST_GRADES])


def chart_of(facts: Facts, paths: Sequence[Path], rooms: tuple[float, ...] = ()) -> Chart:
    return per_map(facts, (tuple(paths), rooms), lambda: charted([_hops(facts, path) for path in paths], rooms))


def _hops(facts: Facts, path: Path) -> Route:
    a, delay, capacity = (facts["Link"][name].data for name in ("a", "delay", "capacity"))
    return tuple(
        Hop(2 * link + (a[link] != tail), tail, head, delay[link], max(capacity[link], 1.0))
        for link, tail, head in zip(path.links, path.nodes, path.nodes[1:], strict=False)
    )


def charted(routes: Sequence[Route], rooms: tuple[float, ...] = ()) -> Chart:
    """With no `rooms`, the grades follow from the routes' capacities. Routes that outgrow the header are left out."""
    steps, children = _steps(routes)
    hops = [Hop(0, 0, routes[0][0].tail if routes and routes[0] else 0, 0.0, np.inf), *(each[-1] for each in steps[1:])]
    room = left(np.array([hop.capacity for hop in hops])[:, None], EDGES)
    rooms = rooms or _rooms(room[1:])
    grade = np.minimum((np.array(rooms) > room[..., None]).sum(2), len(rooms) - 1)
    turns: dict[Turn, int] = {}
    turn, idle, pace = np.zeros(len(steps), np.int64), np.zeros(len(steps), np.int64), np.zeros(len(steps))
    for at, hop in enumerate(hops):
        for child in range(children[at], children[at + 1]):
            turn[child] = turns.setdefault((hop.head, hop.arc >> 1, hops[child].arc >> 1), len(turns))
            idle[child], pace[child] = max(idle[at], grade[child, 0]), max(pace[at], 1 / hops[child].capacity)
    arcs, _, heads, delays, _ = zip(*hops, strict=True)
    return Chart(
        Tree(np.array(children), np.array(arcs), turn, grade, idle, np.array(delays), pace), rooms, heads, turns
    )


def _steps(routes: Sequence[Route]) -> tuple[list[Route], list[int]]:
    """Every beginning of a route, breadth first, and where the children of each begin."""
    following: dict[Route, list[Route]] = {(): []}
    for route in routes:
        new = [route[:length] for length in range(1, len(route) + 1) if route[:length] not in following]
        for beginning in new if len(following) + len(new) <= MOST_STEPS else ():
            following[beginning] = []
            following[beginning[:-1]].append(beginning)
    steps: list[Route] = [()]
    children = [1]
    for each in steps:
        steps += following[each]
        children.append(len(steps))
    return steps, children


def _rooms(room: Floats) -> tuple[float, ...]:
    distinct = np.unique(room)[::-1] if room.size else np.zeros(1)
    return tuple(
        distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), MOST_GRADES)).round().astype(int)].tolist()
    )


def warm() -> None:
    chart = charted(((Hop(2, 1, 2, 1.0, 1.0),),))
    tallies, load = chart.tallies(), Load(np.zeros(4, np.int64), np.ones(4))
    trail, seconds = chart.walk(chart.value(tallies, 1.0, 1.0, None)[1], load, 1.0)
    kernels.tally(chart.tree, tallies, load, trail, 1, seconds, 1.0, 1.0)
