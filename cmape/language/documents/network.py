"""The shape of the network in a Scenario."""

from typing import Annotated, Any

from pydantic import Field, PlainValidator

from cmape.errors import InputError
from cmape.language.documents.fields import Amount, Duration, Flag, Many, Rate, Spec, Whole, Word, number, one_of
from cmape.language.types import INT
from cmape.network.topology import HIGHEST_WEIGHT

MAX_GRAVITY_FLOWS = 1_000_000


class LinkSpec(Spec):
    name: Word | None = None
    between: list[Word]
    capacity: Rate | None = None
    delay: Duration = 0.001
    weight: Annotated[int, number(INT, 1, HIGHEST_WEIGHT)] | None = None
    risks: Many[Word] = Field(default_factory=list)


class TopologySpec(Spec):
    """One of `links`, `file` and `name`. `capacity` is for the links that state none.

    With `forwarding: igp`, flows have no paths of their own: routers forward them by the links' weights.
    """

    links: list[LinkSpec] | None = None
    file: Word | None = None
    name: Word | None = None
    capacity: Rate | None = None
    forwarding: Annotated[str, one_of("paths", "igp")] = "paths"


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
    max_delay: Duration | None = None
    pinned: Flag = False
    protect: Flag = False
    via: Many[Word] | None = None


class TrafficSpec(Spec):
    """A `file` of demands, or the largest `gravity` demands of a seeded matrix, which sum to `total`."""

    file: Word | None = None
    gravity: Annotated[int, number(INT, 1, MAX_GRAVITY_FLOWS)] | None = None
    total: Rate | None = None


def refuse_invented(flows: list[FlowSpec] | TrafficSpec) -> None:
    """For the backends of live networks."""
    if isinstance(flows, TrafficSpec) and flows.gravity:
        raise InputError("gravity traffic is invented; a live network needs its real flows", flows.place)


def _flows(node: Any) -> list[FlowSpec] | TrafficSpec:
    if isinstance(node, list):
        return [FlowSpec.model_validate(flow) for flow in node]
    return TrafficSpec.model_validate(node)


Flows = Annotated[list[FlowSpec] | TrafficSpec, PlainValidator(_flows)]
