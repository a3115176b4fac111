"""The senders' flows as metrics."""

from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts

MOST_SENDER_SERIES = 200


def _flows(facts: Facts) -> GaugeValues:
    return {(result,): float(facts["Sender"][result].array.sum()) for result in ("finished", "dropped")}


def _completion(facts: Facts) -> GaugeValues:
    senders = facts["Sender"]
    measured = [sender for sender in senders.members[:MOST_SENDER_SERIES] if senders["finished"].data[sender]]
    return {(senders.names[sender],): senders["mean_completion"].data[sender] for sender in measured}


def _senders(facts: Facts) -> GaugeValues:
    senders = facts["Sender"]
    steered = sum(senders["steering"].data[sender] is not None for sender in senders.members)
    return {("steered",): steered, ("unsteered",): len(senders.members) - steered}


GAUGES = [
    Gauge("navigation_flows", "The senders' flows so far, by result.", ["result"], _flows),
    Gauge(
        "navigation_completion_seconds",
        f"The recent mean completion time of each of the first {MOST_SENDER_SERIES} senders.",
        ["sender"],
        _completion,
    ),
    Gauge("navigation_senders", "Senders by state.", ["state"], _senders),
]
