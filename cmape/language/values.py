"""Values as they are typed in YAML: each scalar gets the type that the schema expects of it."""

from typing import Any

from cmape.errors import InputError, unknown
from cmape.language.converters import INT_LIMIT
from cmape.language.documents.text import Text, is_null, place_of
from cmape.language.types import Type
from cmape.network import units

TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read_value(node: Any, type: Type, what: str) -> Any:
    """The JSON for a YAML node, with lists as tuples. Names of objects are left for the caller to look up."""
    if type.kind == "optional":
        return None if is_null(node) else read_value(node, type.present, what)
    if type.kind == "list" and type.item and isinstance(node, list):
        return tuple(read_value(item, type.item, what) for item in node)
    if type.kind == "record" and isinstance(node, dict):
        for key in node:
            if key not in type.fields:
                raise unknown(f"{type} field", key, type.fields, place_of(key))
        for name in type.fields:
            if name not in node and name not in getattr(type.make, "_field_defaults", ()):
                raise InputError(f"{what} needs a value for {name!r}", place_of(node))
        given = {name: part for name, part in type.fields.items() if name in node}
        return {name: read_value(node[name], part, f"{what}.{name}") for name, part in given.items()}
    if type.kind in ("list", "record") or not isinstance(node, str):
        found = "a list" if isinstance(node, list) else "a mapping" if isinstance(node, dict) else repr(str(node[:80]))
        raise InputError(f"{what} must be of type {type}, not {found}", place_of(node))
    try:
        return _scalar(node, type)
    except InputError as error:
        raise InputError(f"{what} must be of type {type}: {error.cause}", place_of(node)) from None


def _scalar(text: str, type: Type) -> Any:
    if type.kind == "object":
        return text
    if type.kind == "str":
        return str(text)
    if isinstance(text, Text) and not text:
        raise InputError("no value is given")
    if type.kind == "bool":
        if text.lower() not in TRUTH:
            raise InputError(f"{text[:80]!r} is neither true nor false")
        return TRUTH[text.lower()]
    if type.kind == "rate" or type.kind == "duration":
        return float(units.parse(text, type.kind))
    number = units.quantity(text).value
    if type.kind == "float":
        return float(number)
    if number != int(number) or abs(number) >= INT_LIMIT:
        raise InputError(f"{text[:80]!r} is not a whole number of 64 bits")
    return int(number)
