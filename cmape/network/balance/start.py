"""Where the solver starts: on what is left of the installed paths, and otherwise on the IGP's shortest."""

from typing import NamedTuple

import numpy as np

from cmape.network.balance.pathset import PathSet, place, round_shares
from cmape.network.balance.search import Search, Sources, measure
from cmape.network.compiled import kernel
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Bools, Flows, Network, Routing

_ROUNDING = 1 + 1e-9
_BROKEN, _UNWANTED, _SOUND = range(3)


class Start(NamedTuple):
    """A valid routing, and what the rest of the solver needs to know of each flow."""

    network: Network
    flows: Flows  # with the bounds that cannot be met raised to the least delay
    search: Search
    routing: Routing
    intact: Bools  # it is as installed
    movable: Bools
    unreachable: Bools
    late: Bools


def start_from(network: Network, flows: Flows, installed: Routing | None) -> Start:
    flows.check(network)
    size, nodes = len(flows.rate), len(network.transit)
    installed = installed or Routing.empty(size)
    if len(installed.first) != size + 1:
        raise ValueError("the installed routing needs an entry for each flow")
    search = Search.build(network, bool((flows.max_delay < np.inf).any()))
    unbounded = flows._replace(max_delay=np.full(size, np.inf))
    quickest = np.zeros(size)
    measure(search, Sources.build(unbounded, flows.max_delay < np.inf, nodes), network.delay, quickest)
    late = (quickest > flows.max_delay * _ROUNDING) & (quickest < np.inf)
    flows = flows._replace(max_delay=np.maximum(flows.max_delay, quickest) * _ROUNDING)

    grade, alive, sound = np.empty(len(installed.share), np.int64), np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    _grade(network, flows, installed, grade, alive, sound)
    pinned = flows.pinned & alive
    kept = (grade == _SOUND) | np.repeat(pinned, np.diff(installed.first)) & (grade == _UNWANTED)
    paths = PathSet.build(installed, 2 * len(installed.arcs) + 32 * size + 8 * nodes, kept)
    round_shares(paths, np.flatnonzero(~(sound | pinned) & (paths.held > 1)))
    paths = _place_all(search, Sources.build(flows, paths.held == 0, nodes), network.weight, paths)
    # A search within bounds can run out of labels. The quickest path is then still within them.
    missed = (paths.held == 0) & (flows.max_delay < np.inf)
    paths = _place_all(search, Sources.build(unbounded, missed, nodes), network.delay, paths)

    routing, unreachable = paths.routing(), paths.held == 0
    if (stranded := unreachable & alive).any():
        routing = installed.where(stranded, routing)
    intact = sound | pinned | stranded | unreachable & (np.diff(installed.first) == 0)
    return Start(network, flows, search, routing, intact, ~(pinned | unreachable), unreachable, late & ~pinned)


def _place_all(search: Search, sources: Sources, price: Floats, paths: PathSet) -> PathSet:
    while not place(search, sources, price, paths):
        paths = paths.with_room(len(search.latest))
    return paths


@kernel
def _grade(network: Network, flows: Flows, routing: Routing, grade: Ints, alive: Bools, sound: Bools) -> None:
    """Grades each path, and marks the flows that are wholly on live paths, and on paths that they may stay on."""
    head = network.graph.head
    for flow in range(len(alive)):
        worst, total = _SOUND, 0.0
        for path in range(routing.first[flow], routing.first[flow + 1]):
            node, delay, verdict = flows.source[flow], 0.0, _SOUND
            for entry in range(routing.start[path], routing.start[path + 1]):
                arc = routing.arcs[entry]
                if not (0 <= arc < len(head) and network.capacity[arc] > 0 and head[arc ^ 1] == node):
                    verdict = _BROKEN
                    break
                if not (network.usable[arc] and (network.transit[node] or entry == routing.start[path])):
                    verdict = _UNWANTED
                node, delay = head[arc], delay + network.delay[arc]
            if node != flows.target[flow] or not routing.share[path] > 0:
                verdict = _BROKEN
            grade[path] = min(verdict, _UNWANTED) if delay > flows.max_delay[flow] else verdict
            worst, total = min(worst, grade[path]), total + routing.share[path]
        alive[flow] = worst != _BROKEN and abs(total - 1) <= 1e-6
        sound[flow] = worst == _SOUND and alive[flow]
