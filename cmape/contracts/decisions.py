"""What analyze, plan and execute tell each other about a broken intent."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cmape.contracts.changes import Plan

if TYPE_CHECKING:
    from cmape.language.policy import Intent


@dataclass(eq=False, slots=True)
class Violation:
    """An intent that is broken for some objects, and what has been tried.

    `tried` holds the fingerprints of plans that failed, oldest first, and `gave_up` says that `otherwise` has run.
    `recorded` is the last refusal or shadowed plan that went into the history, and `why` says what it waits for.
    `quiet_since` is since when it has had no plan on the same facts, and `contested` an object that it queues for.
    `told` says that the log knows it has no plan.
    """

    intent: Intent
    binding: tuple[int, ...]
    subject: tuple[str, ...]
    since: float
    attempts: int = 0
    tried: list[str] = field(default_factory=list)
    gave_up: bool = False
    recorded: str = ""
    why: str = ""
    not_before: float = 0.0
    quiet_since: float = math.inf
    contested: tuple[str, str] | None = None
    told: bool = False
    failures: int = 0
    setbacks: int = 0
    searches: dict[Any, Any] = field(default_factory=dict)


class Candidate(NamedTuple):
    """A plan that is offered for a violation. `decision` becomes its change's."""

    plan: Plan
    decision: dict[str, Any]


def choice_of(plan: Plan, decision: Mapping[str, Any]) -> str:
    """What a learner knew a plan as; failing that its first task and method, or its first action."""
    if "learning" in decision:
        return str(decision["learning"]["option"][0])
    if plan.tree and plan.tree[0].method:
        return f"{plan.tree[0].name}.{plan.tree[0].method}"
    return plan.steps[0].action if plan.steps else ""


class Setback(NamedTuple):
    """Why no change began, and when to try again.

    That is when the `facts` that planning reads have changed; `later`, or at `until` if that is given; when the change
    `blocker` has moved on (`blocked`); or, for a `wasted` turn, as after a failed attempt. A wait for facts lasts at
    least `rest` seconds for each violation of the intent, which bounds the time that goes into fruitless searches.
    """

    kind: Literal["facts", "later", "blocked", "wasted"]
    reason: str
    until: float | None = None
    rest: float = math.inf
    blocker: int = 0
