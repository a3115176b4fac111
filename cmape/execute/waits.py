"""A `wait` step, checked on facts that are fresh."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cmape.clock import Watch
from cmape.contracts import Step
from cmape.errors import InputError
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.runbook import Wait


class Verdict(NamedTuple):
    """While it is `waiting`, look again at `until`, or when the facts change. If `until` is past, they are behind."""

    state: Literal["met", "waiting", "timed out"]
    wait: Wait
    until: float = math.inf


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


def check(domain: Domain, facts: Facts, step: Step, progress: dict[str, Any], as_of: float) -> Verdict:
    """The condition must come true `within` its time, then stay so for its `hold`. A silent object proves nothing."""
    now = facts.now
    wait, variables = domain.ground_wait(facts, step.site or "", step.args)
    since = progress.setdefault("waiting", now)
    if as_of < since:
        return Verdict("waiting", wait, since)
    olds = wait.condition.decode_olds(facts, progress.get("olds", {}).get(str(progress["next"]), ()))
    objects = [
        (type.name, id) for type, id in zip(wait.params.values(), variables, strict=True) if type.kind == "object"
    ]
    silent = any(facts.is_stale(type, id, 0.0) for type, id in objects)
    watch = Watch(now)
    facts.now = watch.moment()
    try:
        holds = not silent and wait.condition.call(facts, *variables, olds)
    finally:
        facts.now = now
    if holds:
        until = progress.setdefault("holding", as_of) + wait.hold
    else:
        progress.pop("holding", None)
        until = since + wait.within
    if as_of < until:
        return Verdict("waiting", wait, min(until, watch.turns))
    del progress["waiting"]
    progress.pop("holding", None)
    return Verdict("met" if holds else "timed out", wait)
