"""Observations of any shape and scale as a network's inputs."""

import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from cmape.plan.learn.archive import Array, State

# An encoded observation has a part for numbers and then a part for categories. Once the first three quarters of a
# part are taken, further names share the rest by their hash.
PART = 64
WIDTH = 2 * PART
_OWN = 48
_SETTLED = 1000


def leaves(value: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar in a JSON value, with its place. A list inside an observation also gives its length."""
    if isinstance(value, list | tuple):
        if place:
            yield f"{place}#", len(value)
        for i, item in enumerate(value[:PART] if place else value):
            yield from leaves(item, f"{place}/{i}")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{place}/{key}")
    else:
        yield place, value


class Features:
    """A number has one input, on a logarithmic scale beyond 1. Every other value has an input to itself."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.categories: dict[str, int] = {}
        self._count, self._mean, self._variance = np.zeros(1, np.uint64), np.zeros(PART), np.zeros(PART)

    def encode(self, observation: Any, grow: bool) -> Array:
        """Only with `grow` does a new name get an input of its own."""
        encoded = np.zeros(WIDTH)
        for place, value in leaves(observation):
            if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
                encoded[_input(self.numbers, place, grow)] += math.asinh(value)
            else:
                encoded[PART + _input(self.categories, f"{place}={value!r}"[:200], grow)] = 1
        return encoded

    def note(self, encoded: Array) -> None:
        """Follows the mean and the spread of each number."""
        self._count += 1
        step, gap = 1 / min(int(self._count[0]), _SETTLED), encoded[:PART] - self._mean
        self._mean += step * gap
        self._variance[:] = (1 - step) * (self._variance + step * gap**2)

    def inputs(self, encoded: Array) -> Array:
        """Rows of encoded observations, with the numbers as standard scores."""
        inputs, used = encoded.astype(np.float32), self._used
        inputs[:, :used] = ((encoded[:, :used] - self._mean[:used]) / self._spread()).clip(-4, 4)
        return inputs

    def likeness(self, encoded: Array, others: Array) -> Array:
        """From 1 for the same observation down to 0. About a tenth of all those with the same categories are alike."""
        gaps = (others[:, : self._used] - encoded[: self._used]) / self._spread()
        reach = 0.2 * max(np.count_nonzero(self._variance), 1) ** 1.5
        same = (others[:, PART:] == encoded[PART:]).all(1)
        likeness: Array = same * np.exp(-np.minimum((gaps**2).sum(1) / reach, 50))
        return likeness

    @property
    def _used(self) -> int:
        return len(self.numbers) if len(self.numbers) < _OWN else PART

    def _spread(self) -> Array:
        spread: Array = np.sqrt(np.abs(self._variance[: self._used])) + 1e-12
        return spread

    def state(self) -> State:
        return {"count": self._count, "mean": self._mean, "variance": self._variance}


def _input(taken: dict[str, int], name: str, grow: bool) -> int:
    if grow and len(taken) < _OWN:
        return taken.setdefault(name, len(taken))
    return taken[name] if name in taken else _OWN + zlib.crc32(name.encode()) % (PART - _OWN)
