"""`during`: hours of the day in a time zone, or the time between two dates."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cmape.errors import InputError, unknown
from cmape.language.documents.policies import DAYS, DuringSpec
from cmape.language.documents.text import place_of


@dataclass(frozen=True)
class Daily:
    """A window that passes midnight belongs to the day on which it opens."""

    start: timedelta
    end: timedelta
    zone: ZoneInfo
    days: frozenset[int]

    def _spans(self, now: float) -> list[tuple[float, float]]:
        today = datetime.combine(datetime.fromtimestamp(now, self.zone).date(), time(), self.zone)
        days = [day for ahead in range(-1, 8) if (day := today + timedelta(ahead)).weekday() in self.days]
        return [((day + self.start).timestamp(), (day + self.end).timestamp()) for day in days]

    def open(self, now: float) -> bool:
        return any(start <= now < end for start, end in self._spans(now))

    def next_turn(self, now: float) -> float:
        """When it next opens or closes."""
        return min((edge for span in self._spans(now) for edge in span if edge > now), default=math.inf)


@dataclass(frozen=True)
class Once:
    start: float
    end: float

    def open(self, now: float) -> bool:
        return self.start <= now < self.end

    def next_turn(self, now: float) -> float:
        return next((edge for edge in (self.start, self.end) if edge > now), math.inf)


Window = Daily | Once


def read_window(spec: DuringSpec) -> Window:
    try:
        zone = ZoneInfo(str(spec.zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise unknown("time zone", spec.zone, sorted(available_timezones()), place_of(spec.zone)) from None
    if "-" in spec.start + spec.end:
        window = Once(_moment(spec.start, zone), _moment(spec.end, zone))
        if window.end <= window.start:
            raise InputError("this window ends before it starts", spec.place)
        return window
    start, end = _time_of_day(spec.start), _time_of_day(spec.end)
    return Daily(start, end if end > start else end + timedelta(1), zone, frozenset(map(DAYS.index, spec.days)))


def _time_of_day(text: str) -> timedelta:
    match = re.fullmatch(r"([01]?[0-9]|2[0-4]):([0-5][0-9])(?::([0-5][0-9]))?", text)
    since = match and timedelta(hours=int(match[1]), minutes=int(match[2]), seconds=int(match[3] or 0))
    if since is None or since > timedelta(1):
        raise InputError(f"{str(text)!r} is not a time of day such as 08:00", place_of(text))
    return since


def _moment(text: str, zone: ZoneInfo) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{str(text)!r} is not a date and time such as 2030-12-24 18:00", place_of(text)) from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
