"""Between the store's ids and the names in JSON: values, and writes to whole objects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from cmape.errors import InputError
from cmape.language import converters
from cmape.language.types import Type
from cmape.language.writes import Write
from cmape.network.units import show_duration, show_rate

if TYPE_CHECKING:
    from cmape.language.facts import Column, Delta, Facts, Table

_LONGEST_SHOWN = 120
# Times are plain numbers. Those of a virtual clock, which starts at 0, read better as such.
_EARLIEST, _LATEST = 1e9, 1e10


def encode(facts: Facts, type: Type, value: Any) -> Any:
    """A value as JSON."""
    return type.encode(facts, value)


def decode(facts: Facts, type: Type, value: Any) -> Any:
    """The value for some JSON. Raises `InputError` if it names an object that is gone, or is of another type."""
    try:
        return type.decode(facts, value)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{str(value)[:80]!r} is not a value of type {type}") from None


def encode_all(facts: Facts, types: Iterable[Type], values: Iterable[Any]) -> list[Any]:
    return [type.encode(facts, value) for type, value in zip(types, values, strict=True)]


def encoder(types: Iterable[Type]) -> Callable[[Facts, Sequence[Any]], list[Any]]:
    """`encode_all` for these types as one function, since naming a plan's arguments can cost as much as finding it."""
    items = [converters.encoding(type, f"v[{i}]") for i, type in enumerate(types)]
    return converters.encoder(f"[{', '.join(items)}]")


def decode_all(facts: Facts, types: Sequence[Type], values: Sequence[Any]) -> tuple[Any, ...]:
    if len(types) != len(values):
        raise InputError(f"{len(types)} values are needed, not {len(values)}")
    return tuple([decode(facts, type, value) for type, value in zip(types, values, strict=True)])


def row(facts: Facts, table: Table, id: int) -> dict[str, Any]:
    """The observed and desired attributes of an object, as JSON."""
    values: dict[str, Any] = facts.schema.rows[table.name](facts, id)
    return values


def dump(facts: Facts) -> list[Write]:
    """Writes that create every object."""
    return [
        Write("create", table.name, table.names[id], row(facts, table, id))
        for table in facts.tables.values()
        for id in table.members
    ]


def writes_of(facts: Facts, delta: Delta, *, inverse: bool = False) -> list[Write]:
    """The writes that make a delta from the state before it, or with `inverse` take it back. None is derived."""
    objects: dict[tuple[Table, int], dict[Column, Any]] = {}
    for column, rows in delta.items():
        if column.field.kind != "derived" or column is column.table.exists:
            for id, old in rows.items():
                objects.setdefault((column.table, id), {})[column] = old
    writes = []
    for (table, id), olds in objects.items():
        exists = table.exists.data[id]
        existed = olds.pop(table.exists, exists)
        before, after = (exists, existed) if inverse else (existed, exists)
        if not after:
            if before:
                writes.append(Write("delete", table.name, table.names[id], {}))
        elif olds or not before:
            values = {} if before else row(facts, table, id)
            if before or inverse:
                for column, old in olds.items():
                    values[column.field.name] = column.field.type.encode(facts, old if inverse else column.data[id])
            writes.append(Write("set" if before else "create", table.name, table.names[id], values))
    return writes


def apply(facts: Facts, writes: Sequence[Write]) -> list[str]:
    """Makes the writes, in any order among objects, and says what it had to leave out because it no longer fits.

    Creating an object that exists sets its attributes. Writes to one object must not delete it and create it again.
    """
    left_out = []
    tables = facts.tables
    for op, type, name, _ in writes:
        if op == "create" and type in tables and not tables[type].find(name):
            facts.create(type, name)
    for op, type, name, values in writes:
        if type not in tables:
            left_out.append(f"the type {type} is not declared")
        elif op != "delete" and (id := tables[type].find(name)):
            left_out += _assign(facts, tables[type], id, values)
    for op, type, name, _ in writes:
        if op == "delete" and type in tables:
            facts.delete(type, tables[type].find(name))
    return left_out


def _assign(facts: Facts, table: Table, id: int, values: Mapping[str, Any]) -> list[str]:
    left_out = []
    for attribute, json in values.items():
        column = table.columns.get(attribute)
        if column is None or column.field.kind == "derived":
            left_out.append(f"{table.name}.{attribute} is not declared")
            continue
        try:
            value = decode(facts, column.field.type, json)
        except InputError as error:
            left_out.append(f"{attribute} of {table.name} {table.names[id]!r}: {error}")
        else:
            if value != column.data[id]:
                column.write(id, value)
    return left_out


def show(json: Any) -> str:
    """A value as a person reads it in a step or a log line. A path is its nodes, as in `A>B>C 50%`."""
    if isinstance(json, str):
        return json if json.isprintable() else repr(json)
    if isinstance(json, float):
        return f"{json:.10g}"
    if isinstance(json, list | tuple):
        return f"[{', '.join(map(show, json))}]"
    if isinstance(json, dict) and json.keys() == {"nodes", "links", "share"}:
        return _show_path(json["nodes"], json["links"]) + ("" if json["share"] == 1 else f" {json['share']:.0%}")
    if isinstance(json, dict):
        return f"{{{', '.join(f'{name}: {show(value)}' for name, value in json.items())}}}"
    return {None: "None", True: "true", False: "false"}[json] if json is None or type(json) is bool else str(json)


def brief(json: Any) -> str:
    """`show`, cut short."""
    text = show(json)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 3]}..."


def in_words(value: Any, unit: str | None = None) -> str:
    if isinstance(value, float):
        if unit in ("rate", "duration"):
            return (show_rate if unit == "rate" else show_duration)(value)
        if unit == "time" and _EARLIEST <= value < _LATEST:
            return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return f"{100 * value:.4g}%" if unit == "share" else f"{value:.{4 if abs(value) < 1000 else 12}g}"
    return brief(value) or "''"


def _show_path(nodes: Sequence[str], links: Sequence[str]) -> str:
    """A link is named only if it is not simply called after its ends, as the second of two parallel ones is not."""
    hops = zip(nodes, links, nodes[1:], strict=False)
    rest = [b if link in (f"{a}-{b}", f"{b}-{a}") else f"({link})>{b}" for a, link, b in hops]
    return show(">".join([*nodes[:1], *rest]))


def show_call(name: str, args: Iterable[Any]) -> str:
    return f"{name}({', '.join(map(show, args))})"
