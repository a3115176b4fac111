"""The rent that a request must cover: what its share of the network would earn from those that come after it.

It has no state of its own, and follows from the latest requests and the live slices, which are facts.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cmape.apps.slicing import placing
from cmape.apps.slicing.bookings import VirtualNode
from cmape.apps.slicing.demand import Demand, on_hosts
from cmape.language.facts import Facts

if TYPE_CHECKING:
    from cmape.apps.slicing.forecast import Forecast


READS = [*placing.READS, *(f"Slice.{name}" for name in ("demand", "carried", "hosts", "functions", "expires"))]
MOST_MEMORY, MOST_CAUTION = 4096, 100.0
_ALLOWANCE = 1.002


class Market(NamedTuple):
    """It learns from the latest `memory` requests, and a pool that is booked below `idle` is free.

    `caution` is how much room a cheap pool keeps for better requests, in standard deviations. At 0 there is no rent.
    """

    memory: int = 256
    caution: float = 0.5
    idle: float = 0.2

    @property
    def sound(self) -> "Market":
        """The same within the limits that the kernels need."""
        caution = min(max(self.caution, 0.01), MOST_CAUTION) if self.caution > 0 else 0.0
        return Market(min(max(int(self.memory), 1), MOST_MEMORY), caution, float(self.idle))


def _forecast(facts: Facts, market: Market, joining: Demand | None = None) -> "Forecast":
    from cmape.apps.slicing.forecast import forecast_of

    return forecast_of(facts, market.sound, joining)


def rent(
    facts: Facts, market: Market, demand: Demand, functions: Sequence[VirtualNode], hosts: Sequence[int], carried: float
) -> float:
    """Per minute."""
    return _forecast(facts, market).net_rent(demand, *on_hosts(facts, functions, hosts), float(carried))


def asking_rent(
    facts: Facts, market: Market, demand: Demand, functions: Sequence[VirtualNode], hosts: Sequence[int], carried: float
) -> float:
    """A rent that will still do in a moment, when this request is one of those remembered."""
    uses = *on_hosts(facts, functions, hosts), float(carried)
    return _ALLOWANCE * max(_forecast(facts, market, each).net_rent(demand, *uses) for each in (None, demand))


def merit(facts: Facts, market: Market, demand: Demand) -> float:
    """Of requests that wait together, the one with the greatest is decided first."""
    return _forecast(facts, market).merit(demand)


def prices(facts: Facts, market: Market) -> dict[str, float]:
    """The rent of a unit of each pool, for a request of the usual duration."""
    forecast = _forecast(facts, market)
    units = zip(("core", "edge", "bandwidth"), np.eye(3).tolist(), strict=True)
    return {pool: forecast.rent(tuple(unit), forecast.usual_duration) for pool, unit in units}


def remembered(facts: Facts, market: Market | None = None) -> set[int]:
    """The slices that the price learns from, and so are to be kept."""
    slices, memory = facts["Slice"], max((market or Market()).sound.memory, Market().memory)
    asked = np.flatnonzero(slices["_likeness"].array)
    return set(asked[slices["_at"].array[asked].argsort(kind="stable")[-memory:]].tolist())


def warm() -> None:
    """Compiles the kernels of placing and of pricing, or loads them, so that the first request does not wait."""
    from cmape.apps.slicing import rehearsal

    rehearsal.run()
