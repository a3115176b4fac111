"""The repairs' state as metrics."""

from cmape.apps.erasure_repair.reading import unfinished
from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts


def _states(facts: Facts) -> GaugeValues:
    repairs, going = facts["Repair"], unfinished(facts)
    running = int((repairs["rate"].array[going] > 0).sum())
    return {("waiting",): len(going) - running, ("running",): running, ("done",): len(repairs.members) - len(going)}


def _missing(facts: Facts) -> GaugeValues:
    repairs, going = facts["Repair"], unfinished(facts)
    return {(): float(1e6 * repairs["megabytes"].array[going] @ (1 - repairs["progress"].array[going]))}


def _seconds(facts: Facts) -> GaugeValues:
    seconds = facts["Repair"]["seconds"].array[facts["Repair"]["done"].array]
    return {("mean",): float(seconds.mean()), ("max",): float(seconds.max())} if len(seconds) else {}


GAUGES = [
    Gauge("repairs", "Erasure-code repairs that are `waiting`, `running` or `done`.", ["state"], _states),
    Gauge("repair_missing_bytes", "How much of the lost blocks is still to be rebuilt.", [], _missing),
    Gauge(
        "repair_traffic_bps",
        "What reaches the requesters, in bit/s.",
        [],
        lambda facts: {(): float(facts["Repair"]["rate"].array.sum())},
    ),
    Gauge("repair_seconds", "The `mean` and `max` time of the finished repairs that are kept.", ["stat"], _seconds),
]
