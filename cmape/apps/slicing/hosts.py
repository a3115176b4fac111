"""The CPU that is left on the hosts."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cmape.apps.routing.room import Floats
from cmape.apps.slicing.bookings import VirtualNode, booked_by, cpu_of
from cmape.apps.slicing.tiers import tier_code
from cmape.language.facts import Facts


def in_tier(facts: Facts, tier: str) -> NDArray[np.bool_]:
    code = tier_code(tier)
    mask: NDArray[np.bool_] = (facts["Node"]["_tier"].array == code) | (code == 0)
    return mask


def free_cpu(facts: Facts, slice: int) -> Floats:
    """By node id, with what the slice itself has booked; -1 where nothing may be placed."""
    nodes = facts.tables["Node"].columns
    free = nodes["cpu"].array - nodes["booked_cpu"].array - nodes["held_cpu"].array
    for host, cpu in booked_by(facts, slice):
        free[host] += cpu
    return np.where(nodes["up"].array & ~nodes["drained"].array & np.isinf(nodes["last_seen"].array), free, -1.0)


def can_host(facts: Facts, slice: int, functions: Sequence[VirtualNode], hosts: Sequence[int]) -> bool:
    """A slice may stay on a drained host."""
    if len(hosts) != len(functions):
        return False
    nodes, more, groups = facts.tables["Node"].columns, defaultdict[int, float](float), set()
    tier, up, drained, last_seen = (nodes[name].data for name in ("_tier", "up", "drained", "last_seen"))
    cpu, booked, held = (nodes[name].data for name in ("cpu", "booked_cpu", "held_cpu"))
    own = facts.tables["Slice"].columns["_hosts"].data[slice]
    for host, function in zip(hosts, functions, strict=True):
        usable = up[host] and last_seen[host] == np.inf and (host in own or not drained[host])
        if not usable or tier_code(function.tier) not in (0, tier[host]) or (host, function.apart) in groups:
            return False
        if function.apart:
            groups.add((host, function.apart))
        more[host] += cpu_of(function)
    for host, amount in booked_by(facts, slice):
        more[host] -= amount
    return all(more[host] <= cpu[host] - booked[host] - held[host] for host in hosts)


def cpu_share(facts: Facts, tier: str) -> float:
    nodes = facts["Node"]
    pool = in_tier(facts, tier) & nodes["up"].array
    total = float(nodes["cpu"].array @ pool)
    return float(nodes["booked_cpu"].array @ pool) / total if total else 1.0
