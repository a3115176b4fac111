"""Scenario time, and what is due in it."""

import math
from collections.abc import Callable
from enum import IntEnum
from heapq import heappop, heappush
from itertools import count

# After a clock step or a suspension only this many overdue instants are played; the rest of the gap never happened.
MAX_CATCH_UP = 1000


class Turn(IntEnum):
    """The order of things that are due at the same time."""

    REPAIR = 0
    EFFECT = 1
    EVENT = 2
    TRAFFIC = 3
    ORDER = 4
    REPORT = 5


class Agenda:
    """`time` is scenario time, which never goes back, and `now` is the same moment on the loop's clock."""

    def __init__(self, now: float, time: float) -> None:
        self.now, self.time = now, time
        self._offset = now - time
        self._entries: list[tuple[float, Turn, int, int, Callable[[], None]]] = []
        self._added = count()

    def add(self, time: float, turn: Turn, call: Callable[[], None], rank: int = 0) -> None:
        if time < math.inf:
            heappush(self._entries, (max(time, self.time), turn, rank, next(self._added), call))

    def following(self, period: float, start: float = 0.0) -> int:
        """The first n, from 1, for which start + n * period is still to come."""
        n = max(1, int((self.time - start) / period))
        while start + n * period <= self.time:
            n += 1
        return n

    def on_clock(self, time: float) -> float:
        return time + self._offset

    def due(self) -> float:
        return self.on_clock(self._entries[0][0]) if self._entries else math.inf

    @property
    def scripted(self) -> bool:
        """Whether an event, a repair or a delayed effect is still to come."""
        return any(entry[1] <= Turn.EVENT for entry in self._entries)

    def advance(self, now: float, after_instant: Callable[[], None]) -> None:
        """Runs what is due, in order and each at its own time."""
        if now < self.now:
            self._offset = now - self.time
        entries, played = self._entries, 0
        # Rounding can make either comparison the first to hold.
        while entries and (self.due() <= now or entries[0][0] <= now - self._offset):
            if (played := played + 1) > MAX_CATCH_UP:
                self._offset = now - self.time
                break
            self.time, self.now = entries[0][0], min(now, max(self.now, self.due()))
            while entries and entries[0][0] <= self.time:
                heappop(entries)[-1]()
            after_instant()
        self.now, self.time = now, max(self.time, now - self._offset)
