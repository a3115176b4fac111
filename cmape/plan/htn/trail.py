"""What the search records as it goes, and the plan that is made from it."""

from collections.abc import Sequence
from typing import Any

from cmape.contracts import Branch, Plan, Step
from cmape.language import codec
from cmape.language.domain import WAIT
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Method, Task, Variables, Wait

# Depth, what was done, its arguments, and a method's features. A task stands here only if its goal held already.
Entry = tuple[int, Action | Task | Method | Wait, Variables, str | None]


def features_of(facts: Facts, method: Method, env: Variables) -> str:
    values = [codec.encode(facts, feature.type, feature.call(facts, *env)) for feature in method.features]
    return f"({', '.join(map(codec.show, values))})" if values else ""


def choice_of(trail: Sequence[Entry]) -> str:
    """Each method that is used, with the features of its first use."""
    used: dict[Method, str] = {}
    for _, what, _, features in trail:
        if isinstance(what, Method):
            used.setdefault(what, features or "")
    return " ".join(f"{method.task.name}.{method.name}{features}" for method, features in used.items())


def branch(facts: Facts, entry: Entry) -> Branch:
    depth, what, args, _ = entry
    if isinstance(what, Wait):
        return Branch(depth, WAIT, [" ".join(what.condition.text.split())], None)
    named = what.task if isinstance(what, Method) else what
    method = what.name if isinstance(what, Method) else "" if isinstance(what, Task) else None
    return Branch(depth, named.name, codec.encode_all(facts, named.params.values(), args), method)


def plan_of(facts: Facts, trail: Sequence[Entry], cost: float, score: float) -> Plan:
    tree = [branch(facts, entry) for entry in trail]
    steps = []
    for (_, what, args, _), line in zip(trail, tree, strict=True):
        if isinstance(what, Action):
            steps.append(Step(line.name, line.args))
        elif isinstance(what, Wait):
            steps.append(Step(WAIT, codec.encode_all(facts, what.params.values(), args), what.site))
    return Plan(steps, tree, cost, score, choice_of(trail))


def describe(facts: Facts, target: Any, args: Variables, missed_goal: bool) -> str:
    """A failure of the search, in words."""
    call = codec.show_call(target.name, codec.encode_all(facts, target.params.values(), args))
    if isinstance(target, Action):
        return f"the precondition of {call} does not hold"
    return f"no method of {call} reaches its goal" if missed_goal else f"no method of {call} applies"
