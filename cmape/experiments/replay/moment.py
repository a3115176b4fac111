"""A replay that stops where a change was decided, to look at the facts that it was decided on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from cmape.contracts import Change, Violation
from cmape.errors import InputError
from cmape.execute import undo
from cmape.execute.narration import steps_in_words
from cmape.experiments.replay.incident import Incident
from cmape.experiments.replay.player import Player
from cmape.explain.changes import SecondLook
from cmape.explain.methods import survey
from cmape.knowledge.recording import Turn
from cmape.language import codec
from cmape.language.codec import in_words
from cmape.language.facts import Facts
from cmape.language.types import BOOL
from cmape.language.witness import unit_by_value
from cmape.loop import Loop

T = TypeVar("T")
# A violation may be noticed a cycle or two after the write that caused it.
_JUST_BEFORE = 1.0
# Long enough for a solver, which does not start in less.
_SURVEY_SECONDS = 5.0
_TRIGGERS_SHOWN = 8
# By type, name and attribute (None for an object that is new): the values before and after.
Turned = dict[tuple[str, str, str | None], tuple[Any, Any]]


class _Arrived(Exception):
    """Ends the replay in the middle of a cycle."""


def at_decision(incident: Incident, look: Callable[[Loop, Violation, Turned], T]) -> T:
    """What `look` makes of the loop, of the first violation of the incident's change, and of what had just changed."""
    change, turned, found = incident.focus, Turned(), list[T]()
    assert change is not None
    if not change.decision.get("broken"):
        raise InputError(f"change {change.id} was not made for a broken intent")
    subject, since, *_ = change.decision["broken"][0]

    def decide(loop: Loop, violations: Sequence[Violation]) -> None:
        for violation in violations if loop.facts.now == change.at else ():
            if (violation.intent.name, *violation.subject) == (change.intent, *subject):
                found.append(look(loop, violation, turned))
                raise _Arrived

    def watch(loop: Loop, turn: Turn) -> None:
        loop.executor.dossiers.on_decision = lambda violations: decide(loop, violations)
        for write in turn.inputs.get("writes", ()) if since - _JUST_BEFORE <= turn.now <= since else ():
            if write.op == "create":
                turned[write.type, write.name, None] = False, True
            for attribute, before in undo.current(loop.facts, write).items():
                turned[write.type, write.name, attribute] = before, write.values[attribute]

    player = Player(incident)
    player.on_turn = watch
    with suppress(_Arrived):
        player.play()
    if not found:
        raise InputError(
            f"the replay does not come to change {change.id}; `cmape replay {change.id} --recorded` says more"
        )
    return found[0]


def second_look(incident: Incident) -> SecondLook:
    def look(loop: Loop, violation: Violation, turned: Turned) -> SecondLook:
        assert incident.focus is not None
        trigger = _trigger(loop.facts, violation, turned, incident.focus.decision["units"])
        methods, predicted = survey(loop, violation, _SURVEY_SECONDS), _predicted(loop, violation, incident.focus)
        return SecondLook(trigger, methods, predicted, steps_in_words(incident.focus.plan, loop.planner.domain))

    return at_decision(incident, look)


def _predicted(loop: Loop, violation: Violation, change: Change) -> dict[str, Any]:
    """Nothing for a plan that was changed on its way."""
    facts, mark, intent = loop.facts, loop.facts.mark(), violation.intent
    if "fingerprint" in change.progress:
        return {}
    try:
        loop.planner.twin.play(change.plan, intent.ensure.needs.columns)
        return loop.executor.dossiers.witness(intent.name).values(facts, violation.binding)
    except InputError:
        return {}
    finally:
        facts.rollback(mark)


def _trigger(facts: Facts, violation: Violation, turned: Turned, units: Mapping[str, str]) -> list[dict[str, Any]]:
    """Of the writes near the subject, those that the condition reads and the flags that turned; failing those, any."""
    intent, near = violation.intent, set(_near(facts, violation))
    read = intent.ensure.needs.columns | (intent.where.needs.columns if intent.where else set())
    by_attribute = {text.partition(".")[2]: unit for text, unit in units.items()}
    telling, others = list[dict[str, Any]](), list[dict[str, Any]]()
    for (type, name, attribute), (before, after) in turned.items():
        private = attribute is not None and attribute.startswith("_")
        if private or (near and (type, name) not in near) or before == after:
            continue
        field = facts[type][attribute or "_exists"].field
        unit = by_attribute.get(field.name) or unit_by_value(field.type, after, facts.now)
        values = f"{in_words(before, unit)} to {in_words(after, unit)}"
        words = f"{type} {codec.show(name)}" + (f": {attribute} went from {values}" if attribute else " appeared")
        entry = {"type": type, "name": name, "attribute": attribute, "before": before, "after": after, "words": words}
        (telling if field.type == BOOL or field.number in read else others).append(entry)
    return (telling or others)[:_TRIGGERS_SHOWN]


def _near(facts: Facts, violation: Violation) -> Iterator[tuple[str, str]]:
    """The subject, and the objects that it refers to."""
    for type, id in zip(violation.intent.selection.types, violation.binding, strict=True):
        yield type, facts[type].names[id]
        for column in facts[type].stored:
            for target in column.field.targets:
                yield from (
                    (target, facts[target].names[each])
                    for each in column.field.type.references(target)(column.data[id])
                )
