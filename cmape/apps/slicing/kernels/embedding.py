"""Hop-aware embedding: hosts for a graph of functions and paths for its links, with few hops on lightly used hosts.

From each of the most promising hosts for the first function, every other function goes to its best host given those
before it, and its links are routed at once. An attempt ends when it cannot beat the best so far. Until one succeeds,
dead ends are backed out of, within a budget. Scores are in hops of a link of the mean rate.
"""

from typing import Any, NamedTuple

import numpy as np

from cmape.apps.slicing.kernels.substrate import Records, Space, add_room, explore, route
from cmape.network.compiled import inlined, inner, kernel, step
from cmape.network.paths import Floats, Ints

# Attempts, and the steps for each function in one attempt. There are more attempts while none has succeeded.
ATTEMPTS, MOST_ATTEMPTS, STEPS = 12, 64, 8
# What it costs to take a full host, a host whose links the function would fill, each of its neighbours in other tiers
# that the function has no use for, and another host than the one that it has.
USE, STRAIN, WASTE, MOVE = 1.5, 1.0, 0.1, 100.0
# An attempt goes on only while it could gain this much, and scores this close are equal.
GAIN, NEARLY = 0.25, 1e-9
_TREES = 128
# By function: the host that it has or 0, its host in this attempt and in the best, the score before it is placed, and
# the least that it and those after it can add.
_STEP = np.dtype([("keep", "i8"), ("host", "i8"), ("best", "i8"), ("score", "f8"), ("rest", "f8")])


class Search(NamedTuple):
    """The scratch memory of `embed`, and its answer: `steps["best"]` and `best_paths`, in the shape's order."""

    steps: Records
    costs: Floats  # [function, node]: of the host alone
    choices: Floats  # [function, node]: with the hops to the functions before it; inf once tried
    trees: Floats  # [slot, node]: hops from some host, for some kind of link
    tree_of: Ints  # [slot]: which host and kind
    paths: Ints  # [link]: as `route` gives them
    best_paths: Ints

    @classmethod
    def sized(cls, nodes: int, functions: int, links: int, most_hops: int) -> "Search":
        costs, choices, trees = (np.empty((rows, nodes)) for rows in (functions, functions, _TREES))
        paths, best = (np.zeros((links, most_hops + 1), np.int64) for _ in range(2))
        return cls(np.zeros(functions + 1, _STEP), costs, choices, trees, np.zeros(_TREES, np.int64), paths, best)


@inlined
def suits(host: Any, function: Any) -> bool:
    return bool((host.free >= function.cpu) & ((function.tier == 0) | (function.tier == host.tier)))


@kernel
def lacking(hosts: Records, functions: Records) -> int:
    """A function for which too few hosts have the CPU, or -1."""
    for index in range(len(functions)):
        function, able = functions[index], 0
        for host in hosts:
            able += suits(host, function)
        if able < function.rivals:
            return index
    return -1


@kernel
def embed(space: Space, search: Search, functions: Records, links: Records, most_hops: int) -> float:
    """The sum of rate times hops in the best placement found, or -1 if there is none. `space` is left as it was."""
    steps, choices, count = search.steps, search.choices, len(functions)
    keeping = _weigh_hosts(space.hosts, search, functions, links)
    search.tree_of[:] = -1
    best, carried, depth, attempts, budget, fresh = np.inf, -1.0, 0, 0, 0, True
    while True:
        if fresh:
            _weigh_choices(space, search, functions, links, most_hops, depth, keeping)
        node, least = 0, np.inf
        for each in range(choices.shape[1]):
            if choices[depth, each] < least - NEARLY:
                node, least = each, choices[depth, each]
        hopeful = steps[depth].score + least + steps[depth + 1].rest < best - GAIN
        if depth == 0:
            attempts, budget = attempts + 1, STEPS * count
            if not hopeful or attempts > (ATTEMPTS if best < np.inf else MOST_ATTEMPTS):
                return carried
        budget, fresh, back_to = budget - 1, False, depth
        if hopeful and budget >= 0:
            choices[depth, node] = np.inf
            if put(space, search, functions, links, most_hops, depth, node):
                depth += 1
                fresh, back_to = depth < count, depth if depth < count else 0
                if depth == count and steps[count].score < best - NEARLY:
                    best, carried = steps[count].score, record(search, count, links)
        else:
            back_to = depth - 1 if best == np.inf and budget > 0 else 0
        take_back(space, search, functions, links, back_to, depth)
        depth = back_to


@step
def _weigh_hosts(hosts: Records, search: Search, functions: Records, links: Records) -> bool:
    """Fills `costs` and each step's `rest`. Gives whether any function has a host to keep."""
    steps, costs, count, keeping = search.steps, search.costs, len(functions), False
    steps[count].rest = 0.0
    for index in range(count - 1, -1, -1):
        function, keep, least = functions[index], steps[index].keep, np.inf
        for node in range(len(hosts)):
            host, cost = hosts[node], np.inf
            if suits(host, function):
                cost = USE * host.used**3 + STRAIN * function.traffic / max(host.spare, function.traffic, NEARLY)
                if function.foreign <= 1:
                    cost += WASTE * host.foreign
                if keep and node != keep:
                    cost += MOVE
            costs[index, node], least = cost, min(least, cost)
        for wire in range(function.first, function.last):
            least += links[wire].least * links[wire].weight
        steps[index].rest, keeping = steps[index + 1].rest + least, keeping or keep > 0
    return keeping


@step
def _weigh_choices(
    space: Space, search: Search, functions: Records, links: Records, most_hops: int, depth: int, keeping: bool
) -> None:
    function, steps, row = functions[depth], search.steps, search.choices[depth]
    for node in range(len(row)):
        row[node] = search.costs[depth, node]
    if depth == 0:
        # A linked function that finds no host next door is a hop further away.
        for node in range(len(row)):
            host = space.hosts[node]
            row[node] += max(0, function.foreign - host.foreign) + max(0, function.native - host.native)
    bar_taken(space, search, functions, depth)
    for wire in range(function.first, function.last):
        link = links[wire]
        hops = search.trees[tree(space, search, steps[link.earlier].host, link, most_hops)]
        for node in range(len(row)):
            row[node] += hops[node] * max(link.weight, NEARLY)
    if keeping:
        _mind_kept(space, search, functions, links, most_hops, depth)


@inlined
def bar_taken(space: Space, search: Search, functions: Records, depth: int) -> None:
    """Strikes from a function's choices the hosts that those before it have filled, or that its group has."""
    function = functions[depth]
    for earlier in range(depth):
        node = search.steps[earlier].host
        if space.hosts[node].free < function.cpu or (function.group and function.group == functions[earlier].group):
            search.choices[depth, node] = np.inf


@inner
def _mind_kept(space: Space, search: Search, functions: Records, links: Records, most_hops: int, depth: int) -> None:
    """Draws a function near to the hosts that later ones would keep, but not onto them. Direction is ignored."""
    steps, row, group = search.steps, search.choices[depth], functions[depth].group
    for later in range(depth + 1, len(functions)):
        keep = steps[later].keep
        if not keep or search.costs[later, keep] == np.inf:
            continue
        if group and group == functions[later].group:
            row[keep] += MOVE
        for link in links[functions[later].first : functions[later].last]:
            if link.earlier == depth:
                hops = search.trees[tree(space, search, keep, link, most_hops)]
                for node in range(len(row)):
                    row[node] += min(max(hops[node] - link.least, 0.0) * max(link.weight, NEARLY), MOVE / len(links))


@inlined
def tree(space: Space, search: Search, origin: int, link: Any, most_hops: int) -> int:
    """The slot with the hops from a host to each node, as they were when first asked for. Routing has the last word."""
    key = link.kind * len(space.hosts) + origin
    slot: int = (link.kind * 17 + origin) % _TREES
    hops = search.trees[slot]
    if search.tree_of[slot] != key:
        search.tree_of[slot] = key
        hops[:] = np.inf
        for at in range(explore(space, origin, -1, link, most_hops) - 1, -1, -1):
            hops[space.visits[at].node] = space.visits[at].hops
    return slot


@inlined
def put(
    space: Space, search: Search, functions: Records, links: Records, most_hops: int, depth: int, node: int
) -> bool:
    """Takes a function's CPU and its links' room, or nothing if a link finds no path."""
    function, steps = functions[depth], search.steps
    score = steps[depth].score + search.costs[depth, node]
    for wire in range(function.first, function.last):
        link = links[wire]
        if not route(space, steps[link.earlier].host, node, link, most_hops, search.paths[wire]):
            _unroute(space, search, links, function.first, wire)
            return False
        score += search.paths[wire, 0] * link.weight
    space.hosts[node].free -= function.cpu
    steps[depth].host, steps[depth + 1].score = node, score
    return True


@inlined
def take_back(space: Space, search: Search, functions: Records, links: Records, first: int, last: int) -> None:
    """Undoes `put` for some functions."""
    for depth in range(first, last):
        space.hosts[search.steps[depth].host].free += functions[depth].cpu
        _unroute(space, search, links, functions[depth].first, functions[depth].last)


@step
def _unroute(space: Space, search: Search, links: Records, first: int, last: int) -> None:
    for wire in range(first, last):
        add_room(space, search.paths[wire], links[wire].rate)


@inlined
def record(search: Search, count: int, links: Records) -> float:
    """Makes the present attempt the best, and gives its sum of rate times hops."""
    carried = 0.0
    for index in range(count):
        search.steps[index].best = search.steps[index].host
    for wire in range(len(links)):
        carried += search.paths[wire, 0] * links[wire].rate
        for hop in range(search.paths[wire, 0] + 1):
            search.best_paths[wire, hop] = search.paths[wire, hop]
    return carried
