"""The shape of a Domain and of a Problem."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cmape.errors import InputError
from cmape.language.documents.fields import (
    MAY_BE_EMPTY,
    Amount,
    Count,
    Duration,
    Expression,
    Flag,
    Many,
    Objects,
    Period,
    Reader,
    Share,
    Spec,
    Word,
    number,
    one_of,
)
from cmape.language.documents.text import Items, Text, place_of
from cmape.language.types import DURATION, FLOAT, INT


class AttributeSpec(Spec):
    type: Word
    default: Any = None
    kind: Annotated[Literal["observed", "desired"], one_of("observed", "desired")] = "observed"
    derived: Expression | None = None
    update: Expression | None = None
    after: Many[Expression] = Field(default_factory=list)
    description: str = ""

    @model_validator(mode="after")
    def _one_writer(self) -> Self:
        if (self.update is None) == bool(self.after):
            raise InputError("`update` and `after` go together: the new value, and what must change first", self.place)
        if self.update is not None and (self.derived is not None or self.kind == "desired"):
            raise InputError("an attribute with `update` is neither `derived` nor desired", self.place)
        return self


class BaselineSpec(Spec):
    period: Annotated[float, number(DURATION, 10, 366 * 86_400)] = 86_400.0
    slots: Annotated[int, number(INT, 1, 1000)] = 48
    warm_up: Period = 600.0
    threshold: Annotated[float, number(FLOAT, 0, above=True)] = 4.0
    tolerance: Share = 0.1
    least: Annotated[float, number(FLOAT, 0, 1e100)] = 0.0
    accept_after: Count = 3


def _attribute(node: Any) -> Any:
    """Spells out the short form, `bool = true`."""
    if not isinstance(node, Text):
        return AttributeSpec.model_validate(node)
    type, equals, default = (part.strip() for part in node.partition("="))
    if not equals:
        return AttributeSpec.model_construct(type=node, place=node.place)
    value: Any = _unquoted(node, default)
    if default[:1] == "[" and default[-1:] == "]":
        value = Items(_unquoted(node, item.strip()) for item in default[1:-1].split(",") if item.strip())
        value.place, value.source = node.place, node.source
    return AttributeSpec.model_construct(type=node.part(type), default=value, place=node.place)


def _unquoted(node: Text, value: str) -> Text:
    quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    text = node.part(value[1:-1] if quoted else value)
    text.style = value[0] if quoted else ""
    return text


_Attribute = Annotated[AttributeSpec, Reader(_attribute, takes=str | AttributeSpec)]


class CreateSpec(Spec):
    type: Word
    name: Expression


class ActionSpec(Spec):
    description: str = ""
    params: dict[Word, Word] = Field(default_factory=dict)
    when: Expression | None = None
    create: dict[Word, CreateSpec] = Field(default_factory=dict)
    set: dict[Word, Expression] = Field(default_factory=dict)
    delete: Many[Expression] = Field(default_factory=list)
    cost: Expression = "1"
    undo: Word | None = None
    timeout: Period = 30.0
    repeatable: Flag | None = None


def _step(node: Any) -> Any:
    if isinstance(node, dict):
        if "wait" not in node and "for" not in node:
            raise InputError("a step is a call such as `move(flow)`, or a mapping with `for` or `wait`", place_of(node))
        return (WaitSpec if "wait" in node else ForSpec).model_validate(node)
    if not isinstance(node, str) or not node:
        raise InputError("a step is a call such as `move(flow)`", place_of(node))
    return node


Steps = Many[Annotated[Any, Reader(_step, takes=lambda: str | ForSpec | WaitSpec)]]


class ForSpec(Spec):
    each: dict[Word, Expression] = Field(alias="for")
    where: Expression | None = None
    order_by: Many[Expression] = Field(default_factory=list)
    do: Steps


class WaitSpec(Spec):
    wait: Expression
    within: Period
    hold: Duration = 0.0
    otherwise: Steps | None = Field(None, alias="else")


class MethodSpec(Spec):
    description: str = ""
    when: Expression | None = None
    choose: dict[Word, Expression] = Field(default_factory=dict)
    where: Expression | None = None
    order_by: Many[Expression] = Field(default_factory=list)
    features: Many[Expression] | None = None
    do: Steps = Field(default_factory=list)


class TaskSpec(Spec):
    description: str = ""
    params: dict[Word, Word] = Field(default_factory=dict)
    goal: Expression | None = None
    methods: dict[Word, Annotated[MethodSpec, MAY_BE_EMPTY]]


class DomainSpec(Spec):
    uses: Many[Word] = Field(default_factory=list)
    types: dict[Word, Annotated[dict[Word, _Attribute], MAY_BE_EMPTY]] = Field(default_factory=dict)
    baselines: dict[Word, Annotated[BaselineSpec, MAY_BE_EMPTY]] = Field(default_factory=dict)
    gauges: dict[Word, Expression] = Field(default_factory=dict)
    objects: Objects = Field(default_factory=dict)
    actions: dict[Word, Annotated[ActionSpec, MAY_BE_EMPTY]] = Field(default_factory=dict)
    tasks: dict[Word, TaskSpec] = Field(default_factory=dict)


class PreferenceSpec(Spec):
    that: Expression
    weight: Amount = 1.0


class ExpectSpec(Spec):
    """The steps of the plan that an intent would choose or, with `first`, of the first in written order.

    With `method`, only the plans that use it for the first task count.
    """

    steps: Many[Word] | None = None
    score: Annotated[float, number(FLOAT)] | None = None
    first: Flag = False
    method: Word | None = None


def _expectation(node: Any) -> ExpectSpec | Text:
    """Spells out the short form, a list of steps. The word `none` stays as it is."""
    if isinstance(node, Text) and node.lower() == "none":
        return node
    spec = ExpectSpec.model_validate(node if isinstance(node, dict) else {"steps": node})
    return spec.model_copy(update={"place": place_of(node)})


class ProblemSpec(Spec):
    now: Annotated[float, number(FLOAT)] = 0.0
    objects: Objects = Field(default_factory=dict)
    tasks: Steps
    prefer: Many[PreferenceSpec] = Field(default_factory=list)
    minimize: Expression | None = None
    expect: Annotated[ExpectSpec | str | None, Reader(_expectation, takes=Many[Word] | ExpectSpec)] = None
