"""What the stages hand to each other, and what apps, backends and learners implement.

Everything here names objects, never their ids, so it can be stored and outlives a restart.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypedDict

from cmape.language.schema import PlanView, StepView
from cmape.language.writes import Write

if TYPE_CHECKING:
    from cmape.language.documents.scenario import ScenarioSpec
    from cmape.language.domain import Domain
    from cmape.language.facts import Delta, Facts
    from cmape.language.objects import Objects
    from cmape.language.policy import Intent
    from cmape.language.vocabulary import Vocabulary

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
    gave_way: bool  # to an intent of higher priority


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
    def steps_done(self) -> list[Step]:
        """Of a change that has no wave in flight."""
        missed = set(self.progress.get("missed", ()))
        return [step for i, step in enumerate(self.plan.steps[: self.progress.get("next", 0)]) if i not in missed]

    @property
    def attempted(self) -> bool:
        """Whether it ran, and was left to succeed or fail on its own."""
        return bool(self.waves or "began" in self.progress) and not (self.progress.keys() & {"overruled", "gave_way"})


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


class Option(NamedTuple):
    """A choice open to a learner, with the reward that the twin predicts for it (0 where nothing is predicted)."""

    choice: str
    predicted: float


class Experience(NamedTuple):
    """What a decision earned. The next observation and options are given only when the intent sets a discount.

    A `simulated` one comes from the planner's model. It moves the values as a real one does, but is no evidence: it
    adds nothing to `Estimate.tries`, and is not stored.
    """

    id: int
    at: float
    intent: str
    change: int | None
    observation: Sequence[Any]
    option: Option
    reward: float
    next_observation: Sequence[Any] | None = None
    next_options: Sequence[Option] = ()
    simulated: bool = False


class Estimate(NamedTuple):
    """A learner's value for an option, how many rewards it rests on, and its standard error."""

    value: float
    tries: int
    error: float


class Learner(Protocol):
    """Values choices. It is built as `Learner(**options)` and raises `InputError` for options that it cannot take.

    Building one must be quick. If it has a method `warm()`, that is called before the loop starts, to load libraries.
    """

    discount: float

    def estimate(self, observation: Sequence[Any], options: Sequence[Option]) -> list[Estimate]:
        """One estimate for each option. With no experience, an option is worth what was predicted."""

    def learn(self, experience: Experience) -> None:
        """Takes in one reward. The same experience in the same order gives the same learner."""

    def dump(self) -> bytes:
        """Everything learned, in a form that `load` reads in every later release."""

    def load(self, data: bytes) -> None:
        """Goes on from a dump, or raises `InputError` if it cannot be read."""


class Observation(NamedTuple):
    """Writes that were true of the network at a time. An attribute keeps its latest, whatever order they come in."""

    at: float
    writes: Sequence[Write]


class Outcome(NamedTuple):
    """How an order ended.

    It is `done` only once its writes of desired state were read back from the network, and `failed` only if it is
    certain that nothing of it is left there. Anything else is `unknown`.
    """

    order: str
    result: Result
    error: str = ""


class Report(NamedTuple):
    """News from a backend. Everything that happened up to `as_of` has now been reported.

    What an order did to observed attributes comes no later than an `as_of` at or after its outcome; its writes of
    desired state are never reported back. An object that the backend no longer hears from is reported by a write
    to its `last_seen`.
    `memory` holds the keys of the backend's own state that changed, to be stored with these facts (None deletes one).
    `drifted` says that `drift` has something new, which is to be reconciled now.
    """

    as_of: float
    observations: Sequence[Observation] = ()
    outcomes: Sequence[Outcome] = ()
    memory: Mapping[str, Any] = {}
    drifted: bool = False


class Start(NamedTuple):
    """What a backend is given. `facts` are to be read only; `edits` is how the files changed them at this start.

    Any thread may call `wake` to have `poll` called soon. In `shadow` mode, nothing may change the network.
    """

    now: float
    seed: int
    domain: Domain
    apps: Sequence[App]
    facts: Facts
    edits: Sequence[Write]
    memory: Mapping[str, Any]
    wake: Callable[[], None] = lambda: None
    shadow: bool = False


class Backend(Protocol):
    """The only code that touches a network. All calls come from the loop's thread, and none may wait.

    Its entry point is called as `create(options, seed)`, with the other keys of a Config's `backend` as YAML nodes.
    """

    @property
    def simulated(self) -> bool:
        """Whether nothing real can come to harm."""

    @property
    def uses(self) -> Sequence[str]:
        """The apps whose types it needs."""

    def declare(self, domain: Domain, apps: Sequence[App], facts: Facts, objects: Objects) -> None:
        """Adds to new facts its own objects and the Config's, which may name each other, and checks its options."""

    def attach(self, start: Start) -> None:
        """Begins to serve a loop, at a start or a reload."""

    def poll(self, now: float) -> Report:
        """What happened since the last call."""

    def due(self) -> float:
        """When `poll` will next have news; infinity if that is not known."""

    def apply(self, orders: Sequence[Order], now: float) -> None:
        """Starts orders that are already journaled. Their outcomes come through `poll`."""

    def follow(self, writes: Sequence[Write]) -> None:
        """Learns of stored edits that need no step, such as a new request."""

    def recall(self, order: str) -> Result | None:
        """How an order from before a restart ended, or None if it is certain that it never ran."""

    def drift(self, facts: Facts) -> list[Write]:
        """The writes that would bring our own state in the network back to what the facts desire."""

    def close(self) -> None:
        """Lets go of sockets and threads, and leaves the network as it is. `attach` may follow."""


class Model(Protocol):
    """An app's physics, for the simulated network and the twin alike."""

    @property
    def outputs(self) -> Sequence[str]:
        """The observed attributes that `settle` writes, as `Type.attribute`."""

    def settle(self, facts: Facts) -> float | None:
        """Writes what would be measured on a network in this state.

        Physics that moves on by itself gives the time, after `facts.now`, at which it is to settle again.
        """


class Clerk(Protocol):
    """Keeps an app's own records, which are stored in one transaction with the facts that they follow from.

    It is built at each start as `clerk(facts, ledger, memory, working_on)`, from the stored memory and
    `Executor.working_on`. All that it knows must be in the facts or the memory.
    """

    def notice(self, delta: Delta) -> None:
        """Hears of every write."""

    def settle(self, now: float) -> None:
        """Brings its records up to date at the end of a cycle. It may write desired state, as an operator does."""

    def due(self) -> float:
        """When it next needs a cycle."""


class Gauge(NamedTuple):
    """A metric that an app reads from the facts: `read` gives a value for each of a bounded set of label values."""

    name: str
    help: str
    labels: Sequence[str]
    read: Callable[[Facts], Mapping[tuple[str, ...], float]]


@dataclass(frozen=True)
class App:
    """One use case. Importing it must stay cheap: kernels are imported where they are first called.

    `populate(scenario, facts, seed)` creates, without kernels, what a Scenario implies beyond its
    `objects`. `prepare(facts, writes)` gives those that the writes created their starting state. `warm` loads the
    kernels. `tidy` deletes objects that are long finished. `check` raises `InputError` for declared objects that can
    never work.
    """

    name: str
    description: str
    vocabulary: Vocabulary
    uses: Sequence[str] = ()
    model: Model | None = None
    populate: Callable[[ScenarioSpec, Facts, int], None] | None = None
    prepare: Callable[[Facts, Sequence[Write]], None] | None = None
    warm: Callable[[], None] | None = None
    tidy: Callable[[Facts], None] | None = None
    check: Callable[[Facts], None] | None = None
    gauges: Sequence[Gauge] = ()
    clerk: Callable[..., Clerk] | None = None
