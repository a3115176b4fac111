"""Requests and a network outside the facts, and what a policy makes of them, for studies and for replaying a log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cmape.apps.slicing.bench import MOST_HOPS, Bench
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.demand import Demand
from cmape.apps.slicing.fitting import Fitting
from cmape.apps.slicing.kernels.embedding import Search
from cmape.apps.slicing.kernels.pricing import Outlook, Requests
from cmape.apps.slicing.kernels.rollout import Book, Policy, Shapes, roll
from cmape.apps.slicing.kernels.shapes import Shape, shape_of
from cmape.apps.slicing.kernels.substrate import Columns, Space, survey
from cmape.apps.slicing.market import Market
from cmape.apps.slicing.tiers import tier_code
from cmape.network.paths import Floats, Graph, Ints


class Network(NamedTuple):
    """With `shared`, the two ways of a link have its capacity between them."""

    columns: Columns
    graph: Graph
    delay: Floats
    shared: bool = False

    @classmethod
    def build(
        cls, tiers: Sequence[str], cpu: ArrayLike, ends: ArrayLike, capacity: ArrayLike, shared: bool = False
    ) -> "Network":
        """An empty network with no delays. `ends` count nodes from 0; the ids of nodes and links are one more."""
        a, b = np.vstack([(0, 0), np.reshape(ends, (-1, 2)) + 1]).T
        nodes, links = len(tiers) + 1, len(a)
        codes, up = np.array([0, *map(tier_code, tiers)]), np.arange(nodes) > 0
        hosts = codes, np.append(0.0, cpu), np.zeros(nodes), np.zeros(nodes), up, ~up, np.full(nodes, math.inf)
        capacities = np.append(0.0, np.broadcast_to(np.asarray(capacity), links - 1))
        columns = Columns._make([*hosts, capacities, *np.zeros((4, links)), np.full(links, -math.inf)])
        return cls(columns, Graph.build(a, b, a > 0, nodes), np.zeros(links), shared)

    def bench(self, shapes: Sequence[Shape], most_hops: int) -> Bench:
        """With bookings of its own, and room for any of these shapes."""
        forth = self.columns.booked_ab.copy()
        back = forth if self.shared else self.columns.booked_ba.copy()
        columns = self.columns._replace(booked_cpu=self.columns.booked_cpu.copy(), booked_ab=forth, booked_ba=back)
        functions, links = (max(len(shape[part]) for shape in shapes) for part in (0, 1))
        search = Search.sized(len(columns.cpu), functions, links, most_hops)
        return Bench(columns, Space.over(self.graph, self.delay, most_hops, self.shared), search)


class Kind(NamedTuple):
    """What is asked for. `cpu_cost` is per minute, as is `hop_cost`, which is of 1 bit/s on one link."""

    functions: tuple[VirtualNode, ...]
    links: tuple[VirtualLink, ...]
    most_hops: int
    cpu_cost: float
    hop_cost: float


class Trace(NamedTuple):
    """By request, in order of time. `kind` is a position in `kinds`, and `revenue` is per minute."""

    kinds: Sequence[Kind]
    kind: Ints
    at: Floats
    duration: Floats
    revenue: Floats
    priority: Ints


@dataclass(frozen=True)
class Rollout:
    """A trace on a network, ready to be decided once."""

    bench: Bench
    shapes: Shapes
    requests: Requests
    book: Book
    priority: Ints
    counted: Ints

    @classmethod
    def of(cls, network: Network, trace: Trace, as_given: bool = False) -> "Rollout":
        """`as_given` keeps each kind's functions in their own order, for a ranked embedding."""
        forms = [shape_of(kind.functions, kind.links, as_given) for kind in trace.kinds]
        hops = np.array([kind.most_hops for kind in trace.kinds]).clip(0, MOST_HOPS)
        sizes = np.array([(len(form.functions), len(form.links)) for form in forms])
        functions, links = (np.concatenate([form[part] for form in forms]) for part in (0, 1))
        shapes = Shapes(functions, links, _starts(sizes), hops, trace.kind)

        bench, count, spans = network.bench(forms, int(hops.max())), len(trace.at), _starts(sizes[trace.kind])
        placed = np.zeros(spans[-1, 0], np.int64), np.zeros((spans[-1, 1], hops.max() + 1), np.int64)
        live, order = np.zeros(count + 1, np.int64), np.zeros(count, np.int64)
        book = Book(np.zeros(count, np.bool_), np.zeros(count), *placed, spans, live, order, np.zeros(count))
        return cls(bench, shapes, _requests(trace), book, trace.priority, _could_fit(bench, forms, hops, trace.kind))

    def decide(self, market: Market, together: bool = True, first: int = 0, exempt: float = math.inf) -> Book:
        """The requests before `first` are only learned from. Those of priority `exempt` or more pay no rent."""
        times, policy = self.requests.at, Policy(*market.sound, together, float(exempt))
        batch = int(np.diff(np.flatnonzero(np.diff(times, prepend=-math.inf, append=math.inf))).max(initial=0))
        outlook = Outlook.sized(policy.memory + batch)
        roll(*self.bench, outlook, self.shapes, self.requests, self.priority, self.counted, self.book, policy, first)
        return self.book


def _starts(sizes: Ints) -> Ints:
    return np.vstack([(0, 0), sizes.cumsum(axis=0)])


def _requests(trace: Trace) -> Requests:
    demands = [Demand.of(0, kind.functions, kind.links, 0, 0, kind.hop_cost) for kind in trace.kinds]
    margin = trace.revenue - np.array([kind.cpu_cost for kind in trace.kinds])[trace.kind]
    toll, core, edge, anywhere, bandwidth = np.array([demand[3:] for demand in demands])[trace.kind].T.copy()
    offers = list(zip(trace.kind.tolist(), margin.tolist(), strict=True))
    likeness = {offer: demands[offer[0]]._replace(margin=offer[1]).likeness for offer in set(offers)}
    keys = np.array([likeness[offer] for offer in offers], np.int64)
    asked = trace.at, trace.duration, margin, toll, core, edge, anywhere, bandwidth
    return Requests(*asked, keys, *np.zeros((4, len(keys))))


def _could_fit(bench: Bench, forms: Sequence[Shape], hops: Ints, kind: Ints) -> Ints:
    """The requests that would fit if the network were empty. Only they count as demand."""
    survey(bench.columns, bench.space, 0.0, False)
    fits = [Fitting(bench, form, most).attempt() >= 0 for form, most in zip(forms, hops.tolist(), strict=True)]
    return np.flatnonzero(np.array(fits)[kind])
