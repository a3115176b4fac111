"""Candidates for taking traffic off a congested link. No other arc is filled above `ceiling` by them."""

import math

from cmape.apps.routing.bookings import Path, Paths, by_arc
from cmape.apps.routing.recovery import demand_of
from cmape.apps.routing.room import MOST_PATHS, Space, booked_by, flows_on, kernels, whole
from cmape.language.facts import Facts


def busier(facts: Facts, link: int) -> int:
    links = facts["Link"]
    return 2 * link + int(links["booked_ba"].data[link] > links["booked_ab"].data[link])


def _excess(facts: Facts, link: int, load: float) -> float:
    links = facts["Link"]
    booked = max(links["booked_ab"].data[link], links["booked_ba"].data[link])
    return float(booked - math.floor(load * links["capacity"].data[link]))


def heaviest(facts: Facts, link: int, count: int) -> tuple[int, ...]:
    amounts, pinned = flows_on(facts, busier(facts, link)), facts["Flow"]["pinned"].data
    return tuple(sorted((flow for flow in amounts if not pinned[flow]), key=lambda flow: -amounts[flow])[:count])


def bypasses(facts: Facts, flow: int, link: int, ceiling: float) -> tuple[Paths, ...]:
    """Arcs on which the flow books no more than it did may stay above the ceiling."""
    space = Space.for_flow(facts, flow, ceiling)
    space.weight[link] = math.inf
    for arc, amount in by_arc(booked_by(facts, flow)).items():
        if space.room[arc] > -math.inf:
            space.room[arc] = max(space.room[arc], amount)
    way = space.shortest(*demand_of(facts, flow))
    return (whole(way),) if way else ()


def overflows(facts: Facts, flow: int, link: int, load: float, ceiling: float) -> tuple[Paths, ...]:
    """The flow's paths and one more, which takes what the link has above `load`, or as much of it as there is room."""
    source, target, rate = demand_of(facts, flow)
    paths: Paths = facts["Flow"]["paths"].data[flow]
    over = [path for path in paths if link in path.links]
    if not (over and rate and facts["Flow"]["connected"].data[flow]):
        return ()
    giver = max(over, key=lambda path: path.share)
    wanted = min(_excess(facts, link, load), giver.share * rate // 1)
    space = Space.of(facts, target, ceiling)
    space.weight[link], space.max_delay = math.inf, facts["Flow"]["max_delay"].data[flow]
    # What moves off the giver's arcs may move on to them again. One bit is kept back for rounding.
    for arc in booked_by(facts, flow)[paths.index(giver)].arcs:
        space.room[arc] = math.inf if space.room[arc] > -math.inf else -math.inf
    widest = kernels().widest_path(space.graph, source, target, space.weight, space.room, max(wanted / 4, 2.0))
    if widest is None or wanted < 2:
        return ()
    amount = min(wanted, widest[1] - 1)
    if (way := space.shortest(source, target, amount + 1)) is None:
        return ()
    shares = {(path.nodes, path.links): path.share for path in paths}
    moved = giver.share if giver.share * rate - amount < 1 else amount / rate
    shares[giver.nodes, giver.links] -= moved
    shares[way.nodes, way.links] = shares.get((way.nodes, way.links), 0.0) + moved
    spread = tuple(Path(nodes, links, share) for (nodes, links), share in shares.items() if share > 0)
    return (spread,) if len(spread) <= MOST_PATHS else ()
