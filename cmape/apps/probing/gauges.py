"""The probes and their channel as metrics."""

from functools import partial

from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts

MOST_SERIES = 200


def _each(attribute: str, facts: Facts) -> GaugeValues:
    probes = facts["Probe"]
    return {(probes.names[probe],): probes[attribute].data[probe] for probe in probes.members[:MOST_SERIES]}


def _channel(facts: Facts) -> GaugeValues:
    return {(kind,): float(facts["Channel"][kind].array.sum()) for kind in ("budget", "asked", "used")}


_FIRST = f"each of the first {MOST_SERIES} probes"
GAUGES = [
    Gauge("probe_interval_seconds", f"The polling interval of {_FIRST}.", ["probe"], partial(_each, "interval")),
    Gauge("probe_volatility_ratio", f"The volatility of {_FIRST}.", ["probe"], partial(_each, "volatility")),
    Gauge("probing_bps", "The polls' `budget`, and what is `asked` and `used` of it, in bit/s.", ["kind"], _channel),
]
