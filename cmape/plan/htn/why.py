"""Why there is no plan, and why a plan passed over the methods before its own. Found by replaying a search's trail."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from cmape.errors import InputError
from cmape.language.codec import brief, show
from cmape.language.runbook import Action, Body, Call, Choose, Method, OutOfTime, State, Task, Unmet, Variables
from cmape.plan.htn.search import Progress, Query, Result, pursue
from cmape.plan.htn.trail import Entry, Obstacle, call_of, replay

# For finding out where a method that does apply comes to grief.
_TRIAL_EXPANSIONS = 2_000
# What explaining may take after the search has used up its time.
_SPARE_SECONDS = 5.0
_INNERMOST = 20


class Cause(NamedTuple):
    """What stands in the way of a method, or of the problem's own steps."""

    method: str | None
    unmet: Unmet

    def json(self) -> dict[str, Any]:
        condition, place, values, _ = self.unmet
        where = place._asdict() if place else dict.fromkeys(("file", "line", "column"))
        return {"method": self.method, "condition": condition, **where, "values": dict(values)}

    def words(self) -> str:
        condition, place, values, _ = self.unmet
        shown = ", ".join(f"{name} = {brief(value)}" for name, value in values.items())
        return f"`{show(condition)}` is false" + (f" ({place})" if place else "") + (shown and f", with {shown}")


class Failure(NamedTuple):
    """A call that failed after `steps` actions, inside the innermost tasks of `path`, each with its method."""

    call: str
    steps: int
    path: Sequence[tuple[str, str]]
    causes: Sequence[Cause]

    def json(self) -> dict[str, Any]:
        path = [{"task": task, "method": method} for task, method in self.path]
        return {"call": self.call, "steps": self.steps, "path": path, "causes": [each.json() for each in self.causes]}


class PassedOver(NamedTuple):
    """A method that was not used. It has a `cause` if it does not apply, and a `failure` if it fails further down."""

    method: str
    reason: str
    cause: Cause | None = None
    failure: Failure | None = None

    def json(self) -> dict[str, Any]:
        failure = self.failure.json() if self.failure else None
        return {"method": self.method, "reason": self.reason, "failure": failure} | (
            self.cause.json() if self.cause else {}
        )


class Explanation(NamedTuple):
    """With no plan, `failure` is the deepest. `passed_over` has, for each plan, the methods by line of its tree."""

    result: Result
    failure: Failure | None
    passed_over: Sequence[dict[int, list[PassedOver]]]


def explain(
    facts: State, body: Body, variables: Variables, query: Query, seconds: float = math.inf, *, plans: bool = True
) -> Explanation:
    """Searches, and says why not. For a plan made earlier on these facts, pass `Query(tree=plan.tree)`.

    Without `plans`, only a failure is explained. The facts are left as they were.
    """
    result, progress = _watched(facts, body, variables, query, seconds)
    end = time.monotonic() + _SPARE_SECONDS
    if not result.plans:
        return Explanation(result, _failure(facts, progress, end), [])
    trails = [found.trail if plans else () for found in progress.shortlist.chosen()]
    return Explanation(result, None, [_passed_over(facts, body, query, trail, end) for trail in trails])


def _watched(facts: State, body: Body, variables: Variables, query: Query, seconds: float) -> tuple[Result, Progress]:
    progress = Progress.begin(facts, body, variables, query)
    progress.approach = []
    return pursue(facts, body, variables, query, seconds, progress), progress


@contextmanager
def _rehearsal(facts: State, end: float) -> Iterator[None]:
    """Takes back what is written inside it, and ends quietly if the time runs out."""
    mark, facts.deadline = facts.mark(), end
    try:
        yield
    except OutOfTime:
        pass
    finally:
        facts.deadline = math.inf
        facts.rollback(mark)


def _failure(facts: State, progress: Progress, end: float) -> Failure | None:
    obstacle, trail = progress.obstacle, progress.approach
    if obstacle is None or trail is None:
        return None
    around: list[tuple[Method, Variables]] = []
    for depth, what, args, _ in trail:
        if type(what) is Method:
            around[depth:] = [(what, args)]
    del around[obstacle.depth + obstacle.missed_goal :]
    causes: list[Cause] = []
    with _rehearsal(facts, end):
        for _, what, args, _ in trail:
            replay(facts, what, args)
        causes += _causes(facts, obstacle, around[-1][0].name if around else None)
    path = [(call_of(facts, method.task, args), method.name) for method, args in around[-_INNERMOST:]]
    target = obstacle.target
    inside = path[-1][0] if path else "the problem"
    call = inside if isinstance(target, Choose) else call_of(facts, target, obstacle.args)
    return Failure(call, sum(type(line[1]) is Action for line in trail), path, causes)


def _causes(facts: State, obstacle: Obstacle, around: str | None) -> Iterator[Cause]:
    target, args = obstacle.target, obstacle.args
    blamed = target.methods if isinstance(target, Task) and not obstacle.missed_goal else [target]
    for each in blamed:
        if unmet := each.unmet(facts, args):
            yield Cause(each.name if isinstance(each, Method) else around, unmet)


def _passed_over(
    facts: State, body: Body, query: Query, trail: Sequence[Entry], end: float
) -> dict[int, list[PassedOver]]:
    lines: dict[int, list[PassedOver]] = {}
    with _rehearsal(facts, end):
        for line, (_, what, args, _) in enumerate(trail):
            if type(what) is Method and (earlier := what.task.methods[: what.task.methods.index(what)]):
                if time.monotonic() >= end:
                    break
                lines[line] = [_passed(facts, body, query, method, args, end) for method in earlier]
            replay(facts, what, args)
    return lines


def _passed(facts: State, body: Body, query: Query, method: Method, args: Variables, end: float) -> PassedOver:
    """The search may never have come to a faulty expression that trying the method alone does come to."""
    try:
        return _verdict(facts, body, query, method, args, end)
    except InputError as error:
        return PassedOver(method.name, str(error))


def _verdict(facts: State, body: Body, query: Query, method: Method, args: Variables, end: float) -> PassedOver:
    facts.deadline = end
    if next(iter(method.bind(facts, *args)), None) is None:
        unmet = method.unmet(facts, args)
        return PassedOver(method.name, "it does not apply", Cause(method.name, unmet) if unmet else None)
    alone = replace(body, first=Call(method.task, lambda *_: args, method.needs), minimize=None, prefer=())
    trial = Query(method=method.name, budget=_TRIAL_EXPANSIONS)
    result, progress = _watched(facts, alone, (), trial, end - time.monotonic())
    if result.status == "none":
        failure = _failure(facts, progress, end)
        return PassedOver(method.name, "it fails further down" if failure else "it only comes back here", None, failure)
    if query.top or query.tree is not None:
        return PassedOver(method.name, "it applies, but led to no better plan")
    return PassedOver(method.name, "it applies, but no plan was found by it")
