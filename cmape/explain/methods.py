"""What each method of an intent's task would do for a violation, on the facts as they are."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from cmape.contracts import Violation
from cmape.errors import InputError
from cmape.execute.narration import steps_in_words
from cmape.language.codec import in_words, show
from cmape.language.runbook import Call, Task, Unmet
from cmape.language.witness import unit_of
from cmape.loop import Loop
from cmape.plan.decision import BUDGET, PATIENCE
from cmape.plan.htn import why
from cmape.plan.htn.search import Query

_MOST_METHODS, _LONGEST_VALUE = 16, 48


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
        return blank | {"why": "; ".join(_obstacles(found, method, violation.subject)) or found.result.reason}
    plan = found.result.plans[0]
    # Steps that stand alone are judged one by one.
    objection = "" if intent.spec.independent else loop.executor.objection(intent.name, plan, loop.facts.now)
    failed = "it failed on an earlier attempt" if plan.fingerprint in violation.tried else ""
    verdict = objection or failed if plan.steps else "it has nothing to do"
    return blank | {"summary": steps_in_words(plan, loop.planner.domain), "score": plan.score, "why": verdict}


def _obstacles(found: why.Explanation, method: str | None, subject: Sequence[str]) -> Iterator[str]:
    if found.result.status == "none" and (failure := found.failure):
        for cause in failure.causes:
            if failure.path:
                yield f"at {failure.call}, {_in_words(cause.unmet, subject)}"
            elif method is None or cause.method == method:
                yield f"it does not apply: {_in_words(cause.unmet, subject)}"


def _in_words(unmet: Unmet, subject: Sequence[str]) -> str:
    """Shorter than `cmape plan --why`: without the values that are long, or that the reader knows already."""
    condition, place, values, types = unmet
    name, _, source = condition.partition(" in ")
    empty = name.isidentifier() and name not in values and values.get(source) == []
    known = {condition, *[source] * empty, *(text.partition(".")[0] for text in values if "." in text)}
    words = {
        text: in_words(value, unit_of(types[text], condition) if text in types else None)
        for text, value in values.items()
        if text not in known and not (text.isidentifier() and value in subject)
    }
    shown = ", ".join(f"{text} = {word}" for text, word in words.items() if max(len(text), len(word)) <= _LONGEST_VALUE)
    verdict = f"`{show(source)}` is empty" if empty else f"`{show(condition)}` is false"
    where = f" ({os.path.basename(place.file)}:{place.line})" if place else ""
    return verdict + (shown and f", with {shown}") + where
