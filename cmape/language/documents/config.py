"""The shape of a Config."""

from typing import Any

from pydantic import Field

from cmape.language.documents.fields import Count, Many, Objects, Period, Spec, Whole, Word
from cmape.language.documents.policies import ModeName


class BreakerSpec(Spec):
    """The loop pauses when one intent's changes fail this often in a row, within this time."""

    failures: Count = 20
    within: Period = 300.0


class ConfigSpec(Spec):
    mode: ModeName | None = None
    # `type` names the backend, which reads the other keys itself.
    backend: dict[Word, Any] = Field(default_factory=dict)
    database: Word | None = None
    listen: Word | None = None
    objects: Objects = Field(default_factory=dict)
    domains: Many[Word] | None = None
    policies: Many[Word] | None = None
    seed: Whole = 0
    stale_after: Period = 60.0
    approve_within: Period = 900.0
    reconcile_every: Period = 60.0
    retention: Period = 7 * 86400.0
    breaker: BreakerSpec = Field(default_factory=BreakerSpec.model_construct)
