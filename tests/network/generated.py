"""Small networks for the solver's tests."""

from itertools import combinations

import numpy as np

from cmape.network.paths import Graph
from cmape.network.problem import Flows, Network


def network(links, **more):
    """From (a, b, capacity) or (a, b, capacity, delay)."""
    a, b, capacity, delay = np.array([(*link, 1)[:4] for link in links]).T
    graph = Graph.build(a, b, [True] * len(links))
    return Network.build(graph, capacity.repeat(2), delay=delay.repeat(2), **more)


def mesh(seed, nodes=12, chords=10, peak=None):
    """A ring with chords, some of them parallel, of mixed speeds, under a gravity matrix."""
    random = np.random.default_rng(seed)
    ends = [(node, (node + 1) % nodes) for node in range(nodes)]
    ends += [random.choice(nodes, 2, replace=False) for _ in range(chords)]
    links = [(a, b, random.choice([10, 40, 100]), random.uniform(1, 10)) for a, b in ends]
    matrix = np.outer(random.exponential(size=nodes), random.exponential(size=nodes)) * (1 - np.eye(nodes))
    source, target = matrix.nonzero()
    flows = Flows.build(source, target, matrix[source, target] / matrix.sum() * (peak or 30))
    return network(links, weight=random.integers(1, 10, len(links)).repeat(2)), flows


def dense(seed, most_nodes=10):
    """A few huge flows on a ring with many chords."""
    random = np.random.default_rng(seed)
    nodes = int(random.integers(5, most_nodes + 1))
    ends = [(node, (node + 1) % nodes) for node in range(nodes)]
    chords = [(a, b) for a, b in combinations(range(nodes), 2) if 1 < b - a < nodes - 1]
    ends += [chord for chord in chords if random.random() < (0.7 if nodes < 9 else 0.35)]
    links = [(a, b, random.choice([10, 40, 100] if seed % 3 else [10]), random.uniform(1, 10)) for a, b in ends]
    count = int(random.integers(1, 7 if most_nodes < 9 else 12))
    pairs = np.array([random.choice(nodes, 2, replace=False) for _ in range(count)])
    return network(links), Flows.build(*pairs.T, random.uniform(5, 40, count))
