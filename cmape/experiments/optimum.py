"""The best that freely split flows can do, by exact linear programs with one commodity for each source."""

from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from cmape.network.paths import Floats, Ints
from cmape.network.problem import Flows, Network


def least_mlu(network: Network, flows: Flows) -> float:
    """The lowest maximum link utilisation. Every flow must have a path."""
    return float(flows.rate.sum() / _most(network, flows, np.zeros(len(flows.rate), np.int64), 0.0, np.inf))


def most_throughput(network: Network, flows: Flows, floor: float = 0.0) -> float:
    """With a `floor`, each flow keeps that part of the share of its rate that all could get together."""
    least = floor * min(1.0, 1 / least_mlu(network, flows)) if floor else 0.0
    return _most(network, flows, np.arange(len(flows.rate)), least, 1.0)


def _most(network: Network, flows: Flows, group: Ints, least: float, most: float) -> float:
    """The variables are each commodity's load on each arc, and then the share of its rates that each group sends."""
    head, unit = network.graph.head, network.capacity.max()
    arcs, nodes = np.flatnonzero(network.usable), len(network.transit)
    sources, commodity = np.unique(flows.source, return_inverse=True)
    owner, arc = np.repeat(np.arange(len(sources)), len(arcs)), np.tile(arcs, len(sources))
    loads, shares, ones = np.arange(len(arc)), len(arc) + group, np.ones(len(arc))
    rate: Floats = flows.rate / unit
    worth = np.bincount(shares, rate)
    rows = [owner * nodes + head[arc ^ 1], commodity * nodes + flows.target]
    rows += [owner * nodes + head[arc], commodity * nodes + flows.source]
    places = np.concatenate(rows), np.concatenate([loads, shares, loads, shares])
    conserved = coo_array((np.concatenate([ones, rate, -ones, -rate]), places))
    carried = coo_array((ones, (arc, loads)), shape=(len(head), len(worth)))
    bounds = [(0.0, np.inf)] * len(arc) + [(least, most)] * (len(worth) - len(arc))
    rules: tuple[Any, ...] = carried, network.capacity / unit, conserved, np.zeros(conserved.shape[0]), bounds
    result = linprog(-worth, *rules)
    assert result.fun is not None, result.message
    return float(-result.fun * unit)
