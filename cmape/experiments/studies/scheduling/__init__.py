"""Latency-fair packet scheduling: four rules, a double DQN, learned rules and a planner with rollouts.

After Kwon, Ryu, Lee and Joung (2023). All methods meet the same held-out episodes, the slower ones only the first.
"""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np

from cmape.apps.scheduling.bursts import Bursts, Outcomes
from cmape.apps.scheduling.schedulers import Scheduler, Stream
from cmape.apps.scheduling.wiring import Fabric, Floats
from cmape.errors import missing_extra
from cmape.experiments import plots
from cmape.experiments.statistics import Interval, interval
from cmape.experiments.studies.scheduling.live import Choice, first_window
from cmape.experiments.studies.scheduling.setting import (
    BASELINES,
    FIXED,
    GRID,
    JAIN_ALL,
    JAIN_MAX,
    LATENCY,
    RANDOM,
    SARL,
    TOGETHER,
    Course,
    courses,
    published,
)
from cmape.experiments.study import Findings, Row, Trial

LOOP, PLANNER, BOUND = "cmape loop", "rollouts, latency only", "bound"
OWN_PORT, NEIGHBOURS = "learned, own port", "learned, neighbours"
ABOVE, AT_BOUND = "slots above the bound", "share of episodes at the bound"
Key = tuple[str, str]


def judge(fabric: Fabric, scheduler: Scheduler, episodes: int) -> Outcomes:
    return Bursts.draw(fabric, episodes, [Stream.HELD_OUT]).play(scheduler)


def _schedulers(choices: Mapping[str, Choice]) -> Iterator[tuple[Key, Scheduler]]:
    """Except on the grid, the planner for latency alone starts from the domain's own weights, with no learning."""
    written = choices[GRID].written
    for setting in (*FIXED, *RANDOM):
        yield from (((setting, method), written[name]) for method, name in BASELINES.items())
        planner = choices[GRID].fitted["rollouts"] if setting == GRID else written["rollouts"]
        if setting in choices:
            yield (setting, OWN_PORT), choices[setting].fitted["learned"]
            yield (setting, NEIGHBOURS), choices[setting].fitted["learned-neighbours"]
            yield (setting, LOOP), choices[setting].installed
        yield (setting, PLANNER), planner._replace(fairness=0.0)


def run(trial: Trial) -> Findings:
    if not find_spec("torch"):
        raise missing_extra("this study", "PyTorch", "deep")
    from cmape.experiments.studies.scheduling.dqn import train

    many, few = (500, 40) if trial.quick else (20_000, 2000)
    choices = dict(
        zip(RANDOM, trial.runner.map(first_window, product(RANDOM.values(), [trial.quick]), "loops"), strict=True)
    )
    fabrics = FIXED | {setting: choice.fabric for setting, choice in choices.items()}
    schedulers, lessons = dict(_schedulers(choices)), courses(trial.quick)
    jobs = [(fabrics[setting], each, few if each.futures else many) for (setting, _), each in schedulers.items()]
    found = {key: [own] for key, own in zip(schedulers, trial.runner.map(judge, jobs, "schedulers"), strict=True)}
    runs = [(key, seed) for key, course in lessons.items() for seed in range(course.repeats)]
    trainings = [(fabrics[key[0]], key[1] == SARL, lessons[key], seed, few) for key, seed in runs]
    curves: dict[Key, list[Floats]] = {}
    for (key, _), trained in zip(runs, trial.runner.map(train, trainings, "learners"), strict=True):
        found.setdefault(key, []).append(trained.held_out)
        curves.setdefault(key, []).append(trained.curve)

    rows: list[Row] = []
    for setting, fabric in fabrics.items():
        bound = Bursts.draw(fabric, many, [Stream.HELD_OUT]).bound()
        for method in [method for own, method in found if own == setting]:
            rows += _rows(setting, method, found[setting, method], bound)
        rows.append(Row.of(BOUND, setting, LATENCY, interval(bound)))
    notes = [
        f"The headline is the grid's mean maximum latency in slots, under the loop's choice: {choices[GRID].name}.",
        f"Rules play {many:,} held-out episodes. Planners and the paper's learners play the first {few:,} of them.",
        "On T1, T2, T3 and T2r the paper's best is already the bound, so to reach it is a tie.",
        _training_note(lessons),
    ]
    headline = float(found[GRID, LOOP][0].latency.mean())
    return Findings(rows, headline, [_bars(trial.folder, rows), _curves(trial.folder, curves)], notes)


def _rows(setting: str, method: str, repeats: Sequence[Outcomes], bound: Floats) -> Iterator[Row]:
    """Intervals are over the repeats of a training, or over episodes where there is just one."""

    def sample(values: Sequence[Floats]) -> Floats:
        return values[0] if len(values) == 1 else np.mean(values, axis=1)

    def row(metric: str, values: Sequence[Floats]) -> Row:
        return Row.of(method, setting, metric, interval(sample(values)), published(setting, metric, method))

    latencies = [each.latency for each in repeats]
    gaps = [latency - bound[: len(latency)] for latency in latencies]
    yield row(LATENCY, latencies)
    yield Row(method, setting, "its standard error", sample(latencies).std(ddof=1) / len(sample(latencies)) ** 0.5)
    yield row(ABOVE, gaps)
    if setting in RANDOM:
        yield row(AT_BOUND, [(gap == 0).astype(float) for gap in gaps])
        yield row(JAIN_ALL, [each.jain_all for each in repeats])
        yield row(JAIN_MAX, [each.jain_max for each in repeats])


def _training_note(lessons: Mapping[Key, Course]) -> str:
    def length(course: Course) -> str:
        return f"{course.episodes:,} episodes (gradient steps for each: {course.updates}; repeats: {course.repeats})"

    random, *_, fixed = lessons.values()
    return (
        f"SARL and MARL train for {length(fixed)} on T1 to T3, and for {length(random)} on random traffic. The paper "
        "has 3,000 and 10,000 episodes and 15 repeats, and does not say how many steps. One for each slot would be "
        "about 30 times as many on the grid, so these learners may be short of its training."
    )


def _bars(folder: Path, rows: Sequence[Row]) -> Path:
    with plots.panels(path := folder / "grid.png", 3) as panels:
        for axes, metric in zip(panels, (LATENCY, JAIN_ALL, JAIN_MAX), strict=True):
            own = [row for row in rows if (row.setting, row.metric) == (GRID, metric)]
            measured = {row.method: Interval(row.value, *row.interval or (row.value,) * 2) for row in own}
            paper = {row.method: row.published for row in own if row.published}
            plots.draw_bars(axes, {"measured": measured, "published": paper}, metric, GRID)
            axes.set_ylim(bottom=0.97 * min(row.value for row in own))
            axes.tick_params("x", rotation=70)
    return path


def _curves(folder: Path, curves: Mapping[Key, Sequence[Floats]]) -> Path:
    settings = (*FIXED, *RANDOM)
    with plots.panels(path := folder / "learning.png", len(settings)) as panels:
        for axes, setting in zip(panels, settings, strict=True):
            own = {method: np.array(each) for (at, method), each in curves.items() if at == setting}
            episodes = [TOGETHER * (place + 1.0) for place in range(next(iter(own.values())).shape[1])]
            plots.draw_curves(axes, own, "training episodes", f"{LATENCY}, while exploring", setting, episodes)
    return path
