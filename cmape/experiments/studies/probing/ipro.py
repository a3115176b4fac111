"""IPro (Castillo, Granville, Ordonez and Caicedo) with textbook Q-learning, on a run's traffic.

It has the states, choices and reward of `ipro.yaml`, where the loop's own learner takes the place of this one.
"""

import math
from collections import defaultdict
from random import Random

import numpy as np
from numpy.typing import NDArray

from cmape.experiments.studies.probing.fixed import INTERVALS, Trace

_REVIEW, _START, _STEPS = 10, 5, (-1, 0, 1)
_RATE, _DISCOUNT, _EXPLORE = 0.1, 0.8, 0.1


def _state(interval: int, load: float) -> tuple[int, int]:
    return interval, min(int(5 * load), 7)


def _reward(load: float) -> float:
    return -1.0 if load > 1 else math.exp(-(((load - 0.9) / 0.3) ** 2) / 2)


def intervals(trace: Trace, seed: int) -> NDArray[np.int64]:
    """By second, the one interval of all probes, from a blank table."""
    random, loads, chosen = Random(seed), trace.bits.sum(axis=1) / trace.budget, [_START]
    table = defaultdict[tuple[int, int], dict[int, float]](lambda: dict.fromkeys(_STEPS, 0.0))
    state = _state(_START, loads[0] / _START)
    for second in range(_REVIEW, len(loads), _REVIEW):
        values, steps = table[state], random.sample(_STEPS, len(_STEPS))
        step = steps[0] if random.random() < _EXPLORE else max(steps, key=values.__getitem__)
        chosen.append(interval := chosen[-1] + step if chosen[-1] + step in INTERVALS else chosen[-1])
        load = loads[second : second + _REVIEW].mean() / interval
        state = _state(interval, load)
        values[step] += _RATE * (_reward(load) + _DISCOUNT * max(table[state].values()) - values[step])
    return np.repeat(chosen, _REVIEW)[: len(loads)]
