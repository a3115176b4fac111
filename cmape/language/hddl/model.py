"""An HDDL domain and problem as checked data. Names are in lower case, but for those that are printed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cmape.language.hddl.forms import Form

# A type, as the names of all the types that it includes.
Sort = frozenset[str]
# An object's number, or a variable's name.
Term = int | str
# In place of a predicate's number.
EQUALS = -1


class Literal(NamedTuple):
    predicate: int
    terms: tuple[Term, ...]
    positive: bool
    form: Form


class Compound(NamedTuple):
    """True if `every` part, or else if some part, holds for every, or some, binding of its variables."""

    every: bool
    variables: Mapping[str, Sort]
    parts: Sequence[Condition]
    form: Form


Condition = Literal | Compound


class Subtask(NamedTuple):
    name: str
    terms: tuple[Term, ...]


@dataclass(eq=False)
class Operator:
    """An action, or with no `effects` at all a compound task."""

    name: str
    params: Mapping[str, Sort]
    form: Form
    conditions: Sequence[Condition] = ()
    effects: Sequence[Literal] | None = None
    methods: list[Network] = field(default_factory=list)


@dataclass(eq=False)
class Network:
    """A method, whose `head` has a variable of its own for each argument of the task, or the problem's tasks."""

    name: str
    head: Sequence[str]
    variables: dict[str, Sort]
    conditions: Sequence[Condition]
    subtasks: Sequence[Subtask]
    form: Form


@dataclass
class Objects:
    """Each object's spelling and type by its number, and its number by its name."""

    names: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)


class Predicate(NamedTuple):
    name: str
    number: int
    arity: int


@dataclass
class Domain:
    """`subtypes` has the types right under each type."""

    name: str
    subtypes: dict[str, set[str]] = field(default_factory=lambda: {"object": set()})
    sorts: dict[str, Sort] = field(default_factory=dict)
    constants: Objects = field(default_factory=Objects)
    predicates: dict[str, Predicate] = field(default_factory=dict)
    operators: dict[str, Operator] = field(default_factory=dict)


class Problem(NamedTuple):
    domain: Domain
    objects: Objects
    init: Sequence[Literal]
    network: Network
    goal: Sequence[Condition]


def variables_of(condition: Condition) -> Iterator[str]:
    """Its free variables, perhaps more than once."""
    if isinstance(condition, Literal):
        return variables_in(condition.terms)
    return (name for part in condition.parts for name in variables_of(part) if name not in condition.variables)


def variables_in(terms: Iterable[Term]) -> Iterator[str]:
    return (term for term in terms if isinstance(term, str))
