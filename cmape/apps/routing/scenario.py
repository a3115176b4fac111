"""The nodes, links and flows of a Scenario as facts, and the paths that flows start on."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from cmape.apps.routing.bookings import Path
from cmape.apps.routing.layout import layout_of
from cmape.apps.routing.room import graph_of, kernels, whole
from cmape.errors import InputError
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.network.topology import Demand, Link
from cmape.network.units import counted

log = logging.getLogger(__name__)


def populate(scenario: ScenarioSpec, facts: Facts, seed: int) -> None:
    topology, traffic, via = layout_of(scenario, seed)
    igp = bool(scenario.topology and scenario.topology.forwarding == "igp")
    if igp and via:
        raise InputError("with `forwarding: igp`, routers choose the paths, so no flow has `via`", scenario.place)
    for note in topology.notes:
        log.info("%s", note)
    if uneven := sum(bool(link.back and link.back.capacity != link.capacity) for link in topology.links):
        log.warning("%s with another capacity each way: using the lesser for both", counted(uneven, "link"))
    names = dict.fromkeys([*(node.name for node in scenario.nodes), *topology.nodes])
    nodes = {name: facts["Node"].find(name) or facts.create("Node", name) for name in names}
    for name, position in topology.positions.items():
        facts["Node"]["position"].write(nodes[name], position)
    links = [facts.create("Link", link.name, _link(link, nodes)) for link in topology.links]
    for place, demand in enumerate(traffic.demands):
        values = _flow(demand, nodes)
        if igp:
            values["igp"] = True
        elif arcs := via.get(place):
            crossed = [links[arc >> 1] for arc in arcs]
            reached = [facts["Link"]["ba"[arc & 1]].data[link] for arc, link in zip(arcs, crossed, strict=True)]
            values["paths"] = (Path((values["source"], *reached), tuple(crossed), 1.0),)
        facts.create("Flow", demand.name, values)


def prepare(facts: Facts, writes: Sequence[Write]) -> None:
    """Starts new flows that have no paths on their shortest live path by delay."""
    flows, links = facts["Flow"], facts["Link"]
    by_source = defaultdict(list)
    for write in writes:
        flow = flows.find(write.name) if (write.op, write.type) == ("create", "Flow") else 0
        if flow and not (flows["paths"].data[flow] or flows["igp"].data[flow]):
            by_source[flows["source"].data[flow]].append(flow)
    if not by_source:
        return
    weight = np.where(links["alive"].array & ~links["silent"].array, links["delay"].array, np.inf)
    for source, starting in by_source.items():
        tree = kernels().shortest_tree(graph_of(facts), source, weight, np.zeros(2 * len(weight)))
        for flow in starting:
            if way := tree.path(flows["target"].data[flow]):
                flows["paths"].write(flow, whole(way))


def _link(link: Link, nodes: dict[str, int]) -> dict[str, Any]:
    capacity = min(link.capacity, (link.back and link.back.capacity) or link.capacity)
    ends = {"a": nodes[link.a], "b": nodes[link.b]}
    return {**ends, "capacity": capacity, "delay": link.delay, "weight": link.weight or 1, "risks": link.risks}


def _flow(demand: Demand, nodes: dict[str, int]) -> dict[str, Any]:
    """Only what differs from the defaults, since there may be very many flows."""
    values: dict[str, Any] = {"source": nodes[demand.source], "target": nodes[demand.target], "rate": demand.rate}
    if demand.priority or demand.pinned or demand.protect:
        values |= {"priority": demand.priority or 0, "pinned": demand.pinned, "protect": demand.protect}
    if demand.max_delay is not None:
        values["max_delay"] = demand.max_delay
    return values
