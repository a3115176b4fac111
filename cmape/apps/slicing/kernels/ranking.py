"""Embedding by rank, as in SARA (Villota-Jacome et al., 2022): each function in turn takes the best host left."""

import numpy as np

from cmape.apps.slicing.kernels.embedding import Search, bar_taken, put, record, suits, take_back, tree
from cmape.apps.slicing.kernels.substrate import Records, Space
from cmape.network.compiled import kernel


@kernel
def embed_ranked(space: Space, search: Search, functions: Records, links: Records, most_hops: int) -> float:
    """As `embed`, with no second try. A host ranks by its free CPU times the room on its links, if it is in reach."""
    search.tree_of[:] = -1
    depth, carried = 0, -1.0
    while depth < len(functions):
        function, row = functions[depth], search.choices[depth]
        for node in range(len(row)):
            host = space.hosts[node]
            row[node] = -host.free * host.spare if suits(host, function) else np.inf
        bar_taken(space, search, functions, depth)
        for link in links[function.first : function.last]:
            hops = search.trees[tree(space, search, search.steps[link.earlier].host, link, most_hops)]
            for node in range(len(row)):
                if hops[node] == np.inf:
                    row[node] = np.inf
        best = 0
        for node in range(len(row)):
            if row[node] < row[best]:
                best = node
        if not (best and put(space, search, functions, links, most_hops, depth, best)):
            break
        depth += 1
    if depth == len(functions):
        carried = record(search, depth, links)
    take_back(space, search, functions, links, 0, depth)
    return carried
