"""Refuses repairs that can never be done."""

from collections import Counter
from collections.abc import Sequence

from cmape.apps.erasure_repair.reading import job_of, unfinished
from cmape.apps.erasure_repair.streams import flaw
from cmape.apps.routing.bookings import missing_link
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.network.units import counted


def check(facts: Facts) -> None:
    for repair in unfinished(facts):
        _check(facts, repair)


def check_created(facts: Facts, writes: Sequence[Write]) -> None:
    for write in writes:
        if (write.op, write.type) == ("create", "Repair") and (repair := facts["Repair"].find(write.name)):
            _check(facts, repair)


def _check(facts: Facts, repair: int) -> None:
    if cause := job_of(facts, repair).fault or _request(facts, repair) or _route(facts, repair):
        raise InputError(f"Repair {facts['Repair'].names[repair]!r}: {cause}")


def _request(facts: Facts, repair: int) -> str:
    k, m, extra, survivors = (facts["Repair"][name].data[repair] for name in ("k", "m", "extra", "survivors"))
    if not facts["Repair"]["requester"].data[repair]:
        return "it needs a requester"
    if twice := [host for host, count in Counter(survivors).items() if count > 1]:
        return (
            f"{facts['Node'].names[twice[0]]} is listed twice among the survivors; a host keeps one block of a stripe"
        )
    if len(survivors) < k:
        return f"too few surviving blocks: RS({k}, {m}) needs {k}, and it lists {counted(len(survivors), 'survivor')}"
    if len(survivors) > k + m:
        return f"RS({k}, {m}) has {k + m} blocks, and it lists {len(survivors)} survivors"
    if extra > len(survivors) - k:
        return f"extra must be from 0 to {len(survivors) - k}, the survivors beyond k, not {extra}"
    return ""


def _route(facts: Facts, repair: int) -> str:
    for number, stream in enumerate(facts["Repair"]["streams"].data[repair], 1):
        causes = [*(missing_link(facts, path) for path in stream.paths), flaw(stream, job_of(facts, repair))]
        if cause := next(filter(None, causes), ""):
            return f"stream {number}: {cause}"
    return ""
