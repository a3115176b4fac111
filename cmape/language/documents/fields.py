"""The pieces that documents are made of. Each reads text as the type that it expects, or says where it cannot."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    SkipValidation,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from cmape.errors import InputError, Place, unknown
from cmape.language.documents.text import Items, Text, is_null, place_of
from cmape.language.types import BOOL, DURATION, FLOAT, INT, RATE, Type
from cmape.language.values import read_value

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Reader(PlainValidator):
    """A validator that tells editors what it takes: a `Type`, a tuple of names, a `ByKey` or an annotation.

    An annotation that names later classes is given as a function.
    """

    takes: Any = None


class ByKey(NamedTuple):
    """A mapping whose other keys are those of the model that the value of `key` names."""

    key: str
    models: Mapping[str, Any]


class Spec(BaseModel):
    """A mapping in a document. Unknown keys are errors, and a key with no value counts as left out."""

    model_config = ConfigDict(frozen=True, defer_build=True, arbitrary_types_allowed=True)

    place: SkipValidation[Place | None] = None

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, node: Any, validate: Callable[[Any], Self]) -> Self:
        if isinstance(node, cls):
            return node
        keys = _keys(cls)
        if not isinstance(node, dict):
            raise InputError(f"expected a mapping, with keys such as {', '.join(list(keys)[:4])}", place_of(node))
        given = {}
        for key, value in node.items():
            if key not in keys:
                raise unknown("key", key, keys, place_of(key))
            # `None` is no null in YAML, and real topologies have nodes of that name.
            if not is_null(value) or value == "None" or (value and keys[key]):
                given[str(key)] = value
        for key, required in keys.items():
            if required and key not in given:
                raise InputError(f"the key {key!r} is missing", place_of(node))
        try:
            return validate({**given, "place": place_of(node)})
        except ValidationError as error:
            raise _located(error, node) from None


@cache
def _keys(spec: type[Spec]) -> dict[str, bool]:
    return {field.alias or name: field.is_required() for name, field in spec.model_fields.items() if name != "place"}


def _located(error: ValidationError, node: Any) -> InputError:
    first = error.errors()[0]
    for step in first["loc"]:
        with suppress(LookupError, TypeError):
            node = node if isinstance(node, str) else node[step]
    cause = {"dict_type": "must be a mapping", "list_type": "must be a list"}.get(first["type"], first["msg"])
    name = next((step for step in reversed(first["loc"]) if isinstance(step, str)), "this")
    return InputError(f"{name}: {cause.removeprefix('Value error, ')}", place_of(node))


def _word(node: Any, info: ValidationInfo) -> str:
    if not isinstance(node, str) or not node:
        found = "a mapping (quote text that holds ': ')" if isinstance(node, dict) else "a list" if node else "nothing"
        raise InputError(f"{info.field_name} needs a single value here, not {found}", place_of(node))
    return node


def _expression(node: Any, info: ValidationInfo) -> str:
    """A YAML list stands for a list in the language."""
    if isinstance(node, list):
        items = [repr(str(item)) if getattr(item, "style", "") else _expression(item, info) for item in node]
        text = f"[{', '.join(items)}]"
        return node.part(text) if isinstance(node, Items) else text
    return node if isinstance(node, Text) and node.style else _word(node, info)


def number(type: Type, least: float | None = None, most: float | None = None, *, above: bool = False) -> Any:
    """A validator for a quantity within bounds. With `above`, `least` itself is out of bounds."""

    def read(node: Any, info: ValidationInfo) -> Any:
        value = read_value(node, type, str(info.field_name)) if isinstance(node, str | list | dict) else node
        if least is not None and (value <= least if above else value < least):
            raise InputError(f"{info.field_name} must be {'above' if above else 'at least'} {least:g}", place_of(node))
        if most is not None and value > most:
            raise InputError(f"{info.field_name} must be at most {most:g}", place_of(node))
        return value

    return Reader(read, takes=type)


def one_of(*names: str) -> Any:
    """A validator for one of some names, in any letter case."""

    def read(node: Any, info: ValidationInfo) -> str:
        for name in names:
            if _word(node, info).lower() == name.lower():
                return name
        raise unknown(str(info.field_name), node, names, place_of(node))

    return Reader(read, takes=names)


Word = Annotated[str, PlainValidator(_word)]
Expression = Annotated[str, Reader(_expression, takes=str | list[Any] | None)]
ONE_OR_MORE = BeforeValidator(lambda node: node if isinstance(node, list) else [node])
MAY_BE_EMPTY = BeforeValidator(lambda node: {} if is_null(node) else node)
Many = Annotated[list[T], ONE_OR_MORE]
Flag = Annotated[bool, number(BOOL)]
Whole = Annotated[int, number(INT)]
Count = Annotated[int, number(INT, 1)]
Amount = Annotated[float, number(FLOAT, 0)]
Share = Annotated[float, number(FLOAT, 0, 1)]
Rate = Annotated[float, number(RATE, 0)]
Duration = Annotated[float, number(DURATION, 0)]
Period = Annotated[float, number(DURATION, 0.001)]
Objects = dict[Word, Annotated[dict[Word, Any], MAY_BE_EMPTY]]
