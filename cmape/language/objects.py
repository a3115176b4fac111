"""The `objects` of a Problem, Scenario, Domain or Config."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from cmape.errors import InputError, unknown
from cmape.language import codec
from cmape.language.converters import Missing
from cmape.language.documents.text import Text, collector_paused, is_null, place_of
from cmape.language.facts import Column, Facts
from cmape.language.schema import Field
from cmape.language.values import read_value

# Attributes as YAML nodes, by type and name.
Objects = Mapping[str, Mapping[str, Any]]


@collector_paused()
def add_objects(facts: Facts, *sources: Objects, stated: Collection[Field] = ()) -> None:
    """Creates the objects, which may refer to each other in any order. One that exists gets the attributes given.

    The derived attributes that are `stated` may be given too.
    """
    listed = []
    for objects in sources:
        for type, members in objects.items():
            fields = facts.schema.fields(type)
            required = [name for name, field in fields.items() if field.required]
            for name, values in members.items():
                given = {} if is_null(values) else values
                if not isinstance(given, dict):
                    raise InputError(f"{type} {str(name)!r} must be a mapping of attributes", place_of(values))
                id = facts[type].find(name)
                listed.append((type, name, given, () if id else required, id or facts.create(type, name)))
    # Most values of a large inventory repeat, so each is read once.
    read: dict[tuple[str, str, str], tuple[Column, Any]] = {}
    for type, name, given, needed, id in listed:
        for attribute, node in given.items():
            key = (type, attribute, node) if isinstance(node, Text) and not node.style else None
            if key is None or (found := read.get(key)) is None:
                if (field := facts.schema.field(type, attribute)) not in stated:
                    settable(facts, type, attribute)
                found = facts.columns[field.number], value_of(facts, field, node)
                if key:
                    read[key] = found
            found[0].write(id, found[1])
        _check_given(type, name, given, needed)


def _check_given(type: str, name: str, given: Mapping[str, Any], needed: Iterable[str]) -> None:
    if missing := [attribute for attribute in needed if attribute not in given]:
        cause = f"{type} {str(name)!r} needs a value for {', '.join(missing)}, or a default where the type is declared"
        raise InputError(cause, place_of(name))


def settable(facts: Facts, type: str, attribute: str) -> Field:
    field = facts.schema.field(type, attribute)
    if field.kind == "derived":
        raise InputError(f"{field} is derived from other attributes and cannot be set", place_of(attribute))
    return field


def value_of(facts: Facts, field: Field, node: Any) -> Any:
    """The stored value for a YAML node."""
    json = read_value(node, field.type, str(field))
    try:
        return codec.decode(facts, field.type, json)
    except Missing as error:
        table = facts[error.type]
        raise unknown(error.type, error.name, table.names[1:2000], place_of(node)) from None
