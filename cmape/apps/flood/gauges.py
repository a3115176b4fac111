"""Floods as metrics."""

from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts


def _measures(facts: Facts) -> GaugeValues:
    measures, taken = facts["Measure"], facts["Service"]["measure"].index("Measure")
    return {(measures.names[id],): len(taken[id]) for id in measures.members}


def _loss(facts: Facts) -> GaugeValues:
    return {(): float(facts["Service"]["loss"].array.clip(0, 1).max())}


GAUGES = [
    Gauge("flood_measures", "Services under each measure.", ["measure"], _measures),
    Gauge("flood_loss_max_ratio", "The share of good requests that the worst-hit service loses.", [], _loss),
]
