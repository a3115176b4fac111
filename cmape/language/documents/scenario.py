"""The shape of a Scenario."""

from pydantic import Field

from cmape.language.documents.fields import (
    Duration,
    Expression,
    Flag,
    Many,
    Objects,
    Period,
    Share,
    Spec,
    Word,
)
from cmape.language.documents.network import Flows, NodeSpec, TopologySpec


class EventSpec(Spec):
    at: Duration | None = None
    every: Period | None = None
    random: Flag = False
    set: dict[Word, Expression] = Field(default_factory=dict)


class HiddenSpec(Spec):
    action: Word
    when: Expression | None = None
    chance: Share = 1.0


class ScenarioSpec(Spec):
    duration: Duration | None = None
    topology: TopologySpec | None = None
    nodes: list[NodeSpec] = Field(default_factory=list)
    flows: Flows = Field(default_factory=list)
    objects: Objects = Field(default_factory=dict)
    events: Many[EventSpec] = Field(default_factory=list)
    hidden: Many[HiddenSpec] = Field(default_factory=list)
