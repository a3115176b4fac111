"""The CPU that slices have booked on their hosts, kept up on every write."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from cmape.apps.routing.bookings import keep
from cmape.language.facts import Facts
from cmape.language.vocabulary import Trigger

# CPU is booked in multiples of 2 ** -10, which floating point adds exactly.
_GRAINS = 1024


class VirtualNode(NamedTuple):
    """Those with the same `apart` need distinct hosts, unless it is empty. A `fixed` one is never sized."""

    name: str
    tier: str
    cpu: float
    apart: str = "all"
    fixed: bool = False


class VirtualLink(NamedTuple):
    source: str
    target: str
    rate: float
    max_delay: float = math.inf


def cpu_of(function: VirtualNode) -> float:
    return max(0, round(function.cpu * _GRAINS)) / _GRAINS


def booked_by(facts: Facts, slice: int) -> Iterable[tuple[int, float]]:
    """Each host of a slice, with the CPU booked there."""
    slices = facts["Slice"]
    return zip(slices["_hosts"].data[slice], slices["_cpu"].data[slice], strict=True)


def _rebook(facts: Facts, slice: int, _: Any) -> None:
    """A slice that has lost a host from its list books nothing until it is placed again."""
    slices, nodes = facts["Slice"], facts["Node"]
    hosts, functions = slices["hosts"].data[slice], slices["functions"].data[slice]
    if len(hosts) != len(functions):
        hosts = functions = ()
    if not (hosts or slices["_hosts"].data[slice]):
        return
    amounts = tuple(map(cpu_of, functions))
    for sign, bookings in ((-1, booked_by(facts, slice)), (1, zip(hosts, amounts, strict=True))):
        for host, cpu in bookings:
            nodes["booked_cpu"].write(host, nodes["booked_cpu"].data[host] + sign * cpu)
            nodes["hosted"].write(host, nodes["hosted"].data[host] + sign)
    slices["_hosts"].write(slice, hosts)
    slices["_cpu"].write(slice, amounts)


def _count_remote_links(facts: Facts, slice: int, _: Any) -> None:
    slices = facts.tables["Slice"].columns
    hosts, links = slices["hosts"].data[slice], slices["links"].data[slice]
    if len(set(hosts)) < len(hosts):
        at = {function.name: host for function, host in zip(slices["functions"].data[slice], hosts, strict=False)}
        links = [link for link in links if at.get(link.source) != at.get(link.target)]
    keep(slices["remote_links"], slice, len(links))


TRIGGERS = [
    Trigger(["Slice.hosts", "Slice.functions"], _rebook),
    Trigger(["Slice.hosts", "Slice.functions", "Slice.links"], _count_remote_links),
]
