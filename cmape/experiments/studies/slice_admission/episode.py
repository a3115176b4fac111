"""An episode as the paper's agents play it: in each window they choose a quota for each type of request."""

from itertools import product

import numpy as np

from cmape.apps.slicing.kernels.embedding import Search, embed, lacking
from cmape.apps.slicing.kernels.pricing import Requests
from cmape.apps.slicing.kernels.ranking import embed_ranked
from cmape.apps.slicing.kernels.rollout import Book, Shapes, admit, note, release, span_of
from cmape.apps.slicing.kernels.substrate import Columns, Space, survey
from cmape.apps.slicing.tiers import CORE
from cmape.apps.slicing.traces import Rollout, Trace
from cmape.experiments.studies.slice_admission.setting import Substrate, paid_time
from cmape.network.compiled import kernel
from cmape.network.paths import Floats, Ints

# The shares of eMBB, URLLC and MIoT requests that are tried.
Action = tuple[float, ...]
SARA: list[Action] = [
    (1, 1, 1), (0.75, 1, 1), (1, 1, 0.75), (0.75, 1, 0.75), (0.75, 1, 0.5), (0.5, 1, 0.5), (0.5, 1, 0.25)
]  # fmt: skip
DSARA: list[Action] = [
    *((embb, 1, miot) for embb, miot in product((1, 0.75, 0.5, 0.25, 0.1), repeat=2)),
    (1, 0.75, 1), (1, 0.75, 0.75), (1, 0.75, 0.5), (1, 0.5, 1), (1, 0.5, 0.5),
]  # fmt: skip


class Episode:
    """With `hop_aware`, slices are embedded as the daemon does it, and otherwise by rank."""

    def __init__(self, substrate: Substrate, trace: Trace, windows: int, hop_aware: bool = False) -> None:
        self.windows, self._hop_aware = windows, hop_aware
        self._rollout = Rollout.of(substrate.network(), trace, as_given=not hop_aware)
        self._weight = paid_time(trace, windows) / (windows * substrate.scale)
        starts = trace.at.searchsorted(np.arange(1, windows + 3))
        self._batches = [np.arange(starts[window], starts[window + 1]) for window in range(windows + 1)]
        self._kind = trace.kind
        self._by_type = [[batch[trace.kind[batch] == kind] for kind in range(3)] for batch in self._batches]
        self.reset()

    def reset(self) -> None:
        rollout, self._window = self._rollout, 0
        release(rollout.bench.columns, rollout.shapes, rollout.requests, rollout.book, np.inf)
        # The shares of edge CPU, core CPU and bandwidth that are free.
        self.free = np.ones(3)

    def step(self, action: Action | None) -> float:
        """The next window's reward. The greater share goes first; with no action all are tried as they came."""
        rollout, tried, typed = self._rollout, self._batches[self._window], self._by_type[self._window]
        if action:
            types = sorted(range(3), key=lambda kind: -action[kind])
            tried = np.concatenate([typed[kind][: round(action[kind] * len(typed[kind]))] for kind in types])
        self._window += 1
        state = *rollout.bench, rollout.shapes, rollout.requests, rollout.book
        return _play(*state, tried, self._weight, float(self._window), self._hop_aware, self.free)

    def constant(self, action: Action | None) -> float:
        """The reward of the whole episode under one action."""
        self.reset()
        return sum(self.step(action) for _ in range(self.windows))

    def mixes(self) -> Floats:
        """Each type's share of the running slices, then of the next batch."""
        live = self._rollout.book.live
        running = np.bincount(self._kind[live[1 : live[0] + 1]], minlength=3)
        counts = np.array([running, [len(each) for each in self._by_type[self._window]]])
        shares: Floats = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return shares.ravel()


@kernel
def _play(
    columns: Columns,
    space: Space,
    search: Search,
    shapes: Shapes,
    requests: Requests,
    book: Book,
    tried: Ints,
    weight: Floats,
    now: float,
    hop_aware: bool,
    free: Floats,
) -> float:
    """Releases what has expired, admits those of `tried` that fit, and gives their weighted profit."""
    release(columns, shapes, requests, book, now)
    survey(columns, space, now, False)
    earned = 0.0
    for at in tried:
        functions, links = shapes.functions[span_of(shapes, at, 0)], shapes.links[span_of(shapes, at, 1)]
        if lacking(space.hosts, functions) >= 0:
            continue
        if hop_aware:
            carried = embed(space, search, functions, links, shapes.most_hops[shapes.of[at]])
        else:
            carried = embed_ranked(space, search, functions, links, shapes.most_hops[shapes.of[at]])
        if carried >= 0:
            note(space, search, shapes, requests, book, at, carried)
            admit(columns, shapes, requests, book, at)
            survey(columns, space, now, False)
            earned += book.profit[at] * weight[at]
    for core in (False, True):
        booked = total = 0.0
        for node in range(len(columns.cpu)):
            if (columns.tier[node] == CORE) == core:
                booked, total = booked + columns.booked_cpu[node], total + columns.cpu[node]
        free[int(core)] = 1 - booked / total
    free[2] = 1 - columns.booked_ab.sum() / columns.capacity.sum()
    return earned
