"""The guards' `never`, checked so that it holds in whatever order the steps of a wave land.

A wave lets only one of its steps affect any object that a guard watches, or several if they all book more, or all
book less. So each object is at every moment as it was before the wave, as it is after it, or in between.
The journal keeps the waves of different changes apart in the same way, by the names that `watched` gives.
Steps that stand alone may also move a booking both ways; then the guard is checked at its highest and at its lowest.
"""

from collections.abc import Collection, Container, Iterable, Sequence
from typing import Any

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.facts import Column, Delta, Facts
from cmape.language.policy import Guard
from cmape.language.reads import Binding

# A guard's number, and objects that it watches.
Key = tuple[int, Binding]


class Excluded(Exception):
    """A plan is ruled out, by the `never` of `guard` if that is given."""

    def __init__(self, reason: str, guard: str | None = None) -> None:
        super().__init__(reason)
        self.guard = guard


def watch_name(guard: str) -> str:
    """What stands for a type in the names of the objects that a guard watches."""
    return f"guard {guard}"


class Invariants:
    """Follows one plan through its waves. `old(x)` is x before the first of them."""

    def __init__(self, facts: Facts, guards: Sequence[Guard], booked_columns: Collection[int]) -> None:
        self._facts, self._booked = facts, booked_columns
        self._guards = [guard for guard in guards if guard.never]
        self._watches = [watch_name(guard.name) for guard in self._guards]
        self._mark = 0
        # For each guard and binding in this wave: 1 or -1 if steps only moved its bookings that way, otherwise 0.
        self._affected: dict[Key, int] = {}
        self._watched: set[Key] = set()
        # The values for old(...), and whether it was true already.
        self._before: dict[Key, tuple[tuple[Any, ...], bool]] = {}

    def begin_wave(self) -> None:
        self._mark = self._facts.mark()
        self._affected, self._watched = {}, set()

    def admits(self, written: Delta) -> bool:
        """Takes a step that was just applied into the wave, unless it has to wait for the next."""
        if not self._guards:
            return True
        parts: dict[int, Delta] = {}
        for column, rows in written.items():
            booking = column.field.number in self._booked
            for id, old in rows.items():
                if (new := column.data[id]) != old:
                    parts.setdefault((1 if new > old else -1) if booking else 0, {}).setdefault(column, {})[id] = old
        affected: dict[Key, int] = {}
        watched = []
        for sign, delta in parts.items():
            for number, guard in enumerate(self._guards):
                for binding in guard.selection.affected(self._facts, delta):
                    affected[number, binding] = 0 if (number, binding) in affected else sign
                    if not sign:
                        watched.append((number, binding))
        if any(key in self._affected and (not sign or self._affected[key] != sign) for key, sign in affected.items()):
            return False
        self._affected |= affected
        self._watched.update(watched)
        return True

    def end_wave(self) -> None:
        """Raises `Excluded` if the wave makes a `never` true, or if one cannot be evaluated."""
        keys = sorted(self._affected)
        self._look_back(keys)
        for number, binding in keys:
            guard, (olds, already) = self._guards[number], self._before[number, binding]
            try:
                violated = not already and self._violated(guard, binding, olds)
            except InputError as error:
                raise Excluded(f"the guard {guard.name} cannot be checked: {error}") from None
            if violated:
                names = self._names(number, binding)
                raise Excluded(f"the guard {guard.name} forbids it{f' for {names}' if names else ''}", guard.name)

    def _look_back(self, keys: Iterable[Key], unread: Container[Column] = ()) -> None:
        if unseen := [key for key in keys if key not in self._before]:
            with self._facts.as_of(self._mark, unread):
                self._before.update((key, self._earlier(*key)) for key in unseen)

    def watched(self) -> set[tuple[str, str]]:
        """What the wave affects, other than by bookings, among all that the guards watch."""
        return self.names_of(self._watched)

    def names_of(self, keys: Iterable[Key]) -> set[tuple[str, str]]:
        return {(self._watches[number], self._names(number, binding)) for number, binding in keys}

    def _names(self, number: int, binding: Binding) -> str:
        selection = self._guards[number].selection
        if len(binding) == 1:
            return codec.show(self._facts.tables[selection.types[0]].names[binding[0]])
        return ", ".join(map(codec.show, selection.names(self._facts, binding)))

    def _earlier(self, number: int, binding: Binding) -> tuple[tuple[Any, ...], bool]:
        guard = self._guards[number]
        assert guard.never is not None
        olds = guard.never.before(self._facts, *binding)
        try:
            return olds, self._violated(guard, binding, olds)
        except InputError:
            return olds, False

    def _violated(self, guard: Guard, binding: Binding, olds: tuple[Any, ...]) -> bool:
        facts = self._facts
        assert guard.never is not None
        if not guard.selection.exists(facts, binding) or (guard.where and not guard.where.call(facts, *binding)):
            return False
        return bool(guard.never.call(facts, *binding, olds))


def _read_by(guards: Sequence[Guard], facts: Facts) -> set[Column]:
    parts = [part for guard in guards for part in (guard.where, guard.never) if part]
    read = {facts.columns[number] for part in parts for number in part.needs.columns}
    return read | {facts[type].exists for guard in guards for type in guard.selection.types}


class AnySubset(Invariants):
    """Follows one wave of steps that stand alone, of which any may land without the others."""

    def __init__(self, facts: Facts, guards: Sequence[Guard], booked_columns: Collection[int]) -> None:
        super().__init__(facts, guards, booked_columns)
        self._plain = {column for column in _read_by(self._guards, facts) if column.field.number not in booked_columns}
        # For a column that guards read only of their own object: which guards. The rest need tracing back.
        self._readers: dict[Column, set[int]] = {
            column: set() for column in self._plain if column is not column.table.exists
        }
        for number, guard in enumerate(self._guards):
            for each in (each for part in (guard.where, guard.never) if part for each in part.needs.reads):
                if not (each.direct and [each.variable] == guard.selection.variables):
                    self._readers.pop(facts.columns[each.column], None)
                elif facts.columns[each.column] in self._readers:
                    self._readers[facts.columns[each.column]].add(number)

    def affected(self, written: Delta) -> list[Key]:
        found = (guard.selection.affected(self._facts, written) for guard in self._guards)
        return [(number, binding) for number, bindings in enumerate(found) for binding in bindings]

    def claims(self, written: Delta) -> list[Key] | None:
        """What a step that stands alone affects other than by bookings; None if a step that was taken does too."""
        keys: list[Key] = []
        for column in self._plain.intersection(written):
            for id, old in written[column].items():
                if column.data[id] == old:
                    continue
                if column in self._readers:
                    for number in self._readers[column]:
                        keys.append((number, (id,)))
                else:
                    keys += self.affected({column: {id: old}})
        return keys if self._watched.isdisjoint(keys) else None

    def take(self, keys: Iterable[Key]) -> None:
        self._watched.update(keys)

    def broken_by_any(self, more: Delta, less: Delta) -> set[Key]:
        """The `never`s that some of the steps taken could make true. They booked `more` in all, and freed `less`."""
        booked = {*self.affected(more), *self.affected(less)}
        keys = booked | {key for key in self._watched if self._selected(*key)}
        self._look_back(keys, self._unread({number for number, _ in keys}))
        broken = (booked & self._watched) | self._true_among(keys)
        for sums, sign in ((less, 1), (more, -1)) if more and less else ():
            extreme = {c: {id: c.data[id] + sign * n for id, n in rows.items()} for c, rows in sums.items()}
            with self._facts.showing(extreme):
                broken |= self._true_among(booked)
        return broken

    def _selected(self, number: int, binding: Binding) -> bool:
        where = self._guards[number].where
        try:
            return not where or bool(where.call(self._facts, *binding))
        except InputError:
            return True

    def _unread(self, numbers: Iterable[int]) -> set[Column]:
        """The columns of the types of which these guards read nothing."""
        read = {column.table for column in _read_by([self._guards[number] for number in numbers], self._facts)}
        return {column for column in self._facts.columns if column.table not in read}

    def _true_among(self, keys: Iterable[Key]) -> set[Key]:
        """One that cannot be evaluated counts as true."""
        broken = set()
        for key in keys:
            olds, already = self._before[key]
            try:
                if not already and self._violated(self._guards[key[0]], key[1], olds):
                    broken.add(key)
            except InputError:
                broken.add(key)
        return broken
