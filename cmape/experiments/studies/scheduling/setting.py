"""The scenarios of Kwon et al. (2023), their published figures, and how their learner is trained on each."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from cmape.apps.scheduling.wiring import Fabric, Port, Route

CHAIN, TREE, SWITCH, RANDOM_TREE, GRID = "T1 chain", "T2 tree", "T3 one switch", "T2r random tree", "T4r grid"
# By the paper's name, the Scheduler of the shipped domain.
BASELINES = {"FIFO": "fifo", "RR": "rr", "NAT-HA": "nat-ha", "MED-HA": "med-ha"}
SARL, MARL = "SARL", "MARL"
LATENCY, JAIN_ALL, JAIN_MAX = "maximum latency, slots", "Jain index, all packets", "Jain index, flows' maxima"
# Episodes are played this many at a time, so that one pass through a network chooses for them all.
TOGETHER = 25


def _packet(switches: str, ingress: int, slot: int, age: int = 0) -> Route:
    return Route(tuple(Port(*hop) for hop in pairwise([*switches, None])), ingress, 1.0, slot, 1, age)


def _timetable(routes: str, slots: Sequence[int]) -> Fabric:
    return Fabric.of([_packet(way, number, slots[number]) for number, way in enumerate(routes.split())])


FIXED = {
    CHAIN: _timetable("01234 01 12 23 34", (0, 0, 1, 2, 3)),
    TREE: _timetable("0245 0245 1345 1345 245 345", (0, 0, 0, 0, 1, 1)),
    SWITCH: Fabric.of([_packet("0", 0, 0, age=1), _packet("0", 0, 1, age=7), _packet("0", 1, 0, age=3)]),
}
# The shipped Scenario of each.
RANDOM = {RANDOM_TREE: "scheduling-tree", GRID: "scheduling"}

# The paper's tables 10 to 14, for its four baselines, SARL and MARL.
_PUBLISHED: Mapping[tuple[str, str], Sequence[float | None]] = {
    (CHAIN, LATENCY): (5.9375, 5.9375, 5.5, 5, 5, 5),
    (TREE, LATENCY): (9, 9, 8, 8, 8, 8),
    (SWITCH, LATENCY): (9, 9, 9, 9, 8, 8),
    (RANDOM_TREE, LATENCY): (43.711, 44.13, 43.281, 43.27, 43.279, 43.274),
    (RANDOM_TREE, JAIN_ALL): (0.7946, 0.7775, 0.8, 0.798, 0.7985, 0.7981),
    (RANDOM_TREE, JAIN_MAX): (0.9922, 0.9499, 0.9968, 0.997, 0.9977, 0.9974),
    (GRID, LATENCY): (11.134, 10.481, 10.173, 9.433, None, 9.423),
    (GRID, JAIN_ALL): (0.911, 0.9089, 0.9138, 0.9539, None, 0.9501),
    (GRID, JAIN_MAX): (0.9596, 0.9579, 0.9622, 0.9891, None, 0.9857),
}


def published(setting: str, metric: str, method: str) -> float | None:
    return dict(zip([*BASELINES, SARL, MARL], _PUBLISHED.get((setting, metric), ()), strict=False)).get(method)


class Course(NamedTuple):
    """The first `random` episodes only fill the replay memory. Then epsilon is multiplied by `decay` in each."""

    hidden: Sequence[int]
    episodes: int
    decay: float
    updates: int  # gradient steps for each episode
    repeats: int
    random: int = 500
    target_every: int = 500


def courses(quick: bool) -> dict[tuple[str, str], Course]:
    """By scenario and learner, the longest first. The grid has too many joint actions for SARL."""
    full = {
        (GRID, MARL): Course((256, 256), 10_000, 0.9992, 1, 1),
        (RANDOM_TREE, SARL): Course((256, 256, 256), 10_000, 0.9992, 1, 1),
        (RANDOM_TREE, MARL): Course((64, 64), 10_000, 0.9992, 1, 1),
        **{(name, learner): Course((64, 64), 3000, 0.997, 4, 3) for name in FIXED for learner in (MARL, SARL)},
    }
    return dict.fromkeys(full, Course((16, 16), 2 * TOGETHER, 0.9, 1, 1, TOGETHER, 10)) if quick else full
