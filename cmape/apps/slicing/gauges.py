"""Slices as metrics."""

from collections import Counter

from cmape.apps.slicing.hosts import cpu_share
from cmape.apps.slicing.market import prices
from cmape.apps.slicing.rents import market_of
from cmape.apps.slicing.scenario import DEFAULT_CPU
from cmape.apps.slicing.types import STATUSES
from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts


def _slices(facts: Facts) -> GaugeValues:
    counts = Counter(facts["Slice"]["status"].data)
    return {(status,): counts[status] for status in STATUSES}


def _cpu(facts: Facts) -> GaugeValues:
    return {(tier,): cpu_share(facts, tier) for tier in DEFAULT_CPU}


def _profit(facts: Facts) -> GaugeValues:
    slices = facts["Slice"]
    return {(): float(slices["profit"].array[slices["ended"].array > facts.now].sum())}


def _rents(facts: Facts) -> GaugeValues:
    return {(pool,): rent for pool, rent in prices(facts, market_of(facts)).items()}


GAUGES = [
    Gauge("slices", "Slices by status.", ["status"], _slices),
    Gauge("cpu_booked_ratio", "The booked share of the CPU of live nodes.", ["tier"], _cpu),
    Gauge("slice_profit_per_minute", "What the admitted slices earn.", [], _profit),
    Gauge("slice_rent_per_minute", "The learned price of a unit of CPU, or of a bit/s on a link.", ["pool"], _rents),
]
