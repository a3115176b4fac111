"""What the price learns from: each decided request, and what each live slice has booked, as columns of `Slice`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from cmape.apps.routing.bookings import keep
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode, cpu_of
from cmape.apps.slicing.tiers import CORE, tier_code
from cmape.language.facts import Facts
from cmape.language.vocabulary import Attribute, Record, Trigger, derived

# Far beyond any real request, and small enough for sums of their products to stay finite.
_LONGEST, _RICHEST = 1e12, 1e50


class Demand(NamedTuple):
    """`margin` is revenue less the cost of CPU, and `toll` the cost of one hop for all its links, both per minute."""

    at: float
    duration: float
    margin: float
    toll: float
    core: float
    edge: float
    anywhere: float
    bandwidth: float

    @classmethod
    def of(
        cls,
        at: float,
        functions: Sequence[VirtualNode],
        links: Sequence[VirtualLink],
        duration: float,
        margin: float,
        hop_cost: float,
    ) -> "Demand":
        cpu, bandwidth = [0.0, 0.0, 0.0], float(sum(link.rate for link in links))
        for function in functions:
            code = tier_code(function.tier)
            cpu[0 if code == CORE else 1 if code else 2] += cpu_of(function)
        duration, margin = min(max(duration, 0.0), _LONGEST), min(max(margin, -_RICHEST), _RICHEST)
        return cls(float(at), float(duration), float(margin), hop_cost * bandwidth, cpu[0], cpu[1], cpu[2], bandwidth)

    @property
    def likeness(self) -> int:
        """The same for requests of like proportions that pay within about a fifth of each other. Never 0."""
        cpu = self.core + self.edge + self.anywhere or 1.0
        paid = round(4 * math.log2(min(max(self.margin / cpu, 1e-100), 1e100)))
        traffic = round(2 * math.log2(max(self.bandwidth / cpu, 1e-100)))
        # Python hashes -1 as it does -2, so only even numbers go in.
        return hash((2 * paid, 2 * traffic, round(4 * self.core / cpu), round(4 * self.edge / cpu))) or 1


def on_hosts(facts: Facts, functions: Sequence[VirtualNode], hosts: Sequence[int]) -> tuple[float, float]:
    """The CPU that functions take of core hosts and of others."""
    tier, cpu = facts["Node"]["_tier"].data, [0.0, 0.0]
    for function, host in zip(functions, hosts, strict=False):
        cpu[tier[host] != CORE] += cpu_of(function)
    return cpu[0], cpu[1]


def _unpack(facts: Facts, slice: int, _: Any) -> None:
    slices = facts.tables["Slice"].columns
    demand = slices["demand"].data[slice]
    for name, value in zip(Demand._fields, demand or (0.0,) * len(Demand._fields), strict=True):
        keep(slices[f"_{name}"], slice, value)
    keep(slices["_likeness"], slice, demand.likeness if demand else 0)


def _count(facts: Facts, slice: int, _: Any) -> None:
    slices = facts.tables["Slice"].columns
    core, edge = on_hosts(facts, slices["functions"].data[slice], slices["hosts"].data[slice])
    keep(slices["_on_core"], slice, core)
    keep(slices["_on_edge"], slice, edge)
    keep(slices["_live"], slice, bool(slices["hosts"].data[slice]))


TYPES = {
    "Slice": {
        "demand": Attribute("Demand | None", "desired", description="what the price learns from its request"),
        "carried": Attribute("rate", "desired", 0.0, "the sum of its links' rates times their hops, as it was placed"),
        **{f"_{name}": derived("float", "of its demand") for name in Demand._fields},
        "_likeness": derived("int", "of its demand; 0 if it has none"),
        "_on_core": derived("float", "the CPU that it has on core hosts"),
        "_on_edge": derived("float", "the CPU that it has on other hosts"),
        "_live": derived("bool", "it has hosts"),
    }
}
RECORDS = [Record(Demand, dict.fromkeys(Demand._fields, "float"), "a request, as the price remembers it")]
TRIGGERS = [Trigger(["Slice.demand"], _unpack), Trigger(["Slice.hosts", "Slice.functions"], _count)]
