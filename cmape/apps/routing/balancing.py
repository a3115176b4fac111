"""The solver's answers as moves: for the whole network, or for the largest flows on one link. It loads Numba."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmape.apps.routing.arrays import flows_of, network_of, paths_of, routing_of
from cmape.apps.routing.bookings import legs_of
from cmape.apps.routing.ordering import Move, in_order
from cmape.apps.routing.room import Floats, both_ways, may_take
from cmape.language.facts import Facts
from cmape.network.balance.admission import fitting
from cmape.network.balance.solver import Solution, balance, limited, solve
from cmape.network.paths import Ints
from cmape.network.problem import Flows, Network, Routing

# Limits leave this much of a link free, so that rounding never overbooks it.
_FULL = 1 - 1e-6
# A link that is this full drops enough to be worth limits.
_OVERLOADED = 1.01
# Less traffic cut off is a gain if it is this part of what is cut, and this part of all traffic.
_LESS_CUT, _LEAST_CUT = 0.1, 1e-4
# So is as much traffic for flows whose limits grow by this factor, even if others pay for it.
_FAIRER = 1.5
# A few flows that can fit at all do so within this many of the solver's rounds.
_RELIEF_ROUNDS = 8


class _Case(NamedTuple):
    """Some connected flows, with the limits that they have, on a network where all other load is reserved."""

    ids: Ints
    network: Network
    flows: Flows
    installed: Routing
    limit: Floats

    @classmethod
    def of(cls, facts: Facts, ids: Ints) -> "_Case":
        flows, installed, limit = flows_of(facts, ids), routing_of(facts, ids), facts["Flow"]["limit"].array[ids]
        booked = both_ways(facts, "booked")
        others = np.maximum(booked - installed.load(np.minimum(flows.rate, limit), len(booked)), 0.0)
        network = network_of(facts, "delay", others + both_ways(facts, "held"))
        # A flow that is on a link to keep off is there because it had no choice, or is to stay.
        shunned = np.concatenate(([0], (~network.usable[installed.arcs]).cumsum()))[installed.start[installed.first]]
        stays = flows.pinned | (np.diff(shunned) > 0) | facts["Flow"]["draining"].array[ids]
        return cls(ids, network, flows._replace(pinned=stays), installed, limit)

    def peak(self, rate: Floats) -> float:
        sent = np.minimum(rate, self.limit)
        return self.network.peak(self.network.reserved + self.installed.load(sent, len(self.network.capacity)))

    def cut(self, rate: Floats) -> float:
        """The traffic that would not arrive."""
        arrives = fitting(self.network, self.flows, self.installed, 1.0, np.minimum(rate, self.limit))
        return float(rate.sum() - arrives.sum())

    def after(self, facts: Facts, moves: Sequence[Move]) -> "_Case":
        last, limit = {move.flow: move for move in moves}, self.limit.copy()
        moved = np.isin(self.ids, list(last))
        listed = [last.get(flow) for flow in self.ids.tolist()]
        routing = Routing.build([leg[:2] for leg in legs_of(facts, move.paths, 0.0)] if move else () for move in listed)
        limit[moved] = [move.limit for move in listed if move]
        return self._replace(installed=routing.where(moved, self.installed), limit=limit)


def rebalance(facts: Facts, goal: float, gain: float) -> tuple[Move, ...]:
    """Paths for the forecast, and limits for today's rates. Nothing unless the moves that can be made are worth it."""
    table = facts["Flow"]
    ids = np.flatnonzero(table["connected"].array & ~table["withdrawn"].array & ~table["igp"].array)
    case = _Case.of(facts, ids)
    network, flows, rate = case.network, case.flows, case.flows.rate
    forecast = rate * (1 + table["headroom"].array[ids])
    solution = solve(network, flows._replace(rate=forecast), case.installed, enough=goal, ceiling=_FULL)
    solution = limited(network, flows, solution, _FULL)
    if np.isfinite(solution.limit).any() and (forecast > rate).any():
        solution = solve(network, flows, case.installed, enough=goal, ceiling=_FULL)
    overloaded = case.peak(rate) > _OVERLOADED
    moves = in_order(facts, _moves(facts, case, solution, np.floor(solution.limit)), overloaded)
    if not moves:
        return ()
    after, least = case.after(facts, moves), _LEAST_CUT * rate.sum()
    if overloaded:
        return moves if after.peak(rate) < case.peak(rate) * _FULL or after.cut(rate) < case.cut(rate) - least else ()
    sent, was = np.minimum(rate, after.limit), np.minimum(rate, case.limit)
    if (sent - was)[sent > _FAIRER * was].sum() > max(_LESS_CUT * case.cut(rate), least):
        return moves
    if after.cut(rate) > case.cut(rate) + least:
        return ()
    # Limits are set anew for each forecast, so only the paths are compared on it.
    unlimited = np.full(len(ids), math.inf)
    before, later = case._replace(limit=unlimited), after._replace(limit=unlimited)
    cuts = (case.cut(rate), after.cut(rate)), (before.cut(forecast), later.cut(forecast))
    cuts_less = any(old - new > max(_LESS_CUT * old, least) for old, new in cuts)
    return moves if cuts_less or later.peak(forecast) <= min(before.peak(forecast) - gain, 1.0) else ()


def relieve(facts: Facts, ids: Sequence[int], arc: int, load: float, ceiling: float) -> tuple[Move, ...]:
    """Moves of these flows that bring an arc down to `load`, and fill no other above `ceiling`."""
    case = _Case.of(facts, np.array(ids, np.int64))
    network, sent = case.network, np.minimum(case.flows.rate, case.limit)
    own = case.installed.load(sent, len(network.capacity))
    # With what they may use as the capacities, the flows fit at a utilisation of 1. A bit keeps a full arc alive.
    room = np.maximum(ceiling * network.capacity - network.reserved, own)
    room[arc] = load * network.capacity[arc] - network.reserved[arc]
    if room[arc] <= 0:
        return ()
    spare = network._replace(capacity=np.maximum(room, 1.0) * (network.capacity > 0), reserved=np.zeros(len(room)))
    solution = balance(spare, case.flows._replace(rate=sent), case.installed, rounds=_RELIEF_ROUNDS, enough=1 / _FULL)
    if solution.mlu * _FULL**2 > 1:
        return ()
    return in_order(facts, _moves(facts, case, solution, case.limit), may_squeeze=False)


def _moves(facts: Facts, case: _Case, solution: Solution, limit: Floats) -> list[Move]:
    paths, moves = facts["Flow"]["paths"].data, []
    rerouted = solution.changed & ~solution.unreachable & ~solution.late
    for position in np.flatnonzero(rerouted | (limit != case.limit)).tolist():
        flow = case.ids.item(position)
        new = paths_of(case.network.graph, solution.routing, position) if rerouted[position] else paths[flow]
        if may_take(facts, flow, new):
            moves.append(Move(flow, new, limit.item(position)))
    return moves
