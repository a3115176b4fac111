"""The routing that switches can hold with the lowest maximum link utilisation (MLU), and a proof of how near it is.

Budgets count rounds, and the order of sources is seeded, so the same input gives the same result.
"""

from typing import NamedTuple

import numpy as np

from cmape.network.balance.admission import NEARLY_ONE, Terms, admit, fitting
from cmape.network.balance.descent import Descent
from cmape.network.balance.start import start_from
from cmape.network.balance.undo import undo
from cmape.network.paths import Floats, Graph
from cmape.network.problem import Bools, Flows, Network, Routing

GAP = 0.01
ROUNDS = 60
_WARM_SHARPNESS = 20.0


class Solution(NamedTuple):
    """A flow that has changed has at most 4 paths, in sixteenths. The others are exactly as installed."""

    routing: Routing
    changed: Bools
    limit: Floats  # by flow, the most that its ingress may let in; inf for no limit
    load: Floats  # by arc, after the limits, with what is reserved
    mlu: float  # of the offered rates, before the limits
    lower_bound: float  # no routing of the offered rates has a lower MLU
    prices: Floats  # by arc, the proof: the bound is what flows pay on their cheapest paths, over capacity @ prices
    unreachable: Bools  # it has no usable path; it keeps its installed paths if they are all alive
    late: Bools  # no path meets its delay bound, so it is on the quickest
    rounds: int


def solve(
    network: Network,
    flows: Flows,
    installed: Routing | None = None,
    *,
    prices: Floats | None = None,
    gap: float = GAP,
    rounds: int = ROUNDS,
    enough: float = 0.0,
    ceiling: float = 1.0,
    floor: float | None = None,
) -> Solution:
    """As `balance`, but what does not fit under `ceiling` is limited, and paths then serve the traffic that is let in.

    Lower priorities are limited first. Within one, limits are max-min fair or, with a `floor`, give the most throughput
    while each flow keeps that part of the share of its rate that all could get together.
    """
    lowest = balance(network, flows, installed, prices=prices, gap=gap, rounds=rounds, enough=enough, ceiling=ceiling)
    return admitted(network, flows, lowest, installed, gap=gap, rounds=rounds, ceiling=ceiling, floor=floor)


def balance(
    network: Network,
    flows: Flows,
    installed: Routing | None = None,
    *,
    prices: Floats | None = None,
    gap: float = GAP,
    rounds: int = ROUNDS,
    enough: float = 0.0,
    ceiling: float = 1.0,
) -> Solution:
    """A routing whose MLU is within `gap` of the bound or is `enough`, or the best found in that many `rounds`.

    It starts from the `installed` paths and moves few flows off them. The `prices` of an earlier solution shorten the
    proof. The gap is narrowed where that may keep the MLU under `ceiling`.
    """
    start = start_from(network, flows, installed)
    descent = Descent(start)
    if prices is not None and len(prices) == len(network.capacity):
        descent.prove(prices)
        descent.sharpness = _WARM_SHARPNESS
    routing, load = descent.lowest(gap, enough, ceiling, rounds)
    goal = descent.goal(gap, enough, ceiling)
    allowed = min(goal, ceiling) if descent.bound * NEARLY_ONE <= ceiling else goal
    spare = network.capacity * max(network.peak(load), allowed, enough) * NEARLY_ONE - load
    routing, moved = undo(routing, start.routing, flows.rate, spare, start.intact)
    load = _load(network, routing, flows.rate)
    mlu, unlimited = network.peak(load), np.full(len(moved), np.inf)
    proof = min(descent.bound, mlu), descent.prices
    return Solution(
        routing, moved | ~start.intact, unlimited, load, mlu, *proof, start.unreachable, start.late, descent.rounds
    )


def admitted(
    network: Network,
    flows: Flows,
    balanced: Solution,
    installed: Routing | None = None,
    *,
    gap: float = GAP,
    rounds: int = ROUNDS,
    ceiling: float = 1.0,
    floor: float | None = None,
) -> Solution:
    """The second half of `solve`: from what `balance` found to paths and limits that fit."""
    if balanced.mlu * NEARLY_ONE <= ceiling:
        return balanced
    if not (rounds and ceiling > 0):
        return limited(network, flows, balanced, ceiling)
    start = start_from(network, flows, installed)
    routing, sent, taken = admit(start, balanced.routing, Terms(ceiling, floor, gap, rounds))
    if floor is None:
        sent = fitting(network, flows, routing, ceiling, flows.rate)
    spare = network.capacity * ceiling - _load(network, routing, sent)
    routing, moved = undo(routing, start.routing, sent, spare, start.intact)
    rerouted = balanced._replace(
        routing=routing,
        changed=moved | ~start.intact,
        mlu=network.peak(_load(network, routing, flows.rate)),
        rounds=balanced.rounds + taken,
    )
    return limited(network, flows, rerouted, ceiling, None if floor is None else sent)


def limited(
    network: Network, flows: Flows, solution: Solution, ceiling: float = 1.0, assured: Floats | None = None
) -> Solution:
    """The solution with the limits under which its paths fit. Flows get the `assured` rates, and share what is left."""
    sent = np.zeros(len(flows.rate)) if assured is None else assured
    sent = sent + fitting(network, flows, solution.routing, ceiling, np.maximum(flows.rate - sent, 0.0), sent)
    limit = np.where(sent < flows.rate * NEARLY_ONE, sent, np.inf)
    return solution._replace(limit=limit, load=_load(network, solution.routing, sent))


def warm(overload: bool = True) -> None:
    """Compiles the kernels, or loads them from the cache, so that the first real problem does not wait."""
    network = Network.build(Graph.build([0] * 3, [1] * 3, [True] * 3), np.ones(6))
    solve(network, Flows.build([0], [1], [4.0 if overload else 1.5]), rounds=3)


def _load(network: Network, routing: Routing, rate: Floats) -> Floats:
    return network.reserved + routing.load(rate, len(network.capacity))
