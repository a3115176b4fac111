"""Shares a budget among the probes."""

import math
from collections.abc import Sequence
from heapq import heapify, heappop, heappush

from cmape.apps.probing.types import Pace
from cmape.language.facts import Facts
from cmape.language.vocabulary import Function
from cmape.monitor.pacing import SHORTEST


def paces(facts: Facts, entries_a_second: float, intervals: Sequence[float]) -> tuple[Pace, ...]:
    """All begin at the longest interval. Then, while one fits, the step that removes most error for its cost is taken.

    A reading of a random walk is off by its rate, times its volatility, times the root of the interval.
    """
    if min(intervals, default=0) < SHORTEST:
        raise ValueError(f"it needs intervals of at least {SHORTEST:g}s")
    probes, ladder = facts["Probe"], sorted(set(intervals), reverse=True)
    entries, rate, volatility = (probes[name].data for name in ("entries", "rate", "volatility"))
    rungs = dict.fromkeys(probes.members, 0)
    left = entries_a_second - sum(entries[probe] for probe in rungs) / ladder[0]

    def step(probe: int) -> tuple[float, float, int]:
        slow, fast = ladder[rungs[probe]], ladder[rungs[probe] + 1]
        cost = entries[probe] * (1 / fast - 1 / slow)
        gain = rate[probe] * volatility[probe] * (math.sqrt(slow) - math.sqrt(fast))
        return -gain / cost, cost, probe

    steps = [step(probe) for probe in rungs if entries[probe] > 0 and len(ladder) > 1]
    heapify(steps)
    while steps:
        _, cost, probe = heappop(steps)
        if cost <= left:
            left -= cost
            rungs[probe] += 1
            if rungs[probe] + 1 < len(ladder):
                heappush(steps, step(probe))
    return tuple(Pace(probe, ladder[rung]) for probe, rung in rungs.items())


FUNCTIONS = [
    Function(
        "paces",
        {"entries_a_second": "float", "intervals": "list[duration]"},
        "list[Pace]",
        paces,
        ["Probe", "Probe.entries", "Probe.rate", "Probe.volatility"],
        "one of these intervals for each probe, for the least error within so many entries a second",
    )
]
