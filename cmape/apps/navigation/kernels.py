"""Walking a flow through a tree of routes, tallying what it met, and planning the switches' choices from the tallies.

A step is a route's beginning, so no choice can lead to a switch twice. Step 0 is the source. A step comes before its
children. A port's grade says how little room its band leaves, and a flow's grade is the worst that it has crossed.
The header holds the step and the grade. `onward[step, grade]` is the expected time of a flow that takes that step, less
the delays before it, and a switch takes the live port for which it is least.
"""

import math
from typing import NamedTuple

from cmape.apps.navigation.loads import BANDS, DEAD, Ints, Load
from cmape.apps.routing.room import Floats
from cmape.network.compiled import kernel, step


class Tree(NamedTuple):
    """By step."""

    children: Ints  # they are range(children[step], children[step + 1])
    arc: Ints
    turn: Ints  # the row of its sightings, which steps share if their last two arcs are the same
    grade: Ints  # [step, band]
    idle: Ints  # a flow's grade there on an idle network
    delay: Floats
    pace: Floats  # seconds for a bit, up to there on an idle network


class Tallies(NamedTuple):
    seen: Floats  # [turn, slowed, band]
    timed: Floats  # flows, by grade
    pace: Floats  # their mean seconds for a bit


@step
def _estimate(seen: Floats, optimism: float, odds: Floats) -> None:
    """A port's chance of each band. Imaginary idle readings keep a few unlucky flows from closing a route for good."""
    total = 0.0
    for band in range(BANDS):
        total += seen[band]
    imagined = optimism * (1 + math.sqrt(total)) + 1e-12
    for band in range(BANDS):
        odds[band] = seen[band] / (total + imagined)
    odds[0] += imagined / (total + imagined)


@kernel
def value(
    tree: Tree, tallies: Tallies, bits: float, optimism: float, guide: Floats, onward: Floats, odds: Floats
) -> float:
    """The expected completion time when switches choose by `guide`, with `onward` filled in.

    Given the same array for both, it plans the best choices. `odds[step, band]` is scratch space.
    """
    for at in range(len(tree.arc) - 1, -1, -1):
        first, end, pace = tree.children[at], tree.children[at + 1], tree.pace[at]
        for grade in range(len(tallies.pace)):
            pace = max(pace, tallies.pace[grade])
            if grade == 0 or grade == tree.idle[at] + 1:
                for child in range(first, end):
                    _estimate(tallies.seen[tree.turn[child], min(grade, 1)], optimism, odds[child])
            expected = bits * pace if first == end else 0.0
            for child in range(first, end):
                for band in range(BANDS):
                    if odds[child, band] > 0:
                        worst = max(grade, tree.grade[child, band])
                        wins = _unbeaten(tree, guide, odds, at, grade, child, guide[child, worst])
                        expected += odds[child, band] * wins * onward[child, worst]
            onward[at, grade] = tree.delay[at] + expected
    return float(onward[0, 0])


@step
def _unbeaten(tree: Tree, guide: Floats, odds: Floats, at: int, grade: int, child: int, time: float) -> float:
    """The chance that no other port looks quicker than this one's time. Ties go to the first."""
    chance = 1.0
    for other in range(tree.children[at], tree.children[at + 1]):
        if other != child:
            loses = 0.0
            for band in range(BANDS):
                rival = guide[other, max(grade, tree.grade[other, band])]
                if rival > time or (rival == time and other > child):
                    loses += odds[other, band]
            chance *= loses
    return chance


@kernel
def walk(tree: Tree, onward: Floats, load: Load, bits: float, trail: Ints) -> tuple[int, float]:
    """How many hops a flow makes, and its completion time: inf if it is dropped. `trail` gets its steps, from 0."""
    at, grade, hops, delay, rate = 0, 0, 0, 0.0, math.inf
    trail[0] = 0
    while tree.children[at] < tree.children[at + 1]:
        best, least = -1, math.inf
        for child in range(tree.children[at], tree.children[at + 1]):
            band = load.band[tree.arc[child]]
            time = math.inf if band == DEAD else onward[child, max(grade, tree.grade[child, band])]
            if time < least:
                best, least = child, time
        if best < 0:
            return hops, math.inf
        at, hops = best, hops + 1
        trail[hops], grade = at, max(grade, tree.grade[at, load.band[tree.arc[at]]])
        delay, rate = delay + tree.delay[at], min(rate, load.free[tree.arc[at]])
    return hops, delay + bits / rate if hops else math.inf


@kernel
def tally(
    tree: Tree, tallies: Tallies, load: Load, trail: Ints, hops: int, seconds: float, bits: float, memory: float
) -> None:
    """Fades the tallies, and adds what a flow saw and how long it took."""
    seen, grade, kept = tallies.seen, 0, 1 - 1 / memory
    for turn in range(len(seen)):
        for slowed in range(2):
            for band in range(BANDS):
                seen[turn, slowed, band] *= kept
    for hop in range(hops + 1):
        at = trail[hop]
        if hop:
            grade, seconds = max(grade, tree.grade[at, load.band[tree.arc[at]]]), seconds - tree.delay[at]
        for child in range(tree.children[at], tree.children[at + 1]):
            band = load.band[tree.arc[child]]
            if band != DEAD:
                seen[tree.turn[child], 1 if grade > tree.idle[at] else 0, band] += 1
    if seconds < math.inf:
        tallies.timed[grade] = min(tallies.timed[grade] + 1, memory)
        tallies.pace[grade] += (seconds / bits - tallies.pace[grade]) / tallies.timed[grade]
