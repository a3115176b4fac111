"""The hop-aware embedding in plain Python, as the oracle of the kernel. It shares only its constants and its order."""

import math
from dataclasses import dataclass, field

from cmape.apps.slicing.kernels.embedding import ATTEMPTS, GAIN, MOST_ATTEMPTS, NEARLY, STEPS, STRAIN, USE, WASTE
from cmape.apps.slicing.kernels.shapes import shape_of


@dataclass
class Plain:
    """Nodes count from 0. An arc is (link, the node that it leaves)."""

    tiers: list
    cpu: list
    ends: list
    capacity: list
    delay: list
    free: list = field(init=False)
    room: dict = field(init=False)
    near: list = field(init=False)

    def __post_init__(self):
        self.free, self.room, self.near = list(self.cpu), {}, [[] for _ in self.tiers]
        for link, (a, b) in enumerate(self.ends):
            for tail, head in ((a, b), (b, a)):
                self.room[link, tail] = self.capacity[link]
                self.near[tail].append((link, head))

    def book(self, hosts, paths, kind, sign):
        for host, function in zip(hosts, kind.functions, strict=True):
            self.free[host] -= sign * function.cpu
        for path, link in zip(paths, kind.links, strict=True):
            for arc in path:
                self.room[arc] -= sign * link.rate


def reach(net, room, origin, link, outward, most_hops, target=None):
    """By node, the arcs of a path with the fewest hops that has room and keeps the bound on delay."""
    paths, soonest, level = {origin: []}, {origin: 0.0}, {origin: (0.0, [])}
    for _ in range(most_hops if origin != target else 0):
        following = {}
        for node, (delay, path) in level.items():
            for number, other in net.near[node]:
                arc, later = (number, node if outward else other), delay + net.delay[number]
                sooner = other not in soonest or (link.max_delay < math.inf and later < soonest[other])
                if sooner and room[arc] >= link.rate and later <= link.max_delay * (1 + 1e-9):
                    soonest[other], following[other] = later, (later, [*path, arc] if outward else [arc, *path])
                    paths.setdefault(other, following[other][1])
                    if other == target:
                        return paths
        level = following
    return paths


def suits(net, free, node, function):
    return free[node] >= function.cpu and function.tier in ("any", net.tiers[node])


def parted(one, other):
    return (one.apart and one.apart == other.apart) or len({"any", one.tier, other.tier}) == 3


def has_hosts(net, kind):
    for function in kind.functions:
        peers = [each for each in kind.functions if (each.apart, each.tier) == (function.apart, function.tier)]
        needed = sum(each.cpu >= function.cpu for each in peers) if function.apart else 1
        if sum(suits(net, net.free, node, function) for node in range(len(net.cpu))) < needed:
            return False
    return True


def _weighed(net, kind, function):
    """By node, what the host alone costs the function, and how many of its partners would find no host next door."""
    named, partners, traffic = {each.name: each for each in kind.functions}, set(), 0.0
    for link in kind.links:
        if function.name in (link.source, link.target) and parted(named[link.source], named[link.target]):
            partners.add(named[link.target if link.source == function.name else link.source])
            traffic += link.rate
    native = sum(each.tier == function.tier for each in partners)
    costs, missing = [], []
    for node, near in enumerate(net.near):
        spare = sum(max(0, min(net.room[link, node], net.room[link, other])) for link, other in near)
        alike = [net.tiers[other] == net.tiers[node] for _, other in near if net.free[other] > 0]
        cost = USE * (1 - net.free[node] / max(net.cpu[node], 1e-9)) ** 3 + STRAIN * traffic / max(
            spare, traffic, NEARLY
        )
        cost += WASTE * alike.count(False) * (len(partners) - native <= 1)
        costs.append(cost if suits(net, net.free, node, function) else math.inf)
        missing.append(max(0, len(partners) - native - alike.count(False)) + max(0, native - alike.count(True)))
    return costs, missing


def _cheapest_first(costs):
    while (least := min(costs)) < math.inf:
        node = next(node for node, cost in enumerate(costs) if cost <= least + NEARLY)
        costs[node] = math.inf
        yield node, least


class Embedding:
    def __init__(self, net, kind):
        self.net, self.kind, self.trees = net, kind, {}
        self.order = [kind.functions[at] for at in shape_of(kind.functions, kind.links).functions["position"]]
        self.costs, self.missing = zip(*(_weighed(net, kind, function) for function in self.order), strict=True)
        depth, total = {function.name: at for at, function in enumerate(self.order)}, sum(w.rate for w in kind.links)
        self.closing, self.least = [[] for _ in self.order], [min(costs) for costs in self.costs]
        for number, link in enumerate(kind.links):
            weight = link.rate * len(kind.links) / total if total else 1.0
            earlier, later = sorted((depth[link.source], depth[link.target]))
            self.closing[later].append((number, link, earlier, depth[link.source] == earlier, weight))
            self.least[later] += weight * bool(parted(self.order[earlier], self.order[later]))
        self.best, self.found, self.budget = math.inf, None, 0

    def search(self):
        """The hosts and the paths, or None."""
        roots = _cheapest_first([sum(pair) for pair in zip(self.costs[0], self.missing[0], strict=True)])
        for attempt, (node, cost) in enumerate(roots, 1):
            if attempt > (ATTEMPTS if self.found else MOST_ATTEMPTS) or cost + sum(self.least[1:]) >= self.best - GAIN:
                break
            self.budget = STEPS * len(self.order) - 1
            self._put(node, [], {}, self.net.free, self.net.room, 0.0)
        return self.found

    def _put(self, node, hosts, paths, free, room, score):
        """Gives whether the attempt goes on with another host for this function."""
        depth, paths, free, room = len(hosts), dict(paths), list(free), dict(room)
        score += self.costs[depth][node]
        for number, link, earlier, outward, weight in self.closing[depth]:
            path = reach(self.net, room, hosts[earlier], link, outward, self.kind.most_hops, node).get(node)
            if path is None:
                return True
            for arc in path:
                room[arc] -= link.rate
            paths[number], score = path, score + weight * len(path)
        free[node] -= self.order[depth].cpu
        if depth + 1 < len(self.order):
            return self._next([*hosts, node], paths, free, room, score)
        if score < self.best - NEARLY:
            where = dict(zip(self.order, [*hosts, node], strict=True))
            self.best, self.found = score, ([where[f] for f in self.kind.functions], [paths[n] for n in sorted(paths)])
        return False

    def _next(self, hosts, paths, free, room, score):
        depth = len(hosts)
        function, costs = self.order[depth], list(self.costs[depth])
        for host, other in zip(hosts, self.order, strict=False):
            if free[host] < function.cpu or (function.apart and function.apart == other.apart):
                costs[host] = math.inf
        for _, link, earlier, outward, weight in self.closing[depth]:
            if (key := (hosts[earlier], outward, link.rate, link.max_delay)) not in self.trees:
                self.trees[key] = reach(self.net, room, hosts[earlier], link, outward, self.kind.most_hops)
            tree = self.trees[key]
            costs = [c + len(tree[n]) * max(weight, NEARLY) if n in tree else math.inf for n, c in enumerate(costs)]
        for node, cost in _cheapest_first(costs):
            self.budget -= 1
            if self.budget < 0 or score + cost + sum(self.least[depth + 1 :]) >= self.best - GAIN:
                return False
            if not self._put(node, hosts, paths, free, room, score):
                return False
        self.budget -= 1
        return not self.found and self.budget > 0


def embed(net, kind):
    return Embedding(net, kind).search() if has_hosts(net, kind) else None
