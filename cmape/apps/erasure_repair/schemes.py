"""The ways to bring what a repair still misses. Each gives no streams if too few survivors can be reached."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter

import numpy as np

from cmape.apps.erasure_repair.fabric import Burden, Fabric
from cmape.apps.erasure_repair.growth import Wish, grow
from cmape.apps.erasure_repair.pieces import COMBINED, Gap, assign, length, part, shortfall, spans_of
from cmape.apps.erasure_repair.streams import Job, Stream, delay_of
from cmape.apps.routing.bookings import Path, Paths
from cmape.network.paths import Graph, Tree

# Picks one of the arcs that lie on shortest paths. They are in the order of the nodes that they lead to.
TieBreak = Callable[[Sequence[int]], int]


def ospf(fabric: Fabric, job: Job) -> list[Stream]:
    """One shortest path for each helper. Ties go to the node that was declared first, so streams pile up."""
    distances = fabric.towards(job.requester)
    return fetch(job, distances, lambda helper: descend(fabric, distances, helper, itemgetter(0)))


def ecmp(fabric: Fabric, job: Job) -> list[Stream]:
    """One shortest path for each helper, with ties broken at random at every hop."""
    distances, tie_break = fabric.towards(job.requester), at_random(job)
    return fetch(job, distances, lambda helper: descend(fabric, distances, helper, tie_break))


def joint(fabric: Fabric, job: Job, others: Sequence[Burden], tries: int) -> list[Stream]:
    """Helpers and paths chosen together, around the other repairs. Those that have begun to send go on."""
    missing, load, random = job.missing, fabric.load(others), np.random.default_rng(job.seed)
    begun, fresh = _candidates(job, missing, fabric.towards(job.requester))
    staying = list(assign(missing, begun, job.reads))
    bits = 8.0 * length(gap.span for gap in missing)
    paths: dict[int, Path] = {}
    for candidates, count in ((staying, len(staying)), (fresh, shortfall(missing, staying, job.reads))):
        wish = Wish(job.requester, np.array(candidates, np.int64), count, bits, False, tries)
        if (found := grow(fabric, load, wish, random) if count else ()) is None:
            return []
        paths |= {path.nodes[0]: path for path in found}
    return [Stream(helper, (paths[helper],), spans) for helper, spans in assign(missing, paths, job.reads).items()]


def striped(fabric: Fabric, job: Job, others: Sequence[Burden], count: int, tries: int) -> list[Stream]:
    """Up to `count` pipelined trees, each grown around those before it."""
    spans, load, random = spans_of(job.missing), fabric.load(others), np.random.default_rng(job.seed)
    wish = Wish(job.requester, np.array(job.survivors, np.int64), job.k, 8 * length(spans) / count, True, tries)
    trees: dict[Paths, None] = {}
    for _ in range(count if spans else 0):
        if (tree := grow(fabric, load, wish, random)) is None:
            return []
        trees[tree] = None
    return divide(fabric, job, others, list(trees))


def divide(fabric: Fabric, job: Job, others: Sequence[Burden], trees: Sequence[Paths]) -> list[Stream]:
    """The missing bytes, shared among some trees so that they end together at their present rates."""
    spans, rates = spans_of(job.missing), fabric.rates([*(Burden(fabric.arcs(tree), 0.0) for tree in trees), *others])
    sums = [*accumulate(rate / (1 + delay_of(tree)) for tree, rate in zip(trees, rates.tolist(), strict=False))]
    if not any(sums):
        return []
    cuts = pairwise([0, *(round(length(spans) * each / sums[-1]) for each in sums)])
    streams = [Stream(COMBINED, tree, part(spans, *cut)) for tree, cut in zip(trees, cuts, strict=True)]
    return [stream for stream in streams if stream.spans]


def fetch(job: Job, distances: Tree, route: Callable[[int], Path]) -> list[Stream]:
    """Streams from the first survivors that can be reached, on the paths that `route` gives."""
    missing = job.missing
    begun, fresh = _candidates(job, missing, distances)
    if shortfall(missing, [*begun, *fresh], job.reads):
        return []
    asked = assign(missing, [*begun, *fresh], job.reads)
    return [Stream(helper, (route(helper),), spans) for helper, spans in asked.items()]


def descend(fabric: Fabric, distances: Tree, source: int, tie_break: TieBreak) -> Path:
    """A shortest path from a node that is within reach to the root of `distances`."""
    head, distance, node, arcs = fabric.graph.head.item, distances.distance.item, source, []
    while node != distances.source:
        leaving = [arc for arc in fabric.leaving(node).tolist() if fabric.open.item(arc)]
        closer = [arc for arc in leaving if distance(head(arc)) + fabric.weight.item(arc >> 1) == distance(node)]
        arcs.append(tie_break(sorted(closer, key=head)))
        node = head(arcs[-1])
    return fabric.path(source, arcs)


def at_random(job: Job) -> TieBreak:
    random = np.random.default_rng(job.seed)
    return lambda arcs: arcs[int(random.integers(len(arcs)))]


def reachable(hosts: Iterable[int], distances: Tree) -> list[int]:
    return [host for host in hosts if distances.hops.item(host) >= 0]


def _candidates(job: Job, missing: Sequence[Gap], distances: Tree) -> tuple[list[int], list[int]]:
    """The survivors within reach that have sent some of the missing bytes, the furthest along first; and the rest."""
    sent = {h: length(gap.span for gap in missing if h in gap.heard) for h in reachable(job.survivors, distances)}
    return sorted(filter(sent.__getitem__, sent), key=lambda h: -sent[h]), [h for h in sent if not sent[h]]


def warm() -> None:
    """Compiles the kernels, or loads them from the cache, so that the first repair does not wait."""
    fabric = Fabric(Graph.build([0, 1], [0, 2], [False, True]), np.ones(4), np.ones(4, np.bool_), np.ones(2))
    fabric.rates(fabric.burdens(joint(fabric, Job(1, (2,), 1, 1, 1), (), 1)))
