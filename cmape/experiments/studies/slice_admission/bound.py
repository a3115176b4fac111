"""The clairvoyant bound: the most reward that foresight, split slices and free migration could earn.

Each request is admitted in any part. Core CPU is one pool and bandwidth is free. Edge hosts are pooled by their hops
to the nearest and the second nearest core host, which are the fewest that a function on them can be charged.
"""

from collections import Counter
from typing import Any

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from cmape.apps.slicing.traces import Trace
from cmape.experiments.studies.slice_admission.setting import CPU, KINDS, UNIT, Substrate, paid_time

# By type: its core CPU, its edge functions with one link (5 CPU), and those with three links to two hosts (15 CPU).
_CORE_CPU, _SMALL, _LARGE = (15, 20, 25), (1, 3, 0), (0, 1, 0)


def bound(trace: Trace, windows: int, substrate: Substrate) -> float:
    """The variables are each request's part, then by window the live slices of each type and the functions by pool."""
    pools, paid, count = _edge_pools(substrate), paid_time(trace, windows), len(trace.at)
    (nearest, second), each, none = np.array(list(pools)).T, np.eye(len(pools)), np.zeros(len(pools))

    # In one window, the live slices' edge functions are spread over the pools, and each pool's CPU holds its own.
    spread = [[*_SMALL, *none - 1, *none], [*_LARGE, *none, *none - 1]]
    used = [[*_CORE_CPU, *none, *none], *np.c_[np.zeros((len(pools), 3)), 5 * each, 15 * each]]
    capacity = [CPU["core"] * substrate.tiers.count("core"), *(CPU["edge"] * hosts for hosts in pools.values())]
    by_window = sparse.eye_array(windows)
    within = sparse.kron(by_window, np.array([*spread, *used]))

    # Live slices are those of the window before, with those that come and less those that go.
    rows = np.append(trace.at - 1, trace.at - 1 + paid).astype(np.int64) * 3 + np.tile(trace.kind, 2)
    entries = np.repeat([1.0, -1.0], count), (rows, np.tile(np.arange(count), 2))
    live = sparse.kron(sparse.eye_array(windows, k=-1) - by_window, np.eye(3, 3 + 2 * len(pools)))
    blocks: Any = [[sparse.coo_array(entries, (3 * windows, count)), live], [None, within]]
    most = np.append(np.zeros(3 * windows), np.tile([0, 0, *capacity], windows))

    margin = trace.revenue - np.array([kind.cpu_cost for kind in KINDS])[trace.kind]
    tolls = KINDS[0].hop_cost * UNIT / 2 * np.concatenate([np.zeros(3), nearest, 2 * nearest + second])
    cost = np.append(-margin * paid, np.tile(tolls, windows))
    limits: Any = 0, np.where(np.arange(len(cost)) < count, 1.0, np.inf)
    solved = milp(cost, bounds=limits, constraints=LinearConstraint(sparse.block_array(blocks), 0, most))
    assert solved.fun is not None, solved.message
    return float(-solved.fun / (windows * substrate.scale))


def _edge_pools(substrate: Substrate) -> Counter[tuple[int, ...]]:
    graph = nx.Graph(substrate.ends)
    hops = [nx.shortest_path_length(graph, node) for node, tier in enumerate(substrate.tiers) if tier == "core"]
    edges = (node for node, tier in enumerate(substrate.tiers) if tier == "edge")
    return Counter(tuple(sorted(each[node] for each in hops)[:2]) for node in edges)
