"""Plans, and the changes that carry them out."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypedDict

from cmape.language.schema import PlanView, StepView
from cmape.language.writes import Write

Status = Literal["proposed", "approved", "running", "done", "undone", "refused", "failed", "shadowed", "expired"]
OPEN: tuple[Status, ...] = ("proposed", "approved", "running")
Result = Literal["done", "failed", "unknown"]


class Step(NamedTuple):
    """An action with its arguments, or a `wait`: then `site` is its key in the domain and `args` its variables."""

    action: str
    args: Sequence[Any]
    site: str | None = None


class Branch(NamedTuple):
    """One line of a decomposition tree, in preorder. `method` is None for a step, and "" for a goal already met."""

    depth: int
    name: str
    args: Sequence[Any]
    method: str | None


@dataclass(frozen=True, slots=True)
class Plan:
    """A decomposition tree and its steps. `choice` names its methods and their features, as a learner knows it."""

    steps: Sequence[Step]
    tree: Sequence[Branch] = ()
    cost: float = 0.0
    score: float = 0.0
    choice: str = ""

    @property
    def actions(self) -> list[Step]:
        """The steps that are not waits."""
        return [step for step in self.steps if step.site is None]

    @property
    def fingerprint(self) -> str:
        """The same for plans with the same actions."""
        return hashlib.blake2b(
            repr([(s.action, list(s.args)) for s in self.actions]).encode(), digest_size=8
        ).hexdigest()

    @property
    def view(self) -> PlanView:
        """The value of `plan` in expressions."""
        return PlanView(self.cost, tuple([StepView(step.action) for step in self.actions]))


@dataclass(slots=True)
class Order:
    """A step as it is journaled and given to the backend. Its `id` is never used twice.

    The action `restore_state` is the executor's own: it only asks for its `writes` of desired state.
    """

    id: str
    action: str
    args: Sequence[Any]
    writes: Sequence[Write]
    inverse: Sequence[Write] = ()
    undo: Step | None = None
    repeatable: bool = True
    result: Result | None = None
    error: str = ""


def objects_written(orders: Iterable[Order]) -> set[tuple[str, str]]:
    """The type and name of each object that some orders write."""
    return {(write.type, write.name) for order in orders for write in order.writes}


@dataclass(slots=True)
class Wave:
    """Orders that may land in any order. `undoes` is the number of the wave that this one takes back."""

    number: int
    at: float
    deadline: float
    orders: list[Order]
    undoes: int | None = None


class Progress(TypedDict, total=False):
    """The executor's place in a change, as JSON."""

    began: float
    touched: int  # how many objects, for the guards' rates
    next: int  # the step to run
    paid: float  # the cost of the steps before it
    olds: dict[str, Any]  # for each wait, by its position, the values of old(...)
    held: list[Any]  # room that it keeps
    owned: list[Any]  # objects whose desired state it writes
    flying: list[Any]  # what its last wave touches, until that has landed
    predicts: bool  # that wave acts on observed attributes
    fresh: float  # so the facts must reach this time before it goes on
    waiting: float  # since when it is in a wait
    holding: float  # since when that wait's condition holds
    detour: str  # why a wait's else is run
    fingerprint: str  # of the plan as it was before that
    stalled: bool  # that else, or a repair, is still to be planned
    floor: int  # the waves before this one stay
    undoing: str  # why it is on its way back
    undone: int  # the earliest wave that was taken back
    tries: int  # of the last undo, which failed
    overruled: bool  # a person rejected or undid it
    left: list[int]  # its steps stand alone, and these are still to run
    partly: int  # the wave whose failed steps are on their way back, while the others stay
    repairing: str  # why the rest of its plan is to be planned again
    missed: list[int]  # the steps that have just failed
    failed: list[Any]  # all steps that have, which a repair must do without
    mended: int  # in the waves before this one, the steps that were not done have been taken back
    repairs: list[str]  # why it was repaired, each time
    gave_way: bool  # to an intent of higher priority, a pause or a freeze


@dataclass(slots=True)
class Change:
    """A plan on its way through the journal.

    `subject` names the objects that broke the intent, and `by` whoever asked for or approved the change.
    `decision` holds the strategy and the plans that it weighed, as JSON.
    """

    id: int
    at: float
    intent: str
    subject: Sequence[str]
    status: Status
    plan: Plan
    reason: str = ""
    by: str = ""
    ended: float | None = None
    decision: dict[str, Any] = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)
    waves: list[Wave] = field(default_factory=list)

    @property
    def together(self) -> bool:
        """Whether it serves many violations at once. Then `subject` has the one object of each."""
        return bool(self.decision.get("together"))

    @property
    def subjects(self) -> list[tuple[str, ...]]:
        """The subject of each violation that it is for."""
        return [(name,) for name in self.subject] if self.together else [tuple(self.subject)]

    @property
    def forward_orders(self) -> Iterator[Order]:
        """Its orders so far, without those that take a wave back."""
        return (order for wave in self.waves if wave.undoes is None for order in wave.orders)

    @property
    def steps_done(self) -> list[Step]:
        """Of a change that has no wave in flight."""
        missed = set(self.progress.get("missed", ()))
        return [step for i, step in enumerate(self.plan.steps[: self.progress.get("next", 0)]) if i not in missed]

    @property
    def attempted(self) -> bool:
        """Whether it ran, and was left to succeed or fail on its own."""
        return bool(self.waves or "began" in self.progress) and not (self.progress.keys() & {"overruled", "gave_way"})
