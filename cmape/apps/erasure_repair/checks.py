"""Refuses repairs that can never be done."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from cmape.apps.erasure_repair.reading import job_of, unfinished
from cmape.apps.erasure_repair.streams import flaw
from cmape.apps.routing.bookings import Path
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.network.topology import counted

# Reed-Solomon codes over bytes have no more blocks.
MOST_BLOCKS = 256
_LEAST_MEGABYTES, _MOST_MEGABYTES = 1e-6, 1e9


def check(facts: Facts) -> None:
    for repair in unfinished(facts):
        _check(facts, repair)


def check_created(facts: Facts, writes: Sequence[Write]) -> None:
    for write in writes:
        if (write.op, write.type) == ("create", "Repair") and (repair := facts["Repair"].find(write.name)):
            _check(facts, repair)


def _check(facts: Facts, repair: int) -> None:
    if cause := _request(facts, repair) or _route(facts, repair):
        raise InputError(f"Repair {facts['Repair'].names[repair]!r}: {cause}")


def _request(facts: Facts, repair: int) -> str:
    k, m, extra, megabytes, survivors, requester = (
        facts["Repair"][name].data[repair] for name in ("k", "m", "extra", "megabytes", "survivors", "requester")
    )
    if k < 1 or m < 1 or k + m > MOST_BLOCKS:
        return f"RS({k}, {m}) is no code: k and m are at least 1, and together at most {MOST_BLOCKS}"
    if not requester:
        return "it needs a requester"
    if not _LEAST_MEGABYTES <= megabytes <= _MOST_MEGABYTES:
        return f"megabytes must be from {_LEAST_MEGABYTES:f} to {_MOST_MEGABYTES:,.0f}, not {megabytes:g}"
    if twice := [host for host, count in Counter(survivors).items() if count > 1]:
        return (
            f"{facts['Node'].names[twice[0]]} is listed twice among the survivors; a host keeps one block of a stripe"
        )
    if len(survivors) < k:
        return f"too few surviving blocks: RS({k}, {m}) needs {k}, and it lists {counted(len(survivors), 'survivor')}"
    if len(survivors) > k + m:
        return f"RS({k}, {m}) has {k + m} blocks, and it lists {len(survivors)} survivors"
    if not 0 <= extra <= len(survivors) - k:
        return f"extra must be from 0 to {len(survivors) - k}, the survivors beyond k, not {extra}"
    return ""


def _route(facts: Facts, repair: int) -> str:
    for number, stream in enumerate(facts["Repair"]["streams"].data[repair], 1):
        causes = [*(_missing_link(facts, path) for path in stream.paths), flaw(stream, job_of(facts, repair))]
        if cause := next(filter(None, causes), ""):
            return f"stream {number}: {cause}"
    return ""


def _missing_link(facts: Facts, path: Path) -> str:
    links, names = facts["Link"], facts["Node"].names
    if len(path.nodes) != len(path.links) + 1:
        return "a path must have one node more than it has links"
    for link, (tail, head) in zip(path.links, pairwise(path.nodes), strict=True):
        if {links["a"].data[link], links["b"].data[link]} != {tail, head}:
            return f"it goes from {names[tail]} to {names[head]}, and the link {links.names[link]} does not join them"
    return ""
