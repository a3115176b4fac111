"""What the switches' thread has to tell the loop's."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from cmape.contracts import Observation, Outcome, Report
from cmape.language.writes import Write

# A measurement is told again only when it has moved by this share, which keeps noise out of the history.
NOTABLE = 0.02


class News:
    """Only `report` is for the loop's thread. Nothing is reported before `open`, so a start raises no false alarms.

    A report's `as_of` stays before an order's outcome until links have been measured over a time after it.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake, self._lock = wake, threading.Lock()
        self._open = self._drifted = False
        self._told: dict[tuple[str, str], dict[str, Any]] = {}
        self._untold: dict[tuple[str, str], dict[str, Any]] = {}
        self._created: set[tuple[str, str]] = set()
        self._outcomes: list[Outcome] = []
        # By `time.monotonic`: when rules last changed, and since when the latest measurement has counted.
        self._written_at = self._measured_from = -math.inf
        # For outcomes that were reported and not yet measured: their `_written_at`, and the `as_of` before them.
        self._unmeasured: deque[tuple[float, float]] = deque()

    def open(self) -> None:
        self._open = True
        self._wake()

    def tell(self, type: str, name: str, **values: Any) -> None:
        """Reports those of an object's attributes that are new."""
        told = self._told.setdefault((type, name), {})
        if new := {key: value for key, value in values.items() if told.get(key) != value}:
            told.update(new)
            with self._lock:
                self._untold.setdefault((type, name), {}).update(new)
            self._wake()

    def measure(self, type: str, name: str, attribute: str, value: float) -> None:
        last = self._told.get((type, name), {}).get(attribute)
        if last is None or abs(value - last) > NOTABLE * last:
            self.tell(type, name, **{attribute: value})

    def hear(self, type: str, name: str, heard: bool) -> None:
        """An object that is not heard gets the time of the next report as its `last_seen`."""
        self.tell(type, name, last_seen=math.inf if heard else -math.inf)

    def create(self, type: str, name: str, **values: Any) -> None:
        with self._lock:
            self._created.add((type, name))
            self._untold[type, name] = values

    def forget(self, type: str, name: str) -> None:
        """The object is gone, and another may take its name."""
        self._told.pop((type, name), None)
        with self._lock:
            self._untold.pop((type, name), None)

    def answer(self, outcomes: Iterable[Outcome], moved_traffic: bool = False) -> None:
        with self._lock:
            self._outcomes += outcomes
            if moved_traffic:
                self._written_at = time.monotonic()
        self._wake()

    def measured(self, since: float) -> None:
        """All that was told of links has been counted since this time."""
        with self._lock:
            self._measured_from = since
        if self._unmeasured:
            self._wake()

    @property
    def awaits_measurement(self) -> bool:
        return self._written_at > self._measured_from

    def drifted(self) -> None:
        with self._lock:
            self._drifted = True
        self._wake()

    def report(self, now: float) -> Report:
        if not self._open:
            return Report(-math.inf)
        with self._lock:
            untold, created, outcomes, drifted = self._untold, self._created, self._outcomes, self._drifted
            self._untold, self._created, self._outcomes, self._drifted = {}, set(), [], False
            unmeasured = self._unmeasured
            if outcomes and not (unmeasured and unmeasured[-1][0] == self._written_at):
                unmeasured.append((self._written_at, math.nextafter(now, -math.inf)))
            while unmeasured and unmeasured[0][0] <= self._measured_from:
                unmeasured.popleft()
        for values in untold.values():
            if "last_seen" in values:
                values["last_seen"] = "inf" if values["last_seen"] > 0 else now
        writes = [Write("create" if key in created else "set", *key, values) for key, values in untold.items()]
        observations = [Observation(now, writes)] if writes else []
        return Report(unmeasured[0][1] if unmeasured else now, observations, outcomes, {}, drifted)
