"""The shape of an Intent and of a Guard."""

from typing import Annotated, Any, Literal

from pydantic import Field

from cmape.language.documents.fields import (
    Count,
    Duration,
    Expression,
    Flag,
    Many,
    Period,
    Share,
    Spec,
    Whole,
    Word,
    one_of,
)
from cmape.language.documents.runbooks import PreferenceSpec

Mode = Literal["shadow", "approve", "auto"]
ModeName = Annotated[Mode, one_of("shadow", "approve", "auto")]
STRATEGY_NAMES = ("plan", "learn", "1P2L", "1L2P", "IXLP")
DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class DuringSpec(Spec):
    """Times of day, or two dates with times."""

    start: Word = Field("00:00", alias="from")
    end: Word = Field("24:00", alias="to")
    zone: Word = "UTC"
    days: Many[Annotated[str, one_of(*DAYS)]] = Field(default_factory=lambda: list(DAYS))


class LearnSpec(Spec):
    agent: Word = "q-learning"
    options: dict[Word, Any] = Field(default_factory=dict)
    observe: Many[Expression] = Field(default_factory=list)
    reward: Expression
    after: Duration = 0.0
    explore: Share = 0.1
    simulate: Annotated[Whole, Field(ge=0, le=1000)] = 8


class TogetherSpec(Spec):
    """When at least `least` objects are ready, `action` is run for each row of `table`, in one change."""

    table: Expression
    action: Word
    least: Count = 8


class IntentSpec(Spec):
    each: dict[Word, Word] = Field(default_factory=dict, alias="for")
    where: Expression | None = None
    ensure: Expression
    hold: Duration = 0.0
    clear: Expression | None = None
    by: Word
    python: Many[Word] = Field(default_factory=list)
    together: TogetherSpec | None = None
    independent: Flag = False
    order_by: Many[Expression] = Field(default_factory=list)
    prefer: Many[PreferenceSpec] = Field(default_factory=list)
    minimize: Expression | None = None
    attempts: Count | None = None
    repairs: Annotated[Whole, Field(ge=0, le=100)] = 0
    otherwise: Word | None = None
    priority: Whole = 0
    mode: ModeName | None = None
    during: DuringSpec | None = None
    strategy: Annotated[str, one_of(*STRATEGY_NAMES)] = "plan"
    learn: LearnSpec | None = None


class LimitSpec(Spec):
    """Changes, or objects written, within the last `per`. With no `per`, in one change."""

    changes: Annotated[Whole, Field(ge=0)] | None = None
    objects: Annotated[Whole, Field(ge=0)] | None = None
    per: Period | None = None


class GuardSpec(Spec):
    intents: Many[Word] = Field(default_factory=list)
    during: DuringSpec | None = None
    each: dict[Word, Word] = Field(default_factory=dict, alias="for")
    where: Expression | None = None
    never: Expression | None = None
    protect: Expression | None = None
    freeze: Expression | None = None
    at_most: LimitSpec | None = None
    approve_when: Expression | None = None
    pause_when: Expression | None = None
