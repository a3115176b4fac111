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
    moved = differing(new, old)
    flows = np.flatnonzero(moved)
    flows = flows[np.argsort(-rate[flows], kind="stable")]
    spare, change = spare.copy(), np.zeros(len(spare))
    for group in (flows[installed[flows]], flows):
        _restore(new, old, group, rate, spare, change, moved)
    return new.where(moved, old), moved


def differing(one: Routing, other: Routing) -> Bools:
    """By flow, whether its paths or their shares differ."""
    differs = np.zeros(len(one.first) - 1, np.bool_)
    _compare(one, other, differs)
    return differs


@kernel
def _compare(one: Routing, other: Routing, differs: Bools) -> None:
    for flow in range(len(differs)):
        matched = 0
        for path in range(one.first[flow], one.first[flow + 1]):
            for twin in range(other.first[flow], other.first[flow + 1]):
                if _same(one, path, other, twin):
                    matched += 1
                    break
        differs[flow] = (
            not matched == one.first[flow + 1] - one.first[flow] == other.first[flow + 1] - other.first[flow]
        )


@step
def _same(one: Routing, path: int, other: Routing, twin: int) -> bool:
    length = one.start[path + 1] - one.start[path]
    if one.share[path] != other.share[twin] or length != other.start[twin + 1] - other.start[twin]:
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
