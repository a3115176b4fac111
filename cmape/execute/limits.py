"""The guards that judge a change as a whole: freezes, protected objects, rates, blast radius and approval."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product

from cmape.contracts import Change, Plan, Setback
from cmape.execute.invariants import Excluded
from cmape.execute.waves import Name
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.policy import Guard
from cmape.language.reads import Binding
from cmape.network.units import show_duration


class _Rate:
    """The changes within a guard's `per`: when each began, for how many it counts, and the objects that it touched."""

    def __init__(self) -> None:
        self.changes: deque[tuple[float, int, int]] = deque()
        self.count = self.objects = 0

    def add(self, at: float, count: int, objects: int) -> None:
        self.changes.append((at, count, objects))
        self.count += count
        self.objects += objects

    def forget(self, now: float, per: float) -> None:
        while self.changes and self.changes[0][0] + per <= now:
            _, count, objects = self.changes.popleft()
            self.count, self.objects = self.count - count, self.objects - objects


class Limits:
    """Its methods read the facts as they are before the change."""

    def __init__(self, guards: Sequence[Guard], facts: Facts, earlier: Iterable[Change]) -> None:
        self._guards, self._facts = guards, facts
        self._rates = {guard.name: _Rate() for guard in guards if guard.spec.at_most and guard.spec.at_most.per}
        begun = [change for change in earlier if "began" in change.progress]
        for change in sorted(begun, key=lambda change: change.progress["began"]):
            self.count(change, change.progress["began"], change.progress["touched"])

    def state(self) -> dict[str, list[tuple[float, int, int]]]:
        return {name: list(rate.changes) for name, rate in self._rates.items()}

    def restore(self, state: Mapping[str, Iterable[tuple[float, int, int]]]) -> None:
        for name, rate in self._rates.items():
            for change in state.get(name, ()):
                rate.add(*change)

    def in_force(self, intent: str, now: float) -> list[Guard]:
        return [guard for guard in self._guards if guard.applies(intent, now)]

    def count(self, change: Change, now: float, objects: int, again: bool = False) -> None:
        """A change for many objects together counts as one for each. With `again`, only its objects count."""
        changes = 0 if again else len(change.subject) if change.together else 1
        for guard in self._guards:
            if guard.name in self._rates and guard.applies(change.intent, now):
                self._rates[guard.name].add(now, changes, objects)

    def allowance(self, guards: Sequence[Guard], now: float, touched: int = 0) -> tuple[float, float]:
        """How many more changes may begin, and how many more objects one may touch that has `touched` some."""
        changes = objects = math.inf
        for guard in guards:
            if limit := guard.spec.at_most:
                rate = self._rates.get(guard.name, _Rate())
                rate.forget(now, limit.per or 0.0)
                if limit.changes is not None and limit.per:
                    changes = min(changes, limit.changes - rate.count)
                if limit.objects is not None:
                    objects = min(objects, limit.objects - max(rate.objects, touched))
        return changes, objects

    def frozen(self, guards: Sequence[Guard], now: float) -> Setback | None:
        for guard in guards:
            if guard.freeze and guard.freeze.call(self._facts):
                timed = not (guard.freeze.needs.reads or guard.freeze.needs.now)
                until = guard.during.next_turn(now) if guard.during and timed else None
                return Setback("later", f"the guard {guard.name} has frozen changes", until)
        return None

    def too_many(self, guards: Sequence[Guard], objects: int, now: float) -> Setback | None:
        """Why a change that touches so many objects has to wait. Raises `Excluded` if it would never fit."""
        for guard in guards:
            if (limit := guard.spec.at_most) is None:
                continue
            most_changes = math.inf if limit.changes is None else limit.changes
            most_objects = math.inf if limit.objects is None else limit.objects
            if objects > most_objects:
                raise Excluded(f"it touches {objects} objects, and the guard {guard.name} allows {limit.objects}")
            if limit.per:
                rate = self._rates[guard.name]
                rate.forget(now, limit.per)
                if (many := rate.count >= most_changes) or rate.objects + objects > most_objects:
                    what = f"{limit.changes} changes" if many else f"{limit.objects} objects"
                    until = rate.changes[0][0] + limit.per if rate.changes else None
                    return Setback(
                        "later", f"the guard {guard.name} allows {what} in {show_duration(limit.per)}", until
                    )
        return None

    def protection(self, guards: Sequence[Guard], touched: Collection[Name]) -> str | None:
        """Why one of these objects must be left alone."""
        for guard in guards:
            for binding in self._bindings(guard, touched) if guard.protect else ():
                if guard.protect and guard.protect.call(self._facts, *binding):
                    return (
                        f"the guard {guard.name} protects {codec.show(guard.selection.names(self._facts, binding)[0])}"
                    )
        return None

    def asks_approval(self, guards: Sequence[Guard], plan: Plan, touched: Collection[Name]) -> str | None:
        for guard in guards:
            if (ask := guard.approve_when) and any(
                ask.call(self._facts, *b, plan.view) for b in self._bindings(guard, touched)
            ):
                return f"the guard {guard.name} asks for approval"
        return None

    def _bindings(self, guard: Guard, touched: Collection[Name]) -> Iterator[Binding]:
        facts = self._facts
        ids = [
            sorted(id for type, name in touched if type == wanted and (id := facts[type].find(name)))
            for wanted in guard.selection.types
        ]
        return (binding for binding in product(*ids) if not guard.where or guard.where.call(facts, *binding))
