"""Slice billing: what a year costs on the tariffs that the loop recommends, beside fixed choices and hindsight."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from cmape.apps.billing import rating
from cmape.apps.billing.advice import review
from cmape.apps.billing.terms import setting, settings_of, tariff_of
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode
from cmape.experiments.exercise import Exercise
from cmape.experiments.statistics import ratio
from cmape.experiments.studies.billing.traffic import TYPES, Size, months, sst_of
from cmape.experiments.study import Findings, Row, Trial
from cmape.loop import Loop

FULL, QUICK = Size(4, 300, 12), Size(1, 9, 3)
EXERCISE = Exercise(None, "tariffs-advised", Path(__file__).with_name("year.yaml"))
SHARE = "bill / on demand's"
# With no planner to tell slices apart, it needs their type. It tries each tariff anyway, and does best with no more.
LEARNER = replace(EXERCISE, strategy="learn", learn={"observe": ["subscription.sst"], "explore": 0.0})
_BEST_SINGLE = "best single tariff"
# The errors make commitments look cheaper just when they make the burstable tariff look dearer.
_CONSTANTS = {"TrafficTariff.commit_price": 1, "TrafficTariff.percentile_price": -1, "Billing.drift": 1}
_FIRST_SEED = 100
# Nothing depends on how long a month lasts on the loop's clock, so it passes quickly.
_MONTH_SECONDS = 60.0


def advised(size: Size, episode: Episode) -> dict[str, float]:
    """Each month is billed by the advice that the loop gave after the month before, at the true prices."""
    simulation = episode.simulation
    facts, true = simulation.loop.facts, simulation.backend.world
    settings, usual = settings_of(true), tariff_of(true, setting(true, "tariff"))

    def hand_in(month: list[rating.Traffic], _: Loop) -> None:
        for slice, traffic in enumerate(month):
            review(facts, str(slice), sst_of(slice), traffic, settings, true)

    paid, listed, last = [], [], list[rating.Traffic]()
    for month in months(size, episode.seed):
        if last:
            simulation.loop.monitor.inbox.ask(partial(hand_in, last))
            simulation.wake()
            list(simulation.run(simulation.now + _MONTH_SECONDS))
        for slice, (before, traffic) in enumerate(zip(last, month, strict=False)):
            advice = facts["Subscription"]["advice"].data[facts["Subscription"].id(str(slice))]
            paid.append(rating.bill(traffic, tariff_of(true, advice), before.mean, settings))
            listed.append(rating.bill(traffic, usual, before.mean, settings))
        last = month
    return {SHARE: float(rating.total(paid, settings) / rating.total(listed, settings))}


def fixed(size: Size, seed: int) -> dict[str, float]:
    """The choices that need no loop. The best single tariff and the best for each type are known in hindsight."""
    facts = Episode(EXERCISE, seed).simulation.backend.world
    settings, ids = settings_of(facts), facts["TrafficTariff"].members
    tariffs, bills, last = [tariff_of(facts, id) for id in ids], [], list[rating.Traffic]()
    for month in months(size, seed):
        pairs = zip(last or month, month, strict=True)
        bills.append([[float(rating.bill(now, t, before.mean, settings)) for t in tariffs] for before, now in pairs])
        last = month
    # By month, slice and tariff.
    earlier, billed = np.array(bills[:-1]), np.array(bills[1:])
    totals = {
        "on demand": billed[:, :, ids.index(setting(facts, "tariff"))].sum(),
        _BEST_SINGLE: billed.sum(axis=(0, 1)).min(),
        "last month's cheapest": np.take_along_axis(billed, earlier.argmin(axis=2)[..., None], 2).sum(),
        "best for each type": sum(billed[:, first::TYPES].sum(axis=(0, 1)).min() for first in range(TYPES)),
        "hindsight": billed.min(axis=2).sum(),
    }
    return {method: float(total / totals["on demand"]) for method, total in totals.items()}


def run(trial: Trial) -> Findings:
    size = QUICK if trial.quick else FULL
    seeds = range(_FIRST_SEED, _FIRST_SEED + size.seeds)
    runs = trial.runner.map(fixed, [(size, seed) for seed in seeds], "fixed choices")
    others = {method: {SHARE: np.array([each[method] for each in runs])} for method in runs[0]}
    found = mistaken.compare(trial.runner, EXERCISE, _CONSTANTS, seeds, partial(advised, size), SHARE, LEARNER)
    together = found.settings[mistaken.RIGHT][found.together][SHARE]
    lead = ratio(together, others[_BEST_SINGLE][SHARE])
    rows = [*mistaken.rows_of("baselines", others), *found.rows()]
    rows.append(Row.of(found.together, mistaken.RIGHT, f"bill / the {_BEST_SINGLE}'s", lead))
    notes = [
        f"The headline is what {size.slices} slices pay for their traffic over {size.months} months on the tariffs "
        "that a blank 1P2L recommends, as a share of the on-demand bill. The target is at most 0.84.",
        "Hindsight is a bound that foresees every burst. Traffic and prices are invented.",
    ]
    return Findings(rows, found.mean(), [found.plot(trial.folder / "bills.png", others)], notes)
