"""Flow navigation on Abilene: COMNAV's actor-critic against a learner that the planner seeds with a map.

After Krämer and Blenk, "Navigating Communication Networks with Deep Reinforcement Learning" (NetSys 2021).
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from cmape.experiments import plots
from cmape.experiments.statistics import CONFIDENCE, Interval, interval
from cmape.experiments.studies.navigation import planned, tabular, tasks
from cmape.experiments.studies.navigation.planned import Variant
from cmape.experiments.studies.navigation.tasks import EVADE, MOSTLY_LOADED, NEAR, ONE_LINK, TASKS, Lesson
from cmape.experiments.study import Findings, Row, Trial

OURS, COMNAV, LOCAL = "planner-seeded", "COMNAV", "bound: local sight"
MEDIAN, COMPLETION = "median flows to learn", "mean completion time, s"
_EXACT = 1 + 1e-9


class Method(NamedTuple):
    """`full` and `quick` are its seeds and flows."""

    train: Callable[[str, int, int], Lesson]
    full: tuple[int, int] = (200, 300)
    quick: tuple[int, int] = (60, 60)
    costly: bool = False  # it runs on the paper's tasks only


def _comnav(task: str, seed: int, flows: int) -> Lesson:
    from cmape.experiments.studies.navigation import comnav

    return comnav.train(task, seed, flows)


METHODS = {
    OURS: Method(partial(planned.train, Variant())),
    f"{OURS}, 10% noise": Method(partial(planned.train, Variant(noise=0.1))),
    f"{OURS}, no optimism": Method(partial(planned.train, Variant(optimism=0.0))),
    "adjacency only": Method(partial(planned.train, Variant(map=False))),
    "adjacency only, 10% noise": Method(partial(planned.train, Variant(map=False, noise=0.1))),
    "history search, no map": Method(partial(tabular.train, tabular.HistorySearch), (100, 500), (3, 120)),
    "tabular actor-critic": Method(partial(tabular.train, tabular.ActorCritic), (50, 10_000), (2, 500), True),
    COMNAV: Method(_comnav, (5, 32_000), (1, 300), True),
}


def train(method: str, task: str, seeds: Sequence[int], flows: int) -> list[Lesson]:
    return [METHODS[method].train(task, seed, flows) for seed in seeds]


def run(trial: Trial) -> Findings:
    sizes = {name: method.quick if trial.quick else method.full for name, method in METHODS.items()}
    jobs = [
        (name, task, list(range(seeds))[first : first + batch], flows)
        for name, (seeds, flows) in sizes.items()
        for task in TASKS
        if not (METHODS[name].costly and task == MOSTLY_LOADED)
        for batch in [math.ceil(30_000 / flows)]
        for first in range(0, seeds, batch)
    ]
    lessons: dict[str, dict[str, list[Lesson]]] = {task: {} for task in TASKS}
    for (name, task, *_), found in zip(jobs, trial.runner.map(train, jobs, "trainings"), strict=True):
        lessons[task].setdefault(name, []).extend(found)
    rows: list[Row] = []
    for task, own in lessons.items():
        rows += _bounds(task)
        rows += [row for name, each in own.items() for row in _rows(name, task, each, sizes[name][1])]
    headline = max(row.value for row in rows if row[:3] in ((OURS, EVADE, MEDIAN), (OURS, ONE_LINK, MEDIAN)))
    notes = [
        "The headline is the median number of flows that ours needs to learn Evade, in the harder of its two forms.",
        f"A task is learned once the top choices stay within {NEAR - 1:.0%} of the best mean time that local sight "
        "allows. A blank means never, or for a time, that a flow never arrives.",
        "Ours starts with a map: the links, their delays and capacities, and the flows' size. COMNAV starts with "
        "nothing. The gain comes from that, from a model, and from there being only 16 routes.",
        "The published routes are already the best, so on routes and times ours ties with the paper.",
        "At 80%, optimism keeps some flows probing, so ours never stays on the best route: see its mean time there.",
        "COMNAV's flows are those of all 16 workers. The published counts may be those of one.",
        "Seeds and flows: " + "; ".join(f"{name} {seeds} x {flows:,}" for name, (seeds, flows) in sizes.items()) + ".",
    ]
    drawn = [_learning_plot(trial.folder / "learning.png", lessons), _times_plot(trial.folder / "times.png", rows)]
    return Findings([*rows, _planning_time()], headline, drawn, notes)


def _bounds(task: str) -> Iterator[Row]:
    course = tasks.course(task)
    published = tasks.mean_by_published_routes(task) if TASKS[task].routes else None
    yield Row("shortest path", task, COMPLETION, tasks.mean_by_shortest_path(course))
    yield Row(LOCAL, task, COMPLETION, tasks.least_mean(course, local=True), published=published)
    yield Row("bound: sees all links", task, COMPLETION, tasks.least_mean(course, local=False))


def _rows(name: str, task: str, lessons: Sequence[Lesson], flows: int) -> Iterator[Row]:
    best, paper, main = tasks.least_mean(tasks.course(task), local=True), TASKS[task], name in (OURS, COMNAV)
    needed = [lesson.needed(best) for lesson in lessons]
    yield Row.of(name, task, MEDIAN, _quantile(needed, 0.5), paper.flows if main else None)
    yield Row.of(name, task, "95th percentile of flows", _quantile(needed, 0.95))
    yield Row(name, task, "share of seeds that learn", float(np.isfinite(needed).mean()))
    late = [lesson.after(np.linspace(0.9 * flows, flows, 30)).mean() for lesson in lessons]
    yield (
        Row.of(name, task, COMPLETION, interval(late))
        if np.isfinite(late).all()
        else Row(name, task, COMPLETION, np.inf)
    )
    if main:
        exact = [lesson.means[-1] <= best * _EXACT for lesson in lessons]
        looping = [len(set(path)) < len(path) for lesson in lessons for path in lesson.paths]
        yield Row(name, task, "share of seeds at the bound", float(np.mean(exact)))
        yield Row(name, task, "share of paths with a loop", float(np.mean(looping)))
        for number, published in enumerate(paper.sureness):
            sureness = float(np.mean([lesson.sureness[number] for lesson in lessons]))
            yield Row(name, task, f"chance of the published route, {paper.cases[number]}", sureness, None, published)


def _quantile(values: Sequence[float], share: float) -> Interval:
    """With bounds from order statistics, which are infinite when the values are too few."""
    ranked, below = [-math.inf, *sorted(values), math.inf], bdtr(np.arange(len(values) + 1), len(values), share)
    low, high = below.searchsorted([(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Interval(ranked[math.ceil(share * len(values))], ranked[low], ranked[high + 1])


def _planning_time() -> Row:
    flows = 1000
    planned.train(Variant(), EVADE, 0, 1)
    began = time.process_time()
    planned.train(Variant(), EVADE, 0, flows)
    return Row(OURS, EVADE, "CPU seconds of planning for a flow", (time.process_time() - began) / flows)


def _learning_plot(path: Path, lessons: Mapping[str, Mapping[str, Sequence[Lesson]]]) -> Path:
    """A method's last policy stands for all later flows."""
    flows = np.geomspace(1, METHODS[COMNAV].full[1], 120)
    with plots.panels(path, len(lessons)) as panels:
        for (task, own), axes in zip(lessons.items(), panels, strict=True):
            near = NEAR * tasks.least_mean(tasks.course(task), local=True)
            shown = [name for name in own if "noise" not in name]
            shares = {name: np.mean([lesson.after(flows) <= near for lesson in own[name]], 0) for name in shown}
            plots.draw_curves(
                axes, shares, "training flows", "share of seeds within 3% of the bound", task, list(flows)
            )
            axes.set(xscale="log", ylim=(-0.03, 1.45), yticks=np.linspace(0, 1, 6))
            axes.legend(axes.get_lines(), shown, fontsize="small", ncols=2, loc="upper left")
    return path


def _times_plot(path: Path, rows: Sequence[Row]) -> Path:
    bounds = {row.setting: row.value for row in rows if row.method == LOCAL}
    over: dict[str, dict[str, float]] = {}
    for row in rows:
        if row.metric == COMPLETION and math.isfinite(row.value) and row.method != LOCAL:
            over.setdefault(row.method, {})[row.setting] = 100 * (row.value / bounds[row.setting] - 1)
    with plots.panels(path) as (axes,):
        plots.draw_bars(axes, over, "mean completion time, % above the local-sight bound")
        axes.set_yscale("symlog", linthresh=1)
        axes.set_xlim(right=len(bounds) + 1.5)  # room for the legend
        axes.tick_params("x", labelsize="x-small", labelrotation=15)
    return path
