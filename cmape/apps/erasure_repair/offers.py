"""Streams for the repairs in the facts, by each scheme, with the time that they would take."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain
from types import ModuleType
from typing import TYPE_CHECKING

from cmape.apps.erasure_repair.pieces import COMBINED
from cmape.apps.erasure_repair.reading import fabric_of, job_of, live_streams, other_burdens
from cmape.apps.erasure_repair.streams import Assignment, Job, Stream, Streams
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.runbook import require_leisure

if TYPE_CHECKING:
    from cmape.apps.erasure_repair.fabric import Burden, Fabric
    from cmape.apps.erasure_repair.together import Scheme

Offers = tuple[Streams, ...]
MOST = {"trees": 64, "tries": 1000, "passes": 100, "episodes": 10_000}
# Work counts the arcs that searches may visit, about 10^8 a second. A kernel cannot be interrupted, so a search of much
# work begins only with some seconds in hand, and repairs are planned together only up to a limit.
_LONG, _MOST_TOGETHER = 5e6, 3e7


@cache
def schemes() -> ModuleType:
    """Imported at first use, because Numba is slow to load."""
    from cmape.apps.erasure_repair import schemes

    return schemes


def ospf_streams(facts: Facts, repair: int) -> Offers:
    return _offer(facts, repair, lambda fabric, job, _: schemes().ospf(fabric, job))


def ecmp_streams(facts: Facts, repair: int) -> Offers:
    return _offer(facts, repair, lambda fabric, job, _: schemes().ecmp(fabric, job))


def joint_streams(facts: Facts, repair: int, tries: int) -> Offers:
    return _offer(facts, repair, partial(schemes().joint, tries=tries), _effort(tries=tries))


def tree_streams(facts: Facts, repair: int, trees: int, tries: int) -> Offers:
    scheme = partial(schemes().striped, count=trees, tries=tries)
    return _offer(facts, repair, scheme, _effort(trees=trees, tries=tries))


def evened_streams(facts: Facts, repair: int) -> Offers:
    trees = [stream.paths for stream, _ in live_streams(facts, repair) if stream.helper == COMBINED]
    return _offer(facts, repair, partial(schemes().divide, trees=trees), 0)


def learned_streams(facts: Facts, repair: int, episodes: int) -> Offers:
    def train(fabric: Fabric, job: Job, _: object) -> list[Stream]:
        from cmape.apps.erasure_repair.dqn_ec import dqn_ec

        return dqn_ec(fabric, job, episodes)

    return _offer(facts, repair, train, _effort(episodes=episodes) * _LONG)


def joint_together(facts: Facts, group: Sequence[int], tries: int, passes: int) -> tuple[Assignment, ...]:
    scheme = partial(schemes().joint, tries=tries)
    return tuple(_together(facts, group, scheme, _effort(tries=tries, passes=passes), passes))


def trees_together(facts: Facts, group: Sequence[int], trees: int, tries: int, passes: int) -> tuple[Assignment, ...]:
    scheme = partial(schemes().striped, count=trees, tries=tries)
    return tuple(_together(facts, group, scheme, _effort(trees=trees, tries=tries, passes=passes), passes))


def _effort(**counts: int) -> int:
    """How often each helper is searched for."""
    for name, count in counts.items():
        if not 1 <= count <= MOST[name]:
            raise InputError(f"{name} must be from 1 to {MOST[name]:,}, not {count}")
    return math.prod(counts.values())


def _work(facts: Facts, job: Job, effort: float) -> float:
    return effort * job.k * 2 * len(facts["Link"].members)


def _possible(facts: Facts, job: Job) -> bool:
    return not job.fault and job.reads <= len(job.survivors) and bool(facts["Node"]["up"].data[job.requester])


def _offer(facts: Facts, repair: int, scheme: Scheme, effort: float = 1) -> Offers:
    """The scheme's streams, if it has any that end."""
    if not _possible(facts, job := job_of(facts, repair)):
        return ()
    if _work(facts, job, effort) > _LONG:
        require_leisure(facts)
    fabric, others = fabric_of(facts, [job.requester]), other_burdens(facts, [repair])
    return tuple(way for way in _timed(fabric, [scheme(fabric, job, others)], others) if way.seconds < math.inf)


def _together(facts: Facts, group: Sequence[int], scheme: Scheme, effort: int, passes: int) -> Iterator[Assignment]:
    from cmape.apps.erasure_repair.together import arrange

    jobs, work = {}, 0.0
    for repair in group:
        if _possible(facts, job := job_of(facts, repair)):
            if (work := work + _work(facts, job, effort)) > _MOST_TOGETHER:
                break
            jobs[repair] = job
    if len(jobs) > 1:
        fabric, others = fabric_of(facts, [job.requester for job in jobs.values()]), other_burdens(facts, jobs)
        ways = _timed(fabric, arrange(fabric, list(jobs.values()), others, scheme, passes), others)
        yield from (Assignment(repair, way) for repair, way in zip(jobs, ways, strict=True) if way.seconds < math.inf)


def _timed(fabric: Fabric, plans: Sequence[list[Stream]], others: list[Burden]) -> Iterator[Streams]:
    burdens = [fabric.burdens(streams) for streams in plans]
    rates = iter(fabric.rates([*chain.from_iterable(burdens), *others]).tolist())
    for streams, own in zip(plans, burdens, strict=True):
        times = [burden.bits / rate if (rate := next(rates)) else math.inf for burden in own]
        yield Streams(tuple(streams), max(times, default=math.inf))
