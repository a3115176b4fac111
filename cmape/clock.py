"""Knowing when to look next, so that the loop never polls and a virtual clock can jump."""

from __future__ import annotations

import heapq
import math
import operator
from collections.abc import Callable, Hashable
from itertools import count
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)

_TICK = 1e-6
_POLL = 1.0


class Agenda(Generic[K]):
    """At most one time for each key."""

    def __init__(self) -> None:
        self._times: dict[K, float] = {}
        self._heap: list[tuple[float, int, K]] = []
        self._order = count()

    def set(self, key: K, at: float) -> None:
        """Infinity takes the key off."""
        if at == math.inf:
            self._times.pop(key, None)
        elif self._times.get(key) != at:
            self._times[key] = at
            heapq.heappush(self._heap, (at, next(self._order), key))
            if len(self._heap) > 2 * len(self._times) + 64:
                self._heap = sorted(entry for entry in self._heap if self._times.get(entry[2]) == entry[0])

    def time_of(self, key: K) -> float:
        return self._times.get(key, math.inf)

    def first(self) -> float:
        while self._heap and self._times.get(self._heap[0][2]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def take(self, now: float) -> list[K]:
        """The keys that are due, earliest first."""
        due = []
        while self.first() <= now:
            due.append(heapq.heappop(self._heap)[2])
            del self._times[due[-1]]
        return due


class Watch:
    """Stands in for `now` in expressions, through `moment`, and learns in `turns` when a comparison next changes.

    That is exact while the time is only added, scaled and compared. After anything else it asks to look in a second.
    """

    __slots__ = ("now", "turns")

    def __init__(self, now: float) -> None:
        self.now, self.turns = now, math.inf

    def moment(self, value: float | None = None, slope: float = 1.0) -> Moment:
        moment = Moment(self.now if value is None else value)
        moment.value, moment.slope, moment.watch = self.now if value is None else value, slope, self
        return moment

    def look_in(self, seconds: float) -> None:
        self.turns = min(self.turns, self.now + max(seconds, _TICK))


def _parts(number: Any) -> tuple[float, float]:
    return (number.value, number.slope) if isinstance(number, Moment) else (number, 0.0)


def _comparison(compare: Callable[[float, float], bool]) -> Callable[[Moment, Any], bool]:
    def method(self: Moment, other: Any) -> bool:
        if not isinstance(other, int | float):
            return compare is operator.ne
        value, slope = _parts(other)
        result, gap, closing = compare(self.value, value), value - self.value, self.slope - slope
        if closing and math.isfinite(gap) and gap / closing >= 0 and (gap or compare(closing, 0) != result):
            self.watch.look_in(gap / closing)
        return result

    return method


def _nonlinear(apply: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Moment, *others: Any) -> Any:
        self.watch.look_in(_POLL)
        return apply(self.value, *(_parts(other)[0] for other in others))

    return method


class Moment(float):
    """A number that changes by `slope` each second."""

    __slots__ = ("slope", "value", "watch")
    value: float
    slope: float
    watch: Watch

    def __add__(self, other: float) -> float:
        value, slope = _parts(other)
        return self.watch.moment(self.value + value, self.slope + slope)

    def __neg__(self) -> float:
        return self.watch.moment(-self.value, -self.slope)

    def __pos__(self) -> float:
        return self

    def __sub__(self, other: float) -> float:
        return self + -other

    def __rsub__(self, other: float) -> float:
        return -self + other

    def __abs__(self) -> float:
        return -self if self < 0 else self

    def __mul__(self, other: float) -> float:
        if isinstance(other, Moment):
            self.watch.look_in(_POLL)
            return self.value * other.value
        return self.watch.moment(self.value * other, self.slope * other)

    def __truediv__(self, other: float) -> float:
        if isinstance(other, Moment):
            self.watch.look_in(_POLL)
            return self.value / other.value
        return self.watch.moment(self.value / other, self.slope / other)

    __radd__, __rmul__, __hash__ = __add__, __mul__, float.__hash__


for _compare in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
    setattr(Moment, f"__{_compare.__name__}__", _comparison(_compare))
_NONLINEAR: dict[str, Callable[..., Any]] = {
    "float": float,
    "int": int,
    "round": round,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "rfloordiv": lambda value, other: other // value,
    "rtruediv": lambda value, other: other / value,
}
for _name, _apply in _NONLINEAR.items():
    setattr(Moment, f"__{_name}__", _nonlinear(_apply))
