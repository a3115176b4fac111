"""Actions that nothing calls, and methods that no plan can use. Only what is certain from the text is reported."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cmape.errors import InputError
from cmape.language.documents.files import Document, beside
from cmape.language.documents.policies import IntentSpec
from cmape.language.documents.runbooks import DomainSpec, ForSpec, MethodSpec, ProblemSpec, TaskSpec, WaitSpec
from cmape.language.documents.text import Source, place_of
from cmape.language.domain import Domain
from cmape.language.expressions.syntax import parse
from cmape.language.scripts import words_in


class _Use(NamedTuple):
    """It is `last` if nothing comes after it that could fail, or prefer a plan that costs more."""

    name: str
    last: bool = False


def dead_parts(domain: Domain, own: Document[DomainSpec], around: Iterable[Document[Any]]) -> Iterator[InputError]:
    """Warnings for one of a domain's documents. `around` are the other documents that may call into it."""
    specs = [document.spec for document in [*domain.documents, *around]]
    uses: dict[str, list[_Use]] = {}
    for spec in (spec for spec in specs if isinstance(spec, DomainSpec)):
        for name, action in spec.actions.items():
            uses.setdefault(name, []).extend(_uses([action.undo] if action.undo else [], False))
        for name, task in spec.tasks.items():
            for method in task.methods.values():
                uses.setdefault(name, []).extend(_uses(method.do, task.goal is None))
    roots = [use for spec in specs for use in _entries(spec)]
    called = _reached(uses, [use.name for use in roots])
    if not called & {*own.spec.tasks, *own.spec.actions}:
        # With no caller in sight, any task may be where planning starts.
        roots = [_Use(name, True) for name in own.spec.tasks]
        called = _reached(uses, own.spec.tasks or own.spec.actions)
    inner = [use for name in called for use in uses.get(name, ())]
    followed = _reached(uses, [use.name for use in [*roots, *inner] if not use.last])
    for name in own.spec.actions:
        if name not in called:
            yield InputError(
                f"the action {name} is unused: no task, undo, intent or Problem leads to it", place_of(name)
            )
    hopeless = _hopeless(domain)
    for name, task in own.spec.tasks.items():
        if name not in called:
            yield InputError(f"the methods of {name} are unreachable: no intent or Problem leads to it", place_of(name))
        for position, (label, method) in enumerate(task.methods.items()):
            earlier = dict(list(task.methods.items())[:position])
            if why := _never(domain, task, method, hopeless) or _shadowed(method, earlier, task, name in followed):
                yield InputError(f"the method {name}.{label} is unreachable: {why}", place_of(label))


def _uses(steps: Sequence[Any], last: bool) -> Iterator[_Use]:
    for position, step in enumerate(steps, 1):
        if isinstance(step, ForSpec):
            yield from _uses(step.do, False)
        elif isinstance(step, WaitSpec):
            yield from _uses(step.otherwise or (), True)
        else:
            yield _Use(_name(step), last and position == len(steps))


def _name(call: str) -> str:
    return call.partition("(")[0].strip()


def _entries(spec: Any) -> Iterator[_Use]:
    if isinstance(spec, ProblemSpec):
        yield from _uses(spec.tasks, not (spec.minimize or spec.prefer))
    elif isinstance(spec, IntentSpec):
        # An intent passes over a plan with no steps.
        yield from _uses([spec.by, *filter(None, [spec.otherwise])], False)
        yield from [_Use(spec.together.action)] if spec.together else []
        for file in spec.python:
            with suppress(InputError):
                yield from map(_Use, words_in(Source.read(beside(file)).text))


def _reached(uses: Mapping[str, Sequence[_Use]], names: Iterable[str]) -> set[str]:
    found = set(stack := list(names))
    while stack:
        stack += (new := {use.name for use in uses.get(stack.pop(), ())} - found)
        found |= new
    return found


def _hopeless(domain: Domain) -> set[str]:
    """The actions that never apply, and the tasks that cannot come to an end."""
    actions = {name: spec for document in domain.documents for name, spec in document.spec.actions.items()}
    tasks = {name: spec for document in domain.documents for name, spec in document.spec.tasks.items()}
    hopeless = {name for name, spec in actions.items() if _false(domain, _conditions(spec.when))}
    hopeless |= {name for name, spec in tasks.items() if spec.goal is None}
    size = None
    while size != (size := len(hopeless)):
        for name, task in reversed(tasks.items()):
            if name in hopeless and any(hopeless.isdisjoint(_calls(each)) for each in task.methods.values()):
                hopeless.remove(name)
    return hopeless


def _calls(method: MethodSpec) -> list[str]:
    return [_name(step) for step in method.do if isinstance(step, str)]


def _never(domain: Domain, task: TaskSpec, method: MethodSpec, hopeless: set[str]) -> str:
    conditions = _conditions(method.when, method.where)
    if _false(domain, conditions):
        return "its conditions are never true"
    if task.goal and _conditions(task.goal).keys() <= conditions.keys():
        return "it applies only if the goal holds already, and then no method is tried"
    return next((f"{name} can never be done" for name in _calls(method) if name in hopeless), "")


def _shadowed(method: MethodSpec, earlier: Mapping[str, MethodSpec], task: TaskSpec, followed: bool) -> str:
    conditions = _conditions(method.when, method.where).keys()
    for name, other in earlier.items():
        wider = _conditions(other.when, other.where).keys() <= conditions
        if wider and other.choose == method.choose and _shape(other.do) == _shape(method.do):
            return f"{name} comes first, applies whenever it does, and has the same steps"
        if wider and not (other.choose or other.do or task.goal or followed):
            return f"{name} comes first, applies whenever it does, and has no steps that could fail"
    return ""


def _shape(steps: Sequence[Any]) -> list[Any]:
    """Loops and waits have their place in them, so they are the same only as aliases."""
    return ["".join(step.split()) if isinstance(step, str) else step for step in steps]


def _conditions(*texts: str | None) -> dict[tuple[bool, str], str]:
    """The parts that must all hold, each by whether it is negated and by its text without that."""
    parts = {}
    for text in filter(None, texts):
        parsed = parse(text)
        for node in parsed.conjuncts():
            match node:
                case ast.UnaryOp(ast.Not(), operand):
                    parts[True, parsed.written(operand)] = parsed.written(node)
                case _:
                    parts[False, parsed.written(node)] = parsed.written(node)
    return parts


def _false(domain: Domain, conditions: Mapping[tuple[bool, str], str]) -> bool:
    if any((not negated, text) in conditions for negated, text in conditions):
        return True
    for text in conditions.values():
        with suppress(InputError):
            constant = domain.scope.condition(text)
            if not (constant.needs.reads or constant.needs.now or constant.call(domain.facts())):
                return True
    return False
