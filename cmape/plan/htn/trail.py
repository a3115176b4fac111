"""What the search records as it goes, and the plan that is made from it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cmape.contracts import Branch, Plan, Step
from cmape.language import codec
from cmape.language.runbook import WAIT, Action, Choose, Method, State, Task, Variables, Wait

# Depth, what was done, its arguments, and a method's features. A task stands here only if its goal held already.
Entry = tuple[int, Action | Task | Method | Wait, Variables, str | None]
# Twice as quick as a named tuple's own constructor.
_new = tuple.__new__


class Obstacle(NamedTuple):
    """A step that could not be done. With `missed_goal`, a task whose method was done in vain."""

    target: Action | Task | Choose
    args: Variables
    depth: int
    missed_goal: bool = False


def features_of(facts: Any, method: Method, env: Variables) -> str:
    values = [codec.encode(facts, feature.type, feature.call(facts, *env)) for feature in method.features]
    return f"({', '.join(map(codec.show, values))})" if values else ""


def lines_of(facts: Any, trail: Sequence[Entry]) -> tuple[list[Step], list[Branch], dict[Method, str | None]]:
    """The steps and the tree, by the names that objects have now, and the features of each method's first use."""
    steps, tree = [], []
    used: dict[Method, str | None] = {}
    for depth, what, args, features in trail:
        if type(what) is Action:
            name, named = what.name, what.encode(facts, args)
            steps.append(_new(Step, (name, named, None)))
            tree.append(_new(Branch, (depth, name, named, None)))
        elif type(what) is Method:
            task = what.task
            tree.append(_new(Branch, (depth, task.name, task.encode(facts, args), what.name)))
            if what not in used:
                used[what] = features
        elif isinstance(what, Wait):
            steps.append(Step(WAIT, codec.encode_all(facts, what.params.values(), args), what.site))
            tree.append(Branch(depth, WAIT, [what.condition.line], None))
        elif isinstance(what, Task):
            tree.append(Branch(depth, what.name, what.encode(facts, args), ""))
    return steps, tree, used


def plan_of(facts: State, trail: Sequence[Entry], cost: float, score: float) -> Plan:
    steps, tree, used = lines_of(facts, trail)
    return Plan(steps, tree, cost, score, _label(used))


def choice_of(trail: Sequence[Entry]) -> str:
    """A plan's `choice`: each method that is used, with the features of its first use."""
    used: dict[Method, str | None] = {}
    for _, what, _, features in trail:
        if type(what) is Method:
            used.setdefault(what, features)
    return _label(used)


def _label(used: Mapping[Method, str | None]) -> str:
    return " ".join([f"{method.task.name}.{method.name}{features or ''}" for method, features in used.items()])


def replay(facts: State, what: Action | Task | Method | Wait, args: Variables) -> float:
    """Does a line of a tree again, on the facts on which it was first done, and gives its cost."""
    if type(what) is Wait:
        what.assume(facts, *args)
    return (what.effect.run(facts, args) or 0.0) if type(what) is Action else 0.0


def call_of(facts: State, target: Action | Task, args: Variables) -> str:
    return codec.show_call(target.name, target.encode(facts, args))


def describe(facts: State, obstacle: Obstacle) -> str:
    """A failure of the search, in words."""
    if isinstance(obstacle.target, Choose):
        return "a condition on the next step does not hold" if obstacle.depth else "a condition of the problem fails"
    call = call_of(facts, obstacle.target, obstacle.args)
    if isinstance(obstacle.target, Action):
        return f"the precondition of {call} does not hold"
    return f"no method of {call} reaches its goal" if obstacle.missed_goal else f"no method of {call} applies"
