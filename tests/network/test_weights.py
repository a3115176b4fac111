from itertools import product

import networkx as nx
import numpy as np
import pytest

from cmape.network.igp import ecmp_load, throughput
from cmape.network.problem import Flows
from cmape.network.weights import tune_weights
from tests.network import oracle
from tests.network.generated import mesh, network


@pytest.mark.parametrize("seed", range(4))
def test_ecmp_splits_equally_at_each_hop_as_a_walk_along_networkx_distances_does(seed):
    net, flows = mesh(seed)
    net, head, expected = net._replace(weight=np.ceil(net.weight / 5)), net.graph.head, np.zeros(len(net.weight))
    graph = nx.MultiDiGraph([(head[arc ^ 1], head[arc], {"weight": weight}) for arc, weight in enumerate(net.weight)])
    distance = dict(nx.all_pairs_dijkstra_path_length(graph))

    def walk(node, target, rate):
        out = np.flatnonzero(head[np.arange(len(head)) ^ 1] == node)
        arcs = [arc for arc in out if net.weight[arc] + distance[head[arc]][target] == distance[node][target]]
        for arc in arcs:
            expected[arc] += rate / len(arcs)
            walk(head[arc], target, rate / len(arcs))

    for flow in zip(*flows[:3], strict=True):
        walk(*flow)
    assert ecmp_load(net, flows) == pytest.approx(expected)


def test_without_splitting_the_lowest_next_hop_takes_all_and_a_drained_node_is_passed_by():
    square, flows = [(0, 2, 9), (2, 3, 9), (0, 1, 9), (1, 3, 9)], Flows.build([0], [3], [4])
    assert ecmp_load(network(square), flows, split=False)[::2].tolist() == [0, 0, 4, 4]
    assert ecmp_load(network(square, transit=[1, 0, 1, 1]), flows)[::2].tolist() == [4, 4, 0, 0]


def test_drops_thin_the_load_downstream():
    # The first link passes 10 of 20. The second is offered 10 + 10, and passes half of each.
    arrived, carried = throughput(network([(0, 1, 10), (1, 2, 10)]), Flows.build([0, 1], [2, 2], [20, 10]))
    assert (arrived, *carried[::2]) == pytest.approx((10, 10, 10), rel=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_one_allowed_change_is_as_good_as_trying_every_one(seed):
    net, flows = mesh(seed, nodes=8, chords=5)
    tuning, links = tune_weights(net, flows, 1, highest=30, moves=4000), np.arange(len(net.weight)) >> 1
    tried = (
        net._replace(weight=np.where(links == link, float(w), net.weight))
        for link, w in product(range(13), range(1, 31))
    )
    assert tuning.after == pytest.approx(min(net.peak(ecmp_load(each, flows)) for each in tried), rel=0.02)
    assert np.unique(links[tuning.weight != net.weight]).tolist() == tuning.changed.tolist()
    assert len(tuning.changed) <= 1


@pytest.mark.parametrize("most", [0, 3, None])
def test_tuned_weights_give_the_utilisation_that_is_claimed_within_the_cap(most):
    net, flows = mesh(1)
    tuning = tune_weights(net, flows, most, moves=3000)
    assert tuning.before == pytest.approx(net.peak(ecmp_load(net, flows)))
    assert tuning.after == pytest.approx(net.peak(ecmp_load(net._replace(weight=tuning.weight), flows)))
    assert oracle.least_mlu(net, flows) <= tuning.after <= tuning.before * (1 if most == 0 else 0.8)
    assert len(tuning.changed) <= (22 if most is None else most)
    assert np.array_equal(tuning.weight[::2], tuning.weight[1::2])
    assert np.array_equal(tuning.weight, tune_weights(net, flows, most, moves=3000).weight)


def test_weights_for_throughput_deliver_more():
    net, flows = mesh(2, peak=600)
    tuning = tune_weights(net, flows, objective="throughput", symmetric=False, moves=3000)
    assert tuning.after == pytest.approx(throughput(net._replace(weight=tuning.weight), flows)[0], rel=1e-3)
    assert 1.1 * tuning.before < tuning.after <= oracle.most_throughput(net, flows)
