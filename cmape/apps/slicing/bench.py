"""The kernels' view of the facts, and their scratch memory, kept for as long as the tables do not move."""

from typing import NamedTuple

from cmape.apps.routing.room import graph_of
from cmape.apps.slicing.kernels.embedding import Search
from cmape.apps.slicing.kernels.substrate import Columns, Space
from cmape.language.facts import Facts

MOST_HOPS = 32
_OF_NODES = ("_tier", "cpu", "booked_cpu", "held_cpu", "up", "drained", "last_seen")


class Bench(NamedTuple):
    columns: Columns
    space: Space
    search: Search


def bench_of(facts: Facts, functions: int = 0, links: int = 0) -> Bench:
    """With room for a graph of this size. Its columns are the facts' own memory, so they are never out of date."""
    graph, bench = graph_of(facts), facts.cache.get("slicing.bench")
    if bench is None or bench.space.head is not graph.head:
        nodes, wires = facts["Node"], facts["Link"]
        arrays = [nodes[name].array for name in _OF_NODES]
        columns = Columns(*arrays, *(wires[name].array for name in Columns._fields[len(arrays) :]))
        space = Space.over(graph, wires["delay"].array, MOST_HOPS)
        bench = facts.cache["slicing.bench"] = Bench(columns, space, Search.sized(len(space.hosts), 8, 8, MOST_HOPS))
    have = len(bench.search.costs), len(bench.search.paths)
    if functions > have[0] or links > have[1]:
        search = Search.sized(len(bench.space.hosts), max(functions, have[0]), max(links, have[1]), MOST_HOPS)
        bench = facts.cache["slicing.bench"] = bench._replace(search=search)
    found: Bench = bench
    return found
