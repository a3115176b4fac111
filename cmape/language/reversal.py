"""Finds an `undo` that does not restore the state, by trying each action and its undo on made-up facts."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.documents.files import Document
from cmape.language.documents.runbooks import ActionSpec, DomainSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Variables
from cmape.language.scripts import words_in
from cmape.language.types import Type
from cmape.network import units

# An undo that ran in none of this many trials of its action is taken never to apply.
_TRIALS, _ENOUGH = 300, 30


def bad_undos(domain: Domain, own: Document[DomainSpec]) -> Iterator[InputError]:
    specs = {name: spec for document in domain.documents for name, spec in document.spec.actions.items()}
    for name, spec in own.spec.actions.items():
        if spec.undo and specs[name] is spec and (call := domain.actions[name].undo):
            undo = specs[call.target.name]
            if why := _forgotten(spec, undo) or _Trial(domain, domain.actions[name], _text(domain, spec, undo)).run():
                yield InputError(f"the undo of {name} does not restore the state: {why}", place_of(spec.undo))


def _forgotten(action: ActionSpec, undo: ActionSpec) -> str:
    if action.create or undo.create or undo.delete:
        return ""
    back = {target.rpartition(".")[2] for target in undo.set}
    lost = [target for target in action.set if target.rpartition(".")[2] not in back]
    return f"it leaves {', '.join(lost)} as the action set it" if lost else ""


def _text(domain: Domain, *specs: ActionSpec) -> str:
    """All the expressions of some actions, with the formulas of the attributes that they name."""
    parts = [part for s in specs for part in (s.when, s.undo, s.cost, *s.set, *s.set.values(), *s.delete) if part]
    parts += [new.name for spec in specs for new in spec.create.values()]
    fields = [field for each in domain.schema.types.values() for field in each.values() if field.declared.formula]
    while named := [field for field in fields if field.name in words_in(*parts)]:
        parts += [field.declared.formula or "" for field in named]
        fields = [field for field in fields if field not in named]
    return "\n".join(parts)


class _Trial:
    """Values are drawn from those that the actions mention, so that their preconditions hold often enough."""

    def __init__(self, domain: Domain, action: Action, text: str) -> None:
        self._action, self._words, self._random = action, words_in(text), Random(0)
        self._facts = Facts(domain.schema)
        self._texts = [*re.findall(r"""['"]([^'"\n]*)['"]""", text), *re.findall(r"(?m)^[\w -]+$", text)] or ["a", "b"]
        self._numbers: list[float] = [0, 1, 2, 3, 8]
        for written in units.QUANTITY.findall(text):
            with suppress(InputError):
                self._numbers.append(min(units.quantity(written).value, 2**40))

    def run(self) -> str:
        """A case in which the undo goes wrong. Apps' functions need real networks, so such actions are not tried."""
        facts, applied, undone = self._facts, 0, 0
        if not self._words.isdisjoint(facts.schema.functions):
            return ""
        for type in facts.tables:
            for number in range(1, len(self._action.params) + 3):
                facts.create(type, f"{type.lower()}{number}")
        facts.commit()
        for _ in range(_TRIALS):
            with suppress(InputError):
                if (outcome := self._once()) is not None:
                    ran, wrong = outcome
                    if wrong:
                        return wrong
                    applied, undone = applied + 1, undone + ran
            facts.rollback(0)
        return "its precondition never holds after the action" if applied >= _ENOUGH and not undone else ""

    def _once(self) -> tuple[bool, str] | None:
        """Whether the undo ran, and what it left wrong. None if the action had nothing to do."""
        facts, action, undo = self._facts, self._action, self._action.undo
        assert undo is not None
        assert isinstance(undo.target, Action)
        for table in facts.tables.values():
            for column in (column for column in table.stored if column.field.name in self._words):
                for id in table.members:
                    column.write(id, self._value(column.field.type))
        args, mark = self._arguments(), facts.mark()
        back = undo.arguments(facts, *args)
        call = codec.show_call(action.name, action.encode(facts, args))
        if action.effect.run(facts, args) is None or not (changed := facts.changed(mark)):
            return None
        # Where an attribute had the action's value already, there is nothing to tell an undo from a change.
        idle = {(c, id) for c, rows in facts.written(mark).items() for id in rows if id not in changed.get(c, ())}
        if undo.target.effect.run(facts, back) is None:
            return False, ""
        for column, rows in facts.changed(mark).items():
            for id, old in rows.items():
                table, field, new = column.table, column.field, column.data[id]
                if column is table.exists:
                    return True, f"after {call} and its undo, {table.names[id]} is {'still there' if new else 'gone'}"
                close = field.type.numeric and math.isclose(old, new, abs_tol=1e-9)
                if field.kind != "derived" and (column, id) not in idle and not close:
                    was, now = (codec.show(field.type.encode(facts, value)) for value in (old, new))
                    return True, f"after {call} and its undo, {table.names[id]}.{field.name} is {now}, but it was {was}"
        return True, ""

    def _arguments(self) -> Variables:
        """No object is given twice."""
        free = {
            name: self._random.sample(table.members, len(table.members)) for name, table in self._facts.tables.items()
        }
        types = self._action.params.values()
        return tuple(free[type.name].pop() if type.kind == "object" else self._value(type) for type in types)

    def _value(self, type: Type) -> Any:
        random = self._random
        if type.kind == "optional":
            return self._value(type.present) if random.random() < 0.5 else type.blank
        if type.kind == "object":
            return random.choice(self._facts[type.name].members)
        if type.kind == "list" and type.item:
            return tuple(self._value(type.item) for _ in range(random.randrange(3) * (type.item.kind != "record")))
        if type.kind == "record":
            return type.make(*map(self._value, type.fields.values()))
        if type.kind == "bool":
            return random.random() < 0.5
        if type.kind == "str":
            return random.choice(self._texts)
        return (int if type.kind == "int" else float)(random.choice(self._numbers))
