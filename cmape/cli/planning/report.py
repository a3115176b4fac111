"""What `cmape plan` found, as lines for a person to read or as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cmape.contracts import Plan
from cmape.language.codec import show, show_call
from cmape.plan.htn.why import Explanation, Failure, PassedOver

# Deeper lines give their depth as a number, so that the text of a long recursion does not grow with its square.
_DEEPEST_INDENT = 30
ByLine = Mapping[int, Sequence[PassedOver]]


def as_json(found: Explanation, seconds: float) -> dict[str, Any]:
    result = found.result
    return {
        "status": result.status,
        "seconds": seconds,
        "bound": result.bound,
        "plans": list(map(_plan_json, result.plans, found.passed_over)),
        "reason": result.reason or None,
        "failure": found.failure.json() if found.failure else None,
    }


def _plan_json(plan: Plan, passed_over: ByLine) -> dict[str, Any]:
    steps = [{"action": step.action, "args": step.args} for step in plan.actions]
    tree = [line._asdict() for line in plan.tree]
    for line, methods in passed_over.items():
        tree[line]["passed_over"] = [method.json() for method in methods]
    waits = [{"site": step.site, "args": step.args} for step in plan.steps if step.site is not None]
    return {"score": plan.score, "cost": plan.cost, "steps": steps, "tree": tree} | ({"waits": waits} if waits else {})


def as_lines(found: Explanation, seconds: float) -> Iterator[str]:
    result = found.result
    if not result.plans:
        yield f"{'timeout' if result.cut_short else 'no plan'}: {result.reason}"
        yield from _failure_lines(found.failure, "  ") if found.failure else ()
        return
    for number, (plan, passed_over) in enumerate(zip(result.plans, found.passed_over, strict=True), 1):
        yield from _plan_lines(number, plan, passed_over)
        yield ""
    bound = "" if result.bound is None else f", and no plan scores under {show(result.bound)}"
    yield f"{result.status} in {seconds:.3f} s" + (f"; not proved optimal{bound}" if result.cut_short else "")


def _plan_lines(number: int, plan: Plan, passed_over: ByLine) -> Iterator[str]:
    yield f"plan {number}: score {show(plan.score)}, cost {show(plan.cost)}, {_steps(len(plan.actions))}"
    for line, (depth, name, args, method) in enumerate(plan.tree):
        indent = "  " * min(depth + 1, _DEEPEST_INDENT) + (f"[{depth}] " if depth >= _DEEPEST_INDENT else "")
        how = "" if method is None else f" by {show(method)}" if method else ": its goal holds already"
        yield f"{indent}{show_call(name, args)}{how}"
        for other in passed_over.get(line, ()):
            yield f"{indent}  # not by {show(other.method)}: {other.cause.words() if other.cause else other.reason}"
            yield from _failure_lines(other.failure, f"{indent}  #   ") if other.failure else ()


def _failure_lines(failure: Failure, indent: str) -> Iterator[str]:
    yield f"{indent}deepest failure: {failure.call}, after {_steps(failure.steps)}"
    yield from (f"{indent}  in {task} by {show(method)}" for task, method in reversed(failure.path))
    for cause in failure.causes:
        yield f"{indent}{f'method {show(cause.method)}: ' if cause.method else ''}{cause.words()}"


def _steps(count: int) -> str:
    return f"{count} step{'s' * (count != 1)}"
