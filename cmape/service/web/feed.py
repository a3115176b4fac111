"""What the page follows from one poll to the next: the changes that have moved, and the slices' profit."""

import math
import secrets
import time
from collections import deque
from typing import Any

from cmape.contracts import Change
from cmape.language.domain import Domain
from cmape.loop import Cycle, Loop
from cmape.service.api.changes import summary
from cmape.service.driver import Driver

PROFIT = "slice_profit_per_minute"
_CHANGES_KEPT, _NAMES_SHOWN = 100, 3
_WATCHED_FOR = 10.0
_SAMPLE_EVERY, _SAMPLES_KEPT = 5.0, 360


def brief(change: Change, domain: Domain) -> dict[str, Any]:
    """Small, however many objects the change is about."""
    return summary(change, domain) | {"subject": change.subject[:_NAMES_SHOWN], "subjects": len(change.subject)}


def gauges(loop: Loop, driver: Driver, *names: str) -> dict[str, Any]:
    """Those of these gauges that an app has: a number, or one for each value of its label."""
    wanted = (gauge for app in driver.setup.apps for gauge in app.gauges if gauge.name in names)
    read = {gauge.name: gauge.read(loop.facts) for gauge in wanted}
    return {name: each[()] if () in each else {key[0]: each[key] for key in each} for name, each in read.items()}


class Feed:
    """For the loop's thread. It describes changes only while a page is open, so otherwise it costs next to nothing."""

    def __init__(self, driver: Driver) -> None:
        self.profit: deque[tuple[float, float]] = deque(maxlen=_SAMPLES_KEPT)
        self._driver = driver
        self._moved: deque[dict[str, Any]] = deque(maxlen=_CHANGES_KEPT)
        # It starts anywhere, so that a mark from before a restart means nothing. JavaScript's integers have 53 bits.
        self._mark = secrets.randbits(50)
        self._asked = self._sampled = -math.inf

    def note(self, loop: Loop, cycle: Cycle) -> None:
        now = time.monotonic()
        self._mark += len(cycle.news.changes)
        if now < self._asked + _WATCHED_FOR:
            self._moved.extend(brief(change, self._driver.setup.domain) for change in cycle.changes[-_CHANGES_KEPT:])
        else:
            self._moved.clear()
        if now >= self._sampled + _SAMPLE_EVERY:
            self._sampled = now
            self.profit.extend((loop.facts.now, profit) for profit in gauges(loop, self._driver, PROFIT).values())

    def since(self, mark: int | None) -> dict[str, Any]:
        """The next `mark`, and the changes that `moved` after this one, in order; None if not all are known."""
        self._asked = time.monotonic()
        first = -1 if mark is None else len(self._moved) - (self._mark - mark)
        return {"mark": self._mark, "moved": list(self._moved)[first:] if 0 <= first <= len(self._moved) else None}
