"""Total-order forward decomposition, as in Pyhop, on the undo log and an explicit stack, with branch and bound."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from cmape.contracts import Branch, Plan
from cmape.errors import InputError
from cmape.language.expressions.runtime import OutOfTime
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Body, Call, Loop, Method, Task, Variables
from cmape.plan.htn.cycles import LEAVE, Cycles
from cmape.plan.htn.shortlist import Shortlist
from cmape.plan.htn.trail import Entry, describe, features_of, lines_of

MAX_LENGTH = 1_000_000
_CHECK_EVERY = 32
# The frame for the next turn of a loop.
_AGAIN = object()
_End = Literal["exhausted", "satisfied", "cut"]


class Query(NamedTuple):
    """What to look for.

    `top` is how many of the best plans to find, or 0 for just the first in written order. They differ in their steps,
    or with `by_choice` in their `choice`, which has the methods' features only with `label`. `method` and `binding`
    (a position) confine the first task, and `tree` confines the whole search to an earlier plan. `budget` counts
    expansions; `patience` counts those spent on better plans once there is one.
    """

    top: int = 0
    label: bool = False
    by_choice: bool = False
    method: str | None = None
    binding: int | None = None
    tree: Sequence[Branch] | None = None
    budget: float = math.inf
    patience: float = math.inf


class Result(NamedTuple):
    """`cut_short` says that the budget or the clock ended the search. With no plan, `reason` says how far it got."""

    status: Literal["optimal", "found", "none", "timeout"]
    plans: list[Plan]
    expansions: int
    cut_short: bool
    reason: str


@dataclass(slots=True)
class _Progress:
    """`obstacle` is the failure that came after the most steps: a call, and whether it only missed its goal."""

    shortlist: Shortlist
    cycles: Cycles
    expansions: int = 0
    obstacle: tuple[Action | Task, Variables, bool] | None = None


def search(facts: Facts, body: Body, variables: Variables, query: Query, seconds: float = math.inf) -> Result:
    """Plans for some steps, best first. The facts are left as they were."""
    start, facts.deadline = facts.mark(), time.monotonic() + seconds
    progress = _Progress(Shortlist(facts, body, variables, query.top, query.by_choice), Cycles(facts))
    try:
        ended = _search(facts, body, variables, query, progress)
    except OutOfTime:
        ended = "cut"
    finally:
        facts.deadline = math.inf
        facts.rollback(start)
    expansions, cycles, obstacle = progress.expansions, progress.cycles, progress.obstacle
    if plans := progress.shortlist.plans():
        proved = ended == "exhausted" and cycles.lossy is None
        return Result("optimal" if proved else "found", plans, expansions, ended == "cut", "")
    if ended == "cut":
        spent = f"{expansions:,} expansions" if expansions >= query.budget else "the time allowed"
        return Result("timeout", [], expansions, True, f"no plan was found in {spent}")
    reasons = [describe(facts, *obstacle) if obstacle else "", cycles.explain()]
    return Result("none", [], expansions, False, "; ".join(filter(None, reasons)) or "no way through has a finite cost")


def _search(facts: Facts, body: Body, variables: Variables, query: Query, progress: _Progress) -> _End:
    # One function with its state in local variables, because a call costs as much as a step.
    log, guide, cycles, label = facts.log, query.tree, progress.cycles, query.label
    trail: list[Entry] = []
    choices: list[tuple[Any, ...]] = []
    # What is left to do: `step` with the variables `env`, then the chain of (step, env, depth, frame).
    step: Any = body.first
    env: Any = variables
    frame: Any = None
    target: Any
    depth, cost, bound, furthest = 0, 0.0, math.inf, -1
    expansions, check_at, settle_at, retreats = 0, _CHECK_EVERY, math.inf, 0

    while True:
        # Go forward, until a task needs a method, a step fails or a plan is whole.
        failed = methods = None
        while True:
            expansions += 1
            if expansions >= check_at:
                progress.expansions, check_at = expansions, expansions + _CHECK_EVERY
                if expansions >= settle_at:
                    return "satisfied"
                if expansions >= query.budget or time.monotonic() >= facts.deadline:
                    return "cut"
                _check_length(trail)
            if guide is not None and trail and not _follows(facts, trail, guide):
                break
            if step is None:
                if frame is None:
                    if guide is None or len(trail) == len(guide):
                        progress.expansions = expansions
                        bound = progress.shortlist.offer(trail, cost)
                        settle_at = min(settle_at, expansions + query.patience)
                        if not query.top:
                            return "satisfied"
                    break
                step, env, depth, frame = frame
                if step is _AGAIN:
                    step, bindings, turn = env
                    if turn + 1 < len(bindings):
                        frame = (_AGAIN, (step, bindings, turn + 1), depth, frame)
                    env = bindings[turn]
            if type(step) is Call:
                target, pick = step.target, step.pick
                args = pick(env) if pick else step.arguments(facts, *env)
                step = step.next
                if type(target) is Action:
                    paid = target.effect.apply(facts, *args)
                    if paid is None or (cost := cost + paid) >= bound:
                        failed = (target, args, False) if paid is None else None
                        break
                elif target.goal is None or not target.goal.call(facts, *args):
                    if step is not None:
                        frame = (step, env, depth, frame)
                    if target.recursive:
                        if (key := cycles.enter(target, args, frame, depth)) is None:
                            furthest = max(furthest, len(trail) - 1)
                            break
                        frame = (LEAVE, (target, args, key), depth, frame)
                    elif target.goal is not None:
                        frame = (LEAVE, (target, args, None), depth, frame)
                    methods = target.methods if trail else _first_methods(target, query)
                    break
                trail.append((depth, target, args, None))
            elif step is LEAVE:
                target, args, key = env
                if target.goal is not None and not target.goal.call(facts, *args):
                    failed = target, args, True
                    break
                if key is not None:
                    cycles.leave(key)
                step = None
            elif type(step) is Loop:
                if step.next is not None:
                    frame = (step.next, env, depth, frame)
                if step.first is not None and (bindings := list(step.bind(facts, *env))):
                    frame = (_AGAIN, (step.first, bindings, 0), depth, frame)
                step = None
            else:
                step.assume(facts, *env)
                trail.append((depth, step, env, None))
                step = step.next
        if failed and len(trail) > furthest:
            furthest, progress.obstacle = len(trail), failed

        # Take the first option of that task, or else the next option of the latest choice that has one.
        tried, env = 0, None
        while env is None:
            if methods is None:
                if not choices:
                    progress.expansions = expansions
                    return "exhausted"
                if not (retreats := retreats + 1) % _CHECK_EVERY and time.monotonic() >= facts.deadline:
                    return "cut"
                options, methods, tried, target, args, mark, length, opened, cost, depth, frame = choices.pop()
                if len(log) > mark:
                    facts.rollback(mark)
                del trail[length:]
                if cycles.mark != opened:
                    cycles.rollback(opened)
                method = methods[tried - 1]
                env = next(options, None) if cost + method.least_cost < bound else None
            while env is None and tried < len(methods):
                method, tried = methods[tried], tried + 1
                if cost + method.least_cost < bound:
                    options = iter(method.bind(facts, *args))
                    if not trail and query.binding is not None:
                        options = islice(options, query.binding, query.binding + 1)
                    env = next(options, None)
            if env is None:
                methods = None
                if len(trail) > furthest:
                    furthest, progress.obstacle = len(trail), (target, args, False)
        choices.append((options, methods, tried, target, args, len(log), len(trail), cycles.mark, cost, depth, frame))
        trail.append((depth, method, args, features_of(facts, method, env) if label else None))
        step, depth = method.first, depth + 1


def _first_methods(task: Task, query: Query) -> Sequence[Method]:
    return [method for method in task.methods if query.method in (None, method.name)]


def _follows(facts: Facts, trail: Sequence[Entry], guide: Sequence[Branch]) -> bool:
    return lines_of(facts, trail[-1:])[1] == list(guide[len(trail) - 1 : len(trail)])


def _check_length(trail: Sequence[Entry]) -> None:
    if len(trail) > MAX_LENGTH:
        place = next((what.task.place for _, what, _, _ in reversed(trail) if isinstance(what, Method)), None)
        raise InputError(f"a plan's tree has at most {MAX_LENGTH:,} lines, and this one goes on", place)
