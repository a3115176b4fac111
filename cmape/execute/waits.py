"""A `wait` step, checked on facts that are fresh."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from cmape.clock import Watch
from cmape.contracts import Change, Plan, Progress, Step
from cmape.errors import InputError
from cmape.language.domain import Domain
from cmape.language.facts import Delta, Facts
from cmape.language.runbook import Wait

# A column, and an object's id or None for any.
Cell = tuple[int, int | None]
K = TypeVar("K", bound=Hashable)


class Verdict(NamedTuple):
    """While it is `waiting`, look again at `until`, or when `cells` change. If `until` is past, facts are behind."""

    state: Literal["met", "waiting", "timed out"]
    wait: Wait
    until: float = math.inf
    cells: Sequence[Cell] = ()


def remember_olds(domain: Domain, facts: Facts, steps: Sequence[Step], start: int) -> dict[str, Any]:
    """The values of `old(...)` for each wait from a step on, by its position."""
    olds = {}
    for position, step in enumerate(steps[start:], start):
        if step.site is not None and domain.waits[step.site].condition.olds:
            try:
                wait, variables = domain.ground_wait(facts, step.site, step.args)
            except InputError:
                continue
            olds[str(position)] = wait.condition.encode_olds(facts, wait.condition.before(facts, *variables))
    return olds


def check(domain: Domain, facts: Facts, step: Step, progress: Progress, as_of: float) -> Verdict:
    """The condition must come true `within` its time, then stay so for its `hold`.

    While one of its objects is silent, it is neither met nor timed out.
    """
    now = facts.now
    wait, variables = domain.ground_wait(facts, step.site or "", step.args)
    objects = {
        n: (type.name, id)
        for (n, type), id in zip(wait.params.items(), variables, strict=True)
        if type.kind == "object"
    }
    objects = {name: each for name, each in objects.items() if name in wait.needs.variables}
    cells: list[Cell] = [(facts[type]["last_seen"].field.number, id) for type, id in objects.values()]
    for read in wait.needs.reads:
        direct = read.direct and read.variable in objects
        cells.append((read.column, objects[read.variable or ""][1] if direct else None))
    since = progress.setdefault("waiting", now)
    if as_of < since:
        return Verdict("waiting", wait, since, cells)
    if any(facts.is_stale(type, id, 0.0) for type, id in objects.values()):
        progress.pop("holding", None)
        return Verdict("waiting", wait, math.inf, cells)
    olds = wait.condition.decode_olds(facts, progress.get("olds", {}).get(str(progress["next"]), ()))
    watch = Watch(now)
    facts.now = watch.moment()
    try:
        holds = wait.condition.call(facts, *variables, olds)
    finally:
        facts.now = now
    if holds:
        until = progress.setdefault("holding", as_of) + wait.hold
    else:
        progress.pop("holding", None)
        until = since + wait.within
    if as_of < until:
        return Verdict("waiting", wait, min(until, watch.turns), cells)
    return Verdict("met" if holds else "timed out", wait)


def take_detour(change: Change, plan: Plan) -> int:
    """Puts the plan of a wait's `else` in place of the steps after that wait, and says where it starts."""
    progress, start = change.progress, change.progress["next"] + 1
    del progress["stalled"]
    progress.pop("olds", None)
    progress.setdefault("fingerprint", change.plan.fingerprint)
    progress["floor"] = len(change.waves)
    steps, tree = [*change.plan.steps[:start], *plan.steps], [*change.plan.tree, *plan.tree]
    change.plan = replace(change.plan, steps=steps, tree=tree, cost=progress.get("paid", 0.0) + plan.cost)
    return start


class Watchers(Generic[K]):
    """Who waits for which cells."""

    def __init__(self) -> None:
        self._cells: dict[K, Sequence[Cell]] = {}
        self._keys: dict[int, dict[int | None, dict[K, None]]] = {}

    def __iter__(self) -> Iterator[K]:
        return iter(self._cells)

    def add(self, key: K, cells: Sequence[Cell]) -> None:
        self._cells[key] = cells
        for column, id in cells:
            self._keys.setdefault(column, {}).setdefault(id, {})[key] = None

    def drop(self, key: K) -> None:
        for column, id in set(self._cells.pop(key, ())):
            del self._keys[column][id][key]
            if not self._keys[column][id]:
                del self._keys[column][id]

    def woken_by(self, delta: Delta) -> Iterator[K]:
        for column, rows in delta.items() if self._cells else ():
            if by_id := self._keys.get(column.field.number):
                for id in (None, *rows):
                    yield from by_id.get(id, ())
