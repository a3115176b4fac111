"""Seeded networks and repairs, as arrays. As in the facts, no node has the id 0."""

import numpy as np

from cmape.apps.erasure_repair.fabric import Fabric
from cmape.apps.erasure_repair.streams import Job
from cmape.network.fat_tree import fat_tree
from cmape.network.paths import Graph


def fabric_over(ends, nodes, random, dead=()):
    a, b = np.array(ends).T
    graph = Graph.build(a, b, np.ones(len(ends), bool), nodes)
    alive = ~(np.isin(a, dead) | np.isin(b, dead)).repeat(2)
    return Fabric(graph, random.uniform(3e8, 6e8, len(alive)) * alive, alive, random.integers(1, 3, len(ends)) * 1.0)


def on_fat_tree(ports, random, repairs=1, k=6, m=3, failures=0.0):
    """A fabric, jobs on it, and its dead switches."""
    tree, hosts = fat_tree(ports), ports**3 // 4
    ids = {name: id for id, name in enumerate(tree.nodes, 1)}
    dead = [id for name, id in ids.items() if name.startswith(("agg", "core")) and random.random() < failures]
    fabric = fabric_over([(ids[link.a], ids[link.b]) for link in tree.links], len(ids) + 1, random, dead)
    return fabric, [job_among(hosts, random, k, m) for _ in range(repairs)], dead


def on_mesh(nodes, random, k, m):
    """The same on a ring with chords, some of them parallel, where every node also forwards."""
    ends = [(n, (n + 1) % nodes) for n in range(nodes)] + [random.choice(nodes, 2, False) for _ in range(nodes // 2)]
    job = job_among(nodes, random, k, m)
    dead = [node for node in range(1, nodes + 1) if node != job.requester and random.random() < 0.1]
    return fabric_over(np.array(ends) + 1, nodes + 1, random, dead), [job], dead


def job_among(hosts, random, k, m):
    requester, *survivors = (1 + random.choice(hosts, k + m, replace=False)).tolist()
    return Job(requester, tuple(survivors), k, k, 128_000_000, (), int(random.integers(1000)))
