"""The nodes, links and flows of a Scenario, and the paths that flows start on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cmape.apps.routing.bookings import Path, Paths
from cmape.apps.routing.room import graph_of, kernels, whole
from cmape.errors import InputError, Place, unknown
from cmape.language.documents.files import beside
from cmape.language.documents.network import FlowSpec, LinkSpec, TopologySpec, TrafficSpec
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.text import place_of
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.network import topology as network
from cmape.network.traffic import gravity_demands


def populate(scenario: ScenarioSpec, facts: Facts, seed: int) -> None:
    topology = _topology(scenario.topology) if scenario.topology else network.Topology((), ())
    _check_distinct([node.name for node in scenario.nodes], "node")
    for node in scenario.nodes:
        if scenario.topology and node.name not in topology.nodes:
            raise unknown("node", node.name, topology.nodes, place_of(node.name))
    for name in [*(node.name for node in scenario.nodes), *topology.nodes]:
        if not facts["Node"].find(name):
            facts.create("Node", name)
    for name, a, b, capacity, delay in topology.links:
        facts.create("Link", name, {"a": _node(facts, a), "b": _node(facts, b), "capacity": capacity, "delay": delay})
    if isinstance(scenario.flows, TrafficSpec):
        for demand in _demands(scenario.flows, topology, seed):
            _add_flow(facts, demand.name, demand, ())
        return
    _check_distinct([flow.name for flow in scenario.flows], "flow")
    given = [flow.name for flow in scenario.flows if flow.name]
    made = iter(
        network.distinct([*given, *(f"{f.source}-{f.target}" for f in scenario.flows if not f.name)])[len(given) :]
    )
    for flow in scenario.flows:
        if flow.source == flow.target:
            raise InputError(f"the flow starts and ends at {str(flow.target)!r}", place_of(flow.target))
        _add_flow(facts, flow.name or next(made), flow, _via(facts, flow))


def prepare(facts: Facts, writes: Sequence[Write]) -> None:
    """Starts new flows that have no paths on their shortest live path by delay."""
    flows, links = facts["Flow"], facts["Link"]
    by_source = defaultdict(list)
    for write in writes:
        flow = flows.find(write.name) if (write.op, write.type) == ("create", "Flow") else 0
        if flow and not flows["paths"].data[flow]:
            by_source[flows["source"].data[flow]].append(flow)
    if not by_source:
        return
    weight = np.where(links["alive"].array & ~links["silent"].array, links["delay"].array, np.inf)
    for source, starting in by_source.items():
        tree = kernels().shortest_tree(graph_of(facts), source, weight, np.zeros(2 * len(weight)))
        for flow in starting:
            if way := tree.path(flows["target"].data[flow]):
                flows["paths"].write(flow, whole(way))


@contextmanager
def _named_at(place: Place | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.place or place) from None


def _check_distinct(names: Sequence[str | None], what: str) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"a second {what} named {str(name)!r}", place_of(name))
        seen.add(name)


def _topology(spec: TopologySpec) -> network.Topology:
    if [spec.links, spec.file, spec.name].count(None) != 2:
        raise InputError("a topology has exactly one of `links`, `file` and `name`", spec.place)
    capacity = network.DEFAULT_CAPACITY if spec.capacity is None else spec.capacity
    with _named_at(place_of(spec.file or spec.name)):
        if spec.file:
            return network.read_topology(beside(spec.file), capacity)
        if spec.name:
            return network.from_topohub(spec.name, capacity)
    _check_distinct([link.name for link in spec.links or ()], "link")
    return network.from_links([_link(link, capacity) for link in spec.links or ()])


def _link(spec: LinkSpec, capacity: float) -> network.Link:
    if len(spec.between) != 2 or spec.between[0] == spec.between[1]:
        raise InputError("`between` names two different nodes, as in [A, B]", spec.place)
    a, b = spec.between
    return network.Link(spec.name or "", a, b, capacity if spec.capacity is None else spec.capacity, spec.delay)


def _demands(spec: TrafficSpec, topology: network.Topology, seed: int) -> list[network.Demand]:
    if spec.file and spec.gravity is None and spec.total is None:
        with _named_at(place_of(spec.file)):
            return network.read_demands(beside(spec.file), topology.nodes)
    if spec.file or spec.gravity is None or spec.total is None:
        raise InputError("flows are a list, {file: PATH}, or {gravity: COUNT, total: RATE}", spec.place)
    if not topology.links:
        raise InputError("gravity traffic needs a topology", spec.place)
    return gravity_demands(topology, spec.gravity, spec.total, seed)


def _node(facts: Facts, name: str) -> int:
    return _find(facts, "Node", name)


def _find(facts: Facts, type: str, name: str) -> int:
    table = facts[type]
    if id := table.find(name):
        return id
    raise unknown(type.lower(), name, table.ids, place_of(name))


def _add_flow(facts: Facts, name: str, flow: FlowSpec | network.Demand, paths: Paths) -> None:
    ends = {"source": _node(facts, flow.source), "target": _node(facts, flow.target)}
    facts.create("Flow", name, {**ends, "rate": flow.rate, "priority": flow.priority or 0, "paths": paths})


def _via(facts: Facts, flow: FlowSpec) -> Paths:
    if flow.via is None:
        return ()
    nodes, links, names = [_node(facts, flow.source)], [], facts["Node"].names
    for name in flow.via:
        links.append(_find(facts, "Link", name))
        a, b = (facts["Link"][end].data[links[-1]] for end in "ab")
        if nodes[-1] not in (a, b):
            raise InputError(
                f"the path has reached {names[nodes[-1]]}, and {name} does not start there", place_of(name)
            )
        if (reached := a + b - nodes[-1]) in nodes:
            raise InputError(f"{name} takes the path back to {names[reached]}", place_of(name))
        nodes.append(reached)
    if nodes[-1] != _node(facts, flow.target):
        raise InputError(f"`via` ends at {names[nodes[-1]]}, not at {flow.target}", flow.place)
    return (Path(tuple(nodes), tuple(links), 1.0),)
