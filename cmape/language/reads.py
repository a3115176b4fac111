"""What an expression reads, and so which of its objects a change to the facts can affect."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import TYPE_CHECKING, NamedTuple

from cmape.language.schema import Field

if TYPE_CHECKING:
    from cmape.language.facts import Delta, Facts

Binding = tuple[int, ...]


class Read(NamedTuple):
    """The attributes followed from a variable; the last is the one read. With no variable, it is any object's."""

    variable: str | None
    path: tuple[Field, ...]

    @property
    def direct(self) -> bool:
        """Whether it reads just one cell, if its variable is an object: that object's own attribute."""
        return len(self.path) == 1 and not self.path[0].inverse

    @property
    def column(self) -> int:
        return (self.path[-1].inverse or self.path[-1]).number


@dataclass
class Needs:
    reads: dict[Read, None] = field(default_factory=dict)
    variables: set[str] = field(default_factory=set)
    now: bool = False
    # The syntax nodes that an evaluation passes through, those of derived attributes included.
    size: int = 0

    def add(self, other: Needs) -> None:
        self.reads |= other.reads
        self.variables |= other.variables
        self.now |= other.now

    @property
    def columns(self) -> frozenset[int]:
        return frozenset(read.column for read in self.reads)


class Selection:
    """The bindings of an intent's or a guard's `for`: one object of each type."""

    def __init__(self, variables: Mapping[str, str], needs: Iterable[Needs]) -> None:
        self.variables = list(variables)
        self.types = list(variables.values())
        # By column: the variable, if it is one of these, the path from it, and whether the read is direct.
        self._reads: dict[int, list[tuple[str | None, tuple[Field, ...], bool]]] = {}
        for read in dict.fromkeys(read for each in needs for read in each.reads):
            variable = read.variable if read.variable in variables else None
            self._reads.setdefault(read.column, []).append((variable, read.path, read.direct))

    def all(self, facts: Facts) -> Iterator[Binding]:
        return product(*(facts[type].members for type in self.types))

    def names(self, facts: Facts, binding: Binding) -> tuple[str, ...]:
        return tuple([facts[type].names[id] for type, id in zip(self.types, binding, strict=True)])

    def find(self, facts: Facts, names: Iterable[str]) -> Binding | None:
        binding = tuple([facts[type].find(name) for type, name in zip(self.types, names, strict=False)])
        return binding if all(binding) and len(binding) == len(self.types) else None

    def exists(self, facts: Facts, binding: Binding) -> bool:
        if len(binding) == 1:
            return bool(facts.tables[self.types[0]].exists.data[binding[0]])
        return all(facts[type].exists.data[id] for type, id in zip(self.types, binding, strict=True))

    def affected(self, facts: Facts, delta: Delta, among: Set[Binding] | None = None) -> Set[Binding]:
        """The existing bindings, or those `among` some, whose expressions may have other values. New ones count."""
        touched: dict[str, set[int]] = {}
        for column, rows in delta.items():
            if column is column.table.exists:
                for variable, type in zip(self.variables, self.types, strict=True):
                    if type == column.table.name:
                        touched.setdefault(variable, set()).update(rows)
            for origin, path, direct in self._reads.get(column.field.number, ()):
                if origin is None:
                    return set(self.all(facts)) if among is None else among
                touched.setdefault(origin, set()).update(rows if direct else _trace_back(facts, path, rows))
        if not touched:
            return set()
        found: set[Binding] = set()
        for variable, ids in touched.items():
            exists = facts.tables[self.types[self.variables.index(variable)]].exists.data
            present = filter(exists.__getitem__, ids)
            choices = [
                present if other == variable else facts[type].members
                for other, type in zip(self.variables, self.types, strict=True)
            ]
            found.update(product(*choices))
        return found if among is None else found & among


def _trace_back(facts: Facts, path: tuple[Field, ...], rows: Mapping[int, object]) -> Iterable[int]:
    """The objects from which the path leads to the rows that changed."""
    ids: Iterable[int] = rows
    if source := path[-1].inverse:
        references, data = source.type.references(path[-1].owner), facts.data[source.number]
        ids = {other for id, old in rows.items() for value in (old, data[id]) for other in references(value)}
    for after, hop in pairwise(reversed(path)):
        if hop.inverse:
            references, data = hop.inverse.type.references(hop.owner), facts.data[hop.inverse.number]
            ids = {other for id in ids for other in references(data[id])}
        else:
            index = facts.columns[hop.number].index(after.owner)
            ids = {other for id in ids for other in index[id]}
    return ids
