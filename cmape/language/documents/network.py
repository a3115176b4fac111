"""The shape of the network in a Scenario."""

from typing import Annotated

from pydantic import Field

from cmape.language.documents.fields import (
    Amount,
    Duration,
    Rate,
    Spec,
    Whole,
    Word,
    one_of,
)


class LinkSpec(Spec):
    name: Word | None = None
    between: list[Word]
    capacity: Rate | None = None
    delay: Duration = 0.001


class TopologySpec(Spec):
    """One of `links`, `file` and `name`. `capacity` is for the links that state none."""

    links: list[LinkSpec] | None = None
    file: Word | None = None
    name: Word | None = None
    capacity: Rate | None = None


class NodeSpec(Spec):
    name: Word
    tier: Annotated[str, one_of("core", "edge")] | None = None
    cpu: Amount | None = None


class FlowSpec(Spec):
    name: Word | None = None
    source: Word = Field(alias="from")
    target: Word = Field(alias="to")
    rate: Rate
    priority: Whole = 0
    via: list[Word] | None = None


Flows = list[FlowSpec]
