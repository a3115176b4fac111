"""Actions, tasks and methods as the planner and the executor use them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from cmape.errors import Place
from cmape.language.codec import encoder
from cmape.language.reads import Needs
from cmape.language.types import Type

if TYPE_CHECKING:
    from cmape.language.expressions.code import Expression

# The name of a `wait` among the steps of a plan.
WAIT = "wait"
# A search with fewer seconds than this left is one that holds up the loop.
_AT_LEISURE = 2.0
# The values of the variables in scope, in order.
Variables = tuple[Any, ...]
# Gives the JSON for the arguments of a call, from the facts and their values.
Encoder = Callable[..., list[Any]]


class State(Protocol):
    """What the planner needs of the facts, or of an HDDL problem's atoms. Each entry of the log is a new object."""

    log: list[Any]
    deadline: float

    def mark(self) -> int: ...

    def rollback(self, mark: int) -> None: ...


class OutOfTime(Exception):
    """The deadline of the running search passed inside an expression."""


def require_leisure(state: State) -> None:
    """For a long kernel, which cannot be interrupted: a search short of time gives up, and goes to the worker."""
    if state.deadline - time.monotonic() < _AT_LEISURE:
        raise OutOfTime


class Unmet(NamedTuple):
    """A condition that is false, where it is written, and the values in it as JSON, with their types if known."""

    condition: str
    place: Place | None
    values: Mapping[str, Any]
    types: Mapping[str, Type] = {}


# From the facts and some arguments, what keeps a step or a method from being used, if anything does.
Diagnosis = Callable[[Any, Variables], Unmet | None]
# From the facts and some arguments, the first binding that `bind` would give, or None. It is quicker than a generator.
FirstBinding = Callable[[Any, Variables], Variables | None]


def _nothing_unmet(facts: Any, args: Variables) -> None:
    return None


@dataclass(frozen=True, slots=True)
class Effect:
    """`run(facts, variables)` writes under the undo log and gives the cost, or None where it does not apply.

    After None or an error the caller rolls back. `predicts` says whether it sets an observed attribute, and
    `only_desires` whether it writes something, and only desired state.
    """

    run: Callable[[Any, Variables], float | None]
    needs: Needs
    olds: Sequence[Expression]
    predicts: bool
    only_desires: bool
    least_cost: float

    def apply(self, facts: State, *variables: Any) -> float | None:
        return self.run(facts, variables)


@dataclass(eq=False, slots=True)
class Action:
    name: str
    params: Mapping[str, Type]
    description: str
    timeout: float
    effect: Effect = field(init=False)
    repeatable: bool = False
    undo: Call | None = None
    unmet: Diagnosis = _nothing_unmet
    encode: Encoder = field(init=False)

    def __post_init__(self) -> None:
        self.encode = encoder(self.params.values())


@dataclass(eq=False, slots=True)
class Task:
    """`recursive` says whether it can reach itself, and `unmet` is about its goal."""

    name: str
    params: Mapping[str, Type]
    description: str
    place: Place | None
    goal: Expression | None = None
    methods: list[Method] = field(default_factory=list)
    unmet: Diagnosis = _nothing_unmet
    recursive: bool = False
    least_cost: float = 0.0
    encode: Encoder = field(init=False)

    def __post_init__(self) -> None:
        self.encode = encoder(self.params.values())


@dataclass(eq=False, slots=True)
class Method:
    """`bind(facts, *arguments)` gives the variables for each way to use it. No plan by it costs under `least_cost`.

    Unless it `chooses`, there is at most one way.
    """

    name: str
    task: Task
    description: str
    bind: Callable[..., Iterable[Variables]]
    features: Sequence[Expression]
    first: Instruction | None
    needs: Needs
    bind_one: FirstBinding | None = None
    chooses: bool = True
    unmet: Diagnosis = _nothing_unmet
    least_cost: float = 0.0


@dataclass(eq=False, slots=True)
class Call:
    """`arguments(facts, *variables)` is read when the call is reached.

    Where the arguments are plain variables, `pick(variables)` is a quicker way to the same.
    """

    target: Action | Task
    arguments: Callable[..., Variables]
    needs: Needs
    pick: Callable[[Variables], Variables] | None = None
    next: Instruction | None = None


@dataclass(eq=False, slots=True)
class Loop:
    bind: Callable[..., Iterable[Variables]]
    first: Instruction | None
    needs: Needs
    next: Instruction | None = None


@dataclass(eq=False, slots=True)
class Choose:
    """Binds the variables of the steps after it, as a method does, but is no line of the tree."""

    bind: Callable[..., Iterable[Variables]]
    bind_one: FirstBinding | None = None
    chooses: bool = True
    unmet: Diagnosis = _nothing_unmet
    needs: Needs = field(default_factory=Needs)
    least_cost: float = 0.0
    next: Instruction | None = None

    @property
    def first(self) -> Instruction | None:
        return self.next


@dataclass(eq=False, slots=True)
class Wait:
    """`site` names it in the journal, and `params` are the variables in scope. `otherwise` is None with no `else`."""

    site: str
    params: Mapping[str, Type]
    condition: Expression
    assume: Callable[..., None]
    within: float
    hold: float
    otherwise: Body | None
    next: Instruction | None = None

    @property
    def needs(self) -> Needs:
        return self.condition.needs


Instruction = Call | Loop | Choose | Wait


@dataclass(frozen=True)
class Body:
    """Steps to plan, over some variables, and how to score a plan: `minimize(facts, *variables, cost)` and `prefer`.

    `difference(facts, mark)` hashes the writes since a mark, so that equal states have equal exclusive ors of these.
    Unless it is `ordered`, the order of methods and of bindings means nothing, and the planner may change it.
    `be_strict(facts, on)` makes actions refuse what is allowed but better avoided, and says whether one has so far.
    """

    params: Mapping[str, Type]
    first: Instruction | None
    difference: Callable[[Any, int], int]
    minimize: Expression | None = None
    prefer: Sequence[tuple[Expression, float]] = ()
    ordered: bool = True
    be_strict: Callable[[Any, bool], bool] | None = None


def picker_of(positions: Sequence[int]) -> Callable[[Variables], Variables]:
    """The `pick` for the variables at these positions, of which there is at least one."""
    return itemgetter(*positions) if len(positions) > 1 else itemgetter(slice(positions[0], positions[0] + 1))


def instructions(first: Instruction | None) -> Iterable[Instruction]:
    """A list of steps, with those inside its loops."""
    while first is not None:
        yield first
        if isinstance(first, Loop):
            yield from instructions(first.first)
        first = first.next


def reachable(first: Instruction | None) -> dict[Action | Task, None]:
    """The actions and tasks that some steps may lead to."""
    found: dict[Action | Task, None] = {}
    bodies = [first]
    while bodies:
        for step in instructions(bodies.pop()):
            if isinstance(step, Call) and step.target not in found:
                found[step.target] = None
                if isinstance(step.target, Task):
                    bodies += [method.first for method in step.target.methods]
    return found


def needs_of(first: Instruction | None) -> Needs:
    """All that planning some steps may read."""
    needs, bodies = Needs(), [first]
    for target in reachable(first):
        if isinstance(target, Action):
            needs.add(target.effect.needs)
            continue
        if target.goal:
            needs.add(target.goal.needs)
        for method in target.methods:
            needs.add(method.needs)
            bodies.append(method.first)
    for step in (step for body in bodies for step in instructions(body)):
        needs.add(step.needs)
    return needs
