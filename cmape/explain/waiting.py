"""What a violation waits for."""

import math
import re
from typing import NamedTuple

from cmape.contracts import Violation
from cmape.loop import Loop

# The kinds of what the analyzer, the planner and the executor have last said of a violation.
_KINDS = {
    "its facts are stale": "stale",
    "gave up": "gave up",
    "outside the intent's hours": "hours",
    "held back": "held back",
    "no plan": "no plan",
    "a plan is being searched for": "searching",
    r"change \d+ is working on": "blocked",
    "another change should": "blocked",
    r"the facts about .* are stale": "stale",
    r"(it touches \d+ objects, and )?the guard ": "guard",
    r"change \d+ |the learner chose": "backing off",
}
# Only a person ends these.
FOR_A_PERSON = ("approval", "paused", "stopped", "shadow")


class Waiting(NamedTuple):
    """`until` is when it is looked at again though nothing changes, and `change` the one that it has."""

    kind: str
    why: str
    until: float | None = None
    change: int | None = None


def waiting(loop: Loop, violation: Violation) -> Waiting:
    name, executor = violation.intent.name, loop.executor
    tracker = loop.analyzer.trackers[name]
    if loop.blind:
        return Waiting("silent", "the backend is silent")
    if change := tracker.changes.get(violation.subject):
        if change.status == "proposed":
            return Waiting("approval", f"change {change.id} waits for approval", None, change.id)
        return Waiting("under way", violation.why or f"change {change.id} is under way", None, change.id)
    if executor.brakes.paused:
        return Waiting("paused", "the loop is paused")
    if name in executor.brakes.stopped:
        return Waiting("stopped", f"the intent {name} is stopped")
    if executor.mode_of(name) == "shadow":
        return Waiting("shadow", "in shadow mode, changes are only recorded")
    if loop.facts.now < (until := violation.since + violation.intent.spec.hold):
        return Waiting("hold", "it may pass by itself", until)
    if not violation.why or violation.binding in tracker.ready:
        return Waiting("its turn", violation.why or "its turn")
    kind = next((kind for pattern, kind in _KINDS.items() if re.match(pattern, violation.why)), "refused")
    until = tracker.agenda.time_of(violation.binding)
    return Waiting(kind, violation.why, until if math.isfinite(until) else None)
