"""The CPU that is left, and what is short when a slice does not fit."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.apps.routing.room import Floats
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode, booked_by, cpu_of
from cmape.language.facts import Facts

Mask = NDArray[np.bool_]


def in_tier(facts: Facts, tier: str) -> Mask:
    column = facts["Node"]["tier"]
    if facts.cache.get("slicing.tiers", (None,))[0] != column.data:
        facts.cache["slicing.tiers"] = list(column.data), {}
    masks: dict[str, Mask] = facts.cache["slicing.tiers"][1]
    if tier not in masks:
        masks[tier] = np.array([each == tier for each in column.data])
    return masks[tier]


class Hosts(NamedTuple):
    """By node id. `free` is -1 where nothing may be placed, and includes what the slice itself has booked."""

    free: Floats
    cpu: Floats

    @classmethod
    def for_slice(cls, facts: Facts, slice: int, may_stay: bool = False) -> "Hosts":
        """With `may_stay`, the slice's own hosts count even if they are drained."""
        nodes = facts.tables["Node"].columns
        free = nodes["cpu"].array - nodes["booked_cpu"].array - nodes["held_cpu"].array
        welcome = ~nodes["drained"].array
        for host, cpu in booked_by(facts, slice):
            free[host] += cpu
            welcome[host] |= may_stay
        usable = nodes["up"].array & welcome & np.isinf(nodes["last_seen"].array)
        return cls(np.where(usable, free, -1.0), nodes["cpu"].array)


def can_host(facts: Facts, slice: int, functions: Sequence[VirtualNode], hosts: Sequence[int]) -> bool:
    free, tier = Hosts.for_slice(facts, slice, may_stay=True).free, facts["Node"]["tier"].data
    return len(set(hosts)) == len(hosts) == len(functions) and all(
        tier[host] == function.tier and free[host] >= cpu_of(function)
        for host, function in zip(hosts, functions, strict=True)
    )


def cpu_share(facts: Facts, tier: str) -> float:
    nodes = facts["Node"]
    pool = in_tier(facts, tier) & nodes["up"].array
    total = float(nodes["cpu"].array @ pool)
    return float(nodes["booked_cpu"].array @ pool) / total if total else 1.0


def shortage(facts: Facts, slice: int, functions: Sequence[VirtualNode], links: Sequence[VirtualLink]) -> str:
    """Why no embedding was found, in words."""
    free, names = Hosts.for_slice(facts, slice).free, {function.name for function in functions}
    for end in (end for link in links for end in (link.source, link.target) if end not in names):
        return f"its template has a link to {end!r}, which is not one of its functions"
    wanted: Counter[str] = Counter()
    for function in sorted(functions, key=cpu_of, reverse=True):
        wanted[function.tier] += 1
        if (able := np.count_nonzero(in_tier(facts, function.tier) & (free >= cpu_of(function)))) < wanted[
            function.tier
        ]:
            needs = f"it needs {wanted[function.tier]} with {function.cpu:g} free"
            return f"not enough {function.tier} CPU: of the {function.tier} hosts {needs}, and there are {able}"
    return "not enough bandwidth between the hosts that have CPU free"
