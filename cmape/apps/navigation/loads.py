"""What a switch sees of its ports, and the rate that a new flow gets on them. Arrays are by arc."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.apps.routing.room import Floats, both_ways
from cmape.language.facts import Facts

Ints = NDArray[np.int64]
# Fortz and Thorup's bands of utilisation, by their lower edges.
EDGES = np.array([0.0, 1 / 3, 2 / 3, 0.9, 1.0, 1.1])
BANDS = len(EDGES)
DEAD = BANDS
# The share of a full link that a new flow still wins.
LEAST_SHARE = 0.01


class Load(NamedTuple):
    band: Ints
    free: Floats


def left(capacity: Floats, utilisation: Floats) -> Floats:
    return capacity * np.maximum(1 - utilisation, LEAST_SHARE)


def passable(facts: Facts) -> NDArray[np.bool_]:
    """By link."""
    links = facts["Link"]
    open: NDArray[np.bool_] = links.exists.array & links["alive"].array & (links["capacity"].array > 0)
    return open


def load_of(facts: Facts) -> Load:
    links = facts["Link"]
    capacity = links["capacity"].array.repeat(2)
    used = both_ways(facts, "booked") / np.maximum(capacity, 1.0)
    if facts["Flow"]["igp"].array.any():
        # Such flows book nothing, and a link's utilisation is known for its busier way only.
        used = np.maximum(used, links["utilisation"].array.repeat(2))
    band = np.where(passable(facts).repeat(2), EDGES.searchsorted(used, "right") - 1, DEAD)
    return Load(band, left(capacity, used))
