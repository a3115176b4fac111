"""The state of an HDDL problem: an indexed set of rows for each predicate, under one undo log."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence, Sized
from operator import itemgetter
from random import Random
from typing import Any, TypeVar

from cmape.language.hddl.model import Problem, Sort
from cmape.language.runbook import OutOfTime

# An object's number for a predicate of one argument, and otherwise a tuple of them.
Row = Any
# Dictionaries stand for sets, because they keep their order.
Rows = dict[Row, None]
S = TypeVar("S", bound=Sized)

_ITEMS_BETWEEN_CLOCKS = 20_000


def row_of(terms: Sequence[Any]) -> Row:
    return terms[0] if len(terms) == 1 else tuple(terms)


class Relation:
    """`indexes` has, for each way in which rows are looked up, a function to a row's key and the rows by key."""

    __slots__ = ("_by_positions", "codes", "indexes", "rows")

    def __init__(self) -> None:
        self.rows: Rows = {}
        self.indexes: list[tuple[Callable[[Row], Any], defaultdict[Any, Rows]]] = []
        self.codes: dict[Row, int] = {}
        self._by_positions: dict[tuple[int, ...], defaultdict[Any, Rows]] = {}

    def index(self, positions: tuple[int, ...]) -> defaultdict[Any, Rows]:
        """The rows by their objects at some positions. Built when first asked for, then kept up."""
        if positions not in self._by_positions:
            key, index = itemgetter(*positions), defaultdict[Any, Rows](dict)
            for row in self.rows:
                index[key(row)][row] = None
            self._by_positions[positions] = index
            self.indexes.append((key, index))
        return self._by_positions[positions]

    def fan_out(self, positions: tuple[int, ...]) -> float:
        """How many rows share their objects at these positions, on average."""
        keys = len(set(map(itemgetter(*positions), self.rows))) if positions else 1
        return max(len(self.rows), 1) / max(keys, 1)


class Atoms:
    """The log has a relation and a row for each atom that was turned on or off.

    `kept` has, by predicate, the atoms that are needed later and could not be restored. No action may delete one.
    """

    def __init__(self, problem: Problem) -> None:
        self.log: list[tuple[Relation, Row]] = []
        self.deadline = math.inf
        self.strict = self.refused = False
        self.relations = [Relation() for _ in problem.domain.predicates]
        self.kept: defaultdict[int, Relation] = defaultdict(Relation)
        self._types = problem.objects.types
        self._members: dict[Sort, Rows] = {}
        self._random, self._fuel = Random(0), 0
        for atom in problem.init:
            self.relations[atom.predicate].rows[row_of(atom.terms)] = None

    def members(self, sort: Sort) -> Rows:
        if sort not in self._members:
            self._members[sort] = {number: None for number, type in enumerate(self._types) if type in sort}
        return self._members[sort]

    def is_everything(self, sort: Sort) -> bool:
        return len(self.members(sort)) == len(self._types)

    def spend(self, items: S) -> S:
        """Passes on the items of an inner loop, unless the search's time is up."""
        self._fuel -= len(items) + 1
        if self._fuel < 0:
            self._fuel = _ITEMS_BETWEEN_CLOCKS
            if time.monotonic() >= self.deadline:
                raise OutOfTime
        return items

    def be_strict(self, on: bool) -> bool:
        """While on, an action fails if it would both delete and add an atom. Validators disagree on such a step."""
        refused, self.strict, self.refused = self.refused, on, False
        return refused

    def turn(self, kept: Relation, row: Row) -> bool:
        """Turns a row of `kept` on or off, and says whether it is now on."""
        self.log.append((kept, row))
        if on := row not in kept.rows:
            kept.rows[row] = None
        else:
            del kept.rows[row]
        return on

    def mark(self) -> int:
        return len(self.log)

    def rollback(self, mark: int) -> None:
        for relation, row in reversed(self.log[mark:]):
            if row in relation.rows:
                del relation.rows[row]
                for key, index in relation.indexes:
                    del index[key(row)][row]
            else:
                relation.rows[row] = None
                for key, index in relation.indexes:
                    index[key(row)][row] = None
        del self.log[mark:]

    def difference(self, mark: int) -> int:
        """The exclusive or of a random number for each atom turned since a mark (Zobrist hashing)."""
        digest = 0
        for relation, row in self.log[mark:]:
            if (code := relation.codes.get(row)) is None:
                code = relation.codes[row] = self._random.getrandbits(64)
            digest ^= code
        return digest
