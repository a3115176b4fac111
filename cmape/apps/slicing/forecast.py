"""The pricing kernels on the facts."""

from dataclasses import dataclass

import numpy as np

from cmape.apps.slicing.bench import bench_of
from cmape.apps.slicing.demand import Demand
from cmape.apps.slicing.kernels.pricing import Outlook, Requests, expect, merit_of, rebate_of, rent_of, take_stock
from cmape.apps.slicing.kernels.substrate import survey
from cmape.apps.slicing.market import Market
from cmape.language.facts import Facts
from cmape.network.paths import Floats, Ints

_COLUMNS = [name if name in ("expires", "carried") else f"_{name}" for name in Requests._fields]


@dataclass(frozen=True)
class Forecast:
    """Good until the next call of `forecast_of`."""

    outlook: Outlook
    market: Market

    @property
    def usual_duration(self) -> float:
        return float(self.outlook.state["duration"][0])

    def rent(self, uses: tuple[float, ...], duration: float) -> float:
        return rent_of(self.outlook, uses, duration, self.market.caution, self.market.idle)

    def net_rent(self, demand: Demand, core: float, edge: float, carried: float) -> float:
        rebate = rebate_of(self.outlook, demand.toll, demand.bandwidth, carried)
        return max(0.0, self.rent((core, edge, carried), demand.duration) - rebate)

    def merit(self, demand: Demand) -> float:
        uses = demand.core, demand.edge, demand.anywhere, demand.bandwidth
        return merit_of(self.outlook, uses, demand.margin, demand.toll, demand.duration, self.market.caution)


def forecast_of(facts: Facts, market: Market, joining: Demand | None) -> Forecast:
    """From the requests before this moment, so that those of one batch face the same demand; or as if `joining` too."""
    slices, now = facts.tables["Slice"].columns, float(facts.now)
    requests = Requests(*[slices[name].array for name in _COLUMNS])
    asked = np.flatnonzero(requests.likeness)
    if joining:
        # Row 0 is no slice's.
        requests = Requests(*[column.copy() for column in requests])
        for column, value in zip(requests, (*joining, joining.likeness), strict=False):
            column[0] = value
        asked = np.append(asked, 0)
    else:
        asked = asked[requests.at[asked] < now]
    recent = _latest(asked, requests.at, market.memory)
    outlook = facts.cache.get("slicing.outlook")
    if outlook is None or len(outlook.classes) < len(recent):
        outlook = facts.cache["slicing.outlook"] = Outlook.sized(2 * len(recent) + market.memory)
    columns, space, _ = bench_of(facts)
    survey(columns, space, now, False)
    take_stock(columns, space, outlook.pools)
    live = np.flatnonzero(slices["_live"].array)
    expect(outlook, requests, recent, len(recent) >= market.memory, live, now)
    return Forecast(outlook, market)


def _latest(asked: Ints, at: Floats, count: int) -> Ints:
    """That many, and any more that came at the same time as the first of them."""
    if len(asked) <= count:
        return asked
    times = at[asked]
    return asked[times >= np.partition(times, -count)[-count]]
