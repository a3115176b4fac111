"""What each task may change and what it must find true, so that a method can test now what its subtasks need later."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cmape.language.hddl.model import Compound, Domain, Literal, Network, Objects, Operator, Sort, Subtask, Term

# How many literals are carried from later subtasks to earlier ones. Leaving some out only prunes less.
_MOST_CARRIED = 100
# Past this many ways to change one predicate, a task counts as changing any of its atoms.
_MOST_CHANGES = 300


class Slot(NamedTuple):
    """Any object of a sort, and the argument at `position` unless that is None."""

    position: int | None
    sort: Sort


class Change(NamedTuple):
    predicate: int
    positive: bool
    slots: tuple[int | Slot, ...]


# Literals by what they say, wherever they are written.
Literals = dict[tuple[int, tuple[Term, ...], bool], Literal]


def keyed(literals: Iterable[Literal]) -> Literals:
    return {literal[:3]: literal for literal in literals}


class Lookahead:
    """`changes` may hold too much and `needs` too little, so that no plan is lost. Both are by an operator's name.

    `needs` is over the operator's parameters, and lacks the tasks that have no way to end.
    """

    def __init__(self, domain: Domain, objects: Objects) -> None:
        self._operators, self._types = domain.operators, objects.types
        self._anything = Slot(None, domain.sorts["object"])
        self._callers: dict[str, dict[str, None]] = {name: {} for name in domain.operators}
        self.changes: dict[str, dict[tuple[int, bool], set[Change]]] = {name: {} for name in domain.operators}
        self.needs: dict[str, Literals] = {}
        self._ways: dict[str, list[Literals]] = {}
        for name, operator in domain.operators.items():
            for subtask in (each for method in operator.methods for each in method.subtasks):
                self._callers[subtask.name][name] = None
            if operator.effects is not None:
                self.needs[name] = keyed(each for each in operator.conditions if isinstance(each, Literal))
        self._settle(self._find_changes)
        self._settle(self._find_needs)
        self.fluents = {predicate for changes in self.changes.values() for predicate, _ in changes}

    def _settle(self, update: Callable[[str, Operator], bool]) -> None:
        """Updates each operator, and again whenever one that it calls has changed."""
        waiting = dict.fromkeys(self._operators)
        while waiting:
            name, _ = waiting.popitem()
            if update(name, self._operators[name]):
                waiting |= self._callers[name]

    def _find_changes(self, name: str, operator: Operator) -> bool:
        slots = _slots(list(operator.params), operator.params)
        found = {
            Change(predicate, positive, tuple([slots[t] if isinstance(t, str) else t for t in terms]))
            for predicate, terms, positive, _ in operator.effects or ()
        }
        for method in operator.methods:
            slots = _slots(method.head, method.variables)
            for subtask in method.subtasks:
                for changes in self.changes[subtask.name].values():
                    found.update(seen_from(changes, subtask, slots))
        grown = False
        for change in found:
            known = self.changes[name].setdefault(change[:2], set())
            anything = change._replace(slots=(self._anything,) * len(change.slots))
            if change not in known and anything not in known:
                known.add(change if len(known) < _MOST_CHANGES else anything)
                grown = True
        return grown

    def _find_needs(self, name: str, operator: Operator) -> bool:
        """What all of a task's methods need. A method counts once it is known to end, so this only shrinks."""
        common: Literals | None = None
        ways = self._ways[name] = []
        for method in filter(self.can_end, operator.methods):
            params: dict[Term, Term] = dict(zip(method.head, operator.params, strict=True))
            own = [each for each in method.conditions if isinstance(each, Literal)]
            mine = keyed(
                _renamed(literal, params)
                for literal in [*own, *self.ahead(method)[0]]
                if all(term in params or isinstance(term, int) for term in literal.terms)
            )
            ways.append(mine)
            common = mine if common is None else {key: each for key, each in common.items() if key in mine}
        if common is None:
            return False
        if name in self.needs:
            common = {key: each for key, each in common.items() if key in self.needs[name]}
            if len(common) == len(self.needs[name]):
                return False
        self.needs[name] = common
        return True

    def can_end(self, method: Network) -> bool:
        return all(subtask.name in self.needs for subtask in method.subtasks)

    def needs_of(self, subtask: Subtask) -> list[Literal]:
        terms: dict[Term, Term] = dict(zip(self._operators[subtask.name].params, subtask.terms, strict=True))
        return [_renamed(literal, terms) for literal in self.needs.get(subtask.name, {}).values()]

    def either(self, subtask: Subtask) -> list[Compound]:
        """That what one of a subtask's methods needs holds, unless this says no more than its `needs`."""
        operator, common = self._operators[subtask.name], self.needs.get(subtask.name, {})
        terms: dict[Term, Term] = dict(zip(operator.params, subtask.terms, strict=True))
        ways = [[_renamed(way[key], terms) for key in way if key not in common] for way in self._ways[subtask.name]]
        parts = [Compound(True, {}, way, operator.form) for way in ways]
        return [Compound(False, {}, parts, operator.form)] if ways and all(ways) else []

    def ahead(self, method: Network) -> list[list[Literal]]:
        """What must hold before each subtask, and after the last, for it and those after it to be done."""
        needed: list[list[Literal]] = [[]]
        for subtask in reversed(method.subtasks):
            later = [each for each in needed[-1][:_MOST_CARRIED] if not self._may_make(subtask, each, method.variables)]
            own = keyed(self.needs_of(subtask))
            needed.append([*own.values(), *(each for each in later if each[:3] not in own)])
        return needed[::-1]

    def at_risk(self, subtask: Subtask, later: Sequence[Literal], sorts: Mapping[str, Sort]) -> list[Literal]:
        """Of the atoms that are needed after a subtask, those that it may delete and cannot add."""
        return [
            each
            for each in later[:_MOST_CARRIED]
            if each.positive
            and self._may_make(subtask, each._replace(positive=False), sorts)
            and not self._may_make(subtask, each, sorts)
        ]

    def _may_make(self, subtask: Subtask, literal: Literal, sorts: Mapping[str, Sort]) -> bool:
        if not (changes := self.changes[subtask.name].get((literal.predicate, literal.positive))):
            return False
        slots = _slots((), sorts)
        wanted = [slots[term] if isinstance(term, str) else term for term in literal.terms]
        return any(all(map(self.may_be, each.slots, wanted)) for each in seen_from(changes, subtask, slots))

    def may_be(self, one: int | Slot, other: int | Slot) -> bool:
        """Whether these can be the same object."""
        if isinstance(one, int):
            return one == other if isinstance(other, int) else self._types[one] in other.sort
        return self._types[other] in one.sort if isinstance(other, int) else not one.sort.isdisjoint(other.sort)


def seen_from(changes: Iterable[Change], subtask: Subtask, slots: Mapping[str, Slot]) -> Iterator[Change]:
    """A subtask's changes in the terms of its caller, whose variables have these slots."""

    def outer(slot: int | Slot) -> int | Slot:
        if isinstance(slot, int) or slot.position is None:
            return slot
        term = subtask.terms[slot.position]
        return term if isinstance(term, int) else Slot(slots[term].position, slots[term].sort & slot.sort)

    return (Change(predicate, positive, tuple(map(outer, inner))) for predicate, positive, inner in changes)


def _slots(head: Sequence[str], sorts: Mapping[str, Sort]) -> dict[str, Slot]:
    positions = {name: position for position, name in enumerate(head)}
    return {name: Slot(positions.get(name), sort) for name, sort in sorts.items()}


def _renamed(literal: Literal, terms: Mapping[Term, Term]) -> Literal:
    return Literal(literal.predicate, tuple([terms.get(t, t) for t in literal.terms]), literal.positive, literal.form)
