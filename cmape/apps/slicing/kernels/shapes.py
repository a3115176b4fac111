"""A graph of functions as arrays, in the order in which the embedding places them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode, cpu_of
from cmape.apps.slicing.kernels.substrate import Records
from cmape.apps.slicing.tiers import tier_code

FUNCTION = np.dtype(
    [
        ("position", "i8"),  # in the request
        ("tier", "i8"),  # 0 for any
        ("cpu", "f8"),
        ("group", "i8"),  # 0 for none
        ("rivals", "i8"),  # how many distinct hosts of its tier, each with this much CPU, its group needs
        ("native", "i8"),  # the linked functions of its tier that cannot share its host
        ("foreign", "i8"),  # the linked functions of other tiers
        ("traffic", "f8"),  # what it must exchange with other hosts
        ("first", "i8"),  # links[first:last] join it to the functions before it
        ("last", "i8"),
    ]
)
LINK = np.dtype(
    [
        ("position", "i8"),
        ("earlier", "i8"),
        ("later", "i8"),
        ("outward", "i8"),  # whether traffic runs from the earlier function to the later
        ("rate", "f8"),
        ("max_delay", "f8"),
        ("weight", "f8"),  # its rate over the mean
        ("least", "i8"),  # the fewest hops that it can have
        ("kind", "i8"),  # links of one kind reach the same hosts
    ]
)


class Shape(NamedTuple):
    functions: Records
    links: Records


@lru_cache(maxsize=1024)
def shape_of(functions: tuple[VirtualNode, ...], links: tuple[VirtualLink, ...], as_given: bool = False) -> Shape:
    """The busiest function comes first, and then always the one most linked to those before it, unless `as_given`."""
    at = {function.name: position for position, function in enumerate(functions)}
    ends = [(at[link.source], at[link.target]) for link in links]
    total = sum(link.rate for link in links)
    weights = [link.rate * len(links) / total if total else 1.0 for link in links]
    return _arranged(functions, links, range(len(functions)) if as_given else _order(functions, ends, weights), weights)


def _arranged(
    functions: Sequence[VirtualNode], links: Sequence[VirtualLink], order: Sequence[int], weights: Sequence[float]
) -> Shape:
    """The shape that has the functions at these positions in turn."""
    placed = [functions[position] for position in order]
    rank = {function.name: index for index, function in enumerate(placed)}
    kinds: dict[tuple[bool, float, float], int] = {}
    rows: list[tuple[Any, ...]] = []
    for position, (link, weight) in enumerate(zip(links, weights, strict=True)):
        source, target = rank[link.source], rank[link.target]
        wants = source < target, link.rate, link.max_delay
        least, kind = _parted(placed[source], placed[target]), kinds.setdefault(wants, len(kinds))
        rows.append((position, *sorted((source, target)), *wants, weight, least, kind))
    wires = np.array(sorted(rows, key=lambda row: row[2]), LINK)
    starts = wires["later"].searchsorted(np.arange(len(placed) + 1)).tolist()
    groups = ["", *sorted({function.apart for function in placed} - {""})]
    nodes = []
    for index, function in enumerate(placed):
        tier, cpu = tier_code(function.tier), cpu_of(function)
        leaving = [(one + other - index, rate) for _, one, other, _, rate, _, _, least, _ in rows
                   if least and index in (one, other)]  # fmt: skip
        tiers = [placed[other].tier for other in dict(leaving)]
        native = tiers.count(function.tier)
        peers = [each for each in placed if (each.apart, each.tier) == (function.apart, function.tier)]
        rivals = sum(cpu_of(each) >= cpu for each in peers) if function.apart else 1
        about = rivals, native, len(tiers) - native, sum(rate for _, rate in leaving)
        nodes.append((order[index], tier, cpu, groups.index(function.apart), *about, *starts[index : index + 2]))
    return Shape(np.array(nodes, FUNCTION), wires)


def _parted(one: VirtualNode, other: VirtualNode) -> bool:
    return bool(one.apart and one.apart == other.apart) or len({0, tier_code(one.tier), tier_code(other.tier)}) == 3


def _order(functions: Sequence[VirtualNode], ends: Sequence[tuple[int, int]], weights: Sequence[float]) -> list[int]:
    between = [[0.0] * len(functions) for _ in functions]
    for (one, other), weight in zip(ends, weights, strict=True):
        between[one][other] += weight + 1e-6
        between[other][one] += weight + 1e-6
    pull, busy = dict.fromkeys(range(len(functions)), 0.0), [round(sum(row), 9) for row in between]
    order: list[int] = []
    while pull:
        order.append(max(pull, key=lambda each: (round(pull[each], 9), busy[each], functions[each].cpu)))
        pull = {each: pull[each] + between[each][order[-1]] for each in pull if each != order[-1]}
    return order
