"""Billing as metrics. Money is a float here, for graphs only."""

from collections import Counter

from cmape.apps.billing.meter import METER, Meter
from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts


def _meter(facts: Facts) -> Meter:
    meter: Meter = facts.cache[METER]
    return meter


def _metered(facts: Facts) -> GaugeValues:
    return {(name,): count for name, count in Counter(u.tariff.name for u in _meter(facts).running.values()).items()}


def _advised(facts: Facts) -> GaugeValues:
    counts, tariffs = Counter(facts["Subscription"]["advice"].data), facts["TrafficTariff"]
    return {(tariffs.names[tariff],): counts[tariff] for tariff in tariffs.members}


def _owed(facts: Facts) -> GaugeValues:
    return {(): sum(map(float, _meter(facts).books.owed.values()))}


GAUGES = [
    Gauge("billing_slices", "Slices that are being metered, by the tariff that they pay.", ["tariff"], _metered),
    Gauge("billing_advice", "Slices by the tariff that is recommended for them.", ["tariff"], _advised),
    Gauge("billing_open_amount", "What the slices that ended in the open period come to.", [], _owed),
    Gauge("billing_closed_invoices", "Invoices closed so far.", [], lambda facts: {(): _meter(facts).books.invoices}),
]
