from itertools import product

import networkx as nx
import numpy as np
import pytest

from cmape.network.paths import Graph, Path, shortest_path, shortest_tree, warm, widest_path


def network(seed, nodes, links):
    """A random multigraph with holes in its ids, self-loops, ties and closed arcs, and the open arcs for NetworkX."""
    random = np.random.default_rng(seed)
    a, b = random.integers(1, nodes, (2, links))
    exists = (random.random(links) < 0.85) & (np.arange(links) > 0)
    weight = random.choice([0, 1, 1, 2, 3, 9, 20, np.inf], links)
    room = random.choice([-np.inf, 0, 1, 2, 3, 4, 5, 6], 2 * links)
    oracle = nx.MultiDiGraph()
    oracle.add_nodes_from(range(nodes))
    for link in np.flatnonzero(exists & (weight < np.inf)):
        for arc, ends in enumerate([(a[link], b[link]), (b[link], a[link])], 2 * link):
            if room[arc] >= 1:
                oracle.add_edge(*ends, arc, weight=weight[link])
    return Graph.build(a, b, exists, nodes), weight, room, oracle


def arcs_of(path):
    assert path.links == tuple(arc // 2 for arc in path.arcs)
    return list(zip(path.nodes[:-1], path.nodes[1:], path.arcs, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_trees_and_single_paths_are_as_short_as_those_of_networkx(seed):
    graph, weight, room, oracle = network(seed, 150, 400)
    expected = nx.single_source_dijkstra_path_length(oracle, 1)
    tree = shortest_tree(graph, 1, weight, room, 1)
    assert tree.distance.tolist() == [expected.get(node, np.inf) for node in oracle]
    assert [tree.path(node) for node in oracle] == [shortest_path(graph, 1, node, weight, room, 1) for node in oracle]
    for node, distance in expected.items():
        assert sum(oracle.edges[arc]["weight"] for arc in arcs_of(tree.path(node))) == distance
        assert len(tree.path(node).links) == tree.hops[node]


@pytest.mark.parametrize("seed", range(25))
def test_hop_bounded_and_widest_paths_agree_with_trying_every_path(seed):
    graph, weight, room, oracle = network(seed, 9, 22)

    def length(arcs):
        return sum(weight[arc // 2] for _, _, arc in arcs), len(arcs)

    def width(arcs):
        return min(room[arc] for _, _, arc in arcs)

    for source, target in product((1, 2, 3), range(4, 9)):
        every = list(nx.all_simple_edge_paths(oracle, source, target))
        for max_hops in range(6):
            allowed = [arcs for arcs in every if len(arcs) <= max_hops]
            path = shortest_path(graph, source, target, weight, room, 1, max_hops)
            assert (path and length(arcs_of(path))) == min(map(length, allowed), default=None)
            assert path is None or arcs_of(path) in allowed
        widest = widest_path(graph, source, target, weight, room, 1)
        assert (widest is None) == (not every)
        if widest:
            arcs = arcs_of(widest[0])
            assert arcs in every
            assert (-widest[1], length(arcs)) == min((-width(other), length(other)) for other in every)
            assert widest[1] == width(arcs)


def test_a_node_that_the_graph_does_not_know_reaches_only_itself():
    warm()
    graph, weight, room = Graph.build([0, 1], [0, 2], [False, True]), np.ones(2), np.ones(4)
    for ends in [(1, 7), (7, 1), (1, -1), (0, 1)]:
        assert shortest_path(graph, *ends, weight, room) is None
        assert widest_path(graph, *ends, weight, room) is None
    assert shortest_path(graph, 7, 7, weight, room) == Path((7,), (), ())


def test_columns_that_are_too_short_never_reach_a_kernel():
    with pytest.raises(ValueError, match="each arc"):
        shortest_path(Graph.build([0, 1], [0, 2], [False, True]), 1, 2, np.ones(2), np.ones(2))
