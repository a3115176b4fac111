"""What failures and more demand would do to a network once it has been rerouted, and which failures harm it most."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cmape.errors import InputError, unknown
from cmape.network.balance.solver import admitted, balance
from cmape.network.balance.undo import moved_share
from cmape.network.igp import ecmp_load
from cmape.network.instance import Instance, Json
from cmape.network.paths import Floats
from cmape.network.problem import Flows, Network, Routing

if TYPE_CHECKING:
    from cmape.experiments.runner import Runner

MOST_CASES = 200_000
_JOBS = 256
_WORTH_WORKERS = 3_000_000  # cases times flows and arcs: about as long as it takes workers to start


class Failure(NamedTuple):
    kind: str
    name: str
    links: tuple[int, ...]


class _Present(NamedTuple):
    """What each case starts from."""

    network: Network
    flows: Flows
    routing: Routing
    prices: Floats
    gap: float


def failures(instance: Instance, kind: str) -> dict[str, Failure]:
    """Each link, node or risk group by name."""
    links = instance.topology.links
    if kind == "link":
        return {link.name: Failure(kind, link.name, (id,)) for id, link in enumerate(links)}
    groups: dict[str, list[int]] = {node: [] for node in instance.topology.nodes} if kind == "node" else {}
    for id, link in enumerate(links):
        for name in (link.a, link.b) if kind == "node" else link.risks:
            groups.setdefault(name, []).append(id)
    return {name: Failure(kind, name, tuple(ids)) for name, ids in groups.items()}


def named(instance: Instance, kind: str, names: Iterable[str]) -> list[Failure]:
    """A link whose two ways have names of their own goes by either."""
    known = failures(instance, kind)
    if kind == "link":
        known = {name: known[instance.arc_names[arc & ~1]] for arc, name in enumerate(instance.arc_names)} | known
    for name in (names := list(names)):
        if name not in known:
            raise unknown("risk group" if kind == "risk" else kind, name, known)
    return list(dict.fromkeys(known[name] for name in names))


def what_if(instance: Instance, failed: Sequence[Failure], scale: float, gap: float) -> Json:
    """The network `before`, and after these failures with every rate scaled."""
    present, before = _present(instance, gap)
    after = _outcome(present._replace(flows=instance.scaled(scale).flows), failed, instance)
    return {**_head(instance, scale, before), **after}


def ranking(
    instance: Instance,
    failed: Sequence[Failure],
    scale: float,
    gap: float,
    kinds: Collection[str],
    pairs: bool,
    runner: "Runner",
) -> Json:
    """Each further failure, or pair of them, the most harmful first: by the traffic lost, then by the MLU."""
    present, before = _present(instance, gap)
    dead = set(np.flatnonzero(~instance.network.capacity.reshape(-1, 2).any(axis=1)).tolist())
    dead.update(link for failure in failed for link in failure.links)
    singles = [each for kind in kinds for each in failures(instance, kind).values() if not dead.issuperset(each.links)]
    if (count := len(singles) * (len(singles) - 1) // 2 if pairs else len(singles)) > MOST_CASES:
        raise InputError(f"that is {count:,} cases, and the limit is {MOST_CASES:,}; narrow them with --only")
    cases = [(*failed, *more) for more in combinations(singles, 2 if pairs else 1)]
    present, jobs = present._replace(flows=instance.scaled(scale).flows), min(_JOBS, len(cases))
    small = len(cases) * (len(instance.demands) + len(instance.network.capacity) + 1000) < _WORTH_WORKERS
    if small and not (runner.workers or runner.cluster):
        runner = replace(runner, workers=1)
    done = runner.map(_outcomes, [(present, cases[job::jobs]) for job in range(jobs)], "failures")
    outcomes = [done[case % jobs][case // jobs] for case in range(len(cases))]
    outcomes.sort(key=lambda outcome: (-round(outcome["lost"]), -outcome["mlu"]))
    return {**_head(instance, scale, before), "cases": len(outcomes), "failures": outcomes}


def _present(instance: Instance, gap: float) -> tuple[_Present, Json]:
    """A daemon's network is on its installed paths, and one from files on the best."""
    network, flows = instance.network, instance.flows
    best = balance(network, flows, instance.installed, gap=gap)
    routing = instance.installed if instance.live and instance.installed else best.routing
    mlu = network.peak(routing.load(flows.rate, len(network.capacity)))
    before = {"mlu": mlu, "lower_bound": best.lower_bound, "ecmp_mlu": network.peak(ecmp_load(network, flows))}
    return _Present(network, flows, routing, best.prices, gap), before


def _head(instance: Instance, scale: float, before: Json) -> Json:
    return instance.described() | {
        "offered": float(instance.flows.rate.sum() * scale),
        "scale": scale,
        "before": before,
    }


def _outcomes(present: _Present, cases: Sequence[Sequence[Failure]]) -> list[Json]:
    return [_outcome(present, failed) for failed in cases]


def _outcome(present: _Present, failed: Sequence[Failure], names: Instance | None = None) -> Json:
    """With `names`, also the busiest links and the flows that suffer."""
    links = sorted({link for failure in failed for link in failure.links})
    network, flows = present.network.without(links), present.flows
    lowest = balance(network, flows, present.routing, prices=present.prices, gap=present.gap)
    after = admitted(network, flows, lowest, present.routing, gap=present.gap)
    gone = np.diff(after.routing.first) == 0
    unreachable, cut = float(flows.rate[gone].sum()), np.maximum(flows.rate - after.limit, 0.0) * ~gone
    outcome = {
        "failed": [{"kind": failure.kind, "name": failure.name} for failure in failed],
        "mlu": lowest.mlu,
        "lower_bound": lowest.lower_bound,
        "ecmp_mlu": network.peak(ecmp_load(network, flows)),
        "fits": not cut.any(),
        "lost": unreachable + float(cut.sum()),
        "lost_unreachable": unreachable,
        "lost_to_limits": float(cut.sum()),
        "moved": float(flows.rate @ (moved_share(present.routing, after.routing) * ~gone)),
    }
    if names:
        scaled = replace(names, network=network, flows=flows)
        outcome["busiest"] = scaled.busiest(lowest.load)
        outcome["unreachable"], outcome["late"] = scaled.named_flows(gone), scaled.named_flows(after.late)
        outcome["limited"] = scaled.named_flows(cut > 0, limit=after.limit)
    return outcome
