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
    slices, now, name = facts.tables["Slice"].columns, float(facts.now), f"slicing.outlook.{joining is None}"
    # The entry stands for the whole log, since a write that was undone and made again has a new one.
    key = facts.revision, now, market, joining, len(facts.log), slices["hosts"].version
    entry = facts.log[-1] if facts.log else None
    known, known_entry, outlook = facts.cache.get(name, (None, None, None))
    if known == key and known_entry is entry:
        return Forecast(outlook, market)

    requests = Requests(*[slices[column].array for column in _COLUMNS])
    recent, live = _before_now(facts, requests, market.memory), np.flatnonzero(slices["_live"].array)
    if joining:
        rows, count = np.concatenate((recent, [0], live)), len(recent) + 1
        requests = Requests._make([column[rows] for column in requests])
        for column, value in zip(requests, (*joining, joining.likeness), strict=False):
            column[count - 1] = value
        recent, live = _latest(np.arange(count), requests.at, market.memory), np.arange(count, len(rows))
    if outlook is None or len(outlook.classes) < len(recent):
        outlook = Outlook.sized(2 * len(recent) + market.memory)
    columns, space, _ = bench_of(facts)
    survey(columns, space, now, False)
    take_stock(columns, space, outlook.pools)
    expect(outlook, requests, recent, len(recent) >= market.memory, live, now)
    facts.cache[name] = key, entry, outlook
    return Forecast(outlook, market)


def _before_now(facts: Facts, requests: Requests, memory: int) -> Ints:
    """No plan can add to the past, so this is looked for once in a cycle."""
    key = facts.revision, facts.now, memory
    if facts.cache.get("slicing.recent", (None,))[0] != key:
        asked = np.flatnonzero((requests.likeness != 0) & (requests.at < facts.now))
        facts.cache["slicing.recent"] = key, _latest(asked, requests.at, memory)
    recent: Ints = facts.cache["slicing.recent"][1]
    return recent


def _latest(asked: Ints, at: Floats, count: int) -> Ints:
    """That many, and any more that came at the same time as the first of them; oldest first."""
    times = at[asked]
    if len(asked) > count:
        asked = asked[times >= np.partition(times, -count)[-count]]
    return asked[at[asked].argsort(kind="stable")]
