"""Takes back the moves that a routing can do without."""

import numpy as np

from cmape.network.compiled import kernel, step
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Bools, Routing

_PASSES = 4


def undo(new: Routing, old: Routing, rate: Floats, spare: Floats, installed: Bools) -> tuple[Routing, Bools]:
    """The routing with flows back on their old paths where arcs have that much to `spare`, and which still differ.

    The flows whose old paths are `installed` go first, the largest first.
    """
    moved = moved_share(old, new) > 0
    flows = np.flatnonzero(moved)
    flows = flows[np.argsort(-rate[flows], kind="stable")]
    spare, change = spare.copy(), np.zeros(len(spare))
    for group in (flows[installed[flows]], flows):
        _restore(new, old, group, rate, spare, change, moved)
    return new.where(moved, old), moved


def moved_share(old: Routing, new: Routing) -> Floats:
    """By flow, the part of its traffic that leaves the path that it was on."""
    moved = np.zeros(len(old.first) - 1)
    _compare(old, new, moved)
    return moved


@kernel
def _compare(old: Routing, new: Routing, moved: Floats) -> None:
    for flow in range(len(moved)):
        for path in range(old.first[flow], old.first[flow + 1]):
            left = old.share[path]
            for twin in range(new.first[flow], new.first[flow + 1]):
                left -= new.share[twin] if _same(old, path, new, twin) else 0.0
            moved[flow] += max(left, 0.0)


@step
def _same(one: Routing, path: int, other: Routing, twin: int) -> bool:
    length = one.start[path + 1] - one.start[path]
    if length != other.start[twin + 1] - other.start[twin]:
        return False
    hop = 0
    while hop < length and one.arcs[one.start[path] + hop] == other.arcs[other.start[twin] + hop]:
        hop += 1
    return bool(hop == length)


@kernel
def _restore(
    new: Routing, old: Routing, flows: Ints, rate: Floats, spare: Floats, change: Floats, moved: Bools
) -> None:
    for _ in range(_PASSES):
        restored = 0
        for flow in flows:
            if not moved[flow]:
                continue
            _add(old, flow, rate[flow], change)
            _add(new, flow, -rate[flow], change)
            fits = True
            for entry in range(old.start[old.first[flow]], old.start[old.first[flow + 1]]):
                fits &= change[old.arcs[entry]] <= max(spare[old.arcs[entry]], 1e-12 * rate[flow])
            for routing in (old, new):
                for entry in range(routing.start[routing.first[flow]], routing.start[routing.first[flow + 1]]):
                    spare[routing.arcs[entry]] -= change[routing.arcs[entry]] * fits
                    change[routing.arcs[entry]] = 0.0
            moved[flow] = not fits
            restored += fits
        if not restored:
            break


@step
def _add(routing: Routing, flow: int, rate: float, change: Floats) -> None:
    for path in range(routing.first[flow], routing.first[flow + 1]):
        for entry in range(routing.start[path], routing.start[path + 1]):
            change[routing.arcs[entry]] += rate * routing.share[path]
