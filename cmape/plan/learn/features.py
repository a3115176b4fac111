"""Observations of any shape and scale as a network's inputs."""

import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit

from cmape.plan.learn.archive import Array, State

# The first names to appear get an input of their own. Later numbers share 16 by their hash, as do later categories.
OWN, _SHARED = 96, 16
WIDTH = OWN + 2 * _SHARED
_MAX_ITEMS, _SETTLED = 64, 1000


def _leaves(value: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar in a JSON value, with its place. A list inside an observation also gives its length."""
    if isinstance(value, list | tuple):
        if place:
            yield f"{place}#", len(value)
        for i, item in enumerate(value[:_MAX_ITEMS] if place else value):
            yield from _leaves(item, f"{place}/{i}")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{place}/{key}")
    else:
        yield place, value


class Features:
    """A number has one input, on a logarithmic scale beyond 1. Every other value is a category, with an input each."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self._numeric = np.arange(WIDTH) // _SHARED == OWN // _SHARED
        self._count, self._mean, self._variance = np.zeros(1, np.uint64), np.zeros(WIDTH), np.zeros(WIDTH)

    @property
    def width(self) -> int:
        """How many inputs are in use. The last stands for any category that is seen for the first time."""
        return len(self.names) + 1 if len(self.names) < OWN else WIDTH

    def encode(self, observation: Any, grow: bool) -> Array:
        """Only with `grow` does a new name get an input of its own."""
        encoded = np.zeros(WIDTH)
        for place, value in _leaves(observation):
            numeric = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
            name = place if numeric else f"{place}={value!r}"[:200]
            if grow and name not in self.names and len(self.names) < OWN:
                self._numeric[len(self.names)] = numeric
                self.names[name] = len(self.names)
            if name in self.names:
                encoded[self.names[name]] = math.asinh(value) if numeric else 1
            elif len(self.names) < OWN:
                encoded[len(self.names)] = 1
            else:
                shared = OWN + _SHARED * (not numeric) + zlib.crc32(name.encode()) % _SHARED
                encoded[shared] += math.asinh(value) if numeric else 1
        return encoded

    def note(self, encoded: Array) -> None:
        """Follows the mean and the spread of each number."""
        self._count += 1
        step, gap = 1 / min(int(self._count[0]), _SETTLED), (encoded - self._mean) * self._numeric
        self._mean += step * gap
        self._variance[:] = (1 - step) * (self._variance + step * gap**2)

    def inputs(self, table: Array, rows: Array) -> Array:
        """Some rows of a table of encoded observations, with the numbers as standard scores."""
        return _standardise(table, rows, self._numeric[: self.width], self._mean, self._variance)

    def likeness(self, encoded: Array, table: Array, rows: Array) -> Array:
        """From 1 for the same observation down to 0. About a tenth of all those with the same categories are alike."""
        return _likeness(encoded, table, rows, self._numeric[: self.width], self._variance)

    def state(self) -> State:
        return {"count": self._count, "numeric": self._numeric, "mean": self._mean, "variance": self._variance}


@njit(cache=True, nogil=True)
def _standardise(table: Array, rows: Array, numeric: Array, mean: Array, variance: Array) -> Array:
    inputs = np.empty((len(rows), len(numeric)), np.float32)
    for column in range(len(numeric)):
        spread = math.sqrt(abs(variance[column])) + 1e-12 if numeric[column] else 1.0
        for i, row in enumerate(rows):
            inputs[i, column] = min(max((table[row, column] - mean[column]) / spread, -4.0), 4.0)
    return inputs


@njit(cache=True, nogil=True)
def _likeness(encoded: Array, table: Array, rows: Array, numeric: Array, variance: Array) -> Array:
    likeness, varied = np.zeros(len(rows)), 0
    for column in range(len(numeric)):
        varied += variance[column] > 0
    reach = 0.2 * max(varied, 1) ** 1.5
    for i, row in enumerate(rows):
        distance = 0.0
        for column in range(len(numeric)):
            # A category has no variance, so any difference in one is too far.
            distance += (table[row, column] - encoded[column]) ** 2 / (abs(variance[column]) + 1e-24)
        if distance < 20 * reach:
            likeness[i] = math.exp(-distance / reach)
    return likeness
