"""Rates from byte counters, which wrap round and start again from zero."""

from typing import NamedTuple

# How far the time that a device counts may fall short of ours.
_CLOCK_SKEW = 1e-3


class Reading(NamedTuple):
    """`age` is how long the counter has been counting, where the device says so (OpenFlow's duration, an uptime)."""

    at: float
    total: int
    age: float | None = None


def rate_between(earlier: Reading, later: Reading, bits: int = 64) -> float | None:
    """The mean rate in bit/s between two readings of one counter, or None if they do not tell it.

    A counter that fell has wrapped only if its age shows that it was not reset; with no age the two cannot be told
    apart, and a guess could be huge. Readings must be frequent enough that it wraps at most once between them.
    """
    seconds, grown = later.at - earlier.at, later.total - earlier.total
    if seconds <= 0:
        return None
    if earlier.age is None or later.age is None:
        return 8 * grown / seconds if grown >= 0 else None
    if later.age < max(earlier.age, seconds * (1 - _CLOCK_SKEW)):
        return None
    grown %= 1 << bits
    # No link counts to 2**63 between two readings: such a counter was cleared and kept its age.
    return None if grown >> 63 else 8 * grown / seconds
