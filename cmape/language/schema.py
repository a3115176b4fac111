"""The types of a set of apps and domains, merged, with a column number for each stored attribute."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from cmape.errors import InputError, unknown
from cmape.language import converters
from cmape.language.documents.text import place_of
from cmape.language.types import SCALARS, Type, list_of, optional
from cmape.language.values import read_value
from cmape.language.vocabulary import Attribute, Function, Ownership, Record, Vocabulary

if TYPE_CHECKING:
    from cmape.language.upkeep import Baseline, Update

RESERVED = frozenset(["now", "old", "inf", "true", "false", "null", "none"])
MAX_TYPE_LENGTH = 200


class StepView(NamedTuple):
    action: str


class PlanView(NamedTuple):
    """A plan as the variable `plan` shows it to rewards and guards."""

    cost: float
    steps: tuple[StepView, ...]


_EVERY_TYPE = {
    "_exists": Attribute("bool", "derived"),
    "last_seen": Attribute("float", default=math.inf, description="when its source fell silent; inf while it reports"),
}
_PLAN = Vocabulary(
    records=[Record(StepView, {"action": "str"}), Record(PlanView, {"cost": "float", "steps": "list[StepView]"})]
)


@dataclass(eq=False)
class Field:
    """An attribute of a type. `number` is its column, or -1 for a formula or an inverse, which are not stored.

    `compiled` is its formula as an expression, once one has used it.
    """

    owner: str
    name: str
    type: Type
    declared: Attribute
    number: int = -1
    default: Any = None
    inverse: Field | None = None
    triggers: list[Callable[..., None]] = field(default_factory=list)
    compiled: Any = None

    def __post_init__(self) -> None:
        self.kind: Ownership = self.declared.kind
        self.blank = self.type.blank
        self.targets = self.type.targets

    def __repr__(self) -> str:
        return f"{self.owner}.{self.name}"

    @property
    def required(self) -> bool:
        return self.kind != "derived" and self.declared.default is None and self.type.kind not in ("list", "optional")


def check_name(name: str, what: str) -> None:
    """Refuses a name that expressions could not spell."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,79}", name):
        raise InputError(f"{name[:80]!r} cannot name {what}: use a letter, then letters, digits and _", place_of(name))
    if keyword.iskeyword(name) or name in RESERVED:
        raise InputError(f"{name!r} cannot name {what}: it is a word of the language", place_of(name))


def _row_encoder(fields: Iterable[Field]) -> converters.Converter:
    stored = [each for each in fields if each.kind != "derived"]
    items = [f"{each.name!r}: {converters.encoding(each.type, f'F.data[{each.number}][v]')}" for each in stored]
    return converters.encoder(f"{{{', '.join(items)}}}")


class Schema:
    """Declaring a type again adds attributes to it, or gives them new defaults.

    The same vocabularies in the same order give the same numbers.
    """

    def __init__(self, vocabularies: Iterable[Vocabulary]) -> None:
        vocabularies = [_PLAN, *vocabularies]
        self.types: dict[str, dict[str, Field]] = {str(name): {} for each in vocabularies for name in each.types}
        self.records: dict[str, Type] = {}
        self.columns: list[Field] = []
        # What analyze keeps up. A Domain compiles these.
        self.baselines: list[Baseline] = []
        self.updates: list[Update] = []
        # The `Needs` of each line of a function's `reads`, by its text and parameters, as they are compiled.
        self.declared_reads: dict[tuple[str, tuple[tuple[str, str], ...]], Any] = {}
        self.functions: dict[str, Function] = {f.name: f for each in vocabularies for f in each.functions}
        for record in (record for each in vocabularies for record in each.records):
            fields = {name: self.type(text) for name, text in record.fields.items()}
            self.records[record.make.__name__] = Type("record", record.make.__name__, None, fields, record.make)
        for owner in self.types:
            self._declare(owner, _EVERY_TYPE)
        for vocabulary in vocabularies:
            for owner, attributes in vocabulary.types.items():
                check_name(owner, "a type")
                if owner in SCALARS or owner in self.records:
                    raise InputError(f"{owner} is already the name of a kind of value", place_of(owner))
                self._declare(owner, attributes)
        for trigger in (trigger for each in vocabularies for trigger in each.triggers):
            for path in trigger.on:
                self.path(path).triggers.append(trigger.call)
        for each in (each for fields in self.types.values() for each in fields.values()):
            if each.declared.inverse:
                each.inverse = self.path(each.declared.inverse)

        # For each type, the function of the facts and an id that gives the observed and desired attributes as JSON.
        self.rows = {owner: _row_encoder(fields.values()) for owner, fields in self.types.items()}

    def _declare(self, owner: str, attributes: Mapping[str, Attribute]) -> None:
        for name, declared in attributes.items():
            new = Field(str(owner), str(name), self.type(declared.type), declared)
            if name == "name":
                raise InputError("every object has a name already; leave this attribute out", place_of(name))
            if known := self.types[owner].get(name):
                if known.type != new.type:
                    raise InputError(f"{known} is already declared as {known.type}", place_of(name))
                # `observed` is what an attribute is when nothing is said.
                same_kind = known.kind == new.kind or (known.kind, new.kind) == ("desired", "observed")
                same_source = (known.declared.formula, known.declared.update) == (declared.formula, declared.update)
                if not (same_kind and same_source):
                    raise InputError(
                        f"{known} is already declared, as {known.kind}; choose another name", place_of(name)
                    )
                if declared.default is not None:
                    known.declared = replace(known.declared, default=declared.default)
                    known.default = self._default(known)
                continue
            self.types[owner][new.name] = new
            if declared.formula is None and declared.inverse is None:
                new.number = len(self.columns)
                new.default = self._default(new)
                self.columns.append(new)

    @staticmethod
    def _default(of: Field) -> Any:
        written = of.declared.default
        if not isinstance(written, str | list):
            return of.type.blank if written is None else written
        value = read_value(written, of.type, f"the default of {of}")
        if of.type.targets and value:
            raise InputError(f"the default of {of} cannot name an object", place_of(written))
        return of.type.blank if value is None else value

    def type(self, text: str) -> Type:
        """The type written as `rate`, `Link`, `list[Link]` or `Link | None`."""
        if len(text) > MAX_TYPE_LENGTH:
            raise InputError(f"a type is at most {MAX_TYPE_LENGTH} characters long", place_of(text))

        def read(part: str) -> Type:
            if match := re.fullmatch(r"(.+)\|(?:None|none|null)|None\|(.+)", part):
                return optional(read(match[1] or match[2]))
            if match := re.fullmatch(r"list\[(.+)]", part):
                return list_of(read(match[1]))
            if part in self.types:
                return Type("object", part)
            if found := SCALARS.get(part) or self.records.get(part):
                return found
            raise unknown("type", part, [*SCALARS, *self.types], place_of(text))

        return read("".join(text.split()))

    def fields(self, owner: str) -> dict[str, Field]:
        if owner not in self.types:
            raise unknown("type", owner, self.types, place_of(owner))
        return self.types[owner]

    def field(self, owner: str, name: str) -> Field:
        """An attribute that users may name."""
        fields = self.fields(owner)
        if name not in fields or name.startswith("_"):
            public = [other for other in fields if not other.startswith("_")]
            raise unknown(f"{owner} attribute", name, public, place_of(name))
        return fields[name]

    def path(self, path: str) -> Field:
        """The attribute that an app writes as `Type.attribute`."""
        owner, name = path.split(".")
        return self.types[owner][name]

    def exists(self, owner: str) -> Field:
        """The column that says which rows of a type hold an object."""
        return self.types[owner]["_exists"]
