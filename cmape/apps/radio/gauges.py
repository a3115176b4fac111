"""The sectors that can be steered, as metrics."""

from functools import partial

from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts

MOST_SERIES = 200


def _each(attribute: str, facts: Facts) -> GaugeValues:
    sectors = facts["Sector"]
    steered = [sector for sector in sectors.members if sectors["steered"].data[sector]][:MOST_SERIES]
    return {(sectors.names[sector],): sectors[attribute].data[sector] for sector in steered}


def _down(facts: Facts) -> GaugeValues:
    return {(): float(sum(not facts["Sector"]["up"].data[sector] for sector in facts["Sector"].members))}


GAUGES = [
    Gauge(
        f"sector_{name}", f"{what}, for the first {MOST_SERIES} steered sectors.", ["sector"], partial(_each, attribute)
    )
    for name, attribute, what in (
        ("trim_degrees", "trim", "The turn that makes up for the wind"),
        ("swing_degrees", "swing", "The turn towards a failed neighbour's users"),
        ("boost_decibels", "boost", "The power above the planned"),
        ("capacity_lost_ratio", "lost", "The capacity lost around it, over its own"),
    )
] + [Gauge("sectors_down", "Sectors that have failed.", [], _down)]
