"""Total-order forward decomposition, as in Pyhop, on the undo log and an explicit stack, with branch and bound."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from cmape.contracts import Branch, Plan
from cmape.errors import InputError
from cmape.language.recursion import least_cost
from cmape.language.runbook import Action, Body, Call, Choose, Loop, Method, OutOfTime, State, Variables
from cmape.plan.htn.agenda import AGAIN, LEAVE
from cmape.plan.htn.memory import RECALL, Memory
from cmape.plan.htn.restarts import Restarts
from cmape.plan.htn.shortlist import Shortlist
from cmape.plan.htn.trail import Entry, Obstacle, describe, features_of, lines_of, replay

MAX_LENGTH = 1_000_000
_CHECK_EVERY = 32
_End = Literal["exhausted", "satisfied", "cut"]


class Query(NamedTuple):
    """What to look for.

    `top` is how many of the best plans to find, or 0 for just the first in written order. They differ in their steps,
    or with `by_choice` in their `choice`, which has the methods' features only with `label`. With `varied`, plans that
    share their methods with a better one only fill the places that are left. `method` and `binding` (a position)
    confine the first task, and `tree` confines the whole search to an earlier plan. `budget` counts expansions;
    `patience` counts those spent on better plans once there is one.
    """

    top: int = 0
    label: bool = False
    by_choice: bool = False
    method: str | None = None
    binding: int | None = None
    tree: Sequence[Branch] | None = None
    budget: float = math.inf
    patience: float = math.inf
    varied: bool = False


class Result(NamedTuple):
    """`cut_short` says that the budget or the clock ended the search. With no plan, `reason` says how far it got.

    No plan scores under `bound`, which is None where nothing is known.
    """

    status: Literal["optimal", "found", "none", "timeout"]
    plans: list[Plan]
    expansions: int
    cut_short: bool
    reason: str
    bound: float | None = None


@dataclass(slots=True)
class Progress:
    """What a search has learnt. `obstacle` is the failure that came after the most lines of a tree.

    If `approach` is a list, it is kept equal to those lines.
    """

    shortlist: Shortlist
    memory: Memory
    restarts: Restarts
    approach: list[Entry] | None = None
    expansions: int = 0
    retreats: int = 0
    settle_at: float = math.inf
    furthest: int = -1
    obstacle: Obstacle | None = None

    @classmethod
    def begin(cls, facts: State, body: Body, variables: Variables, query: Query) -> Progress:
        shortlist = Shortlist(facts, body, variables, query.top, query.by_choice, query.varied)
        return cls(shortlist, Memory(facts, body, query.top > 1), Restarts(body.ordered))

    def relent(self, facts: State, body: Body) -> bool:
        """Ends strictness, and says whether it has hidden something. Then the failures so far may not be real."""
        if refused := body.be_strict is not None and body.be_strict(facts, False):
            self.furthest, self.obstacle, self.memory.unsettled = -1, None, True
        return refused

    def stumble(self, trail: list[Entry], obstacle: Obstacle) -> int:
        self.furthest, self.obstacle = len(trail), obstacle
        if (approach := self.approach) is not None:
            while approach and approach[-1] is not trail[len(approach) - 1]:
                approach.pop()
            approach += trail[len(approach) :]
        return self.furthest


def search(facts: State, body: Body, variables: Variables, query: Query, seconds: float = math.inf) -> Result:
    """Plans for some steps, best first. The facts are left as they were."""
    return pursue(facts, body, variables, query, seconds, Progress.begin(facts, body, variables, query))


def pursue(facts: State, body: Body, variables: Variables, query: Query, seconds: float, progress: Progress) -> Result:
    """`search`, for a caller that reads its progress afterwards."""
    start, facts.deadline = facts.mark(), time.monotonic() + seconds
    memory = progress.memory
    if body.be_strict and not query.top and query.tree is None:
        body.be_strict(facts, True)
    try:
        while (ended := _round(facts, body, variables, query, progress)) == "exhausted":
            if not (progress.relent(facts, body) or memory.unsettled):
                break
            facts.rollback(start)
            memory.forget()
            memory.unsettled = memory.narrow = False
            progress.restarts.widened = progress.restarts.thrashing
    except OutOfTime:
        ended = "cut"
    finally:
        facts.deadline = math.inf
        if body.be_strict:
            body.be_strict(facts, False)
        facts.rollback(start)
    expansions, obstacle = progress.expansions, progress.obstacle
    plans = progress.shortlist.plans()
    if plans and ended == "exhausted" and memory.exact:
        return Result("optimal", plans, expansions, False, "", plans[0].score)
    if plans or ended == "cut":
        bound = None if body.minimize else least_cost(body.first)
        reason = "" if plans else why_cut(query, expansions)
        return Result("found" if plans else "timeout", plans, expansions, ended == "cut", reason, bound)
    reasons = [describe(facts, obstacle) if obstacle else "", memory.explain(obstacle is None)]
    return Result("none", [], expansions, False, "; ".join(filter(None, reasons)) or "no way through has a finite cost")


def why_cut(query: Query, expansions: int) -> str:
    """The `reason` of a search that was cut short before it had a plan."""
    spent = f"{expansions:,} expansions" if expansions >= query.budget else "the time allowed"
    return f"no plan was found in {spent}"


def _round(facts: State, body: Body, variables: Variables, query: Query, progress: Progress) -> _End:
    """One depth-first pass from the start."""
    # One function with its state in local variables, because a call costs as much as a step.
    log, guide, label, memory, restarts = facts.log, query.tree, query.label, progress.memory, progress.restarts
    trail: list[Entry] = []
    choices: list[tuple[Any, ...]] = []
    # What is left to do: `step` with the variables `env`, then the chain of frames that `agenda` describes.
    step: Any = body.first
    env: Any = variables
    frame: Any = None
    target: Any
    methods: Any
    options: Any
    depth, cost, bound, furthest = 0, 0.0, progress.shortlist.bound, progress.furthest
    expansions, retreats, shuffled = progress.expansions, progress.retreats, restarts.shuffled
    check_at = expansions + _CHECK_EVERY
    # Whether every task goes through the memory, and not only those that recur.
    wary = restarts.thrashing
    confined = query.method is not None or query.binding is not None
    # Whether to ask for one binding alone, and for the others only on the way back.
    hopeful = not (query.top or shuffled or confined)

    while True:
        # Go forward, until a task needs a method, a step fails or a plan is whole.
        methods = None
        while True:
            expansions += 1
            if expansions >= check_at:
                progress.expansions, check_at = expansions, expansions + _CHECK_EVERY
                if expansions >= progress.settle_at:
                    return "satisfied"
                if expansions >= query.budget or time.monotonic() >= facts.deadline:
                    return "cut"
                if len(trail) > MAX_LENGTH:
                    raise _too_long(trail)
            if guide is not None and trail and not _follows(facts, trail, guide):
                break
            if step is None:
                if frame is None:
                    if guide is None or len(trail) == len(guide):
                        progress.expansions = expansions
                        bound = progress.shortlist.offer(trail, cost)
                        if not query.top:
                            return "satisfied"
                        progress.settle_at, memory.solved = min(progress.settle_at, expansions + query.patience), True
                    break
                step, env, depth, frame = frame
                if step is AGAIN:
                    step, bindings, turn = env
                    if turn + 1 < len(bindings):
                        frame = (AGAIN, (step, bindings, turn + 1), depth, frame)
                    env = bindings[turn]
            if type(step) is Call:
                target, pick = step.target, step.pick
                args = pick(env) if pick else step.arguments(facts, *env)
                step = step.next
                if type(target) is Action:
                    paid = target.effect.run(facts, args)
                    if paid is None:
                        if len(trail) > furthest:
                            furthest = progress.stumble(trail, Obstacle(target, args, depth))
                        break
                    if (cost := cost + paid) >= bound:
                        break
                elif target.goal is None or not target.goal.call(facts, *args):
                    if step is not None:
                        frame = (step, env, depth, frame)
                    # A confined task does not stand for the same call inside it, which is free.
                    if (target.recursive or wary) and guide is None and (trail or not confined):
                        methods, frame = memory.enter(target, args, frame, depth, trail, cost, bound)
                        if shuffled and methods is target.methods:
                            methods = restarts.methods(target)
                    else:
                        methods = target.methods
                        if target.goal is not None:
                            frame = (LEAVE, (target, args, None), depth, frame)
                    if confined and not trail:
                        methods = [method for method in target.methods if query.method in (None, method.name)]
                    break
                trail.append((depth, target, args, None))
            elif step is LEAVE:
                target, args, visit = env
                if target.goal is not None and not target.goal.call(facts, *args):
                    if len(trail) > furthest:
                        furthest = progress.stumble(trail, Obstacle(target, args, depth, missed_goal=True))
                    break
                if visit is not None:
                    memory.leave(visit, trail, cost)
                step = None
            elif type(step) is Choose:
                target, args, methods = step, env, (step,)
                break
            elif type(step) is Loop:
                if step.next is not None:
                    frame = (step.next, env, depth, frame)
                if step.first is not None and (bindings := list(step.bind(facts, *env))):
                    frame = (AGAIN, (step.first, bindings, 0), depth, frame)
                step = None
            elif step is RECALL:
                for below, what, args, features in env:
                    cost += replay(facts, what, args)
                    trail.append((depth + below, what, args, features))
                if cost >= bound:
                    break
                expansions, step = expansions + len(env), None
            else:
                step.assume(facts, *env)
                trail.append((depth, step, env, None))
                step = step.next

        # Take the first option of that task, or else the next option of the latest choice that has one.
        tried, env, fresh = 0, None, True
        while env is None:
            if methods is None:
                if not choices:
                    progress.expansions, progress.retreats = expansions, retreats
                    return "exhausted"
                again = None
                if not (retreats := retreats + 1) % _CHECK_EVERY:
                    progress.expansions, progress.retreats = expansions, retreats
                    if time.monotonic() >= facts.deadline:
                        return "cut"
                    if guide is None:
                        again = restarts.due(retreats, len(trail), len(choices), memory.solved)
                        wary, shuffled = restarts.thrashing, restarts.shuffled
                        hopeful, memory.narrow = hopeful and not shuffled, restarts.narrow and not memory.solved
                    if again is not None:
                        del choices[again + 1 :]
                options, methods, tried, target, args, mark, length, cost, depth, frame = choices.pop()
                if len(log) > mark:
                    facts.rollback(mark)
                del trail[length:]
                method, fresh = methods[tried - 1], False
                if again is not None:
                    memory.forget()
                    furthest = -1 if progress.relent(facts, body) else furthest
                    methods = restarts.methods(target) if type(method) is Method and not confined else methods
                    tried = 0
                elif method.chooses and cost + method.least_cost < bound:
                    if type(options) is tuple:
                        options = filter(options.__ne__, method.bind(facts, *args))
                    env = next(options, None)
            while env is None and tried < len(methods):
                method = methods[tried]
                tried += 1
                if cost + method.least_cost >= bound:
                    continue
                if (hopeful or not (method.chooses or confined)) and method.bind_one is not None:
                    options = env = method.bind_one(facts, args)
                    continue
                options = iter(method.bind(facts, *args))
                if query.binding is not None and not trail:
                    options = islice(options, query.binding, query.binding + 1)
                elif shuffled and method.chooses and method.first is not RECALL:
                    options = restarts.bindings(options)
                env = next(options, None)
            if env is None:
                methods = None
                if fresh and len(trail) > furthest:
                    furthest = progress.stumble(trail, Obstacle(target, args, depth))
        if method.chooses or tried < len(methods):
            choices.append((options, methods, tried, target, args, len(log), len(trail), cost, depth, frame))
        step = method.first
        if type(method) is Method:
            trail.append((depth, method, args, features_of(facts, method, env) if label else None))
            depth += 1


def _follows(facts: State, trail: Sequence[Entry], guide: Sequence[Branch]) -> bool:
    return lines_of(facts, trail[-1:])[1] == list(guide[len(trail) - 1 : len(trail)])


def _too_long(trail: Sequence[Entry]) -> InputError:
    place = next((what.task.place for _, what, _, _ in reversed(trail) if isinstance(what, Method)), None)
    return InputError(f"a plan's tree has at most {MAX_LENGTH:,} lines, and this one goes on", place)
