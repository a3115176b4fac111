"""When to poll each source of counters, within a budget, and how much its readings move."""

import logging
import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

log = logging.getLogger(__name__)

# The budget holds over every span of this many seconds.
WINDOW = 10.0
# No source is polled more often than this, whatever its interval says.
SHORTEST = 0.5
# The weight of the latest reading in a volatility.
_LATEST = 0.25


class Wish(NamedTuple):
    """Seconds between polls, and the bits of one."""

    interval: float
    bits: float


class Pacer:
    """Polls that do not fit the `budget`, in bit/s, wait for room. Set it and `wishes`, by source, at any time.

    A poll that is too large for a whole window goes alone, and takes up the channel for as long as it needs.
    """

    def __init__(self) -> None:
        self.budget = math.inf
        self.wishes: Mapping[str, Wish] = {}
        self._polled: dict[str, float] = {}
        # The time and the bits of each poll that still counts.
        self._spent: deque[tuple[float, float]] = deque()
        self._too_large: set[str] = set()

    def resume(self, now: float, used: float) -> None:
        """An earlier run's last window took so many bit/s. They count from now, since their times are not known."""
        if (bits := min(used, self.budget) * WINDOW) > 0:
            self._spent.append((now, bits))

    def take(self, now: float) -> list[str]:
        """The sources to poll now, which count as polled. The one that would soonest miss a whole turn is first."""
        self._polled = {name: at for name, at in self._polled.items() if name in self.wishes}
        room, taken = self.budget * WINDOW - self._bits(now), []
        for name in sorted(
            (name for name in self.wishes if self._after(name, 1) <= now), key=lambda n: self._after(n, 2)
        ):
            bits = self.wishes[name].bits
            if bits > room and self._spent:
                break
            if bits > room and name not in self._too_large:
                self._too_large.add(name)
                cause = f"one poll of {name} takes more than {WINDOW:g} s of the Channel's budget"
                log.warning("%s; raise that to %d bit/s or more", cause, math.ceil(bits / WINDOW))
            room -= bits
            self._spent.append((now, bits))
            self._polled[name] = now
            taken.append(name)
        return taken

    def due(self, now: float) -> float:
        """When `take`, which has just been called, may next give a source."""
        times = [self._after(name, 1) for name in self.wishes]
        return min((time if time > now else self._freed() for time in times), default=math.inf)

    def used(self, now: float) -> float:
        """The bit/s of the last window's polls."""
        return self._bits(now) / WINDOW

    def _after(self, name: str, intervals: int) -> float:
        return self._polled.get(name, -math.inf) + intervals * max(self.wishes[name].interval, SHORTEST)

    def _freed(self) -> float:
        """When the oldest poll stops counting."""
        if not self._spent:
            return math.inf
        at, bits = self._spent[0]
        return at + max(WINDOW, bits / max(self.budget, 1.0))

    def _bits(self, now: float) -> float:
        while self._freed() <= now:
            self._spent.popleft()
        return sum(bits for _, bits in self._spent)


def asked(wishes: Mapping[str, Wish]) -> float:
    """The bit/s that would grant every wish."""
    return sum(wish.bits / max(wish.interval, SHORTEST) for wish in wishes.values())


class Volatility:
    """The share by which a source's rates move in a second, as a random walk. It takes two readings to tell."""

    def __init__(self) -> None:
        self.value: float | None = None
        self._last: tuple[float, Mapping[str, float]] = (-math.inf, {})

    def read(self, now: float, rates: Mapping[str, float]) -> None:
        """Each counter is compared with itself, so one that rises does not hide another that falls."""
        (then, earlier), self._last = self._last, (now, rates)
        pairs = [(earlier[key], rate) for key, rate in rates.items() if key in earlier]
        if not pairs or now <= then:
            return
        size = sum(before + after for before, after in pairs) / 2
        moved = sum(abs(after - before) for before, after in pairs) / size if size else 0.0
        variance = moved**2 / (now - then)
        old = variance if self.value is None else self.value**2
        self.value = math.sqrt(old + _LATEST * (variance - old))
