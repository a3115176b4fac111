"""Polling by volatility within a budget, beside fixed intervals and IPro's Q-learning."""

from functools import partial
from pathlib import Path

from cmape import catalogue
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.studies.probing import fixed, ipro
from cmape.experiments.study import Findings, Trial

SCENARIO = catalogue.shipped_folder("scenarios") / "probing.yaml"
OURS = Exercise(None, "probes-paced", SCENARIO)
IPRO = Exercise(Path(__file__).with_name("ipro.yaml"), "one-interval", SCENARIO)
CONSTANTS = {"Channel.entry_bits": 1}
_NAIVE, _TEXTBOOK = 5, "IPro"
# The policy was developed on seeds from 100.
_FULL, _QUICK = (range(8), 3600), (range(2), 180)


def measure(seconds: int, episode: Episode) -> dict[str, float]:
    return fixed.figures(fixed.record(episode, seconds))


def _baselines(seed: int, seconds: int) -> tuple[dict[str, dict[str, float]], list[int]]:
    """The figures of IPro and of each fixed interval, and those that are unsafe. No strategy changes the traffic."""
    with quietly():
        trace = fixed.record(Episode(OURS, seed, strategy=lambda turn: iter(()), audit=False), seconds)
    figures = {f"every {n} s": fixed.figures(fixed.polled_every(trace, n)) for n in fixed.INTERVALS}
    figures[_TEXTBOOK] = fixed.figures(fixed.polled_every(trace, ipro.intervals(trace, seed)))
    return figures, [n for n in fixed.INTERVALS if fixed.asks_too_much(trace, n)]


def run(trial: Trial) -> Findings:
    seeds, seconds = _QUICK if trial.quick else _FULL
    runs, unsafe = zip(*trial.runner.map(_baselines, [(seed, seconds) for seed in seeds], "baselines"), strict=True)
    every, safe = mistaken.gathered(runs), min(set(fixed.INTERVALS).difference(*unsafe), default=fixed.INTERVALS[-1])
    roles = {"naive": _NAIVE, "best safe fixed": safe, "bound": 1}
    others = {f"{role}: every {n} s": every[f"every {n} s"] for role, n in roles.items()}
    others[_TEXTBOOK] = every.pop(_TEXTBOOK)
    found = mistaken.compare(trial.runner, OURS, CONSTANTS, seeds, partial(measure, seconds), fixed.ERROR, IPRO)
    notes = [
        "The headline is the error of 1P2L: the sum of |reading - rate| over that of the rates. The target is 0.042.",
        "The learner alone is the loop's own on IPro's problem. The planner's constant is the size of an entry.",
        "A second is over budget if the last 10 s of polls took more. A fixed interval is safe if its mean load fits.",
        "The scenario's constants are invented.",
    ]
    rows = mistaken.rows_of("baselines", others) + found.rows() + mistaken.rows_of("fixed intervals", every)
    return Findings(rows, found.mean(), [found.plot(trial.folder / "error.png", others)], notes)
