"""The most that other links may have to carry once a link is costed out, for any demands that fit the counters.

Only the traffic that crosses the link moves, and none of it crosses another arc twice. So an arc gains at most what
the link carries in the directions whose traffic can reach it. Tables have a row for each destination.
"""

import math

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from cmape.apps.ospf.types import HIGHEST_COST
from cmape.language.facts import Facts

Floats = np.typing.NDArray[np.float64]
Flags = np.typing.NDArray[np.bool_]
Ints = np.typing.NDArray[np.int64]


def load_without(facts: Facts, link: int) -> float:
    """Of the arcs that may gain, the highest load. It is infinite if a link is silent, or there is no way round."""
    links = {name: column.array for name, column in facts["Link"].columns.items()}
    if links["silent"].any():
        return math.inf
    live = np.flatnonzero(links["alive"] & links["_exists"])
    if link not in live:
        return 0.0

    def by_arc(there: str, back: str) -> Floats:
        return np.column_stack([links[there][live], links[back][live]]).ravel()

    out = (links["costed_out"] | links["drained"])[live].repeat(2)
    metric = np.where(out, HIGHEST_COST, by_arc("weight", "weight")).astype(float)
    own = 2 * int(np.searchsorted(live, link))
    gains = gaining(by_arc("a", "b").astype(np.int64), metric, own)
    if gains is None or gains[:, out].any():
        return math.inf
    sent = by_arc("sent_ab", "sent_ba")
    load = (sent + sent[own : own + 2] @ gains) / np.maximum(by_arc("capacity", "capacity"), 1.0)
    return float(load[gains.any(axis=0)].max(initial=0.0))


def gaining(tail: Ints, metric: Floats, own: int) -> Flags | None:
    """For the arcs `own` and `own + 1`, which arcs may gain their traffic. None if some would stay on them."""
    arcs = np.arange(len(tail))
    head, raised = tail[arcs ^ 1], np.where(arcs >> 1 == own >> 1, HIGHEST_COST, metric)
    before, after = _shares(tail, head, metric), _shares(tail, head, raised)
    if after[:, own : own + 2].any():
        return None
    into = csr_array((np.ones(len(arcs)), (arcs, head)), shape=(len(arcs), len(before)))
    gains = np.zeros((2, len(arcs)), bool)
    for way, arc in enumerate((own, own + 1)):
        crossing = before[:, arc] > 0
        old, new = before[crossing], after[crossing]
        # A router that all of the moved traffic passed before cannot be sent more than it was.
        passed, front = np.zeros((2, len(old), len(before)))
        front[:, head[arc]] = 1.0
        while front.any():
            passed += front
            front = np.asarray((front[:, tail] * old) @ into)
        passed[:, tail[arc]] = 1.0
        onward = (new > 0) & (passed[:, tail] < 1 - 1e-9)
        grown = reached = new > old
        while reached.any():
            reached = ((reached.astype(float) @ into)[:, tail] > 0) & onward & ~grown
            grown = grown | reached
        gains[way] = grown.any(axis=0)
    return gains


def _shares(tail: Ints, head: Ints, metric: Floats) -> Floats:
    """By destination and arc, the part of its tail's traffic that the arc gets from equal-cost multipath."""
    nodes = tail.max() + 1
    cost = np.full((nodes, nodes), np.inf)
    np.minimum.at(cost, (tail, head), metric)
    distance = dijkstra(cost)
    shortest = np.isfinite(distance[:, tail]) & (distance[:, tail] == distance[:, head] + metric)
    out_of = csr_array((np.ones(len(tail)), (np.arange(len(tail)), tail)), shape=(len(tail), nodes))
    shares: Floats = shortest / np.maximum(shortest.astype(float) @ out_of, 1.0)[:, tail]
    return shares
