"""Fabrics and schedulers that the tests and the benchmark share."""

from itertools import pairwise

from cmape.apps.scheduling.schedulers import Scheduler, weights_of
from cmape.apps.scheduling.wiring import Fabric, Port, Route
from tests.apps.scheduling.plain import WEIGHTS

RULES = {name: Scheduler(weights_of(weights)) for name, weights in WEIGHTS.items()}
PLANNER = RULES["least-slack"]._replace(futures=8, margin=2.1)


def ports_of(switches):
    return tuple(Port(*hop) for hop in pairwise([*switches, None]))


def bursty(ways):
    """Each way has 10 packets in 20 slots."""
    return Fabric.of([Route(ports_of(way), number, 10.0, 0, 20) for number, way in enumerate(ways)])


GRID = bursty(["12569", "412", "478", "78563", "32547", "632", "698", "98541"])
TREE = bursty(["0245", "0245", "1345", "1345", "245", "345"])
