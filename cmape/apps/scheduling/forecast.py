"""What the twin expects of a scheduler, from bursts that the network itself never sees. It loads Numba."""

from functools import lru_cache

import numpy as np

from cmape.apps.scheduling.bursts import Bursts
from cmape.apps.scheduling.reading import sample_size
from cmape.apps.scheduling.schedulers import Scheduler, Stream, Weights
from cmape.apps.scheduling.tuning import tune
from cmape.apps.scheduling.wiring import Fabric, Floats

_LEARNING_BURSTS, _SCORING_BURSTS, _PLANNING_BURSTS = 400, 1000, 32
# On fewer bursts than this, a round of learning would follow noise.
_FEWEST = 8


@lru_cache(16)
def learned(fabric: Fabric, start: Weights, reach: int, rounds: int) -> Weights:
    bursts = sample_size(fabric, _LEARNING_BURSTS)
    return tune(fabric, start, reach, rounds if bursts >= _FEWEST else 0, bursts, [Stream.LEARNING])


@lru_cache(64)
def expected(fabric: Fabric, scheduler: Scheduler, fairness: float) -> tuple[float, ...]:
    """The means of the highest latency, of both Jain indices and of the cost.

    A planner is too slow for a large sample. So its figures are those of its weights, plus its lead on a small one.
    """

    def means(scheduler: Scheduler, count: int) -> Floats:
        found = Bursts.draw(fabric, sample_size(fabric, count, 2), [Stream.FORECAST]).play(scheduler)
        return np.array([found.latency.mean(), found.jain_all.mean(), found.jain_max.mean(), found.cost(fairness)])

    scoring = Scheduler(scheduler.weights)
    figures = means(scoring, _SCORING_BURSTS)
    if scheduler.futures:
        figures += means(scheduler, _PLANNING_BURSTS) - means(scoring, _PLANNING_BURSTS)
    return tuple(figures.clip(0, [np.inf, 1, 1, np.inf]).round(4).tolist())
