"""The fact store: a column for each attribute, indexed by object id, under one undo log."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmape.errors import InputError, unknown
from cmape.language.converters import referrer
from cmape.language.schema import Field, Schema
from cmape.language.types import Type

# For each column, the earlier value in each row that changed.
Delta = dict["Column", dict[int, Any]]
Index = defaultdict[int, set[int]]

_FIRST_SIZE = 16


def _dtype(type: Type) -> str | None:
    if type.present.kind == "object" or type.kind == "int":
        return "q"
    return "?" if type.kind == "bool" else "d" if type.numeric else None


class Column:
    """`data[id]` is the quick way to read from Python. For numbers and objects, `array` is the same memory.

    Both are replaced when the table grows, so do not keep them across the creation of an object.
    `version` counts the writes, undoing included, of a column that refers to objects or has a trigger.
    """

    __slots__ = ("array", "data", "facts", "field", "holders", "indexes", "seen", "table", "version", "watched")

    def __init__(self, field: Field, table: Table, facts: Facts) -> None:
        self.field, self.table, self.facts = field, table, facts
        self.array: NDArray[Any] = np.zeros(0, _dtype(field.type) or "d")
        self.data: Any = []
        self.seen: dict[int, float] = {}
        self.indexes: dict[str, tuple[Callable[[Any], Iterable[int]], Index]] = {}
        # The one index of a column of single objects, which is kept up without a call for each value.
        self.holders: Index | None = None
        self.version = 0
        self.watched = bool(field.targets or field.triggers) or field.name == "_exists"

    def grow(self, size: int) -> None:
        more = size - len(self.data)
        if _dtype(self.field.type):
            self.array = np.concatenate([self.array, np.zeros(more, self.array.dtype)])
            self.data = self.array.data
        else:
            self.data += [self.field.type.blank] * more
        self.facts.data[self.field.number] = self.data

    def write(self, id: int, value: Any) -> None:
        """Sets a value under the undo log, and keeps up what derives from it."""
        data = self.data
        old = data[id]
        if not self.watched:
            data[id] = value
            self.facts.log.append((self, id, old))
            return
        self.put(id, value)
        self.facts.log.append((self, id, old))
        if old != value:
            for trigger in self.field.triggers:
                trigger(self.facts, id, old)

    def put(self, id: int, value: Any) -> None:
        """Sets a value outside the log. Only undoing, and code that logs the write itself, call this."""
        data = self.data
        if (holders := self.holders) is not None:
            holders[data[id]].discard(id)
            if value:
                holders[value].add(id)
        elif self.indexes:
            for references, index in self.indexes.values():
                for target in references(data[id]):
                    index[target].discard(id)
                for target in references(value):
                    index[target].add(id)
        data[id] = value
        self.version += 1

    def index(self, target: str) -> Index:
        """For each object of type `target`, the rows that refer to it. Built when first asked for, then kept up."""
        if target not in self.indexes:
            references = referrer(self.field.type, target)
            index: Index = defaultdict(set)
            for id, value in enumerate(self.data):
                for other in references(value):
                    index[other].add(id)
            self.indexes[target] = references, index
            if self.field.type.present.kind == "object":
                self.holders = index
        return self.indexes[target][1]


class Table:
    """The objects of one type. An id is stable while its object lives, and is not reused before the next commit."""

    def __init__(self, name: str, facts: Facts) -> None:
        self.name = name
        self.names: list[str] = [""]
        self.ids: dict[str, int] = {}
        self.free: list[int] = []
        self.columns = {
            each.name: Column(each, self, facts) for each in facts.schema.types[name].values() if each.number >= 0
        }
        self.exists = self.columns["_exists"]
        self.stored = [column for column in self.columns.values() if column.field.kind != "derived"]
        self.preset = [column for column in self.stored if column.field.default != column.field.blank]
        self._members: tuple[int, tuple[int, ...]] = (0, ())
        self.grow(_FIRST_SIZE)

    def __getitem__(self, attribute: str) -> Column:
        return self.columns[attribute]

    def grow(self, size: int) -> None:
        for column in self.columns.values():
            column.grow(size)

    @property
    def members(self) -> tuple[int, ...]:
        """The ids of its objects, in order."""
        if self._members[0] != self.exists.version:
            self._members = self.exists.version, tuple(np.flatnonzero(self.exists.array).tolist())
        return self._members[1]

    def find(self, name: str) -> int:
        """The id of the object with this name, or 0."""
        id = self.ids.get(name, 0)
        return id if self.exists.data[id] else 0

    def id(self, name: str) -> int:
        if id := self.find(name):
            return id
        raise unknown(self.name, name, [self.names[member] for member in self.members[:2000]])

    def allocate(self, name: str) -> int:
        id = self.ids.get(name)
        if id is None:
            if self.free:
                id = self.free.pop()
                self.names[id] = name
            else:
                id = len(self.names)
                self.names.append(name)
                if id == len(self.exists.data):
                    self.grow(2 * id)
            self.ids[name] = id
        return id


class Facts:
    """The one picture of the network. Search, the twin and the guards write to it and roll back to a mark.

    `facts["Link"]["up"]` is a column. `cache` is for what apps build from the facts, such as a graph.
    """

    def __init__(self, schema: Schema, now: float = 0.0) -> None:
        self.schema = schema
        self.now = now
        self.log: list[tuple[Column, int, Any]] = []
        self.data: list[Any] = [None] * len(schema.columns)
        self.tables = {name: Table(name, self) for name in schema.types}
        self.columns = [self.tables[each.owner][each.name] for each in schema.columns]
        # How many more items the expression being evaluated may visit.
        self.fuel = 0
        # When the running search must end, by `time.monotonic`.
        self.deadline = math.inf
        # Counts the commits that changed something.
        self.revision = 0
        self.cache: dict[str, Any] = {}
        # What apps remember in order to skip work, where that may change an answer. A checkpoint empties it.
        self.shortcuts: dict[str, Any] = {}
        # The JSON of lists of records, by identity, so that a step, its writes and the history encode paths once.
        self.encoded: dict[int, tuple[Any, Any]] = {}
        self.unsettled: dict[tuple[Table, int], None] = {}

    def __getitem__(self, type: str) -> Table:
        return self.tables[type]

    def create(self, type: str, name: str, values: Mapping[str, Any] | None = None) -> int:
        """The id of a new object, which has its defaults but for `values`."""
        table = self.tables[type]
        if table.find(name):
            raise InputError(f"there is already a {type} named {name!r}")
        id = table.allocate(str(name))
        self.unsettled[table, id] = None
        table.exists.write(id, True)
        for column in table.stored if values else table.preset:
            value = values.get(column.field.name, column.field.default) if values else column.field.default
            if value != column.data[id]:
                column.write(id, value)
        return id

    def delete(self, type: str, id: int) -> None:
        """Deletes an object and those that cannot do without it. Lists and optional attributes let go of it."""
        # A stack in place of recursion, since a chain of objects may be of any length.
        stack = [self._remove(self.tables[type], id)]
        while stack:
            if dependent := next(stack[-1], None):
                stack.append(self._remove(*dependent))
            else:
                stack.pop()

    def _remove(self, table: Table, id: int) -> Iterator[tuple[Table, int]]:
        """Yields each object that must be removed before this one is cleared."""
        if not table.exists.data[id]:
            return
        table.exists.write(id, False)
        self.unsettled[table, id] = None
        for column in self.columns:
            if column.field.kind == "derived" or table.name not in column.field.targets:
                continue
            held = column.field.type
            for owner in sorted(column.index(table.name)[id]):
                if held.present.kind == "list" and held.present.item:
                    references = held.present.item.references(table.name)
                    column.write(owner, tuple(item for item in column.data[owner] if id not in references(item)))
                elif held.kind == "optional":
                    column.write(owner, held.blank)
                else:
                    yield column.table, owner
        for column in [*reversed(table.stored), *table.columns.values()]:
            if column.data[id] != column.field.blank:
                column.write(id, column.field.blank)

    def is_stale(self, type: str, id: int, after: float) -> bool:
        """Whether an object's source has been silent for this long."""
        return bool(self.tables[type].columns["last_seen"].data[id] + after <= self.now)

    def mark(self) -> int:
        return len(self.log)

    def rollback(self, mark: int) -> None:
        for column, id, old in reversed(self.log[mark:]):
            if column.watched:
                column.put(id, old)
            else:
                column.data[id] = old
        del self.log[mark:]

    def written(self, mark: int = 0, until: int | None = None) -> Delta:
        """Every cell written since a mark, even with the value that it had."""
        delta: Delta = {}
        for column, id, old in self.log[mark:until]:
            if column not in delta:
                delta[column] = {id: old}
            elif id not in (rows := delta[column]):
                rows[id] = old
        return delta

    def changed(self, mark: int = 0) -> Delta:
        """The cells that differ from what they were at a mark."""
        return {
            column: rows
            for column, written in self.written(mark).items()
            if (rows := {id: old for id, old in written.items() if column.data[id] != old})
        }

    @contextmanager
    def as_of(self, mark: int, unread: Container[Column] = ()) -> Iterator[None]:
        """Shows, for reading only, the facts as they were at a mark. Columns that stay `unread` are spared the work."""
        earlier: Delta = defaultdict(dict)
        for column, id, old in reversed(self.log[mark:]):
            if column not in unread:
                earlier[column][id] = old
        with self.showing(earlier):
            yield

    @contextmanager
    def showing(self, values: Delta) -> Iterator[None]:
        """Shows, for reading only, other values in some cells."""
        cells = [
            (column, id, other, real)
            for column, rows in values.items()
            for id, other in rows.items()
            if (real := column.data[id]) != other
        ]
        for column, id, old, _ in cells:
            column.put(id, old)
        try:
            yield
        finally:
            for column, id, _, new in cells:
                column.put(id, new)

    def commit(self) -> Delta:
        """Empties the log and gives what changed. A deleted object keeps its name until the next one is created."""
        delta = self.changed()
        self.log.clear()
        if self.unsettled:
            self.encoded.clear()
        self.revision += bool(delta)
        for table, id in self.unsettled:
            if not table.exists.data[id]:
                del table.ids[table.names[id]]
                table.free.append(id)
                for column in table.stored:
                    column.seen.pop(id, None)
        self.unsettled.clear()
        return delta

    def snapshot(self) -> Any:
        """A copy of the memory that can be sent to a process with the same schema."""
        names = {name: list(table.names) for name, table in self.tables.items()}
        return self.now, names, [c.array.copy() if _dtype(c.field.type) else list(c.data) for c in self.columns]

    @classmethod
    def from_snapshot(cls, schema: Schema, snapshot: Any) -> Facts:
        now, names, memory = snapshot
        facts = cls(schema, now)
        for column, values in zip(facts.columns, memory, strict=True):
            column.grow(len(values))
            (column.array if _dtype(column.field.type) else column.data)[:] = values
            column.version += 1
        for name, table in facts.tables.items():
            table.names = names[name]
            table.ids = {table.names[id]: id for id in table.members}
        return facts
