"""What experience says that the twin gets wrong, laid to the parts of a plan.

The reward that the twin missed is taken to be a sum, over the methods of a choice and the things that they chose, in
general and under each observed value. So what one plan reveals about a link or a remedy carries over to other plans
that share it. Each term has a mean and a variance, updated by a Kalman filter that keeps only the diagonal. Variances
are in units of the rewards' noise, so nothing here depends on their scale.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cmape.plan.learn.situations import band, touch

MAX_TERMS = 100_000
_MAX_PARTS = 32
_SEPARATORS = re.compile(r"[\s()\[\]{},>]+")
# The variance that a term starts with, and what the terms of a choice regain together at each of its rewards.
_SHARED, _OWN, _DRIFT = 0.5, 1.0, 0.03


def _terms(observation: Sequence[Any], choice: str) -> dict[str, float]:
    """Each term of a choice in a situation, with its first variance."""
    parts = [part for part in _SEPARATORS.split(choice) if part][:_MAX_PARTS]
    values = band(observation)
    contexts = ["", *(f"{position}={value!r}" for position, value in enumerate(values))]
    shared = {f"{part}\n{context}": _SHARED / len(contexts) for part in parts for context in contexts}
    return shared | {f"{choice}\n\n{values!r}": _OWN}


@dataclass
class Misses:
    """`terms` holds each term's mean and variance."""

    terms: dict[str, list[float]] = field(default_factory=dict)

    def of(self, observation: Sequence[Any], choice: str) -> float:
        """What to add to the twin's prediction."""
        return sum(self.terms[name][0] for name in _terms(observation, choice) if name in self.terms)

    def learn(self, observation: Sequence[Any], choice: str, missed: float) -> float:
        """Takes in a reward less its prediction, and returns how much of that was a surprise."""
        firsts = _terms(observation, choice)
        terms = [touch(self.terms, name, [0.0, first], MAX_TERMS) for name, first in firsts.items()]
        surprise = missed - sum(mean for mean, _ in terms)
        doubt = 1 + sum(variance for _, variance in terms)
        drift = _DRIFT / sum(firsts.values())
        for term, first in zip(terms, firsts.values(), strict=True):
            gain = term[1] / doubt
            term[:] = term[0] + gain * surprise, min(first, term[1] * (1 - gain) + drift * first)
        return surprise
