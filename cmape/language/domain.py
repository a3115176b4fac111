"""Domain documents compiled into one set of types, actions and tasks."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from cmape.errors import InputError, unknown
from cmape.language import codec, digest, recursion, unmet, upkeep
from cmape.language.bindings import compile_binder
from cmape.language.documents.files import Document
from cmape.language.documents.runbooks import (
    ActionSpec,
    AttributeSpec,
    DomainSpec,
    ForSpec,
    MethodSpec,
    PreferenceSpec,
    ProblemSpec,
    TaskSpec,
    WaitSpec,
)
from cmape.language.documents.text import collector_paused, is_null, place_of
from cmape.language.effects import compile_assumption, compile_effect
from cmape.language.expressions.calls import arguments
from cmape.language.expressions.code import Code, Scope
from cmape.language.expressions.syntax import brief, parse
from cmape.language.facts import Facts
from cmape.language.objects import Objects, add_objects
from cmape.language.runbook import WAIT, Action, Body, Call, Instruction, Loop, Method, Task, Variables, Wait, picker_of
from cmape.language.schema import Schema, check_name
from cmape.language.types import FLOAT, INT
from cmape.language.vocabulary import Attribute, Vocabulary

# The executor's own step.
RESTORE = "restore_state"


class Domain:
    """Each document comes after those that it uses, and may replace their actions and tasks."""

    def __init__(self, vocabularies: Sequence[Vocabulary], documents: Sequence[Document[DomainSpec]]) -> None:
        self.documents = documents
        declared = [*vocabularies, *(_vocabulary(document.spec) for document in documents)]
        baselines = {path: spec for document in documents for path, spec in document.spec.baselines.items()}
        self.schema = Schema([*declared, upkeep.baseline_attributes(baselines, declared)])
        self.schema.baselines = [upkeep.compile_baseline(self.schema, *each) for each in baselines.items()]
        self.schema.updates = upkeep.compile_updates(self.schema)
        self.scope = Scope(self.schema)
        self.objects: list[Objects] = [document.spec.objects for document in documents]
        self.actions: dict[str, Action] = {}
        self.tasks: dict[str, Task] = {}
        self.waits: dict[str, Wait] = {}
        for field in (field for fields in self.schema.types.values() for field in fields.values()):
            if field.declared.formula is not None:
                self.scope.formula(field)
        self.gauges = {name: self.scope.number(text) for each in documents for name, text in each.spec.gauges.items()}
        specs = self._declare(documents)
        for name, spec in specs.items():
            if isinstance(spec, ActionSpec):
                self._action(self.actions[name], spec)
            else:
                self._task(self.tasks[name], spec)
        recursion.analyse(list(self.tasks.values()))

    @collector_paused()
    def facts(self, *objects: Objects, now: float = 0.0) -> Facts:
        """New facts, with the domains' own objects and these, which may state what their baselines would be."""
        facts = Facts(self.schema, now)
        add_objects(facts, *self.objects, *objects, stated=upkeep.learned_fields(self.schema) if objects else ())
        facts.commit()
        return facts

    def ground(self, facts: Facts, action: str, args: Sequence[Any]) -> tuple[Action, Variables]:
        """The action and arguments that a step names. Raises `InputError` if one of them is gone."""
        if action not in self.actions:
            raise InputError(f"the domain no longer has the action {action}")
        found = self.actions[action]
        return found, codec.decode_all(facts, list(found.params.values()), args)

    def ground_wait(self, facts: Facts, site: str, args: Sequence[Any]) -> tuple[Wait, Variables]:
        if site not in self.waits:
            raise InputError(f"the domain no longer has the wait at {site}")
        found = self.waits[site]
        return found, codec.decode_all(facts, list(found.params.values()), args)

    def rehearse(self, facts: Facts, action: str, args: Sequence[Any], site: str | None) -> float | None:
        """Writes what a step leads to, and gives its cost: None if it does not apply. A wait is taken to come true."""
        if site is None:
            found, variables = self.ground(facts, action, args)
            return found.effect.run(facts, variables)
        wait, variables = self.ground_wait(facts, site, args)
        wait.assume(facts, *variables)
        return 0.0

    def problem(self, spec: ProblemSpec) -> tuple[Facts, Body]:
        facts = self.facts(spec.objects, now=spec.now)
        scope = replace(self.scope, known=facts, bare_names=True)
        return facts, self.body(scope, spec.tasks, "problem", spec.minimize, spec.prefer)

    def body(
        self,
        scope: Scope,
        steps: Sequence[Any],
        site: str,
        minimize: str | None = None,
        prefer: Sequence[PreferenceSpec] = (),
    ) -> Body:
        return Body(
            scope.variables,
            self._steps(scope, steps, site),
            digest.difference,
            scope.with_variables({"cost": FLOAT}).number(minimize) if minimize else None,
            [(scope.condition(preference.that), preference.weight) for preference in prefer],
        )

    def _declare(self, documents: Sequence[Document[DomainSpec]]) -> dict[str, ActionSpec | TaskSpec]:
        specs: dict[str, ActionSpec | TaskSpec] = {}
        owners: dict[str, str] = {}
        used: dict[str, set[str]] = {}
        for document in documents:
            used[document.name] = {far for near in document.spec.uses for far in (near, *used.get(near, ()))}
            defined: list[tuple[str, ActionSpec | TaskSpec]] = [
                *document.spec.actions.items(),
                *document.spec.tasks.items(),
            ]
            for written, spec in defined:
                name = str(written)
                check_name(written, "an action or task")
                if name in (WAIT, RESTORE):
                    raise InputError(f"{name!r} is a step of the language; choose another name", place_of(written))
                params = self.scope.with_params(spec.params).variables
                if earlier := self.actions.pop(name, None) or self.tasks.pop(name, None):
                    replaces = owners[name] in used[document.name] - {document.name}
                    if not replaces or list(earlier.params.values()) != list(params.values()):
                        cause = f"{name} is already defined in the domain {owners[name]}"
                        raise InputError(f"{cause}{' with other parameters' * replaces}; rename one", place_of(written))
                specs[name], owners[name] = spec, document.name
                if isinstance(spec, ActionSpec):
                    self.actions[name] = Action(name, params, spec.description, spec.timeout)
                else:
                    self.tasks[name] = Task(name, params, spec.description, place_of(written))
        return specs

    def _action(self, action: Action, spec: ActionSpec) -> None:
        scope = Scope(self.schema, action.params, old="same")
        action.effect = compile_effect(scope, spec)
        action.unmet = partial(unmet.of_action, scope, spec)
        action.repeatable = action.effect.only_desires if spec.repeatable is None else spec.repeatable
        if spec.undo:
            action.undo = self._call(scope, spec.undo)
            if isinstance(action.undo.target, Task):
                raise InputError(f"an undo is one action, but {action.undo.target.name} is a task", place_of(spec.undo))

    def _task(self, task: Task, spec: TaskSpec) -> None:
        scope = Scope(self.schema, task.params)
        task.goal = scope.condition(spec.goal) if spec.goal else None
        task.unmet = partial(unmet.of_condition, scope, spec.goal)
        task.methods = [self._method(task, str(name), method, scope) for name, method in spec.methods.items()]

    def _method(self, task: Task, name: str, spec: MethodSpec, scope: Scope) -> Method:
        bind, inner, needs, bind_one = compile_binder(scope, spec.choose, spec.where, spec.order_by, spec.when)
        features = spec.features
        if features is None:
            features = [each for each in spec.choose if inner.variables[each].present.kind not in ("list", "record")]
        first = self._steps(inner, spec.do, f"{task.name}.{name}")
        method = Method(name, task, spec.description, bind, [inner.expression(text) for text in features], first, needs)
        method.bind_one, method.chooses = bind_one() if bind_one else None, bool(spec.choose)
        method.unmet = partial(unmet.of_method, scope, spec)
        return method

    def _steps(self, scope: Scope, specs: Sequence[Any], site: str) -> Instruction | None:
        steps = [self._step(scope, spec, f"{site}.{number}") for number, spec in enumerate(specs, 1)]
        for step, following in zip(steps, steps[1:], strict=False):  # noqa: RUF007
            step.next = following
        return steps[0] if steps else None

    def _step(self, scope: Scope, spec: ForSpec | WaitSpec | str, site: str) -> Instruction:
        if isinstance(spec, ForSpec):
            bind, inner, needs, _ = compile_binder(scope, spec.each, spec.where, spec.order_by)
            return Loop(bind, self._steps(inner, spec.do, site), needs)
        if isinstance(spec, WaitSpec):
            otherwise = None if spec.otherwise is None else self.body(scope, spec.otherwise, f"{site}.else")
            condition = replace(scope, old="kept").condition(spec.wait)
            assume = compile_assumption(scope, spec.wait)
            key = f"{site}: {brief(spec.wait)}"
            wait = self.waits[key] = Wait(key, scope.variables, condition, assume, spec.within, spec.hold, otherwise)
            return wait
        return self._call(scope, spec)

    def _call(self, scope: Scope, text: str) -> Call:
        parsed, code = parse(text), Code(scope)
        node = parsed.tree
        if isinstance(node, ast.Name):
            node = ast.copy_location(ast.Call(node, [], []), node)
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            raise InputError(f"`{brief(text)}` is not a call of an action or task, such as move(flow)", place_of(text))
        name = node.func.id
        target = self.actions.get(name) or self.tasks.get(name)
        if target is None:
            raise unknown("action or task", name, [*self.actions, *self.tasks], place_of(text))
        at = code.translator(parsed)
        terms = arguments(at, node, name, target.params).values()
        sources = [at.kept(term) if term.type == INT else term.code for term in terms]
        code.line(f"return ({''.join(f'{source}, ' for source in sources)})", text)
        return Call(target, code.function(), code.needs, _picker(scope, sources))


def _picker(scope: Scope, sources: Sequence[str]) -> Callable[[Variables], Variables] | None:
    variables = [f"v_{name}" for name in scope.variables]
    if not sources or not set(sources) <= set(variables):
        return None
    # `tuple` gives a tuple back as it is.
    return tuple if list(sources) == variables else picker_of([variables.index(source) for source in sources])


def _vocabulary(spec: DomainSpec) -> Vocabulary:
    for attributes in spec.types.values():
        for name in attributes:
            check_name(name, "an attribute")
    return Vocabulary({type: {name: _attribute(a) for name, a in own.items()} for type, own in spec.types.items()})


def _attribute(spec: AttributeSpec) -> Attribute:
    if spec.derived is not None:
        return Attribute(spec.type, "derived", description=spec.description, formula=spec.derived)
    if isinstance(spec.default, dict):
        raise InputError("a default is a single value or a list", place_of(spec.default))
    default = None if is_null(spec.default) else spec.default
    return Attribute(spec.type, spec.kind, default, spec.description, update=spec.update, after=spec.after)
