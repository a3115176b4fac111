"""The network and traffic that `cmape route` and `cmape what-if` work on: from files, or from a daemon's facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cmape.errors import InputError
from cmape.network.balance.solver import balance
from cmape.network.fat_tree import named_topology
from cmape.network.formats.files import read_topology, read_traffic
from cmape.network.igp import ecmp_load
from cmape.network.instance import Instance
from cmape.network.problem import Network, Routing
from cmape.network.topology import Demand, Link, Topology
from cmape.network.traffic import Traffic, gravity_demands
from cmape.network.units import counted, show_duration, show_rate

Json = Mapping[str, Any]
_MOST_INVENTED, _INVENTED_PEAK = 100_000, 0.8
_FASTEST = 1e18


@dataclass(frozen=True)
class Files:
    """`topology` is a file, a Scenario or a topology's name. `at` picks a time of a series; by default its busiest."""

    topology: str
    demands: Path | None = None
    capacity: float | None = None
    at: float | None = None
    seed: int = 0


def from_files(files: Files) -> Instance:
    """With no demands, a seeded gravity matrix. A pinned flow with no `via` is on the IGP's shortest path."""
    topology, traffic, via = _read(files)
    if files.demands:
        traffic, via = read_traffic(files.demands, topology.nodes), {}
    if files.at is not None and not (traffic and traffic.series):
        raise InputError("--at picks a time from a time series, and these demands are none")
    if traffic is None:
        return _invented(topology, files.seed)
    notes = list(topology.notes)
    if not traffic.demands:
        notes.append("the input lists no demand")
    if series := traffic.series:
        time = series.times.item(series.rates.sum(axis=1).argmax()) if files.at is None else files.at
        which = "the busiest time" if files.at is None else "the time"
        notes.append(f"of a series of {counted(len(series.times), 'step')}, using {which}, {show_duration(time)}")
        traffic = traffic.at(time)
    if files.demands and (Path(files.topology).suffix == ".graph") != (files.demands.suffix == ".demands"):
        notes.append("REPETITA's rates have no unit and are read as bit/s; the other file must be on the same scale")
    instance = Instance.build(topology, traffic.demands)
    instance = replace(instance, notes=[*notes, *_doubts(instance)])
    if not (via or instance.flows.pinned.any()):
        return instance
    given = Routing.build([(via[flow], 1.0)] if flow in via else [] for flow in range(len(traffic.demands)))
    return replace(instance, installed=balance(instance.network, instance.flows, given, rounds=0).routing)


def from_facts(nodes: Sequence[Json], links: Sequence[Json], flows: Sequence[Json]) -> Instance:
    """From the objects of a daemon's API, which are read a page at a time, so some may be gone or new."""
    names = {node["name"] for node in nodes}
    links = [link for link in links if {link["a"], link["b"]} <= names]
    flows = [flow for flow in flows if {flow["source"], flow["target"]} <= names and not flow["withdrawn"]]
    topology = Topology(
        tuple(node["name"] for node in nodes),
        tuple(Link._make([*(link[key] for key in Link._fields[:6]), tuple(link["risks"]), None]) for link in links),
    )
    instance = Instance.build(topology, [Demand(*(flow[key] for key in Demand._fields)) for flow in flows])
    plain, alive = instance.network, np.repeat([link["alive"] for link in links], 2)
    usable, transit = np.repeat([not link["drained"] for link in links], 2), [not node["drained"] for node in nodes]
    network = Network.build(plain.graph, plain.capacity * alive, plain.weight, plain.delay, usable, transit)
    arcs = {(link["name"], link[end]): 2 * id + back for id, link in enumerate(links) for back, end in enumerate("ab")}
    installed = Routing.build(
        [
            ([arcs[hop] for hop in hops], path["share"])
            for path in flow["paths"]
            if all(map(arcs.__contains__, hops := list(zip(path["links"], path["nodes"], strict=False))))
        ]
        for flow in flows
    )
    notes = [] if flows else ["the daemon has no flows, and none are invented for a live network"]
    if forwarded := sum(flow["igp"] for flow in flows):
        notes.append(f"the IGP forwards {counted(forwarded, 'flow')}: for them, only the figures for ECMP apply")
    return replace(instance, network=network, installed=installed, notes=notes, live=True)


def _read(files: Files) -> tuple[Topology, Traffic | None, Mapping[int, Sequence[int]]]:
    path = Path(files.topology)
    if path.suffix.lower() in (".yaml", ".yml"):
        from cmape.apps.routing.layout import layout_of
        from cmape.language.documents.files import read_one
        from cmape.language.documents.scenario import ScenarioSpec

        scenario = read_one(path, ScenarioSpec).spec
        if not scenario.topology:
            raise InputError("this Scenario has no topology", scenario.place)
        if files.capacity:
            speed = scenario.topology.model_copy(update={"capacity": files.capacity})
            scenario = scenario.model_copy(update={"topology": speed})
        topology, traffic, via = layout_of(scenario, files.seed)
        return topology, traffic if "flows" in scenario.model_fields_set else None, via
    if path.suffix or path.is_file():
        return read_topology(path, files.capacity), None, {}
    return named_topology(files.topology, files.capacity), None, {}


def _doubts(instance: Instance) -> list[str]:
    """A note if one file seems to lack a unit, which would give a useless answer and no error."""
    demand, link = instance.flows.rate.max(initial=0.0), instance.network.capacity.max(initial=0.0)
    if max(demand, link) > _FASTEST:
        raise InputError(f"a rate of {max(demand, link):g} bit/s is above the limit of {_FASTEST:g}")
    if not demand or 1e-5 * link < demand < 1e2 * link:
        return []
    sizes = f"the largest demand is {show_rate(demand)} and the fastest link {show_rate(link)}"
    return [f"{sizes}; is a unit missing? A bare number is bit/s"]


def _invented(topology: Topology, seed: int) -> Instance:
    unit = Instance.build(topology, gravity_demands(topology, _MOST_INVENTED, 1.0, seed))
    total = _INVENTED_PEAK / (unit.network.peak(ecmp_load(unit.network, unit.flows)) or 1.0)
    note = (
        f"no demands were given, so these are invented: a gravity matrix with seed {seed}, "
        f"of {show_rate(total)} in all, under which ECMP fills the busiest link to {_INVENTED_PEAK:.0%}"
    )
    return replace(unit.scaled(total), notes=[*topology.notes, note], invented=True)
