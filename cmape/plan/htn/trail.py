"""What the search records as it goes, and the plan that is made from it."""

from collections.abc import Sequence

from cmape.contracts import Branch, Plan, Step
from cmape.language import codec
from cmape.language.domain import WAIT
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Method, Task, Variables, Wait

# Depth, what was done, its arguments, and a method's features. A task stands here only if its goal held already.
Entry = tuple[int, Action | Task | Method | Wait, Variables, str | None]
# Twice as quick as a named tuple's own constructor.
_new = tuple.__new__


def features_of(facts: Facts, method: Method, env: Variables) -> str:
    values = [codec.encode(facts, feature.type, feature.call(facts, *env)) for feature in method.features]
    return f"({', '.join(map(codec.show, values))})" if values else ""


def choice_of(trail: Sequence[Entry]) -> str:
    """Each method that is used, with the features of its first use."""
    used: dict[Method, str] = {}
    for _, what, _, features in trail:
        if type(what) is Method and what not in used:
            used[what] = features or ""
    return " ".join(f"{method.task.name}.{method.name}{features}" for method, features in used.items())


def lines_of(facts: Facts, trail: Sequence[Entry]) -> tuple[list[Step], list[Branch]]:
    """The steps and the tree, by the names that objects have now."""
    steps, tree = [], []
    for depth, what, args, _ in trail:
        if type(what) is Action:
            named = what.encode(facts, args)
            steps.append(_new(Step, (what.name, named, None)))
            tree.append(_new(Branch, (depth, what.name, named, None)))
        elif type(what) is Method:
            task = what.task
            tree.append(_new(Branch, (depth, task.name, task.encode(facts, args), what.name)))
        elif isinstance(what, Wait):
            steps.append(Step(WAIT, codec.encode_all(facts, what.params.values(), args), what.site))
            tree.append(Branch(depth, WAIT, [what.condition.line], None))
        elif isinstance(what, Task):
            tree.append(Branch(depth, what.name, what.encode(facts, args), ""))
    return steps, tree


def plan_of(facts: Facts, trail: Sequence[Entry], cost: float, score: float) -> Plan:
    return Plan(*lines_of(facts, trail), cost, score, choice_of(trail))


def describe(facts: Facts, target: Action | Task, args: Variables, missed_goal: bool) -> str:
    """A failure of the search, in words."""
    call = codec.show_call(target.name, target.encode(facts, args))
    if isinstance(target, Action):
        return f"the precondition of {call} does not hold"
    return f"no method of {call} reaches its goal" if missed_goal else f"no method of {call} applies"
