"""Controller migration: the requests that are lost, beside a cold restart, the best fixed plan and an oracle."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from cmape import catalogue
from cmape.contracts import Option
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.statistics import ratio
from cmape.experiments.study import Findings, Row, Trial
from cmape.plan.htn.search import Query
from cmape.plan.strategies import Pick, Turn

# Seeds, and migrations in each.
FULL, QUICK = (5, 90), (1, 3)
EXERCISE = Exercise(None, "switches-migrated", catalogue.shipped_folder("scenarios") / "migration.yaml")
COLD, ALL_AT_ONCE, COST, LOST = "cold restart", "all at once", "cost", "lost requests"
# The planner is too gloomy about everything at once, or too hopeful.
_CONSTANTS = {
    **dict.fromkeys(("Controller.boot", "Migration.per_batch", "Migration.per_switch", "Migration.overlap"), 1),
    **dict.fromkeys(("Controller.capacity", "Controller.cache", "Switch.buffer"), -1),
}
_FIRST_SEED, _MOST_PLANS, _LEVELS = 100, 64, 3


def _figures(cost: float, lost: float) -> dict[str, float]:
    return {COST: cost, LOST: lost, "seconds": 60 * (cost - lost / 5000)}


def _migrations(count: int, episode: Episode) -> Iterator[object]:
    """Runs the scenario past its end, and stops each time that a migration has ended."""
    return islice((cycle for cycle in episode.simulation.run(math.inf) if cycle.experience), count)


def migrate(count: int, episode: Episode) -> dict[str, float]:
    """What a migration came to in the simulated network, in the mean."""
    world = episode.simulation.backend.world
    both = EXERCISE.base.domain.scope.expression("[[m.cost, m.lost] for m in Migration][0]")
    return _figures(*np.mean([both.call(world) for _ in _migrations(count, episode)], axis=0))


def fixed(count: int, seed: int) -> dict[str, dict[str, float]]:
    """Values every plan of every migration on a twin with the true constants, whose physics is the simulation's."""
    seen: dict[str, list[tuple[float, float]]] = {}

    def weigh_all(turn: Turn) -> Iterator[Pick]:
        plans = turn.search(Query(top=_MOST_PLANS, label=True))
        for plan in plans:
            seen.setdefault(plan.choice.split()[0], []).append((plan.score, turn.predict(plan)))
        yield Pick(plans[0], Option(plans[0].choice, 0.0))

    with quietly():
        list(_migrations(count, Episode(replace(EXERCISE, learn={"reward": "m.lost"}), seed, strategy=weigh_all)))
    # By plan, migration, and cost or loss. The scenario takes the levels of load in turn.
    table = np.array(list(seen.values()))
    by_level = [table[table[:, first::_LEVELS, 0].sum(axis=1).argmin(), first::_LEVELS] for first in range(_LEVELS)]
    chosen = {
        COLD: seen["migrate.cold"],
        ALL_AT_ONCE: seen["migrate.hard(20)"],
        "best fixed plan": table[table[:, :, 0].sum(axis=1).argmin()],
        "best plan for each level": np.concatenate(by_level),
        "oracle": table[table[:, :, 0].argmin(axis=0), np.arange(count)],
    }
    return {method: _figures(*np.mean(values, axis=0)) for method, values in chosen.items()}


def run(trial: Trial) -> Findings:
    many, count = QUICK if trial.quick else FULL
    seeds = range(_FIRST_SEED, _FIRST_SEED + many)
    runs = trial.runner.map(fixed, [(count, seed) for seed in seeds], "fixed plans")
    others = {m: {name: np.array([each[m][name] for each in runs]) for name in own} for m, own in runs[0].items()}
    found = mistaken.compare(trial.runner, EXERCISE, _CONSTANTS, seeds, partial(migrate, count), COST)
    lost = found.settings[mistaken.RIGHT][found.together][LOST]
    shares = {method: ratio(lost, others[method][LOST]) for method in (COLD, ALL_AT_ONCE)}
    rows = [*mistaken.rows_of("baselines", others), *found.rows()]
    rows += [Row.of(found.together, mistaken.RIGHT, f"{LOST} / {method}'s", share) for method, share in shares.items()]
    notes = [
        f"The headline is the requests that a blank 1P2L loses over {count} migrations, as a share of those that a "
        "cold restart loses. The target is at most 0.03.",
        "A cost is the minutes that a migration takes, plus 1 for each 5,000 lost requests. All of it is invented.",
    ]
    bound = {method: others[method] for method in ("best fixed plan", "oracle")}
    return Findings(rows, shares[COLD].mean, [found.plot(trial.folder / "cost.png", bound)], notes)
