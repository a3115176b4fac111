"""A wave of steps that stand alone: any of them may be left out, land or be taken back without the others."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cmape.contracts import Plan, Step, objects_written
from cmape.errors import InputError
from cmape.execute.invariants import AnySubset, Key
from cmape.execute.journal import Journal, Run
from cmape.execute.limits import Limits
from cmape.execute.waves import Draft, Name, order_for
from cmape.language.domain import Domain
from cmape.language.expressions.code import Expression
from cmape.language.facts import Column, Delta, Facts
from cmape.language.policy import Guard
from cmape.language.runbook import Action, Variables

# How often a wave is made again without the steps that a guard objects to.
_TRIES = 4
# The most steps of a plan in one wave, so that more urgent work gets its turn in between.
MOST_STEPS = 1000


class Row(NamedTuple):
    """A step by ids, and its place in the plan or the table. It is left out if by then its object meets `goal`."""

    position: int
    action: Action
    args: Variables
    goal: Expression | None = None


class _Taken(NamedTuple):
    row: Row
    # The marks before and after it.
    marks: tuple[int, int]
    names: set[Name]
    keys: Sequence[Key]


@dataclass
class _Sweep:
    draft: Draft = field(default_factory=lambda: Draft(0))
    taken: list[_Taken] = field(default_factory=list)
    # By booked column and id: the sum of what steps added, and of what they freed.
    more: Delta = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    less: Delta = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))


def stand_alone(domain: Domain, steps: Sequence[Step]) -> bool:
    """Only desired state can be taken back step by step, whatever became of each."""
    actions = [domain.actions.get(name) for name in {step.action for step in steps}]
    return all(action and action.effect.only_desires and not action.undo for action in actions)


def rows_of(domain: Domain, facts: Facts, steps: Sequence[Step], positions: Iterable[int]) -> list[Row]:
    """A step whose objects are gone is left out."""
    rows = []
    for position in positions:
        try:
            rows.append(Row(position, *domain.ground(facts, steps[position].action, steps[position].args)))
        except InputError:
            continue
    return rows


class Sweeper:
    """Takes each step that applies now, on objects that are free, fresh and unprotected, as far as guards allow.

    No step counts on room that another frees, or reads anything else that another writes.
    """

    def __init__(self, facts: Facts, journal: Journal, limits: Limits, stale_after: float) -> None:
        self._facts, self._journal, self._limits, self._stale_after = facts, journal, limits, stale_after

    def begin(self, rows: Sequence[Row], guards: Sequence[Guard], plan: Plan | None) -> tuple[Draft | None, list[int]]:
        """The first `sweep` of a plan or, with none, of a table. No wave if the change must wait or be approved."""
        facts, limits, mark = self._facts, self._limits, self._facts.mark()
        changes, objects = limits.allowance(guards, facts.now)
        try:
            if changes < 1 or limits.frozen(guards, facts.now):
                return None, []
            draft, taken = self.sweep(rows, guards, MOST_STEPS if plan else changes, objects)
            if any(guard.approve_when for guard in guards):
                plan = plan or Plan([Step(order.action, order.args) for order in draft.orders], (), draft.cost)
                later = {name for _, action, args, _ in rows for name in _Shape(facts, action).names(args)}
                with facts.as_of(mark):
                    if limits.asks_approval(guards, plan, draft.touched | later):
                        return None, []
        except InputError:
            return None, []
        return draft, taken

    def sweep(
        self, rows: Sequence[Row], guards: Sequence[Guard], steps: float, objects: float, run: Run | None = None
    ) -> tuple[Draft, list[int]]:
        """Applies at most so many steps on so many objects. Gives their wave, and their positions."""
        facts, mark = self._facts, self._facts.mark()
        for _ in range(_TRIES):
            invariants = AnySubset(facts, guards, self._journal.holds.booked_columns)
            sweep = self._apply(rows, invariants, steps, objects, run)
            try:
                refused = self._refused(sweep, invariants, guards, mark)
            except InputError:
                refused = {taken.row.position for taken in sweep.taken}
            if not refused:
                sweep.draft.booked, sweep.draft.freed = map(self._journal.holds.named, (sweep.more, sweep.less))
                return sweep.draft, [taken.row.position for taken in sweep.taken]
            facts.rollback(mark)
            rows = [row for row in rows if row.position not in refused]
        return Draft(0), []

    def _apply(
        self, rows: Sequence[Row], invariants: AnySubset, steps: float, objects: float, run: Run | None
    ) -> _Sweep:
        facts, journal, sweep = self._facts, self._journal, _Sweep()
        draft, claimed, now = sweep.draft, set[Name](), facts.now
        shapes = {action: _Shape(facts, action) for action in {row.action for row in rows}}
        shared, own = _columns_read(shapes, journal.holds.columns)
        invariants.begin_wave()
        for row in rows:
            _, action, args, goal = row
            shape = shapes[action]
            names = shape.names(args)
            free = claimed.isdisjoint(names)
            # Even a step that is left out keeps later steps off its objects, so that their order is kept.
            claimed |= names
            if not free or shape.last_seen(args) + self._stale_after <= now:
                continue
            mark = facts.mark()
            try:
                cost = None if goal and goal.call(facts, args[0]) else action.effect.run(facts, args)
            except InputError:
                cost = None
            if cost is None:
                facts.rollback(mark)
                continue
            written = facts.written(mark)
            order = order_for(facts, Step(action.name, action.encode(facts, args)), written, None, action.repeatable)
            touched = objects_written([order])
            disturbs = not shared.isdisjoint(written) or _strays(written, own, names)
            keys = invariants.claims(written)
            watched = invariants.names_of(keys or ())
            part = touched | watched
            if (
                keys is None
                or (disturbs and sweep.taken)
                or not claimed.isdisjoint(touched - names)
                or len(draft.touched) + len(touched) > objects
                or journal.blocker(run, part, touched)
            ):
                facts.rollback(mark)
                continue
            invariants.take(keys)
            claimed |= touched
            draft.orders.append(order)
            draft.parts.append(part)
            draft.touched |= touched
            draft.watched |= watched
            draft.cost += cost
            sweep.taken.append(_Taken(row, (mark, facts.mark()), touched, keys))
            journal.holds.set_aside(written, sweep.more, sweep.less)
            if disturbs or len(sweep.taken) >= steps:
                break
        journal.holds.add(journal.holds.named(sweep.less), -1)
        draft.owned, draft.timeout = draft.touched, max((action.timeout for action in shapes), default=0.0)
        return sweep

    def _refused(self, sweep: _Sweep, invariants: AnySubset, guards: Sequence[Guard], mark: int) -> set[int]:
        """The positions of the steps that a guard objects to."""
        refused: set[int] = set()
        if broken := invariants.broken_by_any(sweep.more, sweep.less):
            for row, marks, _, keys in sweep.taken:
                if not broken.isdisjoint([*keys, *invariants.affected(self._facts.written(*marks))]):
                    refused.add(row.position)
        if any(guard.protect for guard in guards):
            with self._facts.as_of(mark):
                refused.update(taken.row.position for taken in sweep.taken if self._protects(guards, taken.names))
        return refused

    def _protects(self, guards: Sequence[Guard], names: set[Name]) -> bool:
        try:
            return bool(self._limits.protection(guards, names))
        except InputError:
            return True


class _Shape:
    """Which of an action's arguments are objects, and the columns that it reads of those and of any others."""

    def __init__(self, facts: Facts, action: Action) -> None:
        named = {name: type.present.name for name, type in action.params.items() if type.present.kind == "object"}
        self.objects = [(i, facts[named[name]]) for i, name in enumerate(action.params) if name in named]
        reads = action.effect.needs.reads
        self.own = {facts.columns[read.column] for read in reads if read.direct and read.variable in named}
        self.shared = {facts.columns[read.column] for read in reads if not (read.direct and read.variable in named)}

    def names(self, args: Variables) -> set[Name]:
        return {(table.name, table.names[args[i]]) for i, table in self.objects if args[i]}

    def last_seen(self, args: Variables) -> float:
        oldest = math.inf
        for i, table in self.objects:
            if args[i] and (seen := table.columns["last_seen"].data[args[i]]) < oldest:
                oldest = seen
        return oldest


def _strays(written: Delta, columns: set[Column], names: set[Name]) -> bool:
    """Whether one of these columns was written for an object that is not named."""
    for column in columns.intersection(written):
        table = column.table
        for id in written[column]:
            if (table.name, table.names[id]) not in names:
                return True
    return False


def _columns_read(shapes: dict[Action, _Shape], exempt: frozenset[int]) -> tuple[set[Column], set[Column]]:
    shared = {column for shape in shapes.values() for column in shape.shared if column.field.number not in exempt}
    own = {column for shape in shapes.values() for column in shape.own if column.field.number not in exempt}
    return shared, own
