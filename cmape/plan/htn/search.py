"""Total-order forward decomposition, as in Pyhop, on the undo log and an explicit stack, with branch and bound."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from cmape.contracts import Branch, Plan
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Body, Call, Loop, Method, Task, Variables, Wait
from cmape.plan.htn.cycles import Cycles
from cmape.plan.htn.shortlist import Shortlist
from cmape.plan.htn.trail import Entry, branch, describe, features_of

MAX_DEPTH = 200_000
_CHECK_EVERY = 32
# Frames that are no step of a method: the end of a task, and the next turn of a loop.
_LEAVE, _AGAIN = object(), object()
_NO_BINDINGS: Iterator[Variables] = iter(())


@dataclass(frozen=True)
class Query:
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


def search(facts: Facts, body: Body, variables: Variables, query: Query, seconds: float = math.inf) -> Result:
    """Plans for some steps, best first. The facts are left as they were."""
    start = facts.mark()
    try:
        return _search(facts, body, variables, query, time.monotonic() + seconds)
    finally:
        facts.rollback(start)


def _search(facts: Facts, body: Body, variables: Variables, query: Query, deadline: float) -> Result:
    # One function with its state in local variables, because a call costs as much as a step.
    log, guide = facts.log, query.tree
    shortlist, cycles = Shortlist(facts, body, variables, query.top, query.by_choice), Cycles(facts)
    trail: list[Entry] = []
    choices: list[list[Any]] = []
    # What is left to do: `step` with the variables `env`, then the chain of (step, env, depth, frame).
    step: Any = body.first
    env: Any = variables
    frame: Any = None
    depth, cost, bound = 0, 0.0, math.inf
    expansions, check_at, settle_at = 0, _CHECK_EVERY, math.inf
    furthest, obstacle = -1, None
    ended: Literal["exhausted", "satisfied", "cut"] = "exhausted"

    while True:
        # Go forward, until a choice has to be made, a step fails or a plan is whole.
        failed = None
        while True:
            expansions += 1
            if expansions >= check_at:
                check_at = expansions + _CHECK_EVERY
                if expansions >= settle_at:
                    ended = "satisfied"
                    break
                if expansions >= query.budget or time.monotonic() >= deadline:
                    ended = "cut"
                    break
            if guide is not None and trail and [branch(facts, trail[-1])] != list(guide[len(trail) - 1 : len(trail)]):
                break
            if step is None:
                if frame is None:
                    if guide is None or len(trail) == len(guide):
                        bound = shortlist.offer(trail, cost)
                        settle_at = min(settle_at, expansions + query.patience)
                        ended = ended if query.top else "satisfied"
                    break
                step, env, depth, frame = frame
            kind = type(step)
            if kind is Call:
                target, args = step.target, step.arguments(facts, *env)
                if type(target) is Action:
                    paid = target.effect.apply(facts, *args)
                    if paid is None or (cost := cost + paid) >= bound:
                        failed = (target, args, False) if paid is None else None
                        break
                    trail.append((depth, target, args, None))
                    step = step.next
                elif target.goal is not None and target.goal.call(facts, *args):
                    trail.append((depth, target, args, None))
                    step = step.next
                else:
                    if step.next is not None:
                        frame = (step.next, env, depth, frame)
                    if target.recursive:
                        if depth > MAX_DEPTH:
                            cause = f"endless recursion: {target.name} is nested more than {MAX_DEPTH:,} tasks deep"
                            raise InputError(cause, target.place)
                        if (key := cycles.enter(target, args, frame, _LEAVE)) is None:
                            break
                        frame = (_LEAVE, (target, args, key), depth, frame)
                    elif target.goal is not None:
                        frame = (_LEAVE, (target, args, None), depth, frame)
                    methods = iter(target.methods if trail else _first_methods(target, query))
                    state = (target, args, len(log), len(trail), cycles.mark, cost, depth, frame)
                    choices.append([_NO_BINDINGS, None, methods, state])
                    break
            elif step is _AGAIN:
                first, bindings, turn = env
                if turn + 1 < len(bindings):
                    frame = (_AGAIN, (first, bindings, turn + 1), depth, frame)
                step, env = first, bindings[turn]
            elif step is _LEAVE:
                target, args, key = env
                if target.goal is not None and not target.goal.call(facts, *args):
                    failed = target, args, True
                    break
                if key is not None:
                    cycles.leave(key)
                step = None
            elif kind is Loop:
                if step.next is not None:
                    frame = (step.next, env, depth, frame)
                bindings = list(step.bind(facts, *env))
                step, env = (_AGAIN, (step.first, bindings, 0)) if bindings else (None, env)
            else:
                assert kind is Wait
                step.assume(facts, *env)
                trail.append((depth, step, env, None))
                step = step.next
        if ended != "exhausted":
            break
        if failed and len(trail) > furthest:
            furthest, obstacle = len(trail), failed

        # Take the next option of the latest choice that has one.
        while choices:
            choice = choices[-1]
            bindings, method, methods, (target, args, mark, length, opened, cost, depth, frame) = choice
            if len(log) > mark:
                facts.rollback(mark)
            if len(trail) > length:
                del trail[length:]
            if cycles.mark != opened:
                cycles.rollback(opened)
            env = next(bindings, None) if method is not None and cost + method.least_cost < bound else None
            if env is None:
                for method in methods:
                    if cost + method.least_cost < bound:
                        bindings = iter(method.bind(facts, *args))
                        if not length and query.binding is not None:
                            bindings = islice(bindings, query.binding, query.binding + 1)
                        if (env := next(bindings, None)) is not None:
                            choice[0], choice[1] = bindings, method
                            break
                else:
                    choices.pop()
                    if length > furthest:
                        furthest, obstacle = length, (target, args, False)
                    continue
            trail.append((depth, method, args, features_of(facts, method, env) if query.label else None))
            step, depth = method.first, depth + 1
            break
        else:
            break

    if plans := shortlist.plans():
        proved = ended == "exhausted" and cycles.lossy is None
        return Result("optimal" if proved else "found", plans, expansions, ended == "cut", "")
    if ended == "cut":
        return Result("timeout", [], expansions, True, f"no plan was found in {expansions:,} expansions")
    return Result("none", [], expansions, False, cycles.explain() or (describe(facts, *obstacle) if obstacle else ""))


def _first_methods(task: Task, query: Query) -> Sequence[Method]:
    return [method for method in task.methods if query.method in (None, method.name)]
