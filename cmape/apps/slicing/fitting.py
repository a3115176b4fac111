"""One embedding on the facts: what the request may count as free, the answer in the facts' terms, and why not."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cmape.apps.routing.bookings import Path
from cmape.apps.slicing.bench import Bench
from cmape.apps.slicing.bookings import VirtualNode, booked_by
from cmape.apps.slicing.kernels.embedding import embed, lacking
from cmape.apps.slicing.kernels.shapes import Shape
from cmape.apps.slicing.kernels.substrate import survey
from cmape.language.facts import Facts
from cmape.network.units import counted


@dataclass(frozen=True)
class Fitting:
    bench: Bench
    shape: Shape
    most_hops: int

    def look(self, facts: Facts, slice: int, without: Sequence[int], despite_drains: bool) -> None:
        """Finds what is free, were these slices gone, and has `slice` keep what hosts it can."""
        columns, space, search = self.bench
        survey(columns, space, float(facts.now), despite_drains)
        search.steps["keep"] = 0
        own, flows = facts["Slice"]["hosts"].data[slice], facts["Flow"]["slice"].index("Slice")
        if not (own or without or (slice and flows[slice])):
            return
        free = space.hosts["free"]
        for host in own if despite_drains else ():
            if columns.up[host] and columns.last_seen[host] == math.inf:
                free[host] = columns.cpu[host] - columns.booked_cpu[host] - columns.held_cpu[host]
        if len(own) == len(self.shape.functions):
            search.steps["keep"][: len(own)] = np.take(own, self.shape.functions["position"])
        legs, room = facts["Flow"]["_legs"].data, space.room.data
        for gone in {slice, *without} - {0}:
            for host, cpu in booked_by(facts, gone):
                free[host] += cpu
            for arcs, _, amount in (leg for flow in flows[gone] for leg in legs[flow]):
                for arc in arcs:
                    room[arc] += amount

    def attempt(self, method: Callable[..., float] = embed) -> float:
        """The sum of rate times hops, or -1 if it does not fit."""
        _, space, search = self.bench
        if lacking(space.hosts, self.shape.functions) >= 0:
            return -1.0
        return method(space, search, *self.shape, self.most_hops)

    def answer(self) -> tuple[tuple[int, ...], tuple[Path, ...]]:
        """The hosts and paths that `attempt` found, in the request's order."""
        (functions, links), search, head = self.shape, self.bench.search, self.bench.space.head.item
        best, paths = search.steps["best"].tolist(), {}
        for link, (hops, *arcs) in zip(
            links.tolist(), search.best_paths[:, : self.most_hops + 1].tolist(), strict=False
        ):
            position, earlier, later, outward, *_ = link
            nodes = best[earlier if outward else later], *map(head, arcs[:hops])
            paths[position] = Path(nodes, tuple([arc >> 1 for arc in arcs[:hops]]), 1.0)
        hosts = sorted(zip(functions["position"].tolist(), best, strict=False))
        return tuple([host for _, host in hosts]), tuple([paths[position] for position in range(len(paths))])

    def shortage(self, functions: Sequence[VirtualNode]) -> tuple[str, str]:
        """What is short, and the same in words. It tries again with one limit after another lifted."""
        columns, space, search = self.bench
        search.steps["keep"] = 0
        few, free = self._too_few_hosts(functions, "free"), space.hosts["free"]
        usable, open = free > -math.inf, space.room > -math.inf
        space.room[open] = columns.capacity.repeat(2)[open]
        if not few and self.attempt() >= 0:
            return "bandwidth", "not enough bandwidth between the hosts that have CPU free"
        free[usable] = columns.cpu[usable]
        if self.attempt() >= 0:
            return "cpu", few or "not enough CPU on hosts that are near enough to each other"
        if never := self._too_few_hosts(functions, "in all"):
            return "hosts", never
        space.room[open] = math.inf
        if self.attempt() >= 0:
            return "hosts", "not enough bandwidth between its hosts, even on empty links"
        links = self.shape.links.copy()
        links["max_delay"] = math.inf
        if embed(space, search, self.shape.functions, links, self.most_hops) >= 0:
            return "latency", "no hosts are near enough to each other for its latency bounds"
        return "reach", f"no hosts that could take it are within {self.most_hops} hops of each other"

    def _too_few_hosts(self, functions: Sequence[VirtualNode], how: str) -> str:
        if (index := lacking(self.bench.space.hosts, self.shape.functions)) < 0:
            return ""
        position, rivals = (int(self.shape.functions[index][name]) for name in ("position", "rivals"))
        function = functions[position]
        tier = f"{function.tier} " if self.shape.functions[index]["tier"] else ""
        return f"not enough {tier}CPU: it needs {counted(rivals, f'{tier}host')} with {function.cpu:g} {how}"
