"""The guards' `never`, checked so that it holds in whatever order the steps of a wave land.

A wave lets only one of its steps affect any object that a guard watches, or several if they all book more, or all
book less. So each object is at every moment as it was before the wave, as it is after it, or in between.
The journal keeps the waves of different changes apart in the same way, by the names that `watched` gives.
"""

from collections.abc import Collection, Sequence
from typing import Any

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.facts import Delta, Facts
from cmape.language.policy import Guard
from cmape.language.reads import Binding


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
        self._mark = 0
        # For each guard and binding in this wave: 1 or -1 if steps only moved its bookings that way, otherwise 0.
        self._affected: dict[tuple[int, Binding], int] = {}
        self._watched: set[tuple[int, Binding]] = set()
        # The values for old(...), and whether it was true already.
        self._before: dict[tuple[int, Binding], tuple[tuple[Any, ...], bool]] = {}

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
        affected: dict[tuple[int, Binding], int] = {}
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
        if unseen := [key for key in keys if key not in self._before]:
            with self._facts.as_of(self._mark):
                self._before.update((key, self._earlier(*key)) for key in unseen)
        for number, binding in keys:
            guard, (olds, already) = self._guards[number], self._before[number, binding]
            try:
                violated = not already and self._violated(guard, binding, olds)
            except InputError as error:
                raise Excluded(f"the guard {guard.name} cannot be checked: {error}") from None
            if violated:
                names = self._names(number, binding)
                raise Excluded(f"the guard {guard.name} forbids it{f' for {names}' if names else ''}", guard.name)

    def watched(self) -> set[tuple[str, str]]:
        """What the wave affects, other than by bookings, among all that the guards watch."""
        return {(watch_name(self._guards[key[0]].name), self._names(*key)) for key in self._watched}

    def _names(self, number: int, binding: Binding) -> str:
        return ", ".join(map(codec.show, self._guards[number].selection.names(self._facts, binding)))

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
