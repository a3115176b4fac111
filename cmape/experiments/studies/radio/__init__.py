"""An antenna turned by wind and a failed neighbour: IXLP and the subgoal form of 1P2L, beside hill climbing."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cmape import catalogue
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.studies.radio import rounds
from cmape.experiments.study import Findings, Trial

SCENARIO = catalogue.shipped_folder("scenarios") / "radio.yaml"
AIMING, COVERING = Exercise(None, "sectors-aimed", SCENARIO), Exercise(None, "neighbours-covered", SCENARIO)
SUBGOAL = Exercise(SCENARIO.parent / "strategies" / "subgoal" / "cmape.yaml", "subgoals-reached")
CONSTANTS = {"Sector.beamwidth": 1, "Sector.front_to_back": 1, "Sector.path_loss": 1}
# Seeds, and rounds on each. The policy was developed on seeds from 100.
_FULL, _QUICK = (range(10), 30), (range(2), 3)


def measure(
    figures: Callable[[Sequence[rounds.Round]], dict[str, float]], count: int, episode: Episode
) -> dict[str, float]:
    return figures(rounds.record(episode, count))


def _baselines(seed: int, count: int) -> dict[str, dict[str, float]]:
    """No strategy changes the faults."""
    with quietly():
        return rounds.baselines(rounds.record(Episode(AIMING, seed, audit=False), count), seed)


def run(trial: Trial) -> Findings:
    (seeds, count), runner = _QUICK if trial.quick else _FULL, trial.runner
    runs = runner.map(_baselines, [(seed, count) for seed in seeds], "baselines")
    others = {m: {name: np.array([run[m][name] for run in runs]) for name in own} for m, own in runs[0].items()}
    wind, outage = partial(measure, rounds.wind_figures, count), partial(measure, rounds.outage_figures, count)
    aimed = mistaken.compare(runner, AIMING, CONSTANTS, seeds, wind, rounds.WIND)
    covered = mistaken.compare(runner, COVERING, CONSTANTS, seeds, outage, rounds.OUTAGE)
    rows = mistaken.rows_of("baselines", others) + aimed.rows() + covered.rows()
    for setting, error in mistaken.ERRORS.items():
        scales = dict.fromkeys(CONSTANTS, 1 + error)
        rows += mistaken.rows_of(setting, mistaken.measured(runner, {"1P2L by subgoal": SUBGOAL}, seeds, wind, scales))
    notes = [
        "The headline is the share of its capacity that a sector loses under IXLP in the 20 steps after wind has "
        f"turned it, over the first {count} faults of a blank learner. The target is 0.035.",
        "The planner's constants are the beamwidth, the front-to-back ratio and the slope of the path loss.",
        "The scenario's constants are invented.",
    ]
    pictures = [aimed.plot(trial.folder / "wind.png", others), covered.plot(trial.folder / "outage.png", others)]
    return Findings(rows, aimed.mean(), pictures, notes)
