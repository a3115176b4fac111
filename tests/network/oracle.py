"""Exact linear programs, and checks of a solution that share no code with the solver."""

from collections import Counter
from itertools import pairwise

import highspy
import networkx as nx
import numpy as np
from scipy import sparse


def _program(network, flows, objective, least=0.0):
    """Flow from each source on each arc, the share of each flow that is sent, and one more variable."""
    nodes, head = len(network.transit), network.graph.head
    arcs = np.flatnonzero(network.usable)
    sources, row = np.unique(flows.source, return_inverse=True)
    unit, size, count = network.capacity.max(), len(sources) * len(arcs), len(flows.rate)
    rate, capacity = flows.rate / unit, network.capacity[arcs] / unit
    ends = np.r_[head[arcs], head[arcs ^ 1]], np.tile(np.arange(len(arcs)), 2)
    incidence = sparse.coo_array((np.repeat([1.0, -1.0], len(arcs)), ends), (nodes, len(arcs)))
    ends = np.r_[row * nodes + flows.target, row * nodes + flows.source], np.tile(np.arange(count), 2)
    sent = sparse.coo_array((np.r_[rate, -rate], ends), (len(sources) * nodes, count)).tocsr()
    conserved = sparse.kron(sparse.eye_array(len(sources)), incidence)
    carried = sparse.kron(np.ones((1, len(sources))), sparse.eye_array(len(arcs)))
    closed = ~network.transit[head[arcs ^ 1]] & (head[arcs ^ 1] != sources[:, None])
    most, reserved = np.where(closed.ravel(), 0.0, np.inf), network.reserved[arcs] / unit
    if objective == "mlu":
        matrix = sparse.block_array([[conserved, None], [carried, sparse.coo_array(-capacity[:, None])]])
        equal, room = sent @ np.ones(count), -reserved
        cost, low, high = np.r_[np.zeros(size), 1.0], np.zeros(size + 1), np.r_[most, np.inf]
    else:
        matrix = sparse.block_array([[conserved, -sent], [carried, None]])
        equal, room = np.zeros(sent.shape[0]), capacity - reserved
        cost, low = np.r_[np.zeros(size), -rate], np.r_[np.zeros(size), np.full(count, least)]
        high = np.r_[most, np.ones(count)]
    matrix, lp = matrix.tocsc(), highspy.HighsLp()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = cost, low, high
    lp.row_lower_, lp.row_upper_ = np.r_[equal, np.full(len(arcs), -np.inf)], np.r_[equal, room]
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    highs = highspy.Highs()
    for option, value in {"output_flag": False, "threads": 1, "time_limit": 30.0}.items():
        highs.setOptionValue(option, value)
    highs.passModel(lp)
    return highs


def mlu_program(network, flows):
    return _program(network, flows, "mlu")


def optimum(highs):
    """The objective's value, or None if the program was not solved."""
    highs.run()
    return highs.getObjectiveValue() if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal else None


def least_mlu(network, flows):
    return optimum(mlu_program(network, flows))


def most_throughput(network, flows, floor=0.0):
    least = floor * min(1.0, 1 / least_mlu(network, flows))
    return -optimum(_program(network, flows, "throughput", least)) * network.capacity.max()


def each_flows_paths(routing):
    first, start, arcs, share = (column.tolist() for column in routing)
    for begin, end in pairwise(first):
        yield {tuple(arcs[start[path] : start[path + 1]]): share[path] for path in range(begin, end)}


def peak_of(network, flows, routing, rate=None):
    """The highest utilisation. Each path must be usable, loop-free and in time, and each flow installable."""
    head, usable, transit = network.graph.head.tolist(), network.usable.tolist(), network.transit.tolist()
    load, rates = Counter(), flows.rate if rate is None else rate
    columns = flows.source.tolist(), flows.target.tolist(), rates.tolist(), flows.max_delay.tolist()
    for source, target, amount, bound, paths in zip(*columns, each_flows_paths(routing), strict=True):
        assert 1 <= len(paths) <= 4
        assert sum(paths.values()) == 1
        for arcs, share in paths.items():
            nodes = [source, *(head[arc] for arc in arcs)]
            assert share > 0
            assert (16 * share).is_integer()
            assert [head[arc ^ 1] for arc in arcs] == nodes[:-1]
            assert nodes[-1] == target
            assert len(set(nodes)) == len(nodes)
            assert all(usable[arc] for arc in arcs)
            assert all(transit[node] for node in nodes[1:-1])
            assert bound == np.inf or network.delay[list(arcs)].sum() <= bound * (1 + 1e-6)
            for arc in arcs:
                load[arc] += amount * share
    return max((load[arc] + network.reserved[arc]) / network.capacity[arc] for arc in np.flatnonzero(usable))


def bound_of(network, flows, prices):
    """What the prices prove, for flows with no delay bound on a network with no drained node."""
    graph = nx.MultiDiGraph()
    for arc in np.flatnonzero(network.usable).tolist():
        graph.add_edge(network.graph.head.item(arc ^ 1), network.graph.head.item(arc), weight=prices.item(arc))
    assert prices.min() >= 0
    distance = {source: nx.single_source_dijkstra_path_length(graph, source) for source in set(flows.source.tolist())}
    paid = [
        distance[source][target] for source, target in zip(flows.source.tolist(), flows.target.tolist(), strict=True)
    ]
    return (flows.rate @ paid + prices @ network.reserved) / (prices @ network.capacity)


def moved_traffic(flows, before, after):
    return sum(
        rate * sum(max(0.0, share - new.get(arcs, 0.0)) for arcs, share in old.items())
        for rate, old, new in zip(flows.rate.tolist(), each_flows_paths(before), each_flows_paths(after), strict=True)
    )
