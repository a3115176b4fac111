"""The shape of a Scenario."""

import math
from typing import Annotated, Any

from pydantic import Field

from cmape.errors import InputError, unknown
from cmape.language.documents.fields import (
    ByKey,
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
)
from cmape.language.documents.network import Flows, NodeSpec, TopologySpec
from cmape.language.documents.text import place_of
from cmape.language.types import FLOAT, INT


class WindowSpec(Spec):
    """Something that happens by chance, between two scenario times."""

    start: Duration = Field(0.0, alias="from")
    until: Duration = math.inf
    chance: Share = 1.0

    def covers(self, time: float) -> bool:
        return self.start <= time < self.until


class EventSpec(WindowSpec):
    at: Duration | None = None
    every: Period | None = None
    random: Flag = False
    link: Word | None = None
    node: Word | None = None
    flow: Word | None = None
    choose: dict[Word, Expression] = Field(default_factory=dict)
    each: dict[Word, Expression] = Field(default_factory=dict, alias="for")
    where: Expression | None = None
    create: dict[Word, Word] = Field(default_factory=dict)
    set: dict[Word, Expression] = Field(default_factory=dict)
    delete: Many[Expression] = Field(default_factory=list)
    lasting: Expression | None = None


class HiddenSpec(WindowSpec):
    action: Word
    when: Expression | None = None
    set: dict[Word, Expression]
    delay: Expression | None = None
    lasting: Expression | None = None


class DailySpec(Spec):
    """`peak` is a time of day, which a shorter `period` compresses with the rest of the day."""

    swing: Annotated[float, number(FLOAT, 0, 0.99)]
    period: Period = 86_400.0
    peak: Duration = 20 * 3600.0
    steps: Count = 96
    where: Expression | None = None


class StepFaultSpec(WindowSpec):
    kind: Word
    action: Many[Word] = Field(default_factory=list)
    delay: Expression | None = None


class ObservationFaultSpec(WindowSpec):
    kind: Word
    delay: Expression | None = None


class EventFaultSpec(EventSpec):
    kind: Word


class SilenceSpec(Spec):
    kind: Word
    start: Duration = Field(0.0, alias="from")
    until: Duration = math.inf


class CountersSpec(WindowSpec):
    """The window and the chance are those of a reset, for each counter and reading."""

    kind: Word
    attribute: Word = "Flow.rate"
    every: Period = 10.0
    bits: Annotated[int, number(INT, 8, 64)] = 64
    chance: Share = 0.0


class UnobservedSpec(Spec):
    kind: Word
    attribute: Word


FAULTS: dict[str, type[Spec]] = {
    **dict.fromkeys(("refused-step", "slow-step", "unanswered-step", "lost-step", "partial-step"), StepFaultSpec),
    **dict.fromkeys(("lost-observation", "late-observation", "reordered-observation"), ObservationFaultSpec),
    **dict.fromkeys(("silent-object", "tampering"), EventFaultSpec),
    "silent-backend": SilenceSpec,
    "counters": CountersSpec,
    "unobserved": UnobservedSpec,
}


def _fault(node: Any) -> Spec:
    kind = node.get("kind") if isinstance(node, dict) else None
    if not isinstance(kind, str):
        raise InputError(f"a fault is a mapping with a `kind`: one of {', '.join(FAULTS)}", place_of(node))
    if kind not in FAULTS:
        raise unknown("fault", kind, FAULTS, place_of(kind))
    return FAULTS[kind].model_validate(node)


class ScenarioSpec(Spec):
    uses: Many[Word] | None = None
    duration: Duration | None = None
    topology: TopologySpec | None = None
    nodes: list[NodeSpec] = Field(default_factory=list)
    flows: Flows = Field(default_factory=list)
    objects: Objects = Field(default_factory=dict)
    daily: DailySpec | None = None
    events: Many[EventSpec] = Field(default_factory=list)
    hidden: Many[HiddenSpec] = Field(default_factory=list)
    faults: Many[Annotated[Spec, Reader(_fault, takes=ByKey("kind", FAULTS))]] = Field(default_factory=list)
    full_poll_every: Period = 30.0

    @property
    def apps(self) -> list[str]:
        """Those whose types its keys need."""
        return ["routing"] if self.model_fields_set & {"topology", "nodes", "flows"} else []
