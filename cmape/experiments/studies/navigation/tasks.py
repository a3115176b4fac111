"""The paper's tasks, from the shipped scenarios; the best that can be done on them; and how a learner is judged."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cmape.apps.navigation.loads import DEAD, Ints
from cmape.apps.routing.room import Floats, graph_of
from cmape.experiments.navigation import Course, course_of
from cmape.network.paths import shortest_path

NEAR = 1.03
# Enough to meet both cases of each task.
_DEPARTURES = 12
_DIRECT = "NYC CHI IND KSC DEN SEA"


class Task(NamedTuple):
    """A task has two cases, and `odds` is the chance of the second."""

    scenario: str
    routes: tuple[str, ...] = ()  # the published route in each case, where that is the best
    flows: float | None = None  # the published flows to learn it
    sureness: tuple[float, ...] = ()  # the published chance of each route
    cases: tuple[str, str] = ("clear", "congested")
    odds: float = 0.5


EVADE, ONE_LINK, DIFFERENTIATE, MOSTLY_LOADED = "Evade", "Evade, one link", "Differentiate", "Evade, 80% congested"
TASKS = {
    EVADE: Task("navigation", (_DIRECT, "NYC CHI IND ATL HOU LAX SNV SEA"), 2000, (0.87, 1.0)),
    ONE_LINK: Task("navigation-one-link", (), 2000),
    DIFFERENTIATE: Task(
        "navigation-differentiate", ("SNV SEA", "LAX SNV DEN SEA"), 5000, (1.0, 1.0), ("small", "large")
    ),
    MOSTLY_LOADED: Task("navigation", odds=0.8),
}


class Lesson(NamedTuple):
    """One training: the mean completion time of the policy's top choices after so many `flows`.

    `paths` are its last ones in each case, and `sureness` the chance that it takes the published route there.
    """

    flows: Ints
    means: Floats
    paths: Sequence[tuple[str, ...]]
    sureness: Sequence[float]

    def after(self, flows: Floats) -> Floats:
        return self.means[self.flows.searchsorted(flows, "right") - 1]

    def needed(self, best: float) -> float:
        """The flows after which it stays near the best; inf if it does not end there."""
        far = np.flatnonzero(self.means > NEAR * best)
        return float(np.append(self.flows, math.inf)[far[-1] + 1 if len(far) else 0])


def lesson_of(task: str, means: Sequence[float] | Floats, trails: Sequence[Sequence[int]]) -> Lesson:
    """For a policy that always takes its top choice, and was judged before its first flow and after each."""
    paths = [course(task).names(number, arcs) for number, arcs in enumerate(trails)]
    sureness = [float(" ".join(path) == route) for path, route in zip(paths, TASKS[task].routes, strict=False)]
    turns = np.flatnonzero(np.append(True, np.not_equal(means[1:], means[:-1])))
    return Lesson(turns, np.asarray(means)[turns], paths, sureness)


@cache
def _cases(scenario: str) -> Course:
    return course_of(scenario, _DEPARTURES).distinct()


@cache
def course(task: str) -> Course:
    return replace(_cases(TASKS[task].scenario), chances=np.array([1 - TASKS[task].odds, TASKS[task].odds]))


def draw(course: Course, seed: int, flows: int) -> Ints:
    """The departures of a seed, which every learner but COMNAV's workers meets alike."""
    return course.chances.cumsum()[:-1].searchsorted(np.random.default_rng(seed).random(flows), "right")


def mean_of(course: Course, trails: Sequence[Sequence[int]]) -> float:
    return float(sum(course.chances[number] * course.completion(number, arcs) for number, arcs in enumerate(trails)))


def least_mean(course: Course, local: bool) -> float:
    """The bound for loop-free policies that know the odds, and see each switch's own ports or else every link."""
    groups = defaultdict(list)
    for number, each in enumerate(course.departures):
        groups[each.sender if local else number].append(number)
    return sum(_least(course, group, [course.departures[group[0]].source], []) for group in groups.values())


def _least(course: Course, alike: Sequence[int], visited: list[int], arcs: list[int]) -> float:
    """The least weighted time of departures that nothing has told apart so far, by trying every choice."""
    switch = visited[-1]
    if switch == course.departures[alike[0]].target:
        return float(sum(course.chances[number] * course.completion(number, arcs) for number in alike))
    groups = defaultdict(list)
    for number in alike:
        groups[course.readings[number][switch]].append(number)
    total = 0.0
    for reading, group in groups.items():
        live = [arc for arc, band in zip(course.ports[switch], reading, strict=True) if band != DEAD]
        ways = [(arc, course.head[arc]) for arc in live if course.head[arc] not in visited]
        total += min((_least(course, group, [*visited, to], [*arcs, arc]) for arc, to in ways), default=math.inf)
    return total


def mean_by_shortest_path(course: Course) -> float:
    graph, room = graph_of(course.facts), np.zeros(len(course.head))
    ways = [shortest_path(graph, each.source, each.target, course.delay[::2], room) for each in course.departures]
    return mean_of(course, [way.arcs if way else () for way in ways])


def mean_by_published_routes(task: str) -> float:
    on = course(task)
    hops = [pairwise(map(on.facts["Node"].id, route.split())) for route in TASKS[task].routes]
    return mean_of(on, [[on.ports[one][on.port(one, other)] for one, other in each] for each in hops])
