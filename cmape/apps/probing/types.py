"""Probes, and the control channel that they share."""

from typing import NamedTuple

from cmape.language.vocabulary import Attribute, Record


class Pace(NamedTuple):
    probe: int
    interval: float


TYPES = {
    "Probe": {
        "entries": Attribute("int", default=0, description="how many counters one poll reads"),
        "interval": Attribute("duration", "desired", 5.0, "the time between its polls"),
        "rate": Attribute("rate", default=0.0, description="the sum of its counters' rates over the last interval"),
        "volatility": Attribute("float", default=0.0, description="the share by which those rates move in a second"),
    },
    "Channel": {
        "budget": Attribute("rate", "desired", description="the most that polls may take, over any 10 s"),
        "enforced": Attribute("bool", "desired", True, "polls that do not fit the budget wait"),
        "entry_bits": Attribute("float", default=800.0, description="what the planner takes one entry to cost"),
        "asked": Attribute("rate", default=0.0, description="what the intervals ask for, at the polls' true sizes"),
        "used": Attribute("rate", default=0.0, description="what the polls of the last 10 s took"),
    },
}

RECORDS = [Record(Pace, {"probe": "Probe", "interval": "duration"}, "a probe, and an interval for it")]
