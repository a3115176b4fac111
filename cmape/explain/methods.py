"""What each method of an intent's task would do for a violation, on the facts as they are."""

from collections.abc import Iterator
from typing import Any

from cmape.contracts import Violation
from cmape.errors import InputError
from cmape.execute.narration import steps_in_words
from cmape.language.runbook import Call, Task, Unmet
from cmape.loop import Loop
from cmape.plan.decision import BUDGET, PATIENCE
from cmape.plan.htn import why
from cmape.plan.htn.search import Query

_MOST_METHODS = 16


def survey(loop: Loop, violation: Violation, seconds: float) -> list[dict[str, Any]]:
    """Each method alone, for at most `seconds`. `why` is empty for one whose plan the guards allow.

    An intent that calls an action has that in place of its methods. One in Python has none.
    """
    facts, call = loop.facts, violation.intent.by.first
    if not isinstance(call, Call):
        return []
    names = [method.name for method in call.target.methods] if isinstance(call.target, Task) else [None]
    # Looking must not change what the loop does next.
    shortcuts = dict(facts.shortcuts)
    try:
        return [
            {"method": name or call.target.name, **_try(loop, violation, name, seconds)}
            for name in names[:_MOST_METHODS]
        ]
    finally:
        facts.shortcuts = shortcuts


def _try(loop: Loop, violation: Violation, method: str | None, seconds: float) -> dict[str, Any]:
    intent, query = violation.intent, Query(top=1, method=method, budget=BUDGET, patience=PATIENCE)
    blank = {"chosen": False, "summary": None, "score": None}
    try:
        found = why.explain(loop.facts, intent.by, violation.binding, query, seconds, plans=False)
    except InputError as error:
        return blank | {"why": str(error)}
    if not found.result.plans:
        return blank | {"why": "; ".join(_obstacles(found, method)) or found.result.reason}
    plan = found.result.plans[0]
    # Steps that stand alone are judged one by one.
    objection = "" if intent.spec.independent else loop.executor.objection(intent.name, plan, loop.facts.now)
    failed = "it failed on an earlier attempt" if plan.fingerprint in violation.tried else ""
    verdict = objection or failed if plan.steps else "it has nothing to do"
    return blank | {"summary": steps_in_words(plan, loop.planner.domain), "score": plan.score, "why": verdict}


def _plain(cause: why.Cause) -> why.Cause:
    """Without the variables whose attributes are shown anyway."""
    condition, place, values = cause.unmet
    kept = {text: value for text, value in values.items() if not any(other.startswith(f"{text}.") for other in values)}
    return cause._replace(unmet=Unmet(condition, place, kept))


def _obstacles(found: why.Explanation, method: str | None) -> Iterator[str]:
    if found.result.status == "none" and (failure := found.failure):
        for cause in map(_plain, failure.causes):
            if failure.path:
                yield f"at {failure.call}, {cause.words()}"
            elif method is None or cause.method == method:
                yield f"it does not apply: {cause.words()}"
