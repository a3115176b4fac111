"""A repair, and the streams that carry it out."""

from collections.abc import Mapping
from typing import NamedTuple

from cmape.apps.erasure_repair.pieces import COMBINED, Gap, Pieces, Spans, gaps
from cmape.apps.routing.bookings import Paths

# A tree forwards its bytes in so many slices, so each level of it holds up one slice.
SLICES = 256
# Reed-Solomon codes over bytes have no more blocks.
MOST_BLOCKS = 256
# The most is low enough to catch `megabytes: 128M`.
_LEAST_MEGABYTES, _MOST_MEGABYTES = 1e-6, 1e7


class Job(NamedTuple):
    """`reads` is how many whole blocks a requester fetches when the helpers do not combine them; k at the least.

    A job with a `fault` stands still, since its code or its size makes no sense.
    """

    requester: int
    survivors: tuple[int, ...]
    k: int
    reads: int
    size: int  # in bytes
    received: Pieces = ()
    seed: int = 0
    fault: str = ""

    @property
    def missing(self) -> list[Gap]:
        return gaps(self.received, self.size, self.reads)


class Stream(NamedTuple):
    """One helper's bytes on one path, or COMBINED bytes up a tree: a path from each of k helpers to its parent.

    All its paths move at one rate.
    """

    helper: int
    paths: Paths
    spans: Spans


class Streams(NamedTuple):
    """All that a repair still needs, and how long that takes at the present fair rates."""

    streams: tuple[Stream, ...]
    seconds: float


class Assignment(NamedTuple):
    repair: int
    way: Streams


def fault_of(k: int, m: int, extra: int, megabytes: float) -> str:
    if k < 1 or m < 1 or k + m > MOST_BLOCKS:
        return f"RS({k}, {m}) is no code: k and m are at least 1, and together at most {MOST_BLOCKS}"
    if not _LEAST_MEGABYTES <= megabytes <= _MOST_MEGABYTES:
        return f"megabytes must be from {_LEAST_MEGABYTES:f} to {_MOST_MEGABYTES:,.0f}, not {megabytes:g}"
    return f"extra must be at least 0, not {extra}" if extra < 0 else ""


def delay_of(paths: Paths) -> float:
    """The time that a tree takes to fill, as a share of the time for which it then delivers."""
    if len(paths) == 1:
        return 0.0
    parents = _parents(paths)
    return max([0, *(len(_ancestry(helper, parents)) - 2 for helper in parents)]) / SLICES


def flaw(stream: Stream, job: Job) -> str:
    """Why a stream is of no use to a repair, whatever the network; empty if it is of use."""
    if not stream.spans or not all(0 <= start < end <= job.size for start, end in stream.spans):
        return "its spans must lie within the block"
    if not all(path.nodes and path.nodes[0] in job.survivors for path in stream.paths):
        return "each of its paths must start at a survivor"
    starts, parents = [path.nodes[0] for path in stream.paths], _parents(stream.paths)
    if stream.helper != COMBINED and starts != [stream.helper]:
        return "it must have one path, from its helper"
    if stream.helper == COMBINED and not len(starts) == len(set(starts)) == job.k:
        return f"a tree must have one path from each of {job.k} survivors"
    return "" if all(_ancestry(h, parents)[-1] == job.requester for h in starts) else "it must lead to the requester"


def _parents(paths: Paths) -> dict[int, int]:
    return {path.nodes[0]: path.nodes[-1] for path in paths if path.links}


def _ancestry(helper: int, parents: Mapping[int, int]) -> list[int]:
    """The hosts from a helper up to the root. A cycle is cut short."""
    line = [helper]
    while line[-1] in parents and len(line) <= len(parents):
        line.append(parents[line[-1]])
    return line
