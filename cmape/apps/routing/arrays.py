"""The facts as the solver's arrays, and its answers as paths. Importing this loads Numba."""

import numpy as np

from cmape.apps.routing.bookings import Path, Paths
from cmape.apps.routing.room import Floats, graph_of
from cmape.language.facts import Facts
from cmape.network.paths import Graph, Ints
from cmape.network.problem import Flows, Network, Routing


def network_of(facts: Facts, weight: str, reserved: Floats | None = None) -> Network:
    """Short paths are those of least `weight`, which names an attribute of links."""
    links, graph = facts["Link"], graph_of(facts)
    return Network.build(
        graph,
        (np.floor(links["capacity"].array) * links["alive"].array).repeat(2),
        links[weight].array.repeat(2),
        links["delay"].array.repeat(2),
        (links["usable_from"].array <= facts.now).repeat(2),
        ~facts["Node"]["drained"].array,
        reserved,
    )


def flows_of(facts: Facts, ids: Ints) -> Flows:
    names = "source", "target", "rate", "priority", "max_delay", "pinned"
    return Flows.build(*(facts["Flow"][name].array[ids] for name in names))


def routing_of(facts: Facts, ids: Ints) -> Routing:
    """The live paths of some flows."""
    legs = facts["Flow"]["_legs"].data
    return Routing.build([leg[:2] for leg in legs[flow]] for flow in ids.tolist())


def paths_of(graph: Graph, routing: Routing, position: int) -> Paths:
    head = graph.head.item
    return tuple(
        Path((head(arcs[0] ^ 1), *map(head, arcs)), tuple([arc >> 1 for arc in arcs]), share)
        for arcs, share in routing.paths(position)
    )
