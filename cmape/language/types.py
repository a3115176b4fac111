"""The types of attributes and expressions.

At run time an object is its id, and 0 is no object. A list is a tuple, and a record is a named tuple.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from cmape.language import converters

Kind = Literal["bool", "int", "float", "rate", "duration", "str", "none", "object", "optional", "list", "record"]


@dataclass(frozen=True)
class Type:
    """`name` is set for objects and records, and `item` for optionals and lists (but not for the literal `[]`)."""

    kind: Kind
    name: str = ""
    item: Type | None = None
    fields: Mapping[str, Type] = field(default_factory=dict, compare=False)
    make: Callable[..., Any] = field(default=tuple, compare=False)

    def __str__(self) -> str:
        match self.kind:
            case "optional":
                return f"{self.item} | None"
            case "list":
                return f"list[{self.item}]" if self.item else "list"
            case "none":
                return "None"
        return self.name or self.kind

    @cached_property
    def encode(self) -> converters.Converter:
        return converters.encoder(converters.encoding(self, "v"))

    @cached_property
    def decode(self) -> converters.Converter:
        return converters.decoder(self)

    @property
    def numeric(self) -> bool:
        return self.kind in ("bool", "int", "float", "rate", "duration")

    @property
    def present(self) -> Type:
        """This type without its `| None`."""
        return self.item if self.kind == "optional" and self.item else self

    @property
    def blank(self) -> Any:
        """The value in a row that holds no object."""
        if self.present.kind == "object":
            return 0
        return {"bool": False, "int": 0, "str": "", "list": ()}.get(self.kind, 0.0 if self.numeric else None)

    @property
    def targets(self) -> frozenset[str]:
        """The types of the objects that a value may refer to."""
        if self.kind == "object":
            return frozenset([self.name])
        return frozenset().union(*(part.targets for part in ([self.item] if self.item else self.fields.values())))

    def references(self, target: str) -> Callable[[Any], Iterable[int]]:
        """A function that lists the objects of type `target` in a value of this type."""
        if self.present.kind == "object":
            return lambda id: (id,) if id else ()
        if self.item:
            if self.item.kind == "object":
                return tuple
            inner = self.item.references(target)
            if self.kind == "optional":
                return lambda value: inner(value) if value else ()
            return lambda items: [id for item in items for id in inner(item)]
        parts = [(i, part.references(target)) for i, part in enumerate(self.fields.values()) if target in part.targets]
        return lambda record: [id for i, inner in parts for id in inner(record[i])] if record else ()


BOOL, INT, FLOAT, STR, NONE = Type("bool"), Type("int"), Type("float"), Type("str"), Type("none")
RATE, DURATION = Type("rate"), Type("duration")
SCALARS = {str(scalar): scalar for scalar in (BOOL, INT, FLOAT, STR, RATE, DURATION)}


def list_of(item: Type | None) -> Type:
    return Type("list", item=item)


def optional(item: Type) -> Type:
    return item if item.kind in ("optional", "none") else Type("optional", item=item)


def common(one: Type, other: Type) -> Type | None:
    """The narrowest type that holds the values of both, if there is one."""
    if one == other:
        return one
    kinds = {one.kind, other.kind}
    if "none" in kinds:
        return optional(other if one == NONE else one)
    if "optional" in kinds:
        inner = common(one.present, other.present)
        return optional(inner) if inner else None
    if one.numeric and other.numeric:
        if kinds == {"rate", "duration"}:
            return None
        return next(wide for wide in (RATE, DURATION, FLOAT, INT) if wide.kind in kinds)
    if kinds == {"list"}:
        if not (one.item and other.item):
            return one if one.item else other
        inner = common(one.item, other.item)
        return list_of(inner) if inner else None
    return None


def fits(value: Type, slot: Type) -> bool:
    """Whether every value of the first type can be stored, as it is, in the second."""
    if value.numeric and slot.numeric:
        return slot == FLOAT or common(value, slot) == slot
    if slot.kind == "optional":
        return fits(value.present, slot.present)
    if value.kind == slot.kind == "list":
        return value.item is None or (slot.item is not None and fits(value.item, slot.item))
    return value == slot
