"""What other ways of routing lose over the same spells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmape.experiments.optimum import most_throughput
from cmape.network.balance.admission import fitting
from cmape.network.balance.solver import balance
from cmape.network.igp import throughput
from cmape.network.paths import Floats, shortest_path, widest_path
from cmape.network.problem import Flows, Network, Routing


class Spell(NamedTuple):
    seconds: float
    network: Network
    flows: Flows


class Score(NamedTuple):
    """`lost` is a share of the traffic offered. A change is one decision, which may move several flows."""

    lost: float
    changes: int
    moves: int

    @classmethod
    def of(cls, spells: Sequence[Spell], bits: float, changes: int = 0, moves: int = 0) -> "Score":
        return cls(bits / sum(spell.seconds * float(spell.flows.rate.sum()) for spell in spells), changes, moves)


def ecmp(spells: Sequence[Spell]) -> Score:
    """Equal weights, as OSPF gives links of one speed. The routers converge at once."""
    bits = 0.0
    for seconds, network, flows in spells:
        arrives, _ = throughput(network._replace(weight=np.ones(len(network.weight))), flows)
        bits += seconds * max(0.0, flows.rate.sum() - arrives)
    return Score.of(spells, bits)


def greedy(spells: Sequence[Spell]) -> Score:
    """As in RSVP-TE, a flow that no longer fits takes the shortest path with room, or the widest."""
    paths: list[tuple[int, ...]] = [()] * len(spells[0].flows.rate)
    bits, moves = 0.0, 0
    for seconds, network, flows in spells:
        placed = _place(network, flows, paths)
        moves += sum(bool(old) and old != new for old, new in zip(paths, placed, strict=True))
        paths, routed = placed, flows.rate * np.array([bool(arcs) for arcs in placed])
        routing = Routing.build([(arcs, 1.0)] if arcs else [] for arcs in paths)
        bits += seconds * (flows.rate.sum() - fitting(network, flows, routing, 1.0, routed).sum())
    return Score.of(spells, bits, moves, moves)


def _place(network: Network, flows: Flows, paths: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The largest flows keep their paths first, and are placed first."""
    room: Floats = np.where(network.usable, network.capacity, -np.inf)
    placed, delay, homeless = list(paths), network.delay[0::2], []
    for flow in np.argsort(-flows.rate).tolist():
        if paths[flow] and room[list(paths[flow])].min() >= flows.rate[flow]:
            room[list(paths[flow])] -= flows.rate[flow]
        else:
            homeless.append(flow)
    for flow in homeless:
        query = network.graph, flows.source.item(flow), flows.target.item(flow), delay, room
        way = shortest_path(*query, flows.rate[flow]) or (widest_path(*query, -np.inf) or [None])[0]
        placed[flow] = way.arcs if way else ()
        room[list(placed[flow])] -= flows.rate[flow]
    return placed


def clairvoyant(spells: Sequence[Spell]) -> Score:
    """The most that any routing could carry in each spell, with free splitting and no cost for a change."""
    bits = 0.0
    for seconds, network, flows in spells:
        solution = balance(network, flows, enough=1.0)
        if solution.mlu > 1 or solution.unreachable.any():
            bits += seconds * max(0.0, flows.rate.sum() - most_throughput(network, flows))
    return Score.of(spells, bits)
