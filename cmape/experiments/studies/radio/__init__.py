"""An antenna turned by wind and a failed neighbour: IXLP and the subgoal form of 1P2L, beside hill climbing."""

from dataclasses import replace
from functools import partial

from cmape import catalogue
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.studies.radio import baselines, rounds
from cmape.experiments.study import Findings, Trial

SCENARIO = catalogue.shipped_folder("scenarios") / "radio.yaml"
AIMING, COVERING = Exercise(None, "sectors-aimed", SCENARIO), Exercise(None, "neighbours-covered", SCENARIO)
SUBGOAL = Exercise(SCENARIO.parent / "strategies" / "subgoal" / "cmape.yaml", "subgoals-reached")
CONSTANTS = {"Sector.beamwidth": 1, "Sector.front_to_back": 1, "Sector.path_loss": 1}
FIRST, _OURS, _BY_SUBGOAL = "first fault", "IXLP", "1P2L by subgoal"
# Seeds, and rounds on each. The policy was developed on seeds from 100.
_FULL, _QUICK = (range(8), 32), (range(2), 4)


def wind(count: int, episode: Episode) -> dict[str, float]:
    return rounds.wind_figures(rounds.record(episode, count)[0])


def _outage(count: int, episode: Episode) -> dict[str, float]:
    return rounds.outage_figures(rounds.record(episode, count)[1])


def _baselines(seed: int, count: int) -> dict[str, dict[str, float]]:
    """No strategy changes the faults."""
    with quietly():
        winds, outages = rounds.record(Episode(AIMING, seed, audit=False), count)
    covered = baselines.in_outages(outages)
    return {method: figures | covered[method] for method, figures in baselines.in_wind(winds, seed).items()}


def _first_faults(seed: int) -> dict[str, dict[str, float]]:
    """Each twist once, and each as the first fault of a new loop."""
    methods = {mistaken.LEARNER: replace(AIMING, strategy="learn"), _BY_SUBGOAL: SUBGOAL, _OURS: AIMING}
    seeds = range(seed * len(rounds.TWISTS), (seed + 1) * len(rounds.TWISTS))
    with quietly():
        faults = {m: [rounds.first_wind(Episode(methods[m], each, audit=False)) for each in seeds] for m in methods}
    return baselines.in_wind(faults[_OURS], seed) | {method: rounds.wind_figures(own) for method, own in faults.items()}


def run(trial: Trial) -> Findings:
    (seeds, count), runner = _QUICK if trial.quick else _FULL, trial.runner
    first = mistaken.gathered(runner.map(_first_faults, [(seed,) for seed in seeds], FIRST))
    others = mistaken.gathered(runner.map(_baselines, [(seed, count) for seed in seeds], "baselines"))
    aimed = mistaken.compare(runner, AIMING, CONSTANTS, seeds, partial(wind, count), rounds.WIND)
    covered = mistaken.compare(runner, COVERING, CONSTANTS, seeds, partial(_outage, count), rounds.OUTAGE)
    rows = mistaken.rows_of(FIRST, first) + mistaken.rows_of("baselines", others) + aimed.rows() + covered.rows()
    for setting, error in mistaken.ERRORS.items():
        scales = dict.fromkeys(CONSTANTS, 1 + error)
        figures = mistaken.measured(runner, {_BY_SUBGOAL: SUBGOAL}, seeds, partial(wind, count), scales)
        rows += mistaken.rows_of(setting, figures)
    notes = [
        "The headline is the share of its capacity that a sector loses under IXLP in the 20 steps after wind has "
        f"turned it: in a blank learner's first fault, or over its first {count} if that is more. The target is 0.035.",
        "Each size of twist comes equally often.",
        "The planner's constants are the beamwidth, the front-to-back ratio and the slope of the path loss.",
        "The scenario's constants are invented.",
    ]
    pictures = [aimed.plot(trial.folder / "wind.png", others), covered.plot(trial.folder / "outage.png", others)]
    return Findings(rows, max(float(first[_OURS][rounds.WIND].mean()), aimed.mean()), pictures, notes)
