"""How an app declares its types and functions. Types are written as in a Domain: `list[Link]`, `Node | None`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from cmape.language.facts import Facts

Ownership = Literal["observed", "desired", "derived"]
# What a function returns that takes one list, of any type, and gives one of its items.
ITEM = "<item>"


class Booking(NamedTuple):
    """Marks a derived attribute as an amount booked against the attribute `capacity`.

    The executor keeps in the derived attribute `held` what running changes may still need beyond it, to go on or
    to be undone. So the room that is left is capacity - booked - held.
    """

    held: str
    capacity: str


@dataclass(frozen=True)
class Attribute:
    """With no `default`, a new object must be given a value, unless the type is a list or allows None.

    A derived attribute is a `formula` over `self`; or the `inverse` of `Type.attribute`, which lists the objects
    that refer to this one; or else a column that a `Trigger` keeps up from its blank value. A name that starts with
    `_` is the app's own. An observed attribute with an `update` is written by analyze in place of the backend.
    """

    type: str
    kind: Ownership = "observed"
    default: Any = None
    description: str = ""
    formula: str | None = None
    inverse: str | None = None
    booking: Booking | None = None
    update: str | None = None
    after: Sequence[str] = ()


def observed(type: str, description: str, default: object = None) -> Attribute:
    return Attribute(type, "observed", default, description)


def desired(type: str, description: str, default: object = None) -> Attribute:
    return Attribute(type, "desired", default, description)


def derived(type: str, description: str, formula: str | None = None) -> Attribute:
    return Attribute(type, "derived", description=description, formula=formula)


@dataclass(frozen=True)
class Record:
    """An immutable value with fields: `make` is a NamedTuple class, and `fields` gives their types in order."""

    make: type
    fields: Mapping[str, str]
    description: str = ""


@dataclass(frozen=True)
class Function:
    """A function that expressions may call, as `call(facts, *arguments)`. It writes nothing; its lists are tuples.

    `reads` lists all that the result depends on: `Type.attribute` for any object's, `Type` for which objects exist,
    `now`, or an expression over the parameters, such as `flow.rate`. The loop wakes and orders steps by it.
    """

    name: str
    params: Mapping[str, str]
    returns: str
    call: Callable[..., Any]
    reads: Sequence[str] = ()
    description: str = ""


def declare(
    call: Callable[..., Any], params: Mapping[str, str], returns: str, reads: Sequence[str], text: str
) -> Function:
    """A function that has its name from Python."""
    return Function(call.__name__, params, returns, call, reads, text)


@dataclass(frozen=True)
class Trigger:
    """Keeps derived columns up: `call(facts, id, old)` runs after one of the attributes `on` got another value.

    It must write through `Column.write`, so that the undo log takes its writes back too. The attributes of an object
    are set one at a time when it is created, and cleared one at a time when it is deleted.
    """

    on: Sequence[str]
    call: Callable[[Facts, int, Any], None]


@dataclass(frozen=True)
class Vocabulary:
    types: Mapping[str, Mapping[str, Attribute]] = field(default_factory=dict)
    records: Sequence[Record] = ()
    functions: Sequence[Function] = ()
    triggers: Sequence[Trigger] = ()
