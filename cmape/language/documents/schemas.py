"""JSON Schemas (draft 7) from the models, for YAML as an editor reads it: `010` is a number and `NO` may be false.

They know the keys and the kinds of values. Names, expressions and bounds are left to `cmape check`.
"""

import inspect
from collections.abc import Mapping, Sequence
from types import FunctionType, NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from cmape.language.documents.fields import MAY_BE_EMPTY, ONE_OR_MORE, ByKey, Reader, Spec
from cmape.language.documents.files import KINDS, Metadata
from cmape.language.types import Type
from cmape.language.values import TRUTH

Json = dict[str, Any]
_SCALAR: Json = {"type": ["string", "number", "boolean"]}
_NOTHING: Json = {"type": "null"}
_QUANTITY = r"^\s*[+-]?(\.?[0-9]|[Ii][Nn][Ff])"
_EXAMPLES = {"rate": ["10 Gbit/s", "500M"], "duration": ["30s", "5m", "1h30m"], "float": ["80%"]}


def schema_of(kinds: Sequence[str], backends: Mapping[str, type[Spec]]) -> Json:
    """The schema of one document of any of these kinds. `backends` has the options of those that are known."""
    writer = _Writer()
    specs = {kind: writer.of(KINDS[kind]) for kind in kinds}
    if config := writer.definitions.get("ConfigSpec"):
        options = writer.by_key(ByKey("type", backends), default="simulated")
        config["properties"]["backend"] |= _either(options, _NOTHING)
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"A cmape {' or '.join(kinds)}",
        "type": "object",
        "required": ["apiVersion", "kind", "metadata"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": _one_of(["cmape/v1"]),
            "kind": _one_of(kinds),
            "metadata": writer.of(Metadata),
            "spec": {},
        },
        "allOf": [{"if": _has("kind", kind), "then": {"properties": {"spec": spec}}} for kind, spec in specs.items()],
        "definitions": writer.definitions,
    }


class _Writer:
    def __init__(self) -> None:
        self.definitions: Json = {}
        self._names: dict[type[Spec], str] = {}

    def of(self, annotation: Any, notes: Sequence[Any] = ()) -> Json:
        origin, parts = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self.of(parts[0], [*parts[1:], *notes])
        if reader := next((note for note in notes if isinstance(note, Reader)), None):
            return self._taken(reader.takes)
        if any(note is MAY_BE_EMPTY for note in notes):
            return _either(self.of(annotation), _NOTHING)
        if origin in (Union, UnionType):
            return _either(*map(self.of, parts))
        if origin is list:
            item = self.of(parts[0])
            many = {"type": "array", "items": item}
            return _either(many, item) if any(note is ONE_OR_MORE for note in notes) else many
        if origin is dict:
            return {"type": "object", "additionalProperties": self.of(parts[1])}
        if isinstance(annotation, type) and issubclass(annotation, Spec):
            return self._reference(annotation)
        return {} if annotation is Any else _NOTHING if annotation is NoneType else _SCALAR

    def _taken(self, takes: Any) -> Json:
        if isinstance(takes, Type):
            return _value(takes)
        if isinstance(takes, ByKey):
            return self.by_key(takes)
        if isinstance(takes, tuple):
            return _one_of(takes)
        return self.of(takes() if isinstance(takes, FunctionType) else takes)

    def by_key(self, choice: ByKey, default: str | None = None) -> Json:
        """With a `default`, the key may be left out, or name something that others have installed."""
        key, names = choice.key, list(choice.models)
        cases = []
        for name, model in choice.models.items():
            case = self._mapping(model)
            case["properties"][key] = {}
            cases.append({"if": {**_has(key, name), "required": [key] * (name != default)}, "then": case})
        named = {"type": "string", "examples": names} if default else {"enum": names}
        return {"type": "object", "required": [key] * (not default), "properties": {key: named}, "allOf": cases}

    def _reference(self, model: type[Spec]) -> Json:
        if model not in self._names:
            name = model.__name__
            self._names[model] = name = f"{model.__module__}.{name}" if name in self._names.values() else name
            self.definitions[name] = self._mapping(model)
        return {"$ref": f"#/definitions/{self._names[model]}"}

    def _mapping(self, model: type[Spec]) -> Json:
        model.model_rebuild()
        fields = {field.alias or name: field for name, field in model.model_fields.items() if name != "place"}
        required = [key for key, field in fields.items() if field.is_required()]
        properties = {}
        for key, field in fields.items():
            value = self.of(field.annotation, field.metadata)
            value = value if key in required else _either(value, _NOTHING)
            properties[key] = value | ({"description": field.description} if field.description else {})
        described = {"description": inspect.cleandoc(model.__doc__)} if model.__doc__ else {}
        closed = {"type": "object", "additionalProperties": False}
        return {**described, **closed, "required": required, "properties": properties}


def _either(*schemas: Json) -> Json:
    flat = [each for schema in schemas for each in (schema["anyOf"] if schema.keys() == {"anyOf"} else [schema])]
    return {"anyOf": [each for position, each in enumerate(flat) if each not in flat[:position]]}


def _has(key: str, name: str) -> Json:
    return {"required": [key], "properties": {key: _one_of([name])}}


def _one_of(names: Sequence[str]) -> Json:
    """Editors offer the names of the `enum`, and the pattern lets them be in any letter case."""
    words = ["".join(f"[{c.upper()}{c.lower()}]" if c.isalpha() else c for c in name) for name in names]
    return _either({"enum": list(names)}, {"type": "string", "pattern": f"^({'|'.join(words)})$"})


def _value(type: Type) -> Json:
    if type.kind == "bool":
        return _either({"type": "boolean"}, _one_of(list(TRUTH)))
    text = {"type": "string", "pattern": _QUANTITY, "examples": _EXAMPLES.get(type.kind, [])}
    return _either({"type": "integer" if type.kind == "int" else "number"}, text)
