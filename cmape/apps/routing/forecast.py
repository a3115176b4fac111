"""What a flow is expected to send next: its trend, with headroom for how wrong that trend has been."""

import math
from typing import Any

from cmape.language.facts import Facts

# The weight of the latest reading in the running means.
_SMOOTHING = 0.4
# A larger change between two readings is a jump, and says no more about the next than one of this size.
_LARGEST_STEP = 0.25


def follow_rate(facts: Facts, flow: int, old: Any) -> None:
    """Exponential smoothing of the relative change from one reading to the next, and of its absolute error."""
    flows = facts.tables["Flow"].columns
    rate, trend, error = flows["rate"].data[flow], flows["_trend"].data[flow], flows["_error"].data[flow]
    if not (0 < old < math.inf and 0 < rate < math.inf):
        return
    miss = min(max(rate / old - 1, -_LARGEST_STEP), _LARGEST_STEP) - trend
    trend, error = trend + _SMOOTHING * miss, error + _SMOOTHING * (abs(miss) - error)
    flows["_trend"].write(flow, trend)
    flows["_error"].write(flow, error)
    flows["headroom"].write(flow, min(max(trend + error, 0.0), _LARGEST_STEP))
