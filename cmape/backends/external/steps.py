"""The calls of a Config: checked against the domain once, and filled in from the facts for each order."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from cmape.backends.external import prometheus
from cmape.backends.external.commands import Command
from cmape.backends.external.options import METHODS, CallSpec, CheckSpec, Options, StateSpec, StepSpec
from cmape.backends.external.servers import Request, check_known
from cmape.backends.external.templates import (
    Json,
    Template,
    Variables,
    as_operand,
    escapes_for,
    in_header,
    in_promql,
    in_url,
    path_of,
)
from cmape.errors import InputError, unknown
from cmape.language.documents.files import beside
from cmape.language.documents.text import Text, place_of
from cmape.language.domain import Domain
from cmape.language.expressions.code import Scope
from cmape.language.facts import Delta, Facts
from cmape.language.reads import Needs, Selection
from cmape.language.types import Type
from cmape.language.writes import Write

Call = Request | Command


class Check(NamedTuple):
    call: Call
    promql: bool
    field: Sequence[str] | None
    equals: str | None
    within: float


class Step(NamedTuple):
    """A step that `keeps` desired state, of the object with that type and name, is skipped if its check passes."""

    do: Call
    check: Check | None
    undo: Call | None
    keeps: tuple[str, str] | None = None


def scope_of(domain: Domain, type: str) -> Scope:
    domain.schema.fields(type)
    return domain.scope.with_variables({"self": Type("object", str(type))})


def check_path(path: str) -> None:
    if not path.startswith("/"):
        raise InputError("this is a path on the server, which starts with /", place_of(path))


def escaped(target: str) -> str:
    """A path and query as it was typed, with what a URL cannot hold escaped."""
    return quote(target, safe="%/?:@!$&'()*+,;=[]")


class CallTemplate:
    """`needs` gathers what its placeholders read."""

    def __init__(self, spec: CallSpec, scope: Scope, options: Options, needs: Needs) -> None:
        def template(text: str) -> Template:
            compiled = Template(text, scope)
            for expression in compiled.expressions:
                needs.add(expression.needs)
            return compiled

        self._spec, self._timeout = spec, spec.timeout or options.timeout
        self._method = next((method for method in METHODS if getattr(spec, method)), "")
        self._body = None if spec.body is None else Json(spec.body, template)
        self._headers = {str(name): template(value) for name, value in spec.headers.items()}
        self._env = {name: template(v) if isinstance(v, str) else v for name, v in spec.env.items()}
        self._words = [template(word) for word in spec.run or ()]
        self._escapes = escapes_for(self._words)
        check = spec if isinstance(spec, CheckSpec) else None
        self._field = [template(key) for key in path_of(check.field)] if check and check.field else None
        self._equals = template(check.equals) if check and check.equals is not None else None
        self._query = template(check.query) if check and check.query else None
        self._server = spec.server or "prometheus"
        if spec.run:
            if self._words[0].expressions:
                raise InputError("the program of a command is fixed, and has no placeholder", self._words[0].place)
            self._folder = beside(spec.run[0].part(".") if isinstance(spec.run[0], Text) else ".").absolute()
            return
        if self._query:
            _check_promql(self._query)
        elif not spec.server:
            raise InputError("a request needs a `server`", spec.place)
        else:
            check_path(getattr(spec, self._method))
            self._target = template(getattr(spec, self._method))
        check_known(self._server, options.servers, spec.place)

    def call(self, facts: Facts, variables: Variables) -> Call:
        if self._query:
            return prometheus.request_for(self._server, self._query.text(facts, variables, in_promql), self._timeout)
        body = self._body.encode(facts, variables) if self._body else None
        if self._words:
            words = [word.text(facts, variables, how) for word, how in zip(self._words, self._escapes, strict=True)]
            env = {
                name: value.text(facts, variables, as_operand) if isinstance(value, Template) else value
                for name, value in self._env.items()
            }
            return Command(words, env, body, self._folder, self._timeout)
        headers = {name: value.text(facts, variables, in_header) for name, value in self._headers.items()}
        target = escaped(self._target.text(facts, variables, in_url))
        return Request(self._server, self._method.upper(), target, self._timeout, headers, body)

    def check(self, facts: Facts, variables: Variables) -> Check:
        assert isinstance(self._spec, CheckSpec)
        field = [key.text(facts, variables) for key in self._field] if self._field else None
        equals = self._equals.text(facts, variables) if self._equals else None
        return Check(self.call(facts, variables), bool(self._query), field, equals, self._spec.within)


def _check_promql(query: Template) -> None:
    for position, expression in enumerate(query.expressions, 1):
        try:
            if not expression.type.numeric:
                in_promql("", "0".join(query.literals[:position]))
        except InputError as error:
            raise InputError(error.cause, query.place) from None


class StepTemplate:
    def __init__(self, spec: StepSpec | StateSpec, scope: Scope, options: Options) -> None:
        self.needs = Needs()
        self._do, self._check, self._undo = (
            CallTemplate(call, scope, options, self.needs) if call else None
            for call in (spec.do, spec.check, spec.undo if isinstance(spec, StepSpec) else None)
        )

    def fill(self, facts: Facts, variables: Variables) -> Step:
        """Raises `InputError` if a value is missing, or cannot be put safely where it goes."""
        assert self._do
        check = self._check.check(facts, variables) if self._check else None
        return Step(self._do.call(facts, variables), check, self._undo.call(facts, variables) if self._undo else None)


class State:
    """A step that keeps some desired state of each object of a type in place."""

    def __init__(self, type: str, spec: StateSpec, domain: Domain, options: Options) -> None:
        self.type, scope = str(type), scope_of(domain, type)
        self._template = StepTemplate(spec, scope, options)
        self._where = scope.condition(spec.where) if spec.where else None
        needs = [self._template.needs, *([self._where.needs] if self._where else [])]
        self._selection = Selection({"self": self.type}, needs)
        if not any(domain.schema.columns[number].kind == "desired" for each in needs for number in each.columns):
            raise InputError(
                "this reads no desired attribute, so it keeps no state; put it under `actions`", spec.place
            )

    def affected(self, facts: Facts, writes: Iterable[Write]) -> list[int]:
        """The objects for which it reads what was written. A write of nothing asks for all of an object's state."""
        delta: Delta = {}
        for write in writes:
            if (table := facts.tables.get(write.type)) and (id := table.find(write.name)):
                columns = [table.columns[name] for name in write.values if name in table.columns]
                desired = [column for column in columns if column.field.kind == "desired"]
                for column in desired if write.op == "set" and write.values else [table.exists]:
                    delta.setdefault(column, {})[id] = column.data[id]
        return sorted(id for (id,) in self._selection.affected(facts, delta))

    def fill(self, facts: Facts, id: int) -> Step | None:
        if self._where and not self._where.call(facts, id):
            return None
        return self._template.fill(facts, (id,))._replace(keeps=(self.type, facts[self.type].names[id]))


def actions_of(domain: Domain, options: Options) -> Mapping[str, Sequence[StepTemplate]]:
    actions = {}
    for name, steps in options.actions.items():
        if name not in domain.actions:
            raise unknown("action", name, domain.actions, place_of(name))
        scope = domain.scope.with_variables(domain.actions[name].params)
        actions[str(name)] = [StepTemplate(step, scope, options) for step in steps]
    for name, action in domain.actions.items():
        if name not in actions and not action.effect.only_desires:
            cause = f"nothing carries out the action {name}; give its steps under `actions`, or [] if `state` does it"
            raise InputError(cause, options.place)
    return actions
