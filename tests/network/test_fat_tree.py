import networkx as nx
import pytest

from cmape.network.fat_tree import named_topology


@pytest.mark.parametrize("ports", [2, 4, 10])
def test_a_fat_tree_uses_every_port_and_has_a_path_between_pods_through_each_core_switch(ports):
    graph = nx.Graph([(link.a, link.b) for link in named_topology(f"fat-tree/{ports}").links])
    assert all(degree == (1 if node.startswith("host") else ports) for node, degree in graph.degree)
    paths = list(nx.all_shortest_paths(graph, "host0", f"host{ports**3 // 4 - 1}"))
    assert sorted(path[3] for path in paths) == sorted(f"core{number}" for number in range(ports**2 // 4))
