"""From hosts and paths to the flows of a slice's virtual links: their names, and an order in which they fit."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from cmape.apps.routing.bookings import Path, growth, legs_of
from cmape.apps.routing.room import booked_by, room_on
from cmape.apps.slicing.bookings import VirtualLink
from cmape.language.facts import Facts


class Wire(NamedTuple):
    """The flow `name`. Only a new flow can have another rate, and then `replaces` names the old one."""

    name: str
    rate: float
    path: Path
    max_delay: float = math.inf
    replaces: str = ""


class Placement(NamedTuple):
    """A virtual link within one host has no wire. `carried` is the sum of rate times hops."""

    hosts: tuple[int, ...]
    wires: tuple[Wire, ...]
    carried: float


def flows_of(facts: Facts, slice: int) -> list[int]:
    return sorted(facts.tables["Flow"].columns["slice"].index("Slice").get(slice, ()))


def wired(
    facts: Facts, slice: int, links: Sequence[VirtualLink], hosts: Sequence[int], paths: Sequence[Path]
) -> Placement:
    """The flow of link N is SLICE/N, or SLICE/N~2, SLICE/N~3 and so on where that name is taken."""
    flows, slices = facts.tables["Flow"], facts.tables["Slice"]
    present = {_number(flows.names[flow]): flows.names[flow] for flow in flows_of(facts, slice)}
    rates = {str(number): link.rate for number, link in enumerate(slices["links"].data[slice], 1)}
    wires, carried = [], 0.0
    for number, (link, path) in enumerate(zip(links, paths, strict=True), 1):
        if path.links:
            carried += link.rate * len(path.links)
            if (old := present.get(str(number), "")) and rates.get(str(number)) == link.rate:
                wires.append(Wire(old, link.rate, path, link.max_delay))
            else:
                wires.append(
                    Wire(_free_name(facts, f"{slices.names[slice]}/{number}"), link.rate, path, link.max_delay, old)
                )
    return Placement(tuple(hosts), tuple(_in_turn(facts, wires) if present else wires), carried)


def _number(flow: str) -> str:
    return flow.rpartition("/")[2].partition("~")[0]


def _free_name(facts: Facts, name: str) -> str:
    taken = facts.tables["Flow"].find
    return next(other for n in count(2) if not taken(other := f"{name}~{n}")) if taken(name) else name


def _in_turn(facts: Facts, wires: Sequence[Wire]) -> list[Wire]:
    """Puts a wire after those that free the room which it needs."""
    flows, taken = facts["Flow"], Counter[int]()
    waiting = {
        wire: growth(legs_of(facts, [wire.path], wire.rate), booked_by(facts, flows.find(wire.replaces or wire.name)))
        for wire in wires
    }

    def fits(wire: Wire) -> bool:
        return all(more <= 0 or more + taken[arc] <= room_on(facts, arc) for arc, more in waiting[wire].items())

    ordered: list[Wire] = []
    while wire := next(filter(fits, waiting), None):
        taken.update(waiting.pop(wire))
        ordered.append(wire)
    return [*ordered, *waiting]
