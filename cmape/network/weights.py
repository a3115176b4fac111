"""IGP weights that lower the highest utilisation or raise the throughput, by annealed local search.

Half of the moves set a weight to where a router's choice of next hop turns, after Fortz and Thorup, "Internet traffic
engineering by optimizing OSPF weights", 2000. Only the destinations that a move can affect are computed again.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from cmape.errors import InputError
from cmape.network.compiled import kernel, step
from cmape.network.igp import Routers, Tables, converge, deliver, forward
from cmape.network.paths import Floats, Graph, Ints
from cmape.network.problem import Flows, Network

HIGHEST_WEIGHT = 65_535
_MOST_ENTRIES = 30_000_000
_BATCH = 1000


class Tuning(NamedTuple):
    """`before` and `after` are the highest utilisation, or the traffic that arrives."""

    weight: Floats  # by arc
    changed: Ints  # link ids
    before: float
    after: float


class _Walk(NamedTuple):
    """The state of the search. Weights are by reverse arc, as in `Routers`, whose own are those being tried."""

    for_throughput: bool
    symmetric: bool
    most_changes: int
    highest: float
    stride: float  # the largest random step in a weight
    original: Floats
    accepted: Floats
    best: Floats
    score: Floats  # the accepted weights' smoothed cost, and the best's true cost
    rows: Ints  # by target, its row of the tables under the accepted weights; `row ^ 1` is its spare
    tried_rows: Ints
    load: Floats
    tried_load: Floats
    passed: Floats
    edited: Ints  # scratch: the arcs whose weights are being tried


def tune_weights(
    network: Network,
    flows: Flows,
    most_changes: int | None = None,
    *,
    objective: Literal["utilisation", "throughput"] = "utilisation",
    split: bool = True,
    symmetric: bool = True,
    highest: int = HIGHEST_WEIGHT,
    moves: int | None = None,
    seed: int = 0,
) -> Tuning:
    """Whole weights from 1 to `highest` that differ on at most `most_changes` links, and are never worse.

    With `symmetric`, a changed link has one weight for both ways. By default, larger networks get fewer `moves`.
    """
    routers, arcs = Routers.build(network, flows, split), len(network.capacity)
    targets, usable = len(routers.targets), len(routers.graph.arcs)
    if targets * arcs > _MOST_ENTRIES:
        raise InputError(f"too large for tuning weights: destinations times links must be under {_MOST_ENTRIES // 2:,}")
    tables, rows = Tables.build(network, 2 * targets), 2 * np.arange(targets)
    for row, target in zip(rows.tolist(), routers.targets, strict=True):
        converge(routers, target, tables, row)
    stride = 2.0 + float(np.median(routers.weight[routers.graph.arcs ^ 1])) if usable else 1.0
    rules = objective == "throughput", symmetric, arcs if most_changes is None else most_changes, float(highest), stride
    weights = routers.weight.copy(), routers.weight.copy(), routers.weight.copy()
    by_arc = np.zeros(arcs), np.zeros(arcs), np.ones(arcs)
    walk = _Walk(*rules, *weights, np.full(2, np.inf), rows, rows.copy(), *by_arc, np.zeros(arcs, np.int64))

    before = _try(network, routers, tables, walk, np.inf)
    if usable and flows.rate.any() and walk.most_changes > 0:
        moves = min(30_000, max(600, 100_000_000 // (targets * arcs))) if moves is None else moves
        # A search with few moves for each link has no time to recover from a hot start.
        heat = (0.002 if walk.for_throughput else 0.02) * min(1.0, moves / (200 * usable))
        random = np.random.default_rng(seed)
        for done in range(0, moves, _BATCH):
            dice = random.random((min(_BATCH, moves - done), 2, 6))
            _anneal(network, routers, tables, walk, dice, heat * 0.05 ** (done / moves))
    after = _keep_needed(network, routers, tables, walk)
    changed = np.flatnonzero((walk.accepted != walk.original).reshape(-1, 2).any(axis=1))
    return Tuning(walk.accepted[np.arange(arcs) ^ 1], changed, abs(before), abs(after))


def warm() -> None:
    """Compiles the kernels, or loads them from the cache."""
    network = Network.build(Graph.build([0, 0], [1, 1], [True, True]), np.ones(4))
    tune_weights(network, Flows.build([0], [1], [1.0]), moves=1)


def _keep_needed(network: Network, routers: Routers, tables: Tables, walk: _Walk) -> float:
    """Goes to the best weights, takes back each change that they can do without, and returns the cost."""
    routers.weight[:] = walk.best
    cost = _try(network, routers, tables, walk, np.inf)
    for link in np.unique(np.flatnonzero(walk.accepted != walk.original) >> 1):
        kept, both = walk.accepted.copy(), slice(2 * link, 2 * link + 2)
        routers.weight[both] = walk.original[both]
        if _try(network, routers, tables, walk, np.inf) > cost + 1e-5 * abs(cost):
            routers.weight[:] = kept
            _try(network, routers, tables, walk, np.inf)
    return _try(network, routers, tables, walk, np.inf)


@kernel
def _anneal(network: Network, routers: Routers, tables: Tables, walk: _Walk, dice: Floats, heat: float) -> None:
    """Makes one move for each row of `dice`. A move changes one weight or two."""
    for move in range(len(dice)):
        for change in range(2 if dice[move, 1, 5] < 0.3 else 1):
            roll = dice[move, change]
            arc = _choose_arc(network, routers, walk, roll)
            routers.weight[arc ^ 1] = min(max(_choose_weight(routers, tables, walk, arc, roll), 1.0), walk.highest)
            if walk.symmetric:
                routers.weight[arc] = routers.weight[arc ^ 1]
            _keep_to_cap(routers, walk, arc >> 1, roll[4])
        _try(network, routers, tables, walk, walk.score[0] - abs(walk.score[0]) * heat * math.log(dice[move, 0, 5]))


@step
def _choose_arc(network: Network, routers: Routers, walk: _Walk, roll: Floats) -> int:
    """Any arc, one of the busiest, or another way out of a busy arc's router."""
    graph = routers.graph
    arc = graph.arcs[int(roll[1] * len(graph.arcs))]
    if roll[0] < 0.4:
        return int(arc)
    busiest = -1.0
    for position in range(len(graph.arcs)):
        other = graph.arcs[position]
        noise = (roll[1] * 7919 * (position + 1)) % 1
        used = walk.load[other] / network.capacity[other] * (1 + 0.4 * noise)
        if used > busiest:
            arc, busiest = other, used
    if roll[0] < 0.8:
        return int(arc)
    tail = graph.head[arc ^ 1]
    return int(graph.arcs[graph.start[tail] + int(roll[4] * (graph.start[tail + 1] - graph.start[tail]))])


@step
def _choose_weight(routers: Routers, tables: Tables, walk: _Walk, arc: int, roll: Floats) -> float:
    """At or beside a tie with the router's best other arc to some destination, or a random step away."""
    graph, weight = routers.graph, routers.weight[arc ^ 1]
    if roll[2] < 0.5:
        distance, tail = tables.distance[walk.rows[int(2 * roll[2] * len(walk.rows))]], graph.head[arc ^ 1]
        tie = np.inf
        for position in range(graph.start[tail], graph.start[tail + 1]):
            other = graph.arcs[position]
            if other != arc:
                tie = min(tie, routers.weight[other ^ 1] + distance[graph.head[other]] - distance[graph.head[arc]])
        turning = tie + int(3 * roll[3]) - 1
        if 1 <= turning < np.inf and turning != weight:
            return float(int(turning))
    jump = int(walk.stride ** (abs(2 * roll[3] - 1) ** 0.5))
    return float(int(weight) + (jump if roll[3] > 0.5 or weight <= 1 else -jump))


@step
def _keep_to_cap(routers: Routers, walk: _Walk, fresh: int, roll: float) -> None:
    """Takes back another link's change if there are now too many."""
    others = 0
    for link in range(len(walk.original) >> 1):
        walk.edited[others] = link
        forth, back = 2 * link, 2 * link + 1
        differs = routers.weight[forth] != walk.original[forth] or routers.weight[back] != walk.original[back]
        others += differs and link != fresh
    if others >= walk.most_changes:
        link = walk.edited[int(roll * others)]
        for arc in range(2 * link, 2 * link + 2):
            routers.weight[arc] = walk.original[arc]


@kernel
def _try(network: Network, routers: Routers, tables: Tables, walk: _Walk, allowed: float) -> float:
    """The true cost of the routers' weights. They are accepted if the smoothed cost is `allowed`, or else put back."""
    edits = 0
    for arc in range(len(walk.accepted)):
        walk.edited[edits] = arc
        edits += routers.weight[arc ^ 1] != walk.accepted[arc ^ 1]
    for index in range(len(walk.rows)):
        row = walk.tried_rows[index] = walk.rows[index]
        if _affects(routers, walk, edits, tables.distance[row]):
            walk.tried_rows[index] = row ^ 1
            converge(routers, routers.targets[index], tables, row ^ 1)
    cost, smoothed = _cost(network, routers, tables, walk)
    if cost < walk.score[1]:
        walk.score[1] = cost
        _copy(routers.weight, walk.best)
    if smoothed <= allowed:
        walk.score[0] = smoothed
        _copy(routers.weight, walk.accepted)
        _copy(walk.tried_load, walk.load)
        for index in range(len(walk.rows)):
            walk.rows[index] = walk.tried_rows[index]
    else:
        _copy(walk.accepted, routers.weight)
    return cost


@step
def _affects(routers: Routers, walk: _Walk, edits: int, distance: Floats) -> bool:
    """Whether an edited arc was on a shortest path, or could now be."""
    affected = False
    for edit in range(edits):
        arc = walk.edited[edit]
        least = min(routers.weight[arc ^ 1], walk.accepted[arc ^ 1])
        affected |= distance[routers.graph.head[arc]] + least <= distance[routers.graph.head[arc ^ 1]]
    return affected


@step
def _cost(network: Network, routers: Routers, tables: Tables, walk: _Walk) -> tuple[float, float]:
    """The cost, and a smoothed one that also falls when the second busiest arc is relieved."""
    load = walk.tried_load
    if walk.for_throughput:
        arrived = deliver(network, routers, tables, walk.tried_rows, walk.passed, load)
        return -arrived, -arrived
    _copy(network.reserved, load)
    for index in range(len(walk.rows)):
        forward(routers, index, tables, walk.tried_rows[index], walk.passed, load)
    peak = powers = 0.0
    for arc in range(len(load)):
        peak = max(peak, load[arc] / network.capacity[arc] if network.capacity[arc] > 0 else 0.0)
    for arc in routers.graph.arcs:
        powers += (load[arc] / network.capacity[arc] / peak) ** 16 if peak > 0 else 0.0
    return peak, peak * powers ** (1 / 16)


@step
def _copy(source: Floats, target: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]
