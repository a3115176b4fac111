"""Functions between stored values and their JSON, built once for each type. JSON has "inf" for infinity.

JSON may be shared among those who asked for it, so it is never changed in place.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.language.facts import Facts
    from cmape.language.types import Type

INT_LIMIT = 2**63
_MOST_KEPT = 20_000
Converter = Callable[["Facts", Any], Any]


class Missing(InputError):
    """A value names an object that is not there."""

    def __init__(self, type: str, name: str) -> None:
        super().__init__(f"there is no {type} named {name[:80]!r}")
        self.type, self.name = type, name


def encoding(type: Type, value: str, depth: int = 0) -> str:
    """Python source for the JSON of a value, where `F` is the facts."""
    if type.kind in ("bool", "int", "str", "none"):
        return value
    if type.numeric:
        return f"(float({value}) if isfinite({value}) else str({value}))"
    if type.present.kind == "object":
        return f"(F.tables[{type.present.name!r}].names[{value}] if {value} else None)"
    if type.kind == "list" and type.item and type.item.kind == "object":
        return f"[*map(F.tables[{type.item.name!r}].names.__getitem__, {value})]"
    if type.kind == "list" and type.item and type.item.kind == "record" and not depth:
        fresh = f"keep(F, {value}, [{encoding(type.item, 'x0', 1)} for x0 in {value}])"
        return f"((F.encoded.get(id({value})) or {fresh})[1] if {value} else [])"
    if type.kind == "list":
        return f"[{encoding(type.item, f'x{depth}', depth + 1)} for x{depth} in {value}]" if type.item else "[]"
    if type.item:
        return f"(None if {value} is None else {encoding(type.item, value, depth)})"
    defaults, parts = getattr(type.make, "_field_defaults", {}), []
    for i, (name, part) in enumerate(type.fields.items()):
        item = f"{name!r}: {encoding(part, f'{value}[{i}]', depth)}"
        # A field at its default is left out, so adding one to a record changes nothing that is stored.
        parts.append(f"**({{{item}}} if {value}[{i}] != {defaults[name]!r} else {{}})" if name in defaults else item)
    return f"(None if {value} is None else {{{', '.join(parts)}}})"


def encoder(source: str) -> Converter:
    """The function of `F` and `v` for source that is made of `encoding`s."""
    compiled: Converter = eval(f"lambda F, v: {source}", {"isfinite": math.isfinite, "inf": math.inf, "keep": _keep})
    return compiled


def _keep(facts: Facts, value: Any, json: Any) -> tuple[Any, Any]:
    """The value is kept with its JSON, so that no other can take its identity."""
    if len(facts.encoded) >= _MOST_KEPT:
        facts.encoded.clear()
    kept = facts.encoded[id(value)] = value, json
    return kept


def referrer(type: Type, target: str) -> Callable[[Any], Iterable[int]]:
    """A function that lists the objects of type `target` in a value. It is quick for a list such as paths."""
    record = type.item if type.kind == "list" else None
    parts = [(i, part) for i, part in enumerate(record.fields.values() if record else ()) if target in part.targets]
    if len(parts) == 1 and parts[0][1].kind == "list" and parts[0][1].item and parts[0][1].item.kind == "object":
        at = parts[0][0]
        return lambda records: records[0][at] if len(records) == 1 else [id for each in records for id in each[at]]
    return type.references(target)


def decoder(type: Type) -> Converter:
    """The function raises `Missing`, or for JSON of another type a `TypeError`, `ValueError` or `KeyError`."""
    if type.kind == "object":
        return _object(type.name)
    if type.kind == "record":
        make, parts = type.make, [(name, part.decode) for name, part in type.fields.items()]
        if getattr(make, "_field_defaults", None):
            return lambda facts, json: make(**{n: decode(facts, json[n]) for n, decode in parts if n in json})
        return lambda facts, json: make(*[decode(facts, json[name]) for name, decode in parts])
    if type.item is not None:
        if type.kind == "list" and type.item.kind == "object":
            return _objects(type.item.name)
        item, blank = type.item.decode, type.blank
        if type.kind == "optional":
            return lambda facts, json: blank if json is None else item(facts, json)
        return lambda facts, json: tuple([item(facts, each) for each in _checked(json, (list, tuple))])
    if type.kind == "int":
        return lambda _, json: int(_checked(json, int if abs(json) < INT_LIMIT else ()))
    if type.kind == "bool":
        return lambda _, json: _checked(json, bool)
    if type.kind == "str":
        return lambda _, json: str(_checked(json, str))
    return lambda _, json: float(json)


def _checked(json: Any, kinds: type | tuple[type, ...]) -> Any:
    if not isinstance(json, kinds):
        raise TypeError
    return json


def _object(type: str) -> Converter:
    def decode(facts: Facts, name: Any) -> int:
        table = facts.tables[type]
        id = table.ids.get(name, 0)
        if not table.exists.data[id]:
            raise Missing(type, _checked(name, str))
        return id

    return decode


def _objects(type: str) -> Converter:
    one = _object(type)

    def decode(facts: Facts, names: Any) -> tuple[int, ...]:
        table = facts.tables[type]
        ids: tuple[Any, ...] = tuple(map(table.ids.get, _checked(names, (list, tuple))))
        # A name outlives its object only until the next commit.
        if None in ids or (facts.unsettled and not all(map(table.exists.data.__getitem__, ids))):
            return tuple([one(facts, name) for name in names])
        return ids

    return decode
