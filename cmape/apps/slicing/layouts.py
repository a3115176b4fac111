"""The placements that the domain's methods choose from."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cmape.apps.slicing.bids import bids
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.placing import Fit, place
from cmape.apps.slicing.templates import flaws
from cmape.apps.slicing.wiring import Placement, flows_of, wired
from cmape.language.facts import Facts

Functions = Sequence[VirtualNode]
Links = Sequence[VirtualLink]
# The shortages that end when other slices do.
PASSING = ("cpu", "bandwidth")


@lru_cache(maxsize=1024)
def _flaw(functions: Functions, links: Links) -> str:
    return next(flaws(functions, links), "")


def fit_of(facts: Facts, slice: int, functions: Functions, links: Links, most_hops: int, **options: Any) -> Fit:
    """`place` for any graph that a domain may pass."""
    if flaw := _flaw(functions, links):
        return Fit(short="template", reason=f"its template {flaw}")
    return place(facts, functions, links, most_hops, slice, **options)


def _placements(facts: Facts, slice: int, links: Links, fit: Fit) -> tuple[Placement, ...]:
    return () if fit.short else (wired(facts, slice, links, fit.hosts, fit.paths),)


def hop_aware(facts: Facts, slice: int, functions: Functions, links: Links, most_hops: int) -> tuple[Placement, ...]:
    """Hosts with few hops between them and low utilisation. A placed slice keeps what hosts it can."""
    return _placements(facts, slice, links, fit_of(facts, slice, functions, links, most_hops))


def despite_drains(
    facts: Facts, slice: int, functions: Functions, links: Links, most_hops: int
) -> tuple[Placement, ...]:
    """As `hop_aware`, but the slice may stay on its drained hosts, and its paths may cross drained nodes."""
    return _placements(facts, slice, links, fit_of(facts, slice, functions, links, most_hops, despite_drains=True))


def as_placed(facts: Facts, slice: int) -> Placement:
    """What a slice carries is taken from its flows if that was not recorded when it was placed."""
    slices, rate, paths = facts["Slice"], facts["Flow"]["rate"].data, facts["Flow"]["paths"].data
    sent = sum(rate[flow] * path.share * len(path.links) for flow in flows_of(facts, slice) for path in paths[flow])
    return Placement(slices["hosts"].data[slice], (), slices["carried"].data[slice] or float(sent))


def ranked(facts: Facts, slice: int, functions: Functions, links: Links, most_hops: int) -> tuple[Placement, ...]:
    """SARA's embedding (Villota-Jacome et al., 2022): hosts by free CPU times the free bandwidth of their links."""
    return _placements(facts, slice, links, fit_of(facts, slice, functions, links, most_hops, ranked=True))


def _misfit(facts: Facts, slice: int, functions: Functions, links: Links) -> Fit:
    most_hops = next((bid.most_hops for bid in bids(facts, slice)), len(facts["Node"].members))
    return fit_of(facts, slice, functions, links, most_hops)


def shortage(facts: Facts, slice: int, functions: Functions, links: Links) -> str:
    return _misfit(facts, slice, functions, links).reason


def crowded_out(facts: Facts, slice: int, functions: Functions, links: Links) -> bool:
    return _misfit(facts, slice, functions, links).short in PASSING
