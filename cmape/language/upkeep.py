"""The attributes that analyze keeps up from the past: baselines, and attributes with an `update`."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cmape.errors import InputError, unknown
from cmape.language.documents.runbooks import BaselineSpec
from cmape.language.documents.text import place_of
from cmape.language.expressions.code import Expression, Scope
from cmape.language.schema import Field, Schema
from cmape.language.types import BOOL, Type
from cmape.language.vocabulary import Attribute, Vocabulary


class Baseline(NamedTuple):
    """`of` is the attribute that is watched, and `value` reads it from an object."""

    of: Field
    value: Expression
    usual: Field
    spread: Field
    spec: BaselineSpec


class Update(NamedTuple):
    """`field` becomes `value` whenever one of `after` has changed."""

    field: Field
    value: Expression
    after: Sequence[Expression]


def baseline_attributes(baselines: Mapping[str, BaselineSpec], known: Sequence[Vocabulary]) -> Vocabulary:
    """What a baseline of `Type.x` adds to that type: `x_usual`, `x_spread` and `x_anomaly`."""
    types: dict[str, dict[str, Attribute]] = {}
    for path in baselines:
        owner, _, name = path.partition(".")
        if not name:
            raise InputError("a baseline is named as Type.attribute, such as Flow.rate", place_of(path))
        _require("type", owner, {type for each in known for type in each.types}, path)
        declared = {n for each in known for n in each.types.get(owner, ()) if not n.startswith("_")}
        _require(f"{owner} attribute", name, declared, path)
        score = f"(self.{name} - self.{name}_usual) / self.{name}_spread if self.{name}_spread > 0 else 0"
        added = {
            f"{name}_usual": Attribute("float", "derived", description=f"what {name} usually is at this time of day"),
            f"{name}_spread": Attribute("float", "derived", description="how far it usually is from that"),
            f"{name}_anomaly": Attribute(
                "float", "derived", description="by how many spreads it is above", formula=score
            ),
        }
        if taken := sorted(declared & added.keys()):
            raise InputError(f"this baseline needs the name {owner}.{taken[0]}, which is taken", place_of(path))
        types.setdefault(owner, {}).update(added)
    return Vocabulary(types)


def learned_fields(schema: Schema) -> list[Field]:
    """What the baselines write."""
    return [field for baseline in schema.baselines for field in (baseline.usual, baseline.spread)]


def _require(what: str, name: str, names: Collection[str], path: str) -> None:
    if name not in names:
        raise unknown(what, name, sorted(names), place_of(path))


def _own(schema: Schema, field: Field) -> Scope:
    return Scope(schema, {"self": Type("object", field.owner)})


def compile_baseline(schema: Schema, path: str, spec: BaselineSpec) -> Baseline:
    of = schema.path(path)
    if not of.type.numeric or of.type == BOOL:
        raise InputError(f"a baseline needs a number, but {of} is {of.type}", place_of(path))
    value = _own(schema, of).number(f"self.{of.name}")
    if any(read.path[-1].kind == "derived" and read.path[-1].name.endswith("_usual") for read in value.needs.reads):
        raise InputError(f"{of} is derived from a baseline, so it cannot have one", place_of(path))
    return Baseline(of, value, schema.path(f"{path}_usual"), schema.path(f"{path}_spread"), spec)


def compile_updates(schema: Schema) -> list[Update]:
    """In written order. No update can set off another, so each change of the facts leads to one round of them."""
    updates = []
    for field in schema.columns:
        if (text := field.declared.update) is None:
            continue
        scope = _own(schema, field)
        after = [scope.expression(each) for each in field.declared.after]
        for each in after:
            if each.needs.now or any(schema.columns[number].declared.update for number in each.needs.columns):
                raise InputError("`after` cannot depend on `now` or on an attribute with `update`", place_of(each.text))
        updates.append(Update(field, scope.expression(text, field.type), after))
    return updates
