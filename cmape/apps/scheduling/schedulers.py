"""What a scheduler is: weights that score each queue, and optionally a planner that looks ahead from them."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from cmape.errors import unknown

Weights = tuple[float, ...]
# What a switch must see for a scheduler, from the least to the most.
REACHES = ("port", "neighbours", "all")
# By name, what it needs and what it is. A port serves the queue whose weighted sum of these is highest.
FEATURES = {
    "age": ("port", "the age of the queue's first packet"),
    "links": ("port", "the links that this packet has left, this one and the exit included"),
    "wait": ("port", "the time that it has spent at this switch"),
    "length": ("port", "the queue's length"),
    "worst": ("port", "the largest age + links left + place of any packet in the queue"),
    "turn": ("port", "how soon the queue's turn comes in a round robin"),
    "coming": ("neighbours", "the packets of that packet's route that wait at the switch before"),
    "ahead": ("neighbours", "those that wait at the next switch"),
    "surplus": ("neighbours", "the packets that its next port cannot send in this slot"),
}


class Stream(IntEnum):
    """The first part of a seed of bursts, so that nothing is judged on those that it learned from."""

    NETWORK = 1
    LEARNING = 2
    FORECAST = 3
    HELD_OUT = 4


class Scheduler(NamedTuple):
    """`weights` has one for each of the `FEATURES`.

    With `futures`, each slot is planned on so many draws of the traffic to come. A queue whose score is within `margin`
    of the best is served instead if that lowers their mean cost. A burst's cost is its highest latency, a little more
    for each packet near that, and `fairness` times what its two Jain indices lack of 1.
    """

    weights: Weights
    futures: int = 0
    margin: float = 0.0
    fairness: float = 0.0


def weights_of(named: Mapping[str, float]) -> Weights:
    return tuple(float(named.get(name, 0.0)) for name in FEATURES)


def reach_of(name: str) -> int:
    if name not in REACHES:
        raise unknown("reach", name, REACHES)
    return REACHES.index(name)
