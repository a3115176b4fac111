"""The fabric, its schedulers, and what flows and nodes gain."""

import math
from typing import NamedTuple

from cmape.apps.scheduling.schedulers import FEATURES, REACHES, Weights
from cmape.language.vocabulary import Attribute, Record


class Offer(NamedTuple):
    scheduler: int
    weights: Weights
    latency: float
    jain_all: float
    jain_max: float
    cost: float


def _setting(type: str, default: object, description: str) -> Attribute:
    return Attribute(type, "desired", default, description)


def _measured(description: str) -> Attribute:
    return Attribute("float", default=0.0, description=description)


_REACHES = ", ".join(REACHES)
TYPES = {
    "Fabric": {
        "sees": _setting("str", "all", f"whose queues a switch knows of when it chooses: {_REACHES}"),
        "fairness": _setting("float", 0.0, "the slots of latency that a whole Jain index is worth"),
        "slots": _setting("int", 20, "the slots in which the packets of a burst enter"),
        "bursts": _setting("int", 20, "how many of them the model measures in a window"),
        "windows": _setting("int", 0, "how many windows have begun; each has other bursts"),
        "scheduler": _setting(
            "Scheduler | None", None, "the one installed; with none, ports serve in order of arrival"
        ),
        "weights": _setting("list[float]", None, f"the installed weights of {', '.join(FEATURES)}"),
        "max_latency": _measured("a burst's highest latency in slots, as the window's mean"),
        "bound": _measured("what no scheduler could get below on the same bursts"),
        "jain_all": _measured("Jain's index over the latencies of a burst's packets"),
        "jain_max": _measured("Jain's index over the highest latencies of a burst's routes"),
        "slot_rate": Attribute("rate", default=0.0, description="the rate that sends one packet a slot"),
        "_seed": _setting("int", 0, "of the simulation"),
    },
    "Scheduler": {
        **{name: _setting("float", 0.0, f"the weight of {about}") for name, (_, about) in FEATURES.items()},
        "needs": _setting("str", "port", f"whose queues it reads: {_REACHES}"),
        "rounds": _setting("int", 0, "rounds of learning, which fit its weights to the traffic"),
        "futures": _setting("int", 0, "the draws of coming traffic on which it rolls out each slot"),
        "margin": _setting("float", 2.1, "by how much a queue's score may trail the best, to be rolled out"),
        "most_sends": _setting("int", 1000, "on bursts with more sends it has no time to roll out, and only scores"),
    },
    "Node": {"exit_capacity": _setting("rate", math.inf, "of the port that the flows which end here share")},
    "Flow": {
        "ingress": _setting("str", "", "flows that name the same one enter their source by one port"),
        "burst_start": _setting("int", 0, "the first slot of a burst in which its packets may enter"),
        "burst_slots": _setting("int", 0, "in how many slots they may; 0 for the fabric's `slots`"),
        "initial_age": _setting("int", 0, "how many slots old they are when they enter"),
        "max_latency": _measured("its highest latency in slots, as the mean of the bursts that it has packets in"),
    },
}
_FORECAST = dict.fromkeys(("latency", "jain_all", "jain_max", "cost"), "float")
RECORDS = [
    Record(
        Offer,
        {"scheduler": "Scheduler", "weights": "list[float]", **_FORECAST},
        "a scheduler, its weights for this traffic, and what the twin expects of it",
    )
]
