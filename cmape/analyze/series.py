"""What is usual for one number at each time of day, learned from its own past.

A backend reports only changes, so a value counts for as long as it stood. The period is cut into slots, each with a
mean and a variance over the days. A slot that has not been seen yet goes by the level of the last minutes.
"""

import math
from dataclasses import astuple, dataclass
from typing import Any

from cmape.language.documents.runbooks import BaselineSpec

# The weight of the latest day in a slot, and the least part of the slot that it must have been seen for.
_NEWEST_DAY, _LEAST_SEEN = 0.3, 0.25
# How many readings the noise is the mean of.
_READINGS = 50
# As parts of the period: how fast the level follows, and when a step in an unseen slot is taken for a new level.
_LEVEL_LAG, _PATIENCE = 1 / 144, 1 / 6
# An unseen slot gets this many times the tolerance.
_UNSEEN = 2
# A spread of 0 says that nothing is known, and squares of larger values would overflow.
_TINY, _HUGE = 1e-9, 1e100
_JUDGED = ("usual", "spread", "anomalous")
_DUMPED = (*_JUDGED, "_warm", "_value", "_level", "_noise", "_readings", "_began", "_odd_since", "_at", "_number")


@dataclass(slots=True)
class _Tally:
    seconds: float = 0.0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float, seconds: float) -> None:
        self.seconds += seconds
        away = value - self.mean
        self.mean += away * seconds / self.seconds
        self.squares += seconds * away * (value - self.mean)

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.seconds)


class Series:
    """`usual` and `spread` hold until the next `read`, which is needed by `due` even if the value has not changed.

    Slots begin `phase` (0 to 1) of their length late, so that many series are not due at once. `unsaved` says that
    `dump` has something worth storing.
    """

    def __init__(self, spec: BaselineSpec, phase: float, now: float) -> None:
        self.usual = self.spread = 0.0
        self.anomalous = self.unsaved = self._warm = False
        self._spec, self._length = spec, spec.period / spec.slots
        self._offset = phase * self._length
        # For each slot: its mean and variance, and on how many days running it has had an anomaly.
        self._slots: list[list[float] | None] = [None] * spec.slots
        self._odd_days = [0] * spec.slots
        self._value: float | None = None
        self._level = self._noise = 0.0
        self._readings = 0
        self._began = now
        self._odd_since: float | None = None
        self._enter(now)

    def read(self, value: float | None, now: float) -> None:
        """Takes the value that holds from now on. None is one that is not known."""
        value = value if value is not None and abs(value) < _HUGE else None
        if value is None and self._value is None:
            return
        if now - self._at > 2 * self._length:
            self._resume(now)
        while self._end <= now:
            self._pass(self._end)
            self._close_slot()
            self._judge()
        self._pass(now)
        last, was_odd = self._value, self.anomalous
        self._value = value
        if last is None and not self._warm:
            self._began, self._level = now, value or 0.0
        self._judge()
        # A step from 0 is more often a first reading than noise.
        if last and value is not None and value != last and not (was_odd or self.anomalous):
            self._readings = min(self._readings + 1, _READINGS)
            self._noise += ((value - last) ** 2 / 2 - self._noise) / self._readings

    @property
    def due(self) -> float:
        """Never while the value is not known, or once a whole day is known and is as flat as the value."""
        if self._value is None:
            return math.inf
        if not self._warm:
            return min(self._end, self._began + self._spec.warm_up)
        unlearned = max(abs(self._value - self.usual), math.sqrt(self._noise))
        return math.inf if self._flat and unlearned <= self._slight(self.usual) and not self.anomalous else self._end

    def _slight(self, usual: float) -> float:
        """A difference that is not worth learning: half the least spread."""
        return max(self._spec.tolerance * abs(usual), self._spec.least, _TINY) / 2

    def _resume(self, now: float) -> None:
        """Nothing is learned of a gap, and the level from before it says nothing of an unseen slot."""
        self._enter(now)
        if self._slot is None:
            self._warm, self._odd_since, self._value = False, None, None

    def _enter(self, now: float, number: int | None = None) -> None:
        self._number = math.floor((now - self._offset) / self._length) if number is None else number
        self._at, self._end = now, (self._number + 1) * self._length + self._offset
        self._normal, self._whole = _Tally(), _Tally()
        count = len(self._slots)
        self._slot = slot = self._slots[self._number % count]
        self._swing, self._flat = 0.0, False
        if slot:
            # Within a slot, the value may be as far as either neighbour's. But on the day that settles an anomaly, the
            # slot before may just have accepted it, and that step would hide it from this one.
            settles = self._odd_days[self._number % count] + 1 >= self._spec.accept_after
            beside = (self._slots[(self._number + side) % count] for side in ((1,) if settles else (-1, 1)))
            self._swing = max([math.sqrt(slot[1]), *(abs(other[0] - slot[0]) / 2 for other in beside if other)])
            within = self._slight(slot[0])
            self._flat = all(each and abs(each[0] - slot[0]) <= within >= math.sqrt(each[1]) for each in self._slots)

    def _pass(self, until: float) -> None:
        seconds, self._at = until - self._at, until
        if self._value is None or seconds <= 0:
            return
        self._whole.add(self._value, seconds)
        if not self.anomalous:
            self._normal.add(self._value, seconds)
            lag = min(self._spec.period * _LEVEL_LAG, (until - self._began) / 4)
            self._level += (self._value - self._level) * -math.expm1(-seconds / lag)

    def _close_slot(self) -> None:
        place, normal, whole = self._number % len(self._slots), self._normal, self._whole
        enough = _LEAST_SEEN * self._length
        if whole.seconds >= enough:
            self._odd_days[place] = self._odd_days[place] + 1 if normal.seconds < whole.seconds else 0
        if self._odd_days[place] >= self._spec.accept_after and whole.seconds >= enough:
            self._slots[place], self._odd_days[place] = [whole.mean, whole.variance], 0
        elif normal.seconds >= enough:
            mean, variance = self._slot or (normal.mean, normal.variance)
            away = normal.mean - mean
            variance += _NEWEST_DAY * (normal.variance + away * away - variance)
            self._slots[place] = [mean + _NEWEST_DAY * away, variance]
        self._noise /= 1 if normal.squares else 2
        self.unsaved = True
        self._enter(self._end, self._number + 1)

    def _judge(self) -> None:
        spec, value, slot, now = self._spec, self._value, self._slot, self._at
        if not self._warm and value is not None and now >= self._began + spec.warm_up:
            self._warm = self.unsaved = True
        if not self._warm:
            self.usual, self.spread, self.anomalous = self._level, 0.0, False
            return
        odd_for = 0.0 if self._odd_since is None else now - self._odd_since
        if not slot and value is not None and odd_for >= spec.period * _PATIENCE:
            self._level = value
        self.usual, tolerance = (slot[0], spec.tolerance) if slot else (self._level, _UNSEEN * spec.tolerance)
        self.spread = max(self._swing, math.sqrt(self._noise), tolerance * abs(self.usual), spec.least, _TINY)
        self.anomalous = value is not None and abs(value - self.usual) > spec.threshold * self.spread
        if not self.anomalous:
            self._odd_since = None
        elif self._odd_since is None:
            self._odd_since, self.unsaved = now, self.unsaved or not slot

    def dump(self) -> dict[str, Any]:
        """All that it holds, as JSON."""
        return {
            "period": self._spec.period,
            "slots": list(self._slots),
            "odd_days": list(self._odd_days),
            "tallies": [astuple(self._normal), astuple(self._whole)],
            **{name: getattr(self, name) for name in _DUMPED},
        }

    def load(self, saved: dict[str, Any], now: float | None = None) -> None:
        """Goes on from a dump, unless that cut the day in another way. The time from then to `now` was not seen."""
        if (saved["period"], len(saved["slots"])) != (self._spec.period, self._spec.slots):
            return
        self._slots, self._odd_days = list(saved["slots"]), list(saved["odd_days"])
        for name in _DUMPED:
            setattr(self, name, saved[name])
        if now is None:
            self._enter(self._at, self._number)
            self._normal, self._whole = (_Tally(*each) for each in saved["tallies"])
        else:
            (self._resume if now - self._at > 2 * self._length else self._enter)(now)
