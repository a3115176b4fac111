"""Means, differences and ratios over seeds, with confidence intervals from Student's t."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

CONFIDENCE = 0.95


class Interval(NamedTuple):
    """With a single value, nothing is known of the spread, and the bounds are infinite."""

    mean: float
    low: float
    high: float


def _margin(values: NDArray[np.float64]) -> NDArray[np.float64]:
    count = len(values)
    if count < 2:
        return np.full(values.shape[1:], math.inf)
    return np.asarray(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * values.std(axis=0, ddof=1) / math.sqrt(count))


def interval(values: ArrayLike) -> Interval:
    """The mean of one value for each seed."""
    return band(np.asarray(values, float)[:, None])[0]


def band(curves: ArrayLike) -> list[Interval]:
    """The mean at each point of one curve for each seed."""
    table = np.asarray(curves, float)
    mean, margin = table.mean(axis=0), _margin(table)
    return list(map(Interval, mean.tolist(), (mean - margin).tolist(), (mean + margin).tolist()))


def difference(values: ArrayLike, baseline: ArrayLike) -> Interval:
    """The mean lead over a baseline that ran on the same seeds."""
    return interval(np.subtract(values, baseline))


def ratio(values: ArrayLike, baseline: ArrayLike) -> Interval:
    """The ratio of two means over the same seeds, by the delta method. It is NaN if the baseline's mean is 0."""
    above, below = np.asarray(values, float), np.asarray(baseline, float)
    if not below.mean():
        return Interval(math.nan, math.nan, math.nan)
    value = float(above.mean() / below.mean())
    margin = float(_margin((above - value * below) / below.mean()))
    return Interval(value, value - margin, value + margin)
