"""Cuts a plan into waves: runs of steps that have the same result in whatever order they land."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cmape.contracts import Order, Step
from cmape.errors import InputError
from cmape.execute.holds import Amounts, Holds
from cmape.execute.invariants import Invariants
from cmape.language import codec
from cmape.language.domain import Domain
from cmape.language.facts import Column, Delta, Facts
from cmape.language.runbook import Action, Variables
from cmape.language.vocabulary import Ownership
from cmape.language.writes import Write

# An object's type and name.
Name = tuple[str, str]


class Unfit(Exception):
    """A step cannot run on these facts."""


@dataclass
class Draft:
    """A wave that has been applied to the facts. The plan goes on at the step `end`.

    `touched` are the objects that it writes or acts on, and `owned` those whose desired state it writes.
    `watched` is what it affects for the guards. `predicted` has the true value of each observed attribute that it set.
    If its steps stand alone, `parts` has what each order touches and affects.
    """

    end: int
    cost: float = 0.0
    timeout: float = 0.0
    orders: list[Order] = field(default_factory=list)
    touched: set[Name] = field(default_factory=set)
    owned: set[Name] = field(default_factory=set)
    watched: set[Name] = field(default_factory=set)
    predicted: dict[tuple[Column, int], Any] = field(default_factory=dict)
    booked: Amounts = field(default_factory=dict)
    freed: Amounts = field(default_factory=dict)
    parts: list[set[Name]] = field(default_factory=list)


@dataclass
class _Footprint:
    """Cells as (column, id), and `columns` that are read for any object. Bookings are left out."""

    actions: set[Action] = field(default_factory=set)
    reads: set[tuple[int, int]] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)
    writes: set[tuple[int, int]] = field(default_factory=set)
    written_columns: set[int] = field(default_factory=set)

    def disturbs(self, other: "_Footprint") -> bool:
        return not (self.writes.isdisjoint(other.reads) and self.written_columns.isdisjoint(other.columns))

    def add(self, other: "_Footprint") -> None:
        for name, value in vars(other).items():
            getattr(self, name).update(value)


class Cutter:
    """Two steps share a wave only if neither reads what the other writes, and they touch different objects.

    Room that a step frees is not counted on before the next wave. An action on observed attributes may do more
    than its effects say, so it shares a wave only with more of itself.
    """

    def __init__(self, domain: Domain, facts: Facts, holds: Holds) -> None:
        self._domain, self._facts, self._holds = domain, facts, holds

    def cut(self, steps: Sequence[Step], start: int, invariants: Invariants, record: bool) -> Draft:
        """Applies the wave that begins at an action, with its orders if `record`. After an error, roll back."""
        facts, draft, wave = self._facts, Draft(start), _Footprint()
        invariants.begin_wave()
        set_aside: Amounts = {}
        while draft.end < len(steps) and (step := steps[draft.end]).site is None:
            first, last = draft.end == start, draft.end + 1 == len(steps) or steps[draft.end + 1].site is not None
            mark = facts.mark()
            try:
                action, args, undo, cost = self._apply(step)
            except (Unfit, InputError) as error:
                if first:
                    raise Unfit(str(error)) from None
                facts.rollback(mark)
                break
            written = facts.written(mark)
            touched, owned = self._objects(action, args, written)
            booked, freed = self._holds.moved(written)
            own = None if first and last else self._footprint(action, args, written)
            apart = own is None or (touched.isdisjoint(draft.touched) and _independent(own, wave))
            if not (apart and invariants.admits(written)):
                facts.rollback(mark)
                break
            if own is not None:
                wave.add(own)
            if record:
                draft.orders.append(order_for(facts, step, written, undo, action.repeatable))
            draft.end, draft.cost = draft.end + 1, draft.cost + cost
            draft.timeout = max(draft.timeout, action.timeout)
            draft.touched |= touched
            draft.owned |= owned
            draft.predicted |= predictions(written)
            for total, amounts in ((draft.booked, booked), (draft.freed, freed), (set_aside, {} if last else freed)):
                for cell, amount in amounts.items():
                    total[cell] = total.get(cell, 0.0) + amount
            if not last:
                self._holds.add(freed, 1)
        self._holds.add(set_aside, -1)
        invariants.end_wave()
        draft.watched = invariants.watched()
        return draft

    def _apply(self, step: Step) -> tuple[Action, Variables, Step | None, float]:
        facts = self._facts
        action, args = self._domain.ground(facts, step.action, step.args)
        undo = None
        if action.undo is not None:
            target = action.undo.target
            undo = Step(target.name, target.encode(facts, action.undo.arguments(facts, *args)))
        cost = action.effect.run(facts, args)
        if cost is None:
            raise Unfit(f"the precondition of {codec.show_call(step.action, step.args)} no longer holds")
        return action, args, undo, cost

    def _objects(self, action: Action, args: Variables, written: Delta) -> tuple[set[Name], set[Name]]:
        touched: set[Name] = set()
        owned: set[Name] = set()
        for column, rows in written.items():
            if column.field.kind != "derived" or column is column.table.exists:
                names = [(column.table.name, column.table.names[id]) for id in rows]
                touched.update(names)
                owned.update(names if column.field.kind != "observed" else ())
        if not owned:
            for type, id in zip(action.params.values(), args, strict=True):
                if type.kind == "object":
                    touched.add((type.name, self._facts[type.name].names[id]))
        return touched, owned

    def _footprint(self, action: Action, args: Variables, written: Delta) -> _Footprint:
        own, exempt = _Footprint({action}), self._holds.columns
        ids = {name: id for (name, type), id in zip(action.params.items(), args, strict=True) if type.kind == "object"}
        for read in action.effect.needs.reads:
            if read.column not in exempt:
                if read.direct and read.variable in ids:
                    own.reads.add((read.column, ids[read.variable]))
                else:
                    own.columns.add(read.column)
        for column, rows in written.items():
            own.written_columns.add(column.field.number)
            own.writes.update([(column.field.number, id) for id in rows])
        return own


def _independent(step: _Footprint, wave: _Footprint) -> bool:
    actions = step.actions | wave.actions
    mixable = len(actions) == 1 or all(action.effect.only_desires for action in actions)
    return mixable and not step.disturbs(wave) and not wave.disturbs(step)


def predictions(written: Delta) -> dict[tuple[Column, int], Any]:
    """The earlier values of the observed attributes, of objects that were neither created nor deleted."""
    return {
        (column, id): old
        for column, rows in written.items()
        if column.field.kind == "observed"
        for id, old in rows.items()
        if id not in written.get(column.table.exists, ())
    }


def part_of(facts: Facts, writes: Sequence[Write], kind: Ownership) -> list[Write]:
    """The writes to one kind of attribute. That an object exists, with all that it starts with, is desired."""
    kept = []
    for write in writes:
        if write.op == "set":
            fields = facts.schema.types.get(write.type, {})
            if values := {n: value for n, value in write.values.items() if n in fields and fields[n].kind == kind}:
                kept.append(write._replace(values=values))
        elif kind == "desired":
            kept.append(write)
    return kept


def order_for(facts: Facts, step: Step, written: Delta, undo: Step | None, repeatable: bool) -> Order:
    if (id := _only_desires_of_one(written)) is not None:
        new, old = {}, {}
        for column, rows in written.items():
            if (field := column.field).kind == "desired":
                table, encode = column.table, field.type.encode
                new[field.name], old[field.name] = encode(facts, column.data[id]), encode(facts, rows[id])
        type, name = table.name, table.names[id]
        writes, inverse = [Write("set", type, name, new)], [Write("set", type, name, old)]
        return Order("", step.action, step.args, writes, inverse, undo, repeatable)
    inverse = part_of(facts, codec.writes_of(facts, written, inverse=True), "desired")
    return Order("", step.action, step.args, codec.writes_of(facts, written), inverse, undo, repeatable)


def _only_desires_of_one(written: Delta) -> int | None:
    """The object's id, if this is the commonest kind of step: one that only sets desired attributes of one object."""
    table = id = None
    for column, rows in written.items():
        if column.field.kind == "desired" and len(rows) == 1 and (id is None or (column.table is table and id in rows)):
            table, (id,) = column.table, rows
        elif column.field.kind != "derived" or column is column.table.exists:
            return None
    return id
