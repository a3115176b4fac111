"""The stretches of time that invoices cover. In this app, a time is a whole number of milliseconds since 1970."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from cmape.apps.billing.terms import Settings

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
NEVER = 2**62


class Period(NamedTuple):
    start: int
    end: int
    settings: Settings

    @property
    def name(self) -> str:
        """Its month, if it starts with one and follows the calendar; otherwise its start."""
        whole = self.settings.period is None and self.start == around(self.start, self.settings).start
        return written(self.start)[:7] if whole else written(self.start)


def milliseconds(seconds: float) -> int:
    return round(min(seconds * 1000, NEVER))


@lru_cache(256)
def written(moment: int) -> str:
    """In ISO 8601."""
    exactness = "milliseconds" if moment % 1000 else "seconds"
    return (_EPOCH + moment * _MILLISECOND).isoformat(timespec=exactness).replace("+00:00", "Z")


def around(moment: int, settings: Settings) -> Period:
    """The whole period that a time lies in."""
    if settings.period is not None:
        length = milliseconds(settings.period)
        return Period(moment - moment % length, moment - moment % length + length, settings)
    day = _EPOCH + moment * _MILLISECOND
    first = datetime(day.year, day.month, 1, tzinfo=UTC)
    following = (first + timedelta(days=31)).replace(day=1)
    return Period((first - _EPOCH) // _MILLISECOND, (following - _EPOCH) // _MILLISECOND, settings)
