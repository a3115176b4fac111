"""Tabular Q-learning (Watkins and Dayan, 1992), on a table that the planner fills.

Q(observation, choice) = the twin's prediction for this very plan + a learned correction. So a blank table gives the
planner's values, and two plans of one choice keep the difference that the twin sees between them. With no
predictions it is the textbook algorithm. With a discount, values are measured from the mean reward, so that a choice
gains nothing just from having been tried more often.
"""

import math
from collections.abc import Sequence
from typing import Any

import orjson

from cmape.contracts import Estimate, Experience, Option
from cmape.errors import InputError
from cmape.plan.learn.options import DISCOUNT, RATE, Number, read_options
from cmape.plan.learn.situations import situation_of, touch

FORMAT = 1
MAX_OBSERVATIONS, MAX_CHOICES = 20_000, 256
# What is known of a choice that is passed over ages at this part of the rate, so that its next reward counts for more.
_AGEING = 0.3
_TRUST = Number(0.5, least=0, most=1000)

# The correction, the variance of its targets, and their count, which fades while other choices are made instead.
Cell = list[float]


class QLearning:
    """`rate` is the least weight of a new reward. The first rewards are averaged, with the prediction as `trust`."""

    def __init__(self, **options: Any) -> None:
        values = read_options("q-learning", options, {"discount": DISCOUNT, "rate": RATE, "trust": _TRUST})
        self.discount: float = values["discount"]
        self._rate: float = values["rate"]
        self._trust: float = values["trust"]
        self._table: dict[str, dict[str, Cell]] = {}
        self._mean_reward, self._rewards = 0.0, 0

    def estimate(self, observation: Sequence[Any], options: Sequence[Option]) -> list[Estimate]:
        row = self._table.get(situation_of(observation), {})
        blank = [self._baseline(row), 0.0, 0]
        estimates = []
        for choice, predicted in options:
            correction, variance, tries = row.get(choice, blank)
            estimates.append(Estimate(predicted + correction, int(tries), math.sqrt(variance * self._step(tries))))
        return estimates

    def learn(self, experience: Experience) -> None:
        choice, predicted = experience.option
        if not experience.simulated:
            self._rewards += 1
            self._mean_reward += (experience.reward - self._mean_reward) / min(self._rewards, 1000)
        target = experience.reward - predicted
        if self.discount and experience.next_observation is not None and experience.next_options:
            best = max(each.value for each in self.estimate(experience.next_observation, experience.next_options))
            target += self.discount * (best - self._mean_reward)
        row = touch(self._table, situation_of(experience.observation), {}, MAX_OBSERVATIONS)
        cell = touch(row, choice, [self._baseline(row), 0.0, 0], MAX_CHOICES)
        if experience.simulated:
            cell[0] += self._step(cell[2]) * (target - cell[0])
            return
        for other in row.values():
            if other is not cell and other[2] > 1:
                other[2] = max(1, other[2] * (1 - _AGEING * self._rate))
        cell[2] += 1
        step, error = self._step(cell[2]), target - cell[0]
        cell[0] += step * error
        cell[1] = (1 - step) * (cell[1] + step * error**2)

    def _step(self, tries: float) -> float:
        return max(1 / max(tries + self._trust, 1), self._rate)

    def _baseline(self, row: dict[str, Cell]) -> float:
        """What an untried choice starts from. With a discount, that is the future which the others have seen."""
        tries = sum(cell[2] for cell in row.values()) if self.discount else 0
        return sum(cell[0] * cell[2] for cell in row.values()) / tries if tries else 0.0

    def dump(self) -> bytes:
        return orjson.dumps({"format": FORMAT, "mean": self._mean_reward, "count": self._rewards, "table": self._table})

    def load(self, data: bytes) -> None:
        try:
            saved = orjson.loads(data)
            if saved["format"] != FORMAT:
                raise InputError(f"its format {saved['format']} is from a newer release")
            table = {key: {choice: _cell(*cell) for choice, cell in row.items()} for key, row in saved["table"].items()}
            self._mean_reward, self._rewards, self._table = float(saved["mean"]), int(saved["count"]), table
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError("it is not a Q-table") from None


def _cell(correction: float, variance: float, tries: float) -> Cell:
    if min(variance, tries) < 0:
        raise ValueError
    return [float(correction), variance, tries]
