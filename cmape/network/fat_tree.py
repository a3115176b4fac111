"""The three-tier fat tree of a data centre, generated for any even number of ports."""

import re

from cmape.errors import InputError
from cmape.network.topology import Link, Topology, from_links, from_topohub

PREFIX = "fat-tree"
MOST_PORTS = 64
_CAPACITY, _DELAY = 1e9, 5e-6


def fat_tree(ports: int, capacity: float | None = None) -> Topology:
    """It has `ports` pods and ports^3 / 4 hosts. Each tier counts from 0: `host0`, `edge0`, `agg0` and `core0`."""
    if ports % 2 or not 2 <= ports <= MOST_PORTS:
        raise InputError(f"a fat tree's switches have an even number of ports from 2 to {MOST_PORTS}, not {ports}")
    half = ports // 2
    counts = {"host": ports * half**2, "edge": ports * half, "agg": ports * half, "core": half**2}
    fan = [(switch, port) for switch in range(ports * half) for port in range(half)]
    ends = [
        *((f"host{edge * half + port}", f"edge{edge}") for edge, port in fan),
        *((f"edge{edge}", f"agg{edge - edge % half + port}") for edge, port in fan),
        *((f"agg{agg}", f"core{agg % half * half + port}") for agg, port in fan),
    ]
    nodes = (f"{tier}{number}" for tier, count in counts.items() for number in range(count))
    return from_links([Link("", a, b, capacity or _CAPACITY, _DELAY) for a, b in ends], nodes)


def named_topology(name: str, capacity: float | None = None) -> Topology:
    """`fat-tree/PORTS`, or a topology of topohub."""
    if not re.match("fat.?tree", name, re.IGNORECASE):
        return from_topohub(name, capacity)
    if not (found := re.fullmatch(f"{PREFIX}/([0-9]{{1,9}})", name)):
        raise InputError(f"unknown topology {name[:80]!r}; a fat tree is named by its switches' ports, as {PREFIX}/8")
    return fat_tree(int(found[1]), capacity)
