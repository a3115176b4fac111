"""Where a graph of functions fits. The kernels are imported at first use, because Numba is slow to load."""

from collections.abc import Sequence
from typing import NamedTuple

from cmape.apps.routing.bookings import Path
from cmape.apps.routing.functions import SPACE
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.language.facts import Facts

READS = [*(f"Node.{name}" for name in ("tier", "cpu", "booked_cpu", "held_cpu", "up", "last_seen")), *SPACE]


class Fit(NamedTuple):
    """A host for each function and a path for each link, with the sum of rate times hops; or else what is `short`.

    That is `cpu` or `bandwidth` if the request would fit once others have left. If it would not, it is `hosts` when
    they or their links are too few or too small, `latency`, or `reach` when they are too many hops apart.
    """

    hosts: tuple[int, ...] = ()
    paths: tuple[Path, ...] = ()
    carried: float = 0.0
    short: str = ""
    reason: str = ""


def place(
    facts: Facts,
    functions: Sequence[VirtualNode],
    links: Sequence[VirtualLink],
    most_hops: int,
    slice: int = 0,
    despite_drains: bool = False,
    without: Sequence[int] = (),
    ranked: bool = False,
) -> Fit:
    """A placement with few hops on lightly used hosts, or with `ranked` on the hosts that have the most to spare.

    What `slice` and those in `without` have booked counts as free, and `slice` keeps what hosts it can. With
    `despite_drains` it may keep drained ones, and paths may cross drained nodes.
    """
    from cmape.apps.slicing.bench import MOST_HOPS, bench_of
    from cmape.apps.slicing.fitting import Fitting
    from cmape.apps.slicing.kernels import embedding, ranking, shapes

    shape = shapes.shape_of(tuple(functions), tuple(links), ranked)
    fitting = Fitting(bench_of(facts, len(functions), len(links)), shape, max(0, min(most_hops, MOST_HOPS)))
    fitting.look(facts, slice, without, despite_drains)
    if (carried := fitting.attempt(ranking.embed_ranked if ranked else embedding.embed)) >= 0:
        return Fit(*fitting.answer(), carried)
    short, reason = fitting.shortage(functions)
    return Fit(short=short, reason=reason)
