"""Our learner on the app's own kernels, with the routes and the settings of the shipped domain."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from cmape.apps.navigation.chart import Chart, chart_of
from cmape.apps.navigation.kernels import Tallies, Tree, tally, value, walk
from cmape.apps.navigation.loads import BANDS, Ints, Load
from cmape.apps.navigation.routes import routes
from cmape.apps.routing.room import Floats
from cmape.experiments.navigation import Course
from cmape.experiments.studies.navigation.tasks import Lesson, course, draw, lesson_of
from cmape.network.compiled import kernel

# A link that was never crossed is taken to be this quick, so that it gets tried.
_UNTRIED = 1e-6


class Variant(NamedTuple):
    """Without a `map` it knows only which links there are, and each flow reports the delay of each hop.

    `noise` is the relative deviation of all that flows report. With no `optimism`, the domain's applies.
    """

    map: bool = True
    noise: float = 0.0
    optimism: float | None = None


class Settings(NamedTuple):
    bits: float
    optimism: float
    tolerance: float
    memory: float
    map: bool


class Desk(NamedTuple):
    """What a learner works on: the tree as it believes it to be, and its tables."""

    tree: Tree
    tallies: Tallies
    installed: Floats
    best: Floats
    odds: Floats
    trail: Ints
    crossings: Floats  # by link
    delays: Floats  # the mean of what they reported


@kernel
def practise(
    true: Tree, desk: Desk, settings: Settings, bands: Ints, free: Floats, cases: Ints, noise: Floats, times: Floats
) -> None:
    """Sends a flow in each of the `cases`, which are rows of `bands` and `free`, and replans as the intent does.

    `noise[flow, 0]` scales a completion time, and the rest the hops' delays. `times[n, case]` becomes what a flow would
    take after n flows of training.
    """
    tree, tallies, installed, best, odds, trail, crossings, delays = desk
    bits, optimism, tolerance, memory, map = settings
    for flow in range(len(cases) + 1):
        present = value(tree, tallies, bits, optimism, installed, best, odds)
        replan = present > (1 + tolerance) * value(tree, tallies, bits, optimism, best, best, odds) or flow == 0
        for at in range(len(best) if replan else 0):
            for grade in range(best.shape[1]):
                installed[at, grade] = best[at, grade]
        for case in range(len(bands)):
            load = Load(bands[case], free[case])
            times[flow, case] = walk(true, installed, load, bits, trail)[1] if replan else times[flow - 1, case]
        if flow == len(cases):
            break
        load = Load(bands[cases[flow]], free[cases[flow]])
        hops, seconds = walk(true, installed, load, bits, trail)
        if not map:
            for hop in range(1, hops + 1):
                link = true.arc[trail[hop]] >> 1
                crossings[link] += 1
                delays[link] += (true.delay[trail[hop]] * noise[flow, hop] - delays[link]) / crossings[link]
            for at in range(1, len(best)):
                tree.delay[at] = delays[tree.arc[at] >> 1]
        tally(tree, tallies, load, trail, hops, seconds * noise[flow, 0], bits, memory)


def chart_for(course: Course, sender: int, map: bool = True) -> Chart:
    """With no map, the routes go by their hops, so that their order tells nothing of their delays."""
    paths = routes(course.facts, sender, course.facts["Sender"]["breadth"].data[sender], False)
    return chart_of(course.facts, paths if map else sorted(paths, key=lambda path: (len(path.links), path.links)))


def train_sender(
    course: Course, chart: Chart, own: Sequence[int], cases: Ints, variant: Variant, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The times of one sender's `own` departures after each of its flows, and its last table. `cases` index `own`."""
    departures, tree, links = [course.departures[number] for number in own], chart.tree, len(course.head) // 2
    optimism, tolerance, memory = (
        float(course.facts["Sender"][name].data[departures[0].sender]) for name in ("optimism", "tolerance", "memory")
    )
    optimism = optimism if variant.optimism is None else variant.optimism
    steps = len(tree.arc)
    believed = tree if variant.map else tree._replace(delay=np.where(tree.arc > 0, _UNTRIED, 0.0), pace=np.zeros(steps))
    scratch = np.zeros((steps, BANDS)), np.zeros(steps, np.int64), np.zeros(links), np.full(links, _UNTRIED)
    desk = Desk(believed, chart.tallies(), chart.table(), chart.table(), *scratch)
    settings = Settings(departures[0].bits, optimism, tolerance, memory, variant.map)
    bands, free = np.array([each.load.band for each in departures]), np.array([each.load.free for each in departures])
    noise = random.normal(1.0, variant.noise, (len(cases), 1 if variant.map else course.ttl + 1))
    practise(tree, desk, settings, bands, free, cases, noise, times := np.zeros((len(cases) + 1, len(own))))
    return times, desk.installed


@cache
def _charts(task: str, map: bool) -> dict[int, Chart]:
    return {each.sender: chart_for(course(task), each.sender, map) for each in course(task).departures}


def train(variant: Variant, task: str, seed: int, flows: int) -> Lesson:
    on, random = course(task), np.random.default_rng([seed, 1])
    order, means, trails = draw(on, seed, flows), np.zeros(flows + 1), {}
    for sender, chart in _charts(task, variant.map).items():
        own = [number for number, each in enumerate(on.departures) if each.sender == sender]
        mine = np.isin(order, own)
        times, table = train_sender(on, chart, own, np.searchsorted(own, order[mine]), variant, random)
        means += (times @ on.chances[own])[np.append(0, mine.cumsum())]
        for number in own:
            steps, _ = chart.walk(table, on.departures[number].load, on.departures[number].bits)
            trails[number] = chart.tree.arc[steps[1:]].tolist()
    return lesson_of(task, means, [trails[number] for number in sorted(trails)])
