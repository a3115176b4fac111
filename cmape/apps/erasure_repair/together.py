"""Several repairs planned at once, as when a host with many blocks has failed."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from cmape.apps.erasure_repair.fabric import Burden, Fabric
from cmape.apps.erasure_repair.growth import POWER
from cmape.apps.erasure_repair.pieces import COMBINED
from cmape.apps.erasure_repair.schemes import divide
from cmape.apps.erasure_repair.streams import Job, Stream

Scheme = Callable[[Fabric, Job, list[Burden]], list[Stream]]


def arrange(
    fabric: Fabric, jobs: Sequence[Job], others: list[Burden], scheme: Scheme, passes: int
) -> list[list[Stream]]:
    """Each job's streams. Every pass places each job again, and keeps that if the arcs then cost less."""
    streams: list[list[Stream]] = [[] for _ in jobs]
    burdens: list[list[Burden]] = [[] for _ in jobs]

    def around(place: int) -> list[Burden]:
        return [*others, *chain.from_iterable(burdens[:place] + burdens[place + 1 :])]

    def cost(placed: list[Burden]) -> float:
        return float(((fabric.load(placed) / np.maximum(fabric.room, 1.0)) ** POWER).sum())

    for turn in range(passes):
        for place, job in enumerate(jobs):
            rest = around(place)
            own = fabric.burdens(new := scheme(fabric, job._replace(seed=job.seed + turn), rest))
            if not streams[place] or (new and cost(rest + own) < cost(rest + burdens[place])):
                streams[place], burdens[place] = new, own
    for place, job in enumerate(jobs):
        if trees := [stream.paths for stream in streams[place] if stream.helper == COMBINED]:
            streams[place] = divide(fabric, job, around(place), trees)
    return streams
