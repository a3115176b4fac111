"""Answers to a flood: the shipped loop beside fixed measures and a bound, with its constants right and 30% off."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape import catalogue
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.study import Findings, Trial

OUTAGE, NAIVE = "outage (s)", "rate-limit"
# The scenario has a flood in each quarter of an hour, and each kind once an hour.
QUARTER, KINDS = 900.0, 4
CONSTANTS = {"Threat.loss": 1, "Measure.losses": 1, "Measure.delay": -1}
SCATTERED, UNCORRECTED = "each 30% off at random", "planner, table never corrected"
_FIRST_SEED = 1000


class Size(NamedTuple):
    seeds: int
    hours: int


FULL, QUICK = Size(16, 12), Size(4, 3)


class Incident(NamedTuple):
    """`lifted` says that no measure was left by the time of the next."""

    outage: float
    harmless: bool
    blocked: bool
    lifted: bool


def exercise() -> Exercise:
    return Exercise(None, "floods-answered", catalogue.shipped_files("scenarios")["flood"])


def incidents(episode: Episode, count: int) -> Iterator[Incident]:
    """Each flood as the simulated world had it."""
    simulation = episode.simulation
    world = simulation.backend.world
    targets, services = world["Target"], world["Service"]
    (target,), (service,) = targets.members, services.members
    for number in range(1, count + 1):
        before, harmless, blocked = targets["outage"].data[target], False, False
        for _ in simulation.run(number * QUARTER):
            if attack := targets["attack"].data[target]:
                harmless = world["Threat"]["harmless"].data[world["Attack"]["threat"].data[attack]]
                blocked |= world["Measure"]["drastic"].data[services["measure"].data[service]]
        lifted = not services["in_force"].data[service]
        yield Incident(targets["outage"].data[target] - before, harmless, blocked, lifted)


def measure(hours: int, episode: Episode) -> Mapping[str, float]:
    met = list(incidents(episode, KINDS * hours))
    return {
        OUTAGE: float(np.mean([each.outage for each in met])),
        "outage in the first hour (s)": float(np.mean([each.outage for each in met[:KINDS]])),
        "crowds blocked": float(np.mean([each.blocked for each in met if each.harmless])),
        "measures lifted": float(np.mean([each.lifted for each in met])),
    }


def _scattered(hours: int, episode: Episode) -> Mapping[str, float]:
    """Errors of either sign, which no single correction of the table takes away."""
    facts, random = episode.simulation.loop.facts, Random(episode.seed)

    def off(value: float) -> float:
        return value * random.choice((0.7, 1.3))

    for type, attribute in (path.split(".") for path in CONSTANTS):
        column = facts[type][attribute]
        for id in facts[type].members:
            value = column.data[id]
            column.write(id, tuple(map(off, value)) if isinstance(value, tuple) else off(value))
    return measure(hours, episode)


def _always(name: str | None) -> list[float]:
    """The outage of each kind of flood when the loop must take this measure. Chance has no part in it."""
    with quietly():
        episode = Episode(exercise(), 0, audit=False)
        facts = episode.simulation.loop.facts
        measures, services = facts["Measure"], facts["Service"]
        for id in measures.members:
            measures["drastic"].write(id, False)
        for id in services.members:
            services["lacks"].write(id, tuple(other for other in measures.members if measures.names[other] != name))
        return [each.outage for each in incidents(episode, KINDS)]


def _by_the_alarm(fixed: NDArray[np.float64], accuracy: float) -> NDArray[np.float64]:
    """The expected outage of each alarm's best measure. `fixed` is by measure and kind, all equally common."""
    chances = np.where(np.eye(KINDS, dtype=bool), accuracy, (1 - accuracy) / (KINDS - 1))
    return np.asarray((fixed @ chances).min(axis=0))


def baselines(seeds: int) -> mistaken.Figures:
    inventory = exercise().base.inventory
    names, (service,) = list(inventory["Measure"]), inventory["Service"].values()
    fixed = {name: np.array(_always(name)) for name in [None, *names]}
    best = min(names, key=lambda name: fixed[name].mean())
    outages = {
        "no measure": fixed[None],
        f"always {NAIVE} (naive)": fixed[NAIVE],
        f"always {best} (best fixed)": fixed[best],
        "the best for each alarm (one decision)": _by_the_alarm(np.array(list(fixed.values())), service["accuracy"]),
        "the best for the true kind (bound)": np.min(list(fixed.values()), axis=0),
    }
    return {method: {OUTAGE: np.full(seeds, each.mean())} for method, each in outages.items()}


def _compared(trial: Trial, seeds: range, hours: int) -> mistaken.Comparison:
    """The shared settings, each wrong one also with a planner that never corrects its table, and scattered errors."""
    runner, each, planner = trial.runner, partial(measure, hours), replace(exercise(), strategy="plan")
    found = mistaken.compare(runner, exercise(), CONSTANTS, seeds, each, OUTAGE)
    settings = dict(found.settings)
    for setting, error in mistaken.ERRORS.items():
        if error:
            scales = {path: 1 + sign * error for path, sign in CONSTANTS.items()} | {"Service.fitted": math.inf}
            settings[setting] |= mistaken.measured(runner, {UNCORRECTED: planner}, seeds, each, scales, setting)
    methods = {mistaken.PLANNER: planner, found.together: exercise()}
    scattered = mistaken.measured(runner, methods, seeds, partial(_scattered, hours), label=SCATTERED)
    settings[SCATTERED] = {mistaken.LEARNER: settings[mistaken.RIGHT][mistaken.LEARNER], **scattered}
    return replace(found, settings=settings)


def run(trial: Trial) -> Findings:
    size = QUICK if trial.quick else FULL
    seeds = range(_FIRST_SEED, _FIRST_SEED + size.seeds)
    others = baselines(size.seeds)
    found = _compared(trial, seeds, size.hours)
    notes = [
        f"The headline is the mean outage of a flood in seconds, through the loop, over {KINDS * size.hours} floods "
        f"on each of {size.seeds} seeds. Each seed starts with nothing learned. The target is at most 70.",
        "With constants low, the planner's losses are 30% low and its delays 30% high, and the other way round.",
        "The domain fits one factor of its losses under every strategy, so the planner alone has no learner but "
        f"does adapt. The rows of '{UNCORRECTED}' are without that.",
        "The scenario's constants are invented.",
    ]
    rows = mistaken.rows_of("baselines", others) + found.rows()
    return Findings(rows, found.mean(), [found.plot(trial.folder / "outage.png", others)], notes)
