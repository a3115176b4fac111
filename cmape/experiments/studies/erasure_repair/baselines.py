"""What repairs take without the loop: fixed routes, two published ways to combine blocks, and the bound."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from cmape.apps.erasure_repair.fabric import Burden, Fabric
from cmape.apps.erasure_repair.pieces import COMBINED, Span
from cmape.apps.erasure_repair.schemes import at_random, descend, fetch
from cmape.apps.erasure_repair.streams import Job, Stream
from cmape.apps.routing.bookings import Path
from cmape.network.paths import widest_path

Scheme = Callable[[Fabric, Job], list[Stream]]
# The solver of maximum flows takes 32-bit integers.
_UNIT = 1e4


def seconds(scheme: Scheme, fabric: Fabric, jobs: Sequence[Job]) -> float:
    """Until the last byte of repairs that begin together, each blind to the others."""
    return float(fabric.ends(fabric.burdens(stream for job in jobs for stream in scheme(fabric, job))).max())


def widest(fabric: Fabric, job: Job) -> list[Stream]:
    """Each helper takes the widest of its shortest paths, as a perfectly trained DQN-EC would."""
    distances, head = fabric.towards(job.requester), fabric.graph.head
    closer = distances.distance[head] < distances.distance[head[np.arange(len(head)) ^ 1]]
    room = np.where(closer & fabric.open, fabric.room, -np.inf)

    def route(helper: int) -> Path:
        found = widest_path(fabric.graph, helper, job.requester, fabric.weight, room)
        assert found
        return fabric.path(helper, found[0].arcs)

    return fetch(job, distances, route)


def chain(fabric: Fabric, job: Job) -> list[Stream]:
    """Repair pipelining (Li et al.): slices pass through k helpers in a row, on ECMP's paths."""
    tie_break, hosts = at_random(job), [job.requester, *job.survivors[: job.k]]
    paths = tuple(descend(fabric, fabric.towards(parent), child, tie_break) for parent, child in pairwise(hosts))
    return [Stream(COMBINED, paths, (Span(0, job.size),))]


def rounds(fabric: Fabric, jobs: Sequence[Job]) -> float:
    """Partial-parallel repair (Mitra et al.): whole sums go up a binomial tree, on ECMP's paths.

    A host sends as soon as it has all that it is to add.
    """
    burdens, feeds = list[Burden](), []
    for job in jobs:
        tie_break, hosts, first = at_random(job), [job.requester, *job.survivors[: job.k]], len(burdens)
        for child in range(1, len(hosts)):
            parent = child & (child - 1)
            path = descend(fabric, fabric.towards(hosts[parent]), hosts[child], tie_break)
            burdens.append(Burden(fabric.arcs((path,)), 8.0 * job.size))
            feeds.append(first + parent - 1 if parent else -1)
    return float(fabric.ends(burdens, feeds).max())


def block_time(fabric: Fabric, job: Job) -> float:
    """The least time in which one block's worth of bytes crosses the narrowest cut between helpers and requester."""
    arcs, head, source = fabric.graph.arcs, fabric.graph.head, len(fabric.graph.start)
    helpers = [helper for helper in job.survivors if helper != job.requester]
    tails, heads = [*head[arcs ^ 1], *[source] * len(helpers)], [*head[arcs], *helpers]
    room = np.concatenate((np.ceil(fabric.room[arcs] / _UNIT), [2**30] * len(helpers))).astype(np.int32)
    network = csr_array((room, (tails, heads)), (source + 1, source + 1))
    return float(8 * job.size / (_UNIT * maximum_flow(network, source, job.requester).flow_value))
