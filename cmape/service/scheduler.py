"""The daemon's time, which never goes back or leaps, and the alarm that wakes its loop."""

import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from cmape.knowledge.lease import uptime
from cmape.knowledge.ledger import log
from cmape.network.units import show_duration

TICK = 1.0
# How much slower or faster the loop's time runs while it closes a gap to the wall clock.
_SLEW = 0.05
# A longer step forward may be a mistake, and following it would end slices and delete history for good.
_LONGEST_STEP = 60.0


class Clock:
    """The wall clock, except that after a step back, or a long one forward, it runs on and closes the gap slowly."""

    def __init__(self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = uptime) -> None:
        self._wall, self._steady = wall, steady
        self._last, self._read_at = wall(), steady()
        self.ahead = 0.0

    def now(self) -> float:
        wall, steady = self._wall(), self._steady()
        passed, self._read_at, known = steady - self._read_at, steady, self.warning
        if wall > self._last + passed + _LONGEST_STEP:
            self._last += (1 + _SLEW) * passed
        else:
            self._last = max(wall, self._last + (1 - _SLEW) * passed)
        self.ahead = self._last - wall
        if not known and self.warning:
            log.warning("%s", self.warning)
        return self._last

    @property
    def warning(self) -> str:
        """What an operator should know about a gap to the wall clock, or nothing."""
        if abs(self.ahead) <= _LONGEST_STEP:
            return ""
        gap = show_duration(round(abs(self.ahead)))
        if self.ahead > 0:
            return f"the wall clock is {gap} behind the loop's time, which windows and expiry follow"
        return f"the wall clock has stepped {gap} ahead of the loop's time; if it is right, restart the daemon"

    def reach(self, moment: float) -> None:
        """Moves on to a time that an earlier run had got to."""
        self._last = max(self.now(), moment)


class _Tick(BaseTrigger):  # type: ignore[misc]
    """Counts from the present. An interval trigger would list every tick that a forward step of the clock skipped."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=TICK)


class Alarm:
    """One thread sleeps on it, and any may `ring` it. It rings by itself each `TICK`."""

    def __init__(self) -> None:
        self._rung = threading.Event()
        self._set_for = math.inf
        # The job only sets an event, so it runs in the scheduler's own thread.
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._job = self._scheduler.add_job(self._fire, _Tick(), misfire_grace_time=None, coalesce=True)

    def start(self) -> None:
        self._scheduler.start()

    def close(self) -> None:
        self._scheduler.shutdown()

    def ring(self) -> None:
        if not self._rung.is_set():
            self._rung.set()

    def _fire(self) -> None:
        self._set_for = math.inf
        self._rung.set()

    def sleep(self, seconds: float) -> None:
        """Returns after this long at the latest, and at once if it rang since the last call."""
        if seconds > 0 and not self._rung.is_set():
            seconds = min(seconds, TICK)
            if time.monotonic() + seconds < self._set_for:
                self._set(seconds)
            # The scheduler goes by the wall clock, and after a step back it would wait for as long as the step.
            if not self._rung.wait(seconds + TICK):
                self._set(0)
        self._rung.clear()

    def _set(self, seconds: float) -> None:
        self._set_for = time.monotonic() + seconds
        self._job.modify(next_run_time=datetime.now(UTC) + timedelta(seconds=seconds))
