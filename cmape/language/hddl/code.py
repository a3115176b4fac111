"""Python source for conditions, joins and effects.

No name from a file reaches it: variables, objects and relations are all numbered.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from cmape.language.hddl.atoms import Atoms, Relation
from cmape.language.hddl.model import EQUALS, Compound, Condition, Literal, Operator, Sort, Term, variables_of

# Python nests at most 20 loops.
MAX_LOOPS = 19


class Writer:
    """What the functions of one problem share. `fluents` are the predicates that some action changes."""

    def __init__(self, atoms: Atoms, fluents: set[int]) -> None:
        self.atoms, self.fluents = atoms, fluents
        self._namespace: dict[str, Any] = {"__builtins__": {"all": all, "any": any, "tuple": tuple, "set": set}}
        self._namespace |= {"spend": atoms.spend, "note": atoms.log.append}
        self._variables: dict[str, str] = {}
        self._fan_outs: dict[tuple[int, tuple[int, ...]], float] = {}

    def constant(self, value: object) -> str:
        self._namespace[name := f"k{id(value)}"] = value
        return name

    def term(self, term: Term) -> str:
        return str(term) if isinstance(term, int) else self._variables.setdefault(term, f"v{len(self._variables)}")

    def pack(self, terms: Iterable[Term]) -> str:
        return f"({''.join(f'{self.term(term)}, ' for term in terms)})"

    def row(self, terms: Sequence[Term]) -> str:
        return self.term(terms[0]) if len(terms) == 1 else self.pack(terms)

    def test(self, condition: Condition) -> str:
        if not isinstance(condition, Literal):
            if whole := self._all_or_none(condition):
                return whole
            parts = (" and " if condition.every else " or ").join(map(self.test, condition.parts))
            parts = parts or str(condition.every)
            loops = "".join(
                f" for {self.term(name)} in spend({self.constant(self.atoms.members(sort))})"
                for name, sort in condition.variables.items()
            )
            return f"{'all' if condition.every else 'any'}({parts}{loops})" if loops else f"({parts})"
        predicate, terms, positive, _ = condition
        if predicate == EQUALS:
            return f"{self.term(terms[0])} {'==' if positive else '!='} {self.term(terms[1])}"
        return (
            f"{self.row(terms)} {'in' if positive else 'not in'} {self.constant(self.atoms.relations[predicate].rows)}"
        )

    def _all_or_none(self, condition: Compound) -> str | None:
        """`(forall (?x) (p ?x))` and `(forall (?x) (not (p ?x)))` as tests on sets, which mostly end at once."""
        match condition.parts:
            case [Literal(predicate, (str(name),), positive)] if condition.every and [*condition.variables] == [name]:
                members = self.constant(self.atoms.members(condition.variables[name]))
                rows = self.constant(self.atoms.relations[predicate].rows)
                return (
                    f"({members}.keys() <= {rows}.keys())"
                    if positive
                    else f"{members}.keys().isdisjoint({rows}.keys())"
                )
        return None

    def fan_out(self, predicate: int, positions: tuple[int, ...]) -> float:
        if (predicate, positions) not in self._fan_outs:
            self._fan_outs[predicate, positions] = self.atoms.relations[predicate].fan_out(positions)
        return self._fan_outs[predicate, positions]

    def function(self, params: str, lines: Iterable[str]) -> Callable[..., Any]:
        defined: dict[str, Callable[..., Any]] = {}
        exec("\n ".join([f"def compiled(F, {params}):", *lines]), self._namespace, defined)
        return defined["compiled"]

    def action(self, action: Operator) -> Callable[..., float | None]:
        """The function for `Effect.run`. An atom that is both deleted and added is true afterwards."""
        effects = sorted(action.effects or (), key=lambda effect: effect.positive)
        lines = [f"{self.pack(action.params)} = env"]
        lines += [f"if not {self.test(condition)}: return None" for condition in action.conditions]
        for predicate, terms, positive, _ in effects:
            added = [each.terms for each in effects if each.positive and each.predicate == predicate]
            if positive or terms in added:
                continue
            row, kept = self.row(terms), self.constant(self.atoms.kept[predicate].rows)
            if added:
                lines.append(f"if {' or '.join(f'{row} == {self.row(other)}' for other in added)}:")
                lines.append(" if F.strict: F.refused = True; return None")
            lines.append(f"{'elif' if added else 'if'} {kept} and {row} in {kept}: return None")
        for predicate, terms, positive, _ in effects:
            lines += self._turn(self.atoms.relations[predicate], terms, positive)
        return self.function("env", [*lines, "return 1.0"])

    def _turn(self, relation: Relation, terms: Sequence[Term], on: bool) -> list[str]:
        rows, write = self.constant(relation.rows), "{}[row] = None" if on else "del {}[row]"
        lines = [f"row = {self.row(terms)}", f"if row {'not in' if on else 'in'} {rows}:"]
        lines.append(f" {write.format(rows)}; note(({self.constant(relation)}, row))")
        if len(terms) > 1:
            lines.append(f" for key, index in {self.constant(relation.indexes)}: {write.format('index[key(row)]')}")
        return lines


class Join:
    """Loops that bind `new` variables, beside those `given`, so that some conditions hold, and give those `wanted`.

    Each loop takes the rows of the literal with the fewest, from an index. Each test comes as early as it can.
    The given variables that are `doubtful` are tested for their sorts.
    """

    def __init__(
        self,
        writer: Writer,
        given: Sequence[str],
        new: Sequence[str],
        sorts: Mapping[str, Sort],
        conditions: Sequence[Condition],
        doubtful: Sequence[str] = (),
    ) -> None:
        self._writer, self._given, self._sorts = writer, given, sorts
        self._bound, self._new = set(given), list(new)
        self._waiting = [(each, set(variables_of(each))) for each in conditions]
        # For each line, its depth and source, and the rows to go between `in` and `:` if it is a loop over a fluent.
        self._lines: list[tuple[int, str, str | None]] = []
        self.loops = 0
        self._arrive(doubtful)
        while self._new:
            self._bind_more()

    def first(self, wanted: Sequence[str]) -> Callable[..., Any]:
        """The function for `bind_one`."""
        lines = [f"{self._writer.pack(self._given)} = env", *self._source("{}")]
        return self._writer.function("env", [*lines, f"{' ' * self.loops}return {self._writer.pack(wanted)}"])

    def every(self, wanted: Sequence[str]) -> Callable[..., Any]:
        """The function for `bind`. It loops over copies, since the rows change while it is suspended."""
        lines, found = self._source("tuple({})"), self._writer.pack(wanted)
        if self._bound - {*self._given, *wanted}:
            lines = ["seen = set()", *lines, f"{' ' * self.loops}if {found} in seen: {self._miss()}"]
            lines.append(f"{' ' * self.loops}seen.add({found})")
        params = ", ".join(map(self._writer.term, self._given))
        return self._writer.function(params, [*lines, f"{' ' * self.loops}yield {found}"])

    def _source(self, copy: str) -> list[str]:
        return [" " * depth + (line.format(copy.format(rows)) if rows else line) for depth, line, rows in self._lines]

    def _miss(self) -> str:
        return "continue" if self.loops else "return"

    def _require(self, test: str) -> None:
        self._lines.append((self.loops, f"if not {test}: {self._miss()}", None))

    def _loop(self, target: str, rows: str, fluent: bool) -> None:
        line = f"for {target} in {'spend({})' if self.loops else '{}'}:"
        self._lines.append((self.loops, line, rows) if fluent else (self.loops, line.format(rows), None))
        self.loops += 1

    def _arrive(self, doubtful: Iterable[str]) -> None:
        """Makes the tests that the variables bound so far allow."""
        writer, atoms = self._writer, self._writer.atoms
        self._new = [name for name in self._new if name not in self._bound]
        for condition, variables in self._waiting:
            if variables <= self._bound:
                self._require(writer.test(condition))
        self._waiting = [pair for pair in self._waiting if not pair[1] <= self._bound]
        for name in doubtful:
            if not atoms.is_everything(self._sorts[name]):
                self._require(f"{writer.term(name)} in {writer.constant(atoms.members(self._sorts[name]))}")

    def _known(self, literal: Literal) -> tuple[int, ...]:
        return tuple([i for i, term in enumerate(literal.terms) if isinstance(term, int) or term in self._bound])

    def _width(self, condition: Condition) -> float:
        """About how many turns a loop over a condition takes."""
        if not (isinstance(condition, Literal) and condition.positive):
            return math.inf
        if condition.predicate == EQUALS:
            return 0 if self._known(condition) else math.inf
        return self._writer.fan_out(condition.predicate, self._known(condition))

    def _bind_more(self) -> None:
        writer, widths = self._writer, [self._width(condition) for condition, _ in self._waiting]
        if min(widths, default=math.inf) == math.inf:
            name = self._new[0]
            self._loop(writer.term(name), writer.constant(writer.atoms.members(self._sorts[name])), False)
            self._bound.add(name)
            return self._arrive(())
        literal, _ = self._waiting.pop(widths.index(min(widths)))
        assert isinstance(literal, Literal)
        known, terms = self._known(literal), literal.terms
        fresh = {term: i for i, term in enumerate(terms) if isinstance(term, str) and i not in known}
        if literal.predicate == EQUALS:
            self._lines.append(
                (self.loops, f"{writer.term(terms[1 - known[0]])} = {writer.term(terms[known[0]])}", None)
            )
        else:
            relation = writer.atoms.relations[literal.predicate]
            rows = writer.constant(relation.index(known) if known else relation.rows)
            rows += f".get({writer.row([terms[i] for i in known])}, ())" if known else ""
            targets = [writer.term(term) if i in fresh.values() else "_" for i, term in enumerate(terms)]
            self._loop(", ".join(targets), rows, literal.predicate in writer.fluents)
            if len(known) + len(fresh) < len(terms):
                # A variable stands in it twice.
                self._require(writer.test(literal))
        self._bound.update(fresh)
        return self._arrive(fresh)
