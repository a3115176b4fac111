"""Why nothing is being done for an intent, as JSON. It reads the loop, so it runs in the loop's thread."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cmape.analyze.tracker import Tracker
from cmape.contracts import Violation
from cmape.errors import InputError
from cmape.explain.methods import survey
from cmape.explain.waiting import Waiting, waiting
from cmape.language import codec
from cmape.language.policy import Intent
from cmape.language.reads import Binding
from cmape.language.witness import Witness, values_in_words
from cmape.loop import Loop
from cmape.network.units import show_duration

# The loop stands still meanwhile, so only so many violations have their methods tried, each for so many seconds.
_SURVEYED, _SURVEY_SECONDS = 2, 0.02
_WORTH_SURVEYING = ("no plan", "guard", "refused", "gave up", "shadow")
_ADVICE = {
    "approval": "`cmape approve {change}` lets it run, and `cmape explain {change}` says why it was proposed",
    "under way": "`cmape explain {change}` says why",
    "hold": "the intent acts only once it has been broken for {hold}",
    "stale": "nothing is decided on an object whose source has fallen silent",
    "gave up": "`cmape resume {intent}` tries again",
    "held back": "`cmape resume {intent}` ends that",
    "no plan": "it is planned again when the facts change",
    "backing off": "the pause doubles with each failure",
}


def explain_intent(loop: Loop, tracker: Tracker, subject: str | None, limit: int) -> dict[str, Any]:
    """With `subject`, only for the object of that name."""
    intent = tracker.intent
    witness = Witness(loop.planner.domain, intent, intent.where, intent.ensure, intent.clear)
    waits = [(v, waiting(loop, v)) for v in tracker.violations.values() if subject is None or subject in v.subject]
    reasons = Counter(wait.kind for _, wait in waits)
    shown = [_violation(loop, witness, *pair) for pair in _of_each_kind(waits, limit)]
    for entry, violation in islice(((e, v) for e, v in shown if e["kind"] in _WORTH_SURVEYING), _SURVEYED):
        with loop.executor.foreseen():
            entry["methods"] = survey(loop, violation, _SURVEY_SECONDS)
    sound = [each for each in _bindings(loop, intent, subject) if each not in tracker.violations]
    return {
        "intent": intent.name,
        "state": "broken" if waits else "held",
        "condition": intent.ensure.line,
        "mode": loop.executor.mode_of(intent.name),
        "broken": len(waits),
        "summary": _summary(loop, intent, len(waits), subject),
        "obstacles": list(_obstacles(loop, intent.name)),
        "reasons": dict(reasons.most_common()),
        "violations": [entry for entry, _ in shown],
        "holding": [_holding(loop, intent, witness, binding) for binding in sound[:limit]],
    }


def _of_each_kind(waits: list[tuple[Violation, Waiting]], limit: int) -> list[tuple[Violation, Waiting]]:
    """The oldest of each kind come first, so that a rare reason is not hidden by a common one."""
    seen: Counter[str] = Counter()
    ranks = {}
    for violation, wait in waits:
        ranks[violation] = seen[wait.kind]
        seen[wait.kind] += 1
    return sorted(waits, key=lambda pair: ranks[pair[0]])[:limit]


def _violation(loop: Loop, witness: Witness, violation: Violation, wait: Waiting) -> tuple[dict[str, Any], Violation]:
    intent = violation.intent
    advice = _ADVICE.get(wait.kind, "").format(
        change=wait.change, intent=intent.name, hold=show_duration(intent.spec.hold)
    )
    own = {"subject": violation.subject, "since": violation.since, "attempts": violation.attempts}
    values = _values(loop, witness, violation.binding)
    return own | wait._asdict() | {"advice": advice, **values, "methods": None}, violation


def _values(loop: Loop, witness: Witness, binding: Binding) -> dict[str, Any]:
    values = witness.values(loop.facts, binding)
    return {"values": values, "words": values_in_words(values, witness.units)}


def _bindings(loop: Loop, intent: Intent, subject: str | None) -> list[Binding]:
    """Those of a named object, or the only one of an intent that is about no object."""
    types = intent.selection.types
    if subject is None:
        return [] if types else [()]
    ids = [loop.facts[type].find(subject) for type in types]
    if not types:
        raise InputError(f"the intent {intent.name} is about no object")
    if not any(ids):
        loop.facts[types[0]].id(subject)
    return [each for each in intent.selection.all(loop.facts) if any(map(int.__eq__, ids, each))]


def _holding(loop: Loop, intent: Intent, witness: Witness, binding: Binding) -> dict[str, Any]:
    facts = loop.facts
    selected = intent.where.attempt(facts, *binding) if intent.where else True
    holds = intent.ensure.attempt(facts, *binding)
    if error := next((each for each in (selected, selected and holds) if isinstance(each, InputError)), None):
        why = f"it cannot be told: {error}"
    elif intent.where and not selected:
        why = f"the intent is not for it, since `{intent.where.line}` is false"
    else:
        why = "it holds" if holds else "it has only just broken"
    return {"subject": intent.selection.names(facts, binding), "why": why, **_values(loop, witness, binding)}


def _summary(loop: Loop, intent: Intent, broken: int, subject: str | None) -> str:
    types = intent.selection.types
    if subject is not None or not types:
        whom = "" if subject is None else f" for {codec.show(subject)}"
        return (
            f"{intent.name} is broken{whom}"
            if broken
            else f"{intent.name} is not broken{whom}, so there is nothing to do"
        )
    if missing := [type for type in types if not loop.facts[type].members]:
        return f"{intent.name} has nothing to look after: there is no {missing[0]}"
    total = f" of {len(loop.facts[types[0]].members):,} of type {types[0]}" if len(types) == 1 else " pairs"
    return f"{intent.name} is broken for {f'{broken:,}' if broken else 'none'}{total}" + (
        "" if broken else ", so there is nothing to do"
    )


def _obstacles(loop: Loop, name: str) -> Iterator[str]:
    brakes, mode = loop.executor.brakes, loop.executor.mode_of(name)
    if loop.blind:
        yield "The backend is silent, so nothing is decided."
    for what, how, command in (
        ("The loop is paused", brakes.paused, ""),
        (f"{name} is stopped", brakes.stopped.get(name), f" {name}"),
    ):
        if how:
            reason = f" ({how['reason']})" if how["reason"] else ""
            yield f"{what}, by {how['by']}{reason}; `cmape resume{command}` goes on."
    if mode != "auto":
        yield f"The mode is {mode}, so changes {'are only recorded' if mode == 'shadow' else 'wait for approval'}."
