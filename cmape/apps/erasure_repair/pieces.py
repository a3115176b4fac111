"""Which bytes of a lost block are rebuilt, and which are still missing.

Under a Reed-Solomon code, a byte is rebuilt from the bytes at its offset in any k surviving blocks, or from their
weighted sum if the helpers work that out on the way.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

# In place of a helper: the sum over k of them.
COMBINED = 0


class Span(NamedTuple):
    start: int
    end: int


class Piece(NamedTuple):
    """Bytes at the requester."""

    helper: int
    start: int
    end: int


class Gap(NamedTuple):
    """Bytes that are not yet rebuilt, and the helpers whose own have arrived."""

    span: Span
    heard: frozenset[int]


Spans = tuple[Span, ...]
Pieces = tuple[Piece, ...]


def length(spans: Iterable[Span | Piece]) -> int:
    return sum([span.end - span.start for span in spans])


def pieces_of(helper: int, spans: Iterable[Span]) -> list[Piece]:
    return [Piece(helper, *span) for span in spans]


def merged(pieces: Iterable[Piece]) -> Pieces:
    """In order, with those of one helper joined where they touch."""
    joined: list[Piece] = []
    for piece in sorted(pieces):
        if joined and joined[-1].helper == piece.helper and piece.start <= joined[-1].end:
            joined[-1] = Piece(piece.helper, joined[-1].start, max(joined[-1].end, piece.end))
        else:
            joined.append(piece)
    return tuple(joined)


def part(spans: Iterable[Span], first: int, last: int) -> Spans:
    """From the `first` up to the `last` of the bytes in some spans."""
    taken = []
    for start, end in spans:
        if (low := start + max(first, 0)) < (high := min(end, start + last)):
            taken.append(Span(low, high))
        first, last = first - (end - start), last - (end - start)
    return tuple(taken)


def outstanding(helper: int, spans: Spans, received: Pieces) -> Spans:
    """Those of these bytes of a helper that have not arrived. The pieces are in order."""
    own, left = [piece for piece in received if piece.helper == helper], []
    for start, end in spans:
        for _, low, high in own:
            if low < end and start < high:
                left.append(Span(start, low))
                start = high
        left.append(Span(start, end))
    return tuple([span for span in left if span.start < span.end])


def gaps(received: Sequence[Piece], size: int, reads: int) -> list[Gap]:
    """Where a block of `size` bytes has neither the sum nor `reads` helpers' own bytes."""
    found = []
    for start, end in pairwise(sorted({0, size, *(min(edge, size) for piece in received for edge in piece[1:])})):
        heard = frozenset([helper for helper, low, high in received if low <= start < high])
        if COMBINED not in heard and len(heard) < reads:
            found.append(Gap(Span(start, end), heard))
    return found


def spans_of(missing: Iterable[Gap]) -> Spans:
    return tuple(Span(*piece[1:]) for piece in merged(pieces_of(COMBINED, (gap.span for gap in missing))))


def shortfall(missing: Iterable[Gap], helpers: Iterable[int], reads: int) -> int:
    """How many more helpers it takes to close the gaps, of those that have sent nothing."""
    chosen = set(helpers)
    return max([0, *(reads - len(gap.heard | chosen) for gap in missing)])


def assign(missing: Sequence[Gap], helpers: Iterable[int], reads: int) -> dict[int, Spans]:
    """What each helper is to send. Nobody sends a byte twice, or one that those before it make needless."""
    asked = {}
    for helper in helpers:
        if spans := spans_of(gap for gap in missing if helper not in gap.heard):
            asked[helper] = spans
        missing = [Gap(span, more) for span, heard in missing if len(more := heard | {helper}) < reads]
    return asked
