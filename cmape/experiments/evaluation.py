"""Ways of deciding, compared on the same seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from cmape.errors import InputError
from cmape.experiments import plots
from cmape.experiments.episode import Mishaps, Played, play
from cmape.experiments.exercise import ORACLE, Exercise
from cmape.experiments.modelfile import ModelFile
from cmape.experiments.runner import Runner
from cmape.experiments.statistics import band, difference, interval
from cmape.experiments.study import Findings, Row
from cmape.experiments.tables import write_csv
from cmape.plan.models import misfit

_POINTS_PER_WINDOW = 20


class Method(NamedTuple):
    """With a `model`, that decides as it is: it neither learns nor explores. Without one, a learner starts blank."""

    exercise: Exercise
    model: bytes | None = None


class Score(NamedTuple):
    rewards: list[float]
    mishaps: Mishaps

    @classmethod
    def of(cls, played: Played) -> "Score":
        return cls(played.rewards, played.mishaps)


def unlearned(exercise: Exercise, strategy: str = "plan") -> Method:
    """The planner or the oracle. Neither asks the learner, so it gets the cheapest."""
    assert strategy in ("plan", ORACLE)
    return Method(replace(exercise, strategy=strategy, learn={**exercise.learn, "agent": "q-learning", "options": {}}))


def trained(exercise: Exercise, model: ModelFile) -> Method:
    """A model under the strategy and agent that it was trained with."""
    learn = {**exercise.learn, "agent": model.agent, "options": model.options}
    exercise = replace(exercise, strategy=model.strategy, learn=learn)
    if why := misfit(model.signature, exercise.policy().intents[exercise.intent]):
        raise InputError(f"the model does not fit {exercise.intent}: {why}")
    return Method(exercise, model.data)


def score(method: Method, seed: int, decisions: int | None) -> Score:
    exercise, model = method
    if model is not None:
        exercise = replace(exercise, learn={**exercise.learn, "explore": 0.0})
    return Score.of(play(exercise, seed, decisions, model=model, frozen=model is not None))


def compare(
    methods: Mapping[str, Method], seeds: Sequence[int], decisions: int | None, runner: Runner, label: str
) -> dict[str, list[Score]]:
    """Each method's score on each seed. A seed on which any of them had nothing to decide is left out for all."""
    for exercise, _ in methods.values():
        exercise.policy()
    found = runner.map(score, [(method, seed, decisions) for seed in seeds for method in methods.values()], label)
    by_seed = [found[start : start + len(methods)] for start in range(0, len(found), len(methods))]
    if not (useful := [scores for scores in by_seed if all(each.rewards for each in scores)]):
        raise never_rewarded(next(iter(methods.values())).exercise)
    return {name: [scores[place] for scores in useful] for place, name in enumerate(methods)}


def never_rewarded(exercise: Exercise) -> InputError:
    return InputError(f"no decision of {exercise.intent} was rewarded; the scenario must break it, and a plan mend it")


def means(scores: Sequence[Score]) -> list[float]:
    return [fmean(each.rewards) for each in scores]


def rows_of(scores: Mapping[str, Sequence[Score]], setting: str) -> Iterator[Row]:
    """Leads are over the first method."""
    baseline = next(iter(scores))
    for name, own in scores.items():
        yield Row.of(name, setting, "reward", interval(means(own)))
        if name != baseline:
            yield Row.of(name, setting, f"lead over {baseline}", difference(means(own), means(scores[baseline])))
        yield Row.of(name, setting, "return", interval([sum(each.rewards) for each in own]))
        yield Row.of(name, setting, "decisions", interval([len(each.rewards) for each in own]))
        for kind, counts in zip(Mishaps._fields, zip(*(each.mishaps for each in own), strict=True), strict=True):
            if any(counts) or kind in ("invalid", "guard_breaking"):
                yield Row(name, setting, kind.replace("_", "-"), fmean(counts))


def save_curves(folder: Path, rewards: Mapping[str, Sequence[Sequence[float]]], title: str) -> Path:
    """Writes `curves.png` and `curves.csv`: each method's reward by decision, as far as all its runs got."""
    tables = {name: np.array([run[: min(map(len, runs))] for run in runs]) for name, runs in rewards.items()}
    points = ((name, i, *point) for name, table in tables.items() for i, point in enumerate(band(table), 1))
    rows = ([value if value not in (np.inf, -np.inf) else None for value in point] for point in points)
    write_csv(folder / "curves.csv", ("method", "decision", "reward", "low", "high"), rows)
    window = max(1, min(table.shape[1] for table in tables.values()) // _POINTS_PER_WINDOW)
    smooth = {name: plots.smoothed(table, window) for name, table in tables.items()}
    return plots.curves(folder / "curves.png", smooth, "decision", f"reward (mean of the last {window})", title)


def evaluate(
    methods: Mapping[str, Method], seeds: Sequence[int], decisions: int | None, runner: Runner, folder: Path
) -> Findings:
    intent = next(iter(methods.values())).exercise.intent
    scores = compare(methods, seeds, decisions, runner, "evaluating")
    plot = save_curves(folder, {name: [each.rewards for each in own] for name, own in scores.items()}, intent)
    best = max(scores, key=lambda name: fmean(means(scores[name])))
    notes = [
        f"The headline is the best mean reward for a decision, which is that of {best}.",
        f"Each figure is a mean over {len(scores[best])} runs; every method had the same seeds.",
    ]
    return Findings(list(rows_of(scores, intent)), fmean(means(scores[best])), [plot], notes)
