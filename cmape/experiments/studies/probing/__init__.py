"""Polling by volatility within a budget, beside fixed intervals and IPro's Q-learning."""

from functools import partial
from pathlib import Path

import numpy as np

from cmape import catalogue
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.studies.probing import fixed
from cmape.experiments.study import Findings, Trial

SCENARIO = catalogue.shipped_folder("scenarios") / "probing.yaml"
OURS = Exercise(None, "probes-paced", SCENARIO)
IPRO = Exercise(Path(__file__).with_name("ipro.yaml"), "one-interval", SCENARIO)
CONSTANTS = {"Channel.entry_bits": 1}
_INTERVALS, _NAIVE = range(1, 11), 5
# The policy was developed on seeds from 100.
_FULL, _QUICK = (range(8), 3600), (range(2), 180)


def measure(seconds: int, episode: Episode) -> dict[str, float]:
    return fixed.figures(fixed.record(episode, seconds))


def _fixed(seed: int, seconds: int) -> list[tuple[float, dict[str, float]]]:
    """For each interval, how long it is unsafe, and its figures. No strategy changes the traffic."""
    with quietly():
        trace = fixed.record(Episode(OURS, seed, strategy=lambda turn: iter(()), audit=False), seconds)
    return [(fixed.asks_too_much(trace, n), fixed.figures(fixed.polled_every(trace, n))) for n in _INTERVALS]


def fixed_intervals(trial: Trial, seeds: range, seconds: int) -> tuple[mistaken.Figures, int]:
    """The figures of each, and the shortest that is safe on every seed."""
    runs = trial.runner.map(_fixed, [(seed, seconds) for seed in seeds], "fixed intervals")
    by_interval = dict(zip(_INTERVALS, zip(*runs, strict=True), strict=True))
    safe = min((n for n, own in by_interval.items() if not any(unsafe for unsafe, _ in own)), default=_INTERVALS[-1])
    figures = {
        f"every {n} s": {name: np.array([found[name] for _, found in own]) for name in own[0][1]}
        for n, own in by_interval.items()
    }
    return figures, safe


def run(trial: Trial) -> Findings:
    seeds, seconds = _QUICK if trial.quick else _FULL
    every, safe = fixed_intervals(trial, seeds, seconds)
    roles = {"naive": _NAIVE, "best safe fixed": safe, "bound": 1}
    others = {f"{role}: every {n} s": every[f"every {n} s"] for role, n in roles.items()}
    found = mistaken.compare(trial.runner, OURS, CONSTANTS, seeds, partial(measure, seconds), fixed.ERROR, IPRO)
    notes = [
        "The headline is the error of 1P2L: the sum of |reading - rate| over that of the rates. The target is 0.042.",
        "The learner alone is IPro's Q-learning. The planner's constant is the size of an entry.",
        "A second is over budget if the last 10 s of polls took more. A fixed interval is safe if its mean load fits.",
        "The scenario's constants are invented.",
    ]
    rows = mistaken.rows_of("baselines", others) + found.rows() + mistaken.rows_of("fixed intervals", every)
    return Findings(rows, found.mean(), [found.plot(trial.folder / "error.png", others)], notes)
