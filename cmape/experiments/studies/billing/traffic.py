"""A year of hourly traffic for slices of three types. All its constants are invented."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cmape.apps.billing.rating import Traffic

HOURS, TYPES = 720, 3
_HOUR, _UNIT = 3600, 1e6


class Size(NamedTuple):
    """`months` are billed, after one that only gives each slice a past."""

    seeds: int
    slices: int
    months: int


def sst_of(slice: int) -> int:
    return slice % TYPES + 1


def months(size: Size, seed: int) -> Iterator[list[Traffic]]:
    """Each slice's traffic. Broadband follows the day, low-latency traffic is flat, and sensors burst."""
    random, shape = np.random.default_rng(seed), (size.slices, HOURS)
    level = random.uniform(10, 100, (size.slices, 1))
    types = np.array([[sst_of(slice)] for slice in range(size.slices)])
    day = 1 + 0.6 * np.sin(2 * np.pi * np.arange(HOURS) / 24)
    for _ in range(size.months + 1):
        level = level * random.lognormal(0, 0.1, level.shape)
        bursts = np.where(random.random(shape) < 0.04, 10, 0.3)
        rates = level * random.lognormal(0, 0.15, shape) * np.select([types == 1, types == 2], [day, 1.0], bursts)
        yield [Traffic(bits, HOURS * _HOUR * 1000) for bits in (rates * _UNIT * _HOUR).astype(np.int64).tolist()]
