"""The topology and the traffic that a Scenario describes, checked, and apart from any facts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from cmape.errors import InputError, placed, unknown
from cmape.language.documents.files import beside
from cmape.language.documents.network import FlowSpec, LinkSpec, TopologySpec, TrafficSpec
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.text import place_of
from cmape.network.fat_tree import named_topology
from cmape.network.formats.files import read_topology, read_traffic
from cmape.network.topology import DEFAULT_CAPACITY, Demand, Link, Topology, distinct, from_links
from cmape.network.traffic import Traffic, gravity_demands


class Layout(NamedTuple):
    topology: Topology
    traffic: Traffic
    via: Mapping[int, tuple[int, ...]]  # by a demand's place, the arcs that it starts on; links are known by place too


def layout_of(scenario: ScenarioSpec, seed: int) -> Layout:
    _check_distinct([node.name for node in scenario.nodes], "node")
    topology = topology_of(scenario.topology) if scenario.topology else from_links([], [n.name for n in scenario.nodes])
    nodes = set(topology.nodes)
    for node in scenario.nodes:
        _check_node(node.name, nodes)
    if isinstance(scenario.flows, TrafficSpec):
        return Layout(topology, _traffic(scenario.flows, topology, seed), {})
    flows = scenario.flows
    _check_distinct([flow.name for flow in flows], "flow")
    given = [flow.name for flow in flows if flow.name]
    made = iter(distinct([*given, *(f"{flow.source}-{flow.target}" for flow in flows if not flow.name)])[len(given) :])
    demands = [_demand(flow, flow.name or next(made), nodes) for flow in flows]
    links = {link.name: (id, link) for id, link in enumerate(topology.links)}
    via = {place: _via(flow, links) for place, flow in enumerate(flows) if flow.via is not None}
    return Layout(topology, Traffic(demands), via)


def topology_of(spec: TopologySpec) -> Topology:
    if [spec.links, spec.file, spec.name].count(None) != 2:
        raise InputError("a topology has exactly one of `links`, `file` and `name`", spec.place)
    if spec.links is None:
        with placed(place_of(spec.file or spec.name)):
            read = (
                read_topology(beside(spec.file), spec.capacity)
                if spec.file
                else named_topology(str(spec.name), spec.capacity)
            )
        # Of a name in topohub, which has no speeds, the given capacity says all.
        return replace(read, notes=()) if spec.name and spec.capacity else read
    _check_distinct([link.name for link in spec.links], "link")
    return from_links(
        [_link(link, DEFAULT_CAPACITY if spec.capacity is None else spec.capacity) for link in spec.links]
    )


def _check_distinct(names: Sequence[str | None], what: str) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"a second {what} named {str(name)!r}", place_of(name))
        seen.add(name)


def _check_node(name: str, nodes: set[str]) -> None:
    if name not in nodes:
        raise unknown("node", name, nodes, place_of(name))


def _link(spec: LinkSpec, capacity: float) -> Link:
    if len(spec.between) != 2 or spec.between[0] == spec.between[1]:
        raise InputError("`between` names two different nodes, as in [A, B]", spec.place)
    (a, b), speed = spec.between, capacity if spec.capacity is None else spec.capacity
    return Link(spec.name or "", a, b, speed, spec.delay, spec.weight, tuple(dict.fromkeys(map(str, spec.risks))))


def _traffic(spec: TrafficSpec, topology: Topology, seed: int) -> Traffic:
    if spec.file and spec.gravity is None and spec.total is None:
        with placed(place_of(spec.file)):
            return read_traffic(beside(spec.file), topology.nodes)
    if spec.file or spec.gravity is None or spec.total is None:
        raise InputError("flows are a list, {file: PATH}, or {gravity: COUNT, total: RATE}", spec.place)
    if not topology.links:
        raise InputError("gravity traffic needs a topology", spec.place)
    return Traffic(gravity_demands(topology, spec.gravity, spec.total, seed))


def _demand(flow: FlowSpec, name: str, nodes: set[str]) -> Demand:
    if flow.source == flow.target:
        raise InputError(f"the flow starts and ends at {str(flow.target)!r}", place_of(flow.target))
    for end in (flow.source, flow.target):
        _check_node(end, nodes)
    return Demand(name, flow.source, flow.target, flow.rate, flow.priority, flow.max_delay, flow.pinned, flow.protect)


def _via(flow: FlowSpec, links: Mapping[str, tuple[int, Link]]) -> tuple[int, ...]:
    nodes, arcs = [flow.source], []
    for name in flow.via or ():
        if name not in links:
            raise unknown("link", name, links, place_of(name))
        id, link = links[name]
        if nodes[-1] not in (link.a, link.b):
            raise InputError(f"the path has reached {nodes[-1]}, and {name} does not start there", place_of(name))
        back = nodes[-1] == link.b
        if (reached := link.a if back else link.b) in nodes:
            raise InputError(f"{name} takes the path back to {reached}", place_of(name))
        nodes.append(reached)
        arcs.append(2 * id + back)
    if nodes[-1] != flow.target:
        raise InputError(f"`via` ends at {nodes[-1]}, not at {flow.target}", flow.place)
    return tuple(arcs)
