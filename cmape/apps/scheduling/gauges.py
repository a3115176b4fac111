"""The last window's latencies as metrics."""

from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts


def _of_fabric(facts: Facts, **attributes: str) -> GaugeValues:
    table = facts["Fabric"]
    return {(label,): table[name].data[id] for id in table.members for label, name in attributes.items()}


def _installed(facts: Facts) -> GaugeValues:
    schedulers, used = facts["Scheduler"], facts["Fabric"]["scheduler"].array
    return {(schedulers.names[id],): float(id in used) for id in schedulers.members}


GAUGES = [
    Gauge(
        "scheduling_max_latency_slots",
        "A burst's highest latency, as the window's mean: `measured`, and its `bound`.",
        ["kind"],
        lambda facts: _of_fabric(facts, measured="max_latency", bound="bound"),
    ),
    Gauge(
        "scheduling_fairness_ratio",
        "Jain's index over the latencies of `packets`, and over the highest of `routes`.",
        ["over"],
        lambda facts: _of_fabric(facts, packets="jain_all", routes="jain_max"),
    ),
    Gauge("scheduling_installed", "1 for the scheduler that is installed.", ["scheduler"], _installed),
]
