"""Observations as a table tells them apart, and tables that stay bounded."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import orjson

T = TypeVar("T")


def band(value: Any) -> Any:
    """Shares fall into tenths, and larger numbers are cut to their first digit. Whole numbers stay as they are."""
    if isinstance(value, list | tuple):
        return [band(item) for item in value]
    if not isinstance(value, float) or not math.isfinite(value):
        return value
    step = 10 ** math.floor(math.log10(abs(value))) if abs(value) >= 1 else 0.1
    return float(f"{math.floor(value / step + 1e-9) * step:.1e}")


def situation_of(observation: Sequence[Any]) -> str:
    return orjson.dumps(band(observation)).decode()


def touch(table: dict[str, T], key: str, blank: T, limit: int) -> T:
    """An entry, moved to the end. Past the limit, the one that was used longest ago is dropped."""
    entry = table[key] = table.pop(key, blank)
    if len(table) > limit:
        del table[next(iter(table))]
    return entry
