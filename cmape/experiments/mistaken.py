"""The planner alone, a learner alone and the two together, with the planner's constants right and 30% off."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cmape.experiments import plots
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.runner import Runner
from cmape.experiments.statistics import interval, ratio
from cmape.experiments.study import Row
from cmape.language.facts import Facts

RIGHT = "right constants"
ERRORS = {RIGHT: 0.0, "constants 30% low": -0.3, "constants 30% high": 0.3}
PLANNER, LEARNER = "planner alone", "learner alone"

# Runs an episode, and gives its figures by name. It is at the top level of a module, or a `partial` of such a one.
Measure = Callable[[Episode], Mapping[str, float]]
# By method and name, a figure for each seed.
Figures = dict[str, dict[str, NDArray[np.float64]]]


def mislead(facts: Facts, scales: Mapping[str, float]) -> None:
    """Multiplies each `Type.attribute` of every object. A simulated world that was made from these facts stays true."""
    for path, scale in scales.items():
        type, attribute = path.split(".")
        column = facts[type][attribute]
        for id in facts[type].members:
            value = column.data[id]
            column.write(id, tuple(item * scale for item in value) if isinstance(value, tuple) else value * scale)


def _run(exercise: Exercise, seed: int, scales: Mapping[str, float], measure: Measure) -> Mapping[str, float]:
    with quietly():
        episode = Episode(exercise, seed, audit=False)
        mislead(episode.simulation.loop.facts, scales)
        return measure(episode)


def gathered(runs: Sequence[Mapping[str, Mapping[str, float]]]) -> Figures:
    """From each seed's figures, by method and name."""
    return {m: {name: np.array([run[m][name] for run in runs]) for name in own} for m, own in runs[0].items()}


def measured(
    runner: Runner,
    methods: Mapping[str, Exercise],
    seeds: Sequence[int],
    measure: Measure,
    scales: Mapping[str, float] | None = None,
    label: str = "",
) -> Figures:
    """Each method on the same seeds, through the whole loop."""
    jobs = [(exercise, seed, scales or {}, measure) for exercise in methods.values() for seed in seeds]
    results = iter(runner.map(_run, jobs, label))
    runs = {method: [next(results) for _ in seeds] for method in methods}
    return gathered([dict(zip(runs, own, strict=True)) for own in zip(*runs.values(), strict=True)])


def rows_of(setting: str, figures: Figures) -> list[Row]:
    return [
        Row.of(method, setting, name, interval(values))
        for method, own in figures.items()
        for name, values in own.items()
    ]


@dataclass(frozen=True)
class Comparison:
    """`cost` names the figure by which methods are judged, of which less is better. `settings` is keyed as `ERRORS`."""

    together: str
    cost: str
    settings: Mapping[str, Figures]

    def mean(self, name: str | None = None) -> float:
        """A figure of planner and learner together, with the right constants; by default the cost."""
        return float(self.settings[RIGHT][self.together][name or self.cost].mean())

    def rows(self) -> list[Row]:
        """Every figure, and the cost together over that of the better of the two alone, which should not exceed 1."""
        rows = []
        for setting, figures in self.settings.items():
            alone = min((figures[method][self.cost] for method in (PLANNER, LEARNER)), key=np.mean)
            share = ratio(figures[self.together][self.cost], alone)
            rows += rows_of(setting, figures)
            rows.append(Row.of(self.together, setting, f"{self.cost} / the better alone's", share))
        return rows

    def plot(self, path: Path, others: Figures) -> Path:
        """The cost of each method, after that of `others`, such as the baselines, which use none of the constants."""
        series: dict[str, dict[str, NDArray[np.float64]]] = {}
        for setting, figures in self.settings.items():
            for method, own in {**others, **figures}.items():
                series.setdefault(method, {})[setting] = own[self.cost]
        bars = {method: {setting: interval(costs) for setting, costs in own.items()} for method, own in series.items()}
        return plots.bars(path, bars, self.cost)


def compare(
    runner: Runner,
    exercise: Exercise,
    constants: Mapping[str, float],
    seeds: Sequence[int],
    measure: Measure,
    cost: str,
    learner: Exercise | None = None,
) -> Comparison:
    """Sets an exercise's own strategy beside `plan`, and beside `learn` or the given `learner`.

    `constants` are observed attributes that never change, as `Type.attribute`. Each has 1 if it errs as the setting
    says, and -1 if it errs the other way, so that errors need not cancel. The learner alone is run once, with none.
    """
    together = exercise.strategy or exercise.written().strategy
    alone = {LEARNER: learner or replace(exercise, strategy="learn")}
    learned = measured(runner, alone, seeds, measure, label=LEARNER)
    methods = {PLANNER: replace(exercise, strategy="plan"), together: exercise}
    settings = {}
    for setting, error in ERRORS.items():
        scales = {path: 1 + sign * error for path, sign in constants.items()}
        settings[setting] = learned | measured(runner, methods, seeds, measure, scales, setting)
    return Comparison(together, cost, settings)
