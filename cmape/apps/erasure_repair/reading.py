"""Repairs and their network, read from the facts."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING
from zlib import crc32

import numpy as np

from cmape.apps.erasure_repair.pieces import length, outstanding
from cmape.apps.erasure_repair.streams import Job, Stream, fault_of, flaw
from cmape.apps.routing.bookings import legs_of
from cmape.apps.routing.model import traffic
from cmape.apps.routing.room import both_ways, graph_of
from cmape.language.facts import Facts
from cmape.network.topology import HIGHEST_WEIGHT

if TYPE_CHECKING:
    from cmape.apps.erasure_repair.fabric import Burden, Fabric
    from cmape.network.paths import Ints

# What a job is made from.
JOB = "requester", "survivors", "k", "m", "extra", "megabytes", "received"


def job_of(facts: Facts, repair: int) -> Job:
    repairs = facts["Repair"]
    requester, survivors, k, m, extra, megabytes, received = (repairs[name].data[repair] for name in JOB)
    seed, fault = crc32(repairs.names[repair].encode()), fault_of(k, m, extra, megabytes)
    size = 0 if fault else round(megabytes * 1e6)
    return Job(requester, tuple(dict.fromkeys(survivors)), k, k + extra, size, received, seed, fault)


def unfinished(facts: Facts) -> list[int]:
    repairs = facts["Repair"]
    return np.flatnonzero(repairs.exists.array & ~repairs["done"].array).tolist()


def fabric_of(facts: Facts, requesters: Sequence[int] = ()) -> Fabric:
    """Repairs take only what other traffic leaves. Of drained nodes, only `requesters` receive."""
    from cmape.apps.erasure_repair.fabric import Fabric

    links, graph = facts["Link"], graph_of(facts)
    alive = links["alive"].array
    room = links["capacity"].array.repeat(2) - traffic(facts)[1] - both_ways(facts, "background")
    usable = (alive & ~links["silent"].array & ~links["drained"].array).repeat(2)
    welcome = ~facts["Node"]["drained"].array[graph.head] | np.isin(graph.head, requesters)
    weight = links["weight"].array.clip(1, HIGHEST_WEIGHT).astype(np.float64)
    return Fabric(graph, np.where(alive.repeat(2) & (room >= 1), room, 0.0), usable & welcome, weight)


def passable(facts: Facts, streams: tuple[Stream, ...]) -> bool:
    return all(len(legs_of(facts, stream.paths, 0.0)) == len(stream.paths) for stream in streams)


def live_streams(facts: Facts, repair: int) -> list[tuple[Stream, Ints]]:
    """Those that can deliver, with their arcs."""
    repairs, links = facts["Repair"], facts["Link"]
    streams = repairs["streams"].data[repair]
    wiring = links["a"].version, links["b"].version, links["up"].version, facts["Node"]["up"].version
    key = streams, [repairs[name].data[repair] for name in JOB if name != "received"], wiring
    known: dict[int, tuple[object, list[tuple[Stream, Ints]]]] = facts.cache.setdefault("erasure-repair.streams", {})
    if known.get(repair, (None,))[0] != key:
        known[repair] = key, list(_traced(facts, job_of(facts, repair), streams))
    return known[repair][1]


def _traced(facts: Facts, job: Job, streams: tuple[Stream, ...]) -> Iterator[tuple[Stream, Ints]]:
    for stream in streams:
        if not flaw(stream, job) and len(legs := legs_of(facts, stream.paths, 0.0)) == len(stream.paths):
            yield stream, np.array([arc for leg in legs for arc in leg.arcs], np.int64)


def other_burdens(facts: Facts, own: Container[int]) -> list[Burden]:
    """What the other repairs have still to send."""
    return [burden for other in unfinished(facts) if other not in own for burden in _burdens(facts, other)]


def _burdens(facts: Facts, repair: int) -> list[Burden]:
    """They are kept, since every plan for another repair asks for them."""
    streams, received = live_streams(facts, repair), facts["Repair"]["received"].data[repair]
    known: dict[int, tuple[object, object, list[Burden]]] = facts.cache.setdefault("erasure-repair.burdens", {})
    if repair not in known or known[repair][0] is not streams or known[repair][1] != received:
        from cmape.apps.erasure_repair.fabric import Burden

        left = [(arcs, length(outstanding(stream.helper, stream.spans, received))) for stream, arcs in streams]
        known[repair] = streams, received, [Burden(arcs, 8.0 * count) for arcs, count in left if count]
    return known[repair][2]
