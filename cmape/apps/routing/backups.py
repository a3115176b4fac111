"""A path for a flow to fall back on, which shares as little fate with its paths as the network allows."""

import math
from collections.abc import Sequence

import numpy as np

from cmape.apps.routing.bookings import Paths, joins, legs_of
from cmape.apps.routing.restoring import Shift
from cmape.apps.routing.room import Floats, Space, both_ways, delay_of, graph_of, whole
from cmape.language.facts import Facts

# In seconds of delay, each more than any path's worth of the next: a link of the flow's own, a link that shares a risk
# with one, a link with no room, and a link at a node that the flow passes through.
_OWN, _AT_RISK, _FULL, _NEAR = 1e8, 1e6, 1e4, 1e2


def backup_is_stale(facts: Facts, flow: int) -> bool:
    """Whether the backup cannot be used, or another would share less with the flow's paths."""
    backup = facts["Flow"]["backup"].data[flow]
    if not backup:
        return bool(_search(facts, flow, None))
    if not _is_open(facts, flow):
        return True
    if not (shared := _exposure(facts, flow, backup)):
        return False
    best = _search(facts, flow, None)
    return _exposure(facts, flow, best) < shared if best else _is_its_path(facts, flow, backup)


def backup_for(facts: Facts, flow: int) -> Paths:
    """It books nothing, so that it has room today is only a preference."""
    room = facts["Link"]["capacity"].array.repeat(2) - both_ways(facts, "booked")
    return _search(facts, flow, room) or _search(facts, flow, None)


def backups_for(facts: Facts, group: Sequence[int]) -> tuple[Shift, ...]:
    return tuple([Shift(flow, backup_for(facts, flow)) for flow in group])


def _is_open(facts: Facts, flow: int) -> bool:
    flows, usable_from = facts["Flow"], facts["Link"]["usable_from"].data
    backup: Paths = flows["backup"].data[flow]
    return (
        len(backup) == len(legs_of(facts, backup, 0.0)) == 1
        and joins(backup, flows["source"].data[flow], flows["target"].data[flow])
        and all(usable_from[link] < math.inf for link in backup[0].links)
        and not any(facts["Node"]["drained"].data[node] for node in backup[0].nodes[1:-1])
        and delay_of(facts, backup[0].links) <= flows["max_delay"].data[flow]
    )


def _is_its_path(facts: Facts, flow: int, backup: Paths) -> bool:
    return [path.links for path in facts["Flow"]["paths"].data[flow]] == [backup[0].links]


def _penalties(facts: Facts, flow: int) -> dict[int, float]:
    """For each link that can fail together with one of the flow's."""
    risks = facts["Link"]["risks"]
    own = {link for path in facts["Flow"]["paths"].data[flow] for link in path.links}
    groups = {group for link in own for group in risks.data[link]}
    members = _members(facts) if groups else {}
    return {link: _AT_RISK for group in groups for link in members[group]} | dict.fromkeys(own, _OWN)


def _members(facts: Facts) -> dict[str, list[int]]:
    risks = facts["Link"]["risks"].data
    if facts.cache.get("routing.risks", (None,))[0] != risks:
        members: dict[str, list[int]] = {}
        for link, groups in enumerate(risks):
            for group in groups:
                members.setdefault(group, []).append(link)
        facts.cache["routing.risks"] = list(risks), members
    known: dict[str, list[int]] = facts.cache["routing.risks"][1]
    return known


def _exposure(facts: Facts, flow: int, backup: Paths) -> float:
    penalties = _penalties(facts, flow)
    return sum(penalties.get(link, 0.0) for link in backup[0].links)


def _search(facts: Facts, flow: int, room: Floats | None) -> Paths:
    """With the `room` by arc, it also prefers links that are not full. Nothing if the best way is too slow."""
    flows, links, nodes, graph = facts["Flow"], facts["Link"], facts["Node"], graph_of(facts)
    source, target = flows["source"].data[flow], flows["target"].data[flow]
    weight = np.where(links["usable_from"].array < math.inf, links["delay"].array, math.inf)
    for link, penalty in _penalties(facts, flow).items():
        weight[link] += penalty
    closed = np.where(nodes["drained"].array[graph.head] & (graph.head != target), -math.inf, 0.0)
    near = np.zeros(len(weight))
    for node in {node for path in flows["paths"].data[flow] for node in path.nodes[1:-1]}:
        near[graph.arcs[graph.start[node] : graph.start[node + 1]] >> 1] = _NEAR
    if room is not None:
        near += _FULL * (np.minimum(room[0::2], room[1::2]) < flows["rate"].data[flow])
    for preferences in (near, 0.0):
        way = Space(graph, weight + preferences, closed).shortest(source, target, 0.0)
        if way and delay_of(facts, way.links) <= flows["max_delay"].data[flow]:
            return () if _is_its_path(facts, flow, whole(way)) else whole(way)
    return ()
