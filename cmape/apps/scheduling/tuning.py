"""Learns a scheduler's weights for a fabric's traffic, by the cross-entropy method (Rubinstein, 1999)."""

from collections.abc import Sequence

import numpy as np

from cmape.apps.scheduling.bursts import Bursts
from cmape.apps.scheduling.schedulers import FEATURES, Scheduler, Weights, reach_of
from cmape.apps.scheduling.wiring import Fabric

_CANDIDATES = 24
_ELITE, _FIRST_SPREAD, _LEAST_SPREAD = 6, 0.3, 0.05
# Only the ratios of weights matter, so that of `age` stays. The others tell little that it does not.
_FIXED = ("age", "wait", "worst", "turn")


def tune(fabric: Fabric, start: Weights, reach: int, rounds: int, bursts: int, seed: Sequence[int]) -> Weights:
    """Weights for a low highest latency. Those in reach move. In a round, all candidates play the same fresh bursts.

    The result is the mean of the last third of the rounds, which evens their noise out.
    """
    free = np.array([reach_of(needs) <= reach and name not in _FIXED for name, (needs, _) in FEATURES.items()])
    random, mean, spread = np.random.default_rng(seed), np.array(start), _FIRST_SPREAD * free
    means = []
    for number in range(rounds):
        sample = Bursts.draw(fabric, bursts, [*seed, number])
        steps = spread * random.standard_normal((_CANDIDATES // 2, len(mean)))
        candidates = mean + np.concatenate([steps, -steps])
        costs = [sample.play(Scheduler(tuple(weights))).latency.mean() for weights in candidates.tolist()]
        elite = candidates[np.argsort(costs, kind="stable")[:_ELITE]]
        # The spread is taken around the old mean, so it stays wide for as long as the mean moves.
        spread = np.maximum(np.sqrt(np.mean((elite - mean) ** 2, axis=0)), _LEAST_SPREAD) * free
        mean = elite.mean(axis=0)
        means.append(mean)
    return tuple(np.mean(means[2 * rounds // 3 :], axis=0).round(3).tolist()) if means else start
