"""Actions, tasks and methods as the planner and the executor use them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cmape.errors import Place
from cmape.language.codec import encoder
from cmape.language.effects import Effect
from cmape.language.expressions.code import Expression
from cmape.language.reads import Needs
from cmape.language.types import Type

# The values of the variables in scope, in order.
Variables = tuple[Any, ...]
# Gives the JSON for the arguments of a call, from the facts and their values.
Encoder = Callable[..., list[Any]]


@dataclass(eq=False, slots=True)
class Action:
    name: str
    params: Mapping[str, Type]
    description: str
    timeout: float
    effect: Effect = field(init=False)
    repeatable: bool = False
    undo: Call | None = None
    encode: Encoder = field(init=False)

    def __post_init__(self) -> None:
        self.encode = encoder(self.params.values())


@dataclass(eq=False, slots=True)
class Task:
    """`recursive` says whether it can reach itself."""

    name: str
    params: Mapping[str, Type]
    description: str
    place: Place | None
    goal: Expression | None = None
    methods: list[Method] = field(default_factory=list)
    recursive: bool = False
    least_cost: float = 0.0
    encode: Encoder = field(init=False)

    def __post_init__(self) -> None:
        self.encode = encoder(self.params.values())


@dataclass(eq=False, slots=True)
class Method:
    """`bind(facts, *arguments)` gives the variables for each way to use it. No plan by it costs under `least_cost`."""

    name: str
    task: Task
    description: str
    bind: Callable[..., Iterable[Variables]]
    features: Sequence[Expression]
    first: Instruction | None
    needs: Needs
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


Instruction = Call | Loop | Wait


@dataclass(frozen=True)
class Body:
    """Steps to plan, over some variables, and how to score a plan: `minimize(facts, *variables, cost)` and `prefer`."""

    params: Mapping[str, Type]
    first: Instruction | None
    minimize: Expression | None = None
    prefer: Sequence[tuple[Expression, float]] = ()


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
