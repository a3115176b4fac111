"""What follows from links' health and flows' paths, kept up on every write.

An arc is one direction of a link: `2 * link` runs from `a` to `b`, and `2 * link + 1` back. Amounts are whole bit/s,
so their sums are exact.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cmape.apps.routing.forecast import follow_rate
from cmape.language.facts import Column, Facts
from cmape.language.vocabulary import Trigger

FLAP_HALF_LIFE = 900.0
MOST_DOUBLINGS = 7
# Keeps a share such as 2/3 from losing a bit to rounding.
_ROUNDING = 1e-4
# Twice as quick as a named tuple's own constructor.
_new = tuple.__new__


class Path(NamedTuple):
    nodes: tuple[int, ...]
    links: tuple[int, ...]
    share: float


class Leg(NamedTuple):
    """What one live path books on each of its arcs."""

    arcs: tuple[int, ...]
    share: float
    amount: int


Paths = tuple[Path, ...]


def legs_of(facts: Facts, paths: Iterable[Path], rate: float) -> tuple[Leg, ...]:
    """The bookings for a rate sent over some paths. Dead paths have none."""
    links = facts.tables["Link"].columns
    alive, a, b, up = links["alive"].data, links["a"].data, links["b"].data, facts.tables["Node"].columns["up"].data
    legs = []
    for nodes, crossed, share in paths:
        if len(nodes) != len(crossed) + 1 or not up[nodes[0]]:
            continue
        arcs: list[int] = []
        head = nodes[0]
        for hop, link in enumerate(crossed, 1):
            tail, head = head, nodes[hop]
            if not alive[link]:
                break
            if a[link] == tail and b[link] == head:
                arcs.append(2 * link)
            elif b[link] == tail and a[link] == head:
                arcs.append(2 * link + 1)
            else:
                break
        else:
            legs.append(_new(Leg, (tuple(arcs), share, int(share * rate + _ROUNDING))))
    return tuple(legs)


def at_rate(legs: Iterable[Leg], rate: float) -> tuple[Leg, ...]:
    return tuple([_new(Leg, (arcs, share, int(share * rate + _ROUNDING))) for arcs, share, _ in legs])


def by_arc(legs: Iterable[Leg]) -> dict[int, int]:
    amounts: dict[int, int] = {}
    for arcs, _, amount in legs:
        # Most flows have one leg, and it crosses no arc twice.
        if not amounts and len(first := dict.fromkeys(arcs, amount)) == len(arcs):
            amounts = first
            continue
        for arc in arcs:
            amounts[arc] = amounts[arc] + amount if arc in amounts else amount
    return amounts


def growth(new: Iterable[Leg], old: Iterable[Leg]) -> dict[int, int]:
    """By arc, how much more the new legs book than the old."""
    amounts = by_arc(new)
    for arcs, _, amount in old:
        for arc in arcs:
            amounts[arc] = amounts[arc] - amount if arc in amounts else -amount
    return amounts


def joins(paths: Sequence[Path], source: int, target: int) -> bool:
    """Whether the paths carry all of a flow between these ends."""
    total = 0.0
    for nodes, _, share in paths:
        if nodes and nodes[0] == source and nodes[-1] == target:
            total += share
    return -1e-6 < total - 1 < 1e-6


def missing_link(facts: Facts, path: Path) -> str:
    """Where a path's links do not join its nodes, in words; empty if they do."""
    links, names = facts["Link"], facts["Node"].names
    if len(path.nodes) != len(path.links) + 1:
        return "a path must have one node more than it has links"
    for link, tail, head in zip(path.links, path.nodes, path.nodes[1:], strict=False):
        if {links["a"].data[link], links["b"].data[link]} != {tail, head}:
            return f"it goes from {names[tail]} to {names[head]}, and the link {links.names[link]} does not join them"
    return ""


def keep(column: Column, id: int, value: Any) -> None:
    """Writes a value only if it is new, so that nothing wakes for it otherwise."""
    if column.data[id] != value:
        column.write(id, value)


def _rebook(facts: Facts, flow: int, _: Any = None) -> None:
    flows = facts.tables["Flow"].columns
    igp = flows["igp"].data[flow]
    paths = () if igp else flows["paths"].data[flow]
    if not (paths or igp or flows["_legs"].data[flow] or flows["draining"].data[flow] or flows["connected"].data[flow]):
        return
    legs = legs_of(facts, paths, _sent(flows, flow))
    whole = len(legs) == len(paths) and joins(paths, flows["source"].data[flow], flows["target"].data[flow])
    keep(flows["connected"], flow, whole or igp)
    _book(facts, flow, legs)
    keep(flows["draining"], flow, _meets_a_drain(facts, paths))


def _meets_a_drain(facts: Facts, paths: Paths) -> bool:
    drained, closed = facts.tables["Link"].columns["drained"].data, facts.tables["Node"].columns["drained"].data
    for nodes, crossed, _ in paths:
        for link in crossed:
            if drained[link]:
                return True
        for node in nodes[1:-1]:
            if closed[node]:
                return True
    return False


def _reweigh(facts: Facts, flow: int, _: Any) -> None:
    """The same paths at another rate."""
    flows = facts.tables["Flow"].columns
    if (legs := flows["_legs"].data[flow]) or flows["connected"].data[flow]:
        _book(facts, flow, at_rate(legs, _sent(flows, flow)))


def _sent(flows: Mapping[str, Column], flow: int, headroom: float = 0.0) -> float:
    rate, limit = flows["rate"].data[flow] * (1 + headroom), flows["limit"].data[flow]
    rate = limit if limit < rate else rate
    return rate if 0 < rate < math.inf else 0.0


def _book(facts: Facts, flow: int, legs: tuple[Leg, ...]) -> None:
    flows, links = facts.tables["Flow"].columns, facts.tables["Link"].columns
    rate, headroom = _sent(flows, flow), flows["headroom"].data[flow]
    _replace(flows["_legs"], flow, legs, (links["booked_ab"], links["booked_ba"]))
    if headroom or flows["_ahead"].data[flow]:
        ahead = at_rate(legs, _sent(flows, flow, headroom) - rate) if headroom else ()
        _replace(flows["_ahead"], flow, ahead, (links["ahead_ab"], links["ahead_ba"]))
    keep(flows["sending"], flow, rate if flows["connected"].data[flow] else float(sum([leg[2] for leg in legs])))


def _replace(own: Column, flow: int, legs: tuple[Leg, ...], sums: tuple[Column, Column]) -> None:
    if legs != (old := own.data[flow]):
        own.write(flow, legs)
        for arc, more in growth(legs, old).items():
            if more:
                column = sums[arc & 1]
                column.write(arc >> 1, column.data[arc >> 1] + more)


def _rebook_over(facts: Facts, link: int, _: Any = None) -> None:
    for flow in sorted(facts["Flow"]["paths"].index("Link")[link]):
        _rebook(facts, flow)


def _rebook_after_up(facts: Facts, link: int, _: Any) -> None:
    """A failure only takes legs away, so the bookings of all its flows are given back in one go."""
    flows, links = facts.tables["Flow"].columns, facts.tables["Link"].columns
    if links["alive"].data[link]:
        _rebook_over(facts, link)
        return
    over, forth, back = sorted(flows["paths"].index("Link")[link]), 2 * link, 2 * link + 1
    for name, sums in (("_ahead", "ahead"), ("_legs", "booked")):
        own, dead = flows[name], list[Leg]()
        for flow in over:
            if lost := [leg for leg in own.data[flow] if forth in leg[0] or back in leg[0]]:
                dead += lost
                own.write(flow, tuple([leg for leg in own.data[flow] if leg not in lost]))
        for arc, amount in by_arc(dead).items():
            column = links[f"{sums}_ba" if arc & 1 else f"{sums}_ab"]
            column.write(arc >> 1, column.data[arc >> 1] - amount)
    for flow in over:
        if not flows["igp"].data[flow]:
            keep(flows["connected"], flow, False)
            keep(flows["sending"], flow, float(sum([leg[2] for leg in flows["_legs"].data[flow]])))


def assess_link(facts: Facts, link: int, _: Any = None) -> None:
    """Keeps up whether a link is alive and heard from, and from when it may be used."""
    links, nodes = facts["Link"], facts["Node"]
    ends = links["a"].data[link], links["b"].data[link]
    alive = links["up"].data[link] and all(nodes["up"].data[end] for end in ends)
    if alive != links["alive"].data[link]:
        _damp(facts, link, alive)
        links["alive"].write(link, alive)
    silent = min(links["last_seen"].data[link], *(nodes["last_seen"].data[end] for end in ends)) < math.inf
    keep(links["silent"], link, silent)
    usable = alive and not silent and not links["drained"].data[link]
    keep(links["usable_from"], link, links["_trusted_from"].data[link] if usable else math.inf)


def _damp(facts: Facts, link: int, alive: bool) -> None:
    """Each recent failure doubles the time for which a healed link is left alone."""
    links = facts["Link"]
    failures = links["_failures"].data[link]
    if not alive:
        faded = 0.5 ** (max(0.0, facts.now - links["_failed_at"].data[link]) / FLAP_HALF_LIFE)
        links["_failures"].write(link, failures * faded + 1)
        links["_failed_at"].write(link, facts.now)
    elif failures:
        wait = links["hold_down"].data[link] * 2 ** min(failures - 1, MOST_DOUBLINGS)
        links["_trusted_from"].write(link, facts.now + wait)


def _assess_node(facts: Facts, node: int, _: Any) -> None:
    links = facts["Link"]
    for link in sorted(links["a"].index("Node")[node] | links["b"].index("Node")[node]):
        assess_link(facts, link)
        _rebook_over(facts, link)


TRIGGERS = [
    Trigger(["Flow.paths", "Flow.source", "Flow.target", "Flow.igp"], _rebook),
    Trigger(["Flow.rate"], follow_rate),
    Trigger(["Flow.rate", "Flow.limit"], _reweigh),
    Trigger(["Link.up", "Link.a", "Link.b", "Link.drained", "Link.last_seen"], assess_link),
    Trigger(["Link.up"], _rebook_after_up),
    Trigger(["Link.a", "Link.b", "Link.drained"], _rebook_over),
    Trigger(["Node.up", "Node.drained", "Node.last_seen"], _assess_node),
]
