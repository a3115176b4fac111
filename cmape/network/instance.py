"""A named topology and its demands beside the arrays that kernels take. Ids are places in the lists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from cmape.network.paths import Floats, Graph, Ints
from cmape.network.problem import Bools, Flows, Network, Routing
from cmape.network.topology import Demand, Topology

Json = dict[str, Any]
_BUSIEST = 10


@dataclass(frozen=True)
class Instance:
    topology: Topology
    demands: Sequence[Demand]
    network: Network
    flows: Flows
    installed: Routing | None = None
    notes: Sequence[str] = ()
    invented: bool = False  # the demands are
    live: bool = False  # it is a daemon's

    @classmethod
    def build(cls, topology: Topology, demands: Sequence[Demand]) -> "Instance":
        """A link with no IGP weight has 1."""
        ids, links = {node: id for id, node in enumerate(topology.nodes)}, topology.links
        graph = Graph.build(
            [ids[link.a] for link in links], [ids[link.b] for link in links], [True] * len(links), len(ids)
        )
        ways = [way for link in links for way in (link, link.back or link)]
        network = Network.build(
            graph, [way.capacity for way in ways], [way.weight or 1 for way in ways], [way.delay for way in ways]
        )
        flows = Flows.build(
            [ids[demand.source] for demand in demands],
            [ids[demand.target] for demand in demands],
            [demand.rate for demand in demands],
            [demand.priority or 0 for demand in demands],
            [np.inf if demand.max_delay is None else demand.max_delay for demand in demands],
            [demand.pinned for demand in demands],
        )
        return cls(topology, demands, network, flows, notes=topology.notes)

    @cached_property
    def arc_names(self) -> list[str]:
        """A link's name, or that of its way back where the file gives one."""
        return [
            name for link in self.topology.links for name in (link.name, (link.back and link.back.name) or link.name)
        ]

    def scaled(self, factor: float) -> "Instance":
        """With the flows' rates multiplied. The demands keep theirs, and serve for their names."""
        return replace(self, flows=self.flows._replace(rate=self.flows.rate * factor))

    def described(self) -> Json:
        """Its size, and what was assumed."""
        return {
            "nodes": len(self.topology.nodes),
            "links": len(self.topology.links),
            "demands": len(self.demands),
            "offered": float(self.flows.rate.sum()),
            "invented_demands": self.invented,
            "assumed_capacities": self.topology.unstated,
            "notes": list(self.notes),
        }

    def named_flows(self, chosen: Bools, **columns: Floats) -> list[Json]:
        """These flows as JSON, with their values in some columns."""
        ids = np.flatnonzero(chosen)
        demands = map(self.demands.__getitem__, ids.tolist())
        listed = [
            {"name": demand.name, "from": demand.source, "to": demand.target, "rate": rate}
            for demand, rate in zip(demands, self.flows.rate[ids].tolist(), strict=True)
        ]
        for name, column in columns.items():
            for flow, value in zip(listed, column[ids].tolist(), strict=True):
                flow[name] = value
        return listed

    def named_paths(self, routing: Routing) -> list[list[Json]]:
        """Each flow's paths as JSON."""
        nodes, head = np.array(self.topology.nodes, object), self.network.graph.head
        sources = np.repeat(self.flows.source, np.diff(routing.first))
        visited = nodes[np.insert(head[routing.arcs], routing.start[:-1], sources)].tolist()
        crossed = np.array(self.arc_names, object)[routing.arcs].tolist()
        start, first = routing.start.tolist(), routing.first.tolist()
        paths = [
            {"nodes": visited[begin + path : end + path + 1], "links": crossed[begin:end], "share": share}
            for path, (begin, end, share) in enumerate(zip(start, start[1:], routing.share.tolist(), strict=False))
        ]
        return [paths[begin:end] for begin, end in pairwise(first)]

    def named_arcs(self, arcs: Ints, **columns: Floats | Ints) -> list[Json]:
        """These arcs as JSON, with their values in some columns."""
        nodes, head = self.topology.nodes, self.network.graph.head
        return [
            {"link": self.arc_names[arc], "from": nodes[head[arc ^ 1]], "to": nodes[head[arc]]}
            | {name: column.item(arc) for name, column in columns.items()}
            for arc in arcs.tolist()
        ]

    def busiest(self, load: Floats) -> list[Json]:
        used = self.network.utilisation(load)
        return self.named_arcs(greatest(used)[:_BUSIEST], capacity=self.network.capacity, utilisation=used)


def greatest(values: Floats) -> Ints:
    """The places of the positive values, the greatest first."""
    return np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)]
