"""A Scenario's events, hidden effects and faults, checked and compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from cmape.backends.simulated.dice import identities
from cmape.errors import InputError, Place, unknown
from cmape.language.bindings import Binder, compile_binder
from cmape.language.documents.fields import Spec
from cmape.language.documents.runbooks import ActionSpec, CreateSpec
from cmape.language.documents.scenario import (
    CountersSpec,
    EventFaultSpec,
    EventSpec,
    HiddenSpec,
    ObservationFaultSpec,
    ScenarioSpec,
    SilenceSpec,
    StepFaultSpec,
    UnobservedSpec,
    WindowSpec,
)
from cmape.language.documents.text import Text, place_of
from cmape.language.domain import RESTORE, Domain
from cmape.language.effects import compile_effect
from cmape.language.expressions.code import Expression, Scope
from cmape.language.facts import Facts
from cmape.language.runbook import Effect
from cmape.language.schema import Field
from cmape.language.types import DURATION, RATE, Type
from cmape.language.vocabulary import Function

S = TypeVar("S", bound=Spec)
# The function that names a new object, given its variable and its type.
FRESH_NAME = "_fresh_name"
_DELAYED = ("slow-step", "late-observation", "reordered-observation")


@dataclass(frozen=True)
class Event:
    """`named` has the type and name of the objects that `bind` starts from. `secret` writes are not reported."""

    key: str
    spec: EventSpec
    named: Sequence[tuple[str, str]]
    bind: Binder
    effect: Effect
    lasting: Expression | None
    secret: bool


@dataclass(frozen=True)
class Hidden:
    """Its expressions take the action's arguments and then their `old` values; `delay` takes only the arguments."""

    key: str
    spec: HiddenSpec
    when: Expression
    effect: Effect
    delay: Expression | None
    lasting: Expression | None


@dataclass(frozen=True)
class Fault:
    key: str
    kind: str
    spec: WindowSpec
    actions: Sequence[str]
    delay: Expression | None


class Script:
    """With `known`, every object that the scenario names must be among those facts."""

    def __init__(
        self, scenario: ScenarioSpec, domain: Domain, functions: Sequence[Function], known: Facts | None = None
    ) -> None:
        self.domain = domain
        self._scope = Scope(domain.schema, known=known, extra=functions)
        for spec in [*scenario.events, *scenario.hidden, *scenario.faults]:
            if isinstance(spec, WindowSpec | SilenceSpec) and spec.until <= spec.start:
                raise InputError("`until` must be later than `from`", spec.place)
        events = [*scenario.events, *_of(scenario, EventFaultSpec)]
        self.events = list(map(self._event, identities(events), events))
        self.hidden = {each.key: each for each in map(self._hidden, identities(scenario.hidden), scenario.hidden)}
        self.step_faults = self._faults(_of(scenario, StepFaultSpec))
        self.observation_faults = self._faults(_of(scenario, ObservationFaultSpec))
        self.silences = _of(scenario, SilenceSpec)
        self.counters = [(spec, self._counted(spec)) for spec in _of(scenario, CountersSpec)]
        self.unobserved = [self._unobserved(spec) for spec in _of(scenario, UnobservedSpec)]
        self.daily: Binder | None = None
        if scenario.daily:
            if "rate" not in domain.schema.types.get("Flow", {}):
                raise InputError("`daily` varies the rates of flows, so it needs a topology", scenario.daily.place)
            self.daily = compile_binder(self._scope, {"flow": "Flow"}, scenario.daily.where)

    def _event(self, key: str, spec: EventSpec) -> Event:
        kind = spec.kind if isinstance(spec, EventFaultSpec) else ""
        _check_time(spec)
        _check_effect(spec, kind)
        named = {role: name for role in ("link", "node", "flow") if (name := getattr(spec, role)) is not None}
        for role, name in named.items():
            self._check_exists(role.title(), name)
        scope = self._scope.with_variables({role: Type("object", role.title()) for role in named})
        bind = compile_binder(scope, spec.choose or spec.each, spec.where)
        objects = [name for name, type in bind.scope.variables.items() if type.kind == "object"]
        values = _with_owners(spec.set, list(spec.create) or objects)
        if kind == "silent-object":
            if not objects:
                raise InputError("say what falls silent, with link, node, flow, choose or for", spec.place)
            values = {f"{name}.last_seen": f"min(now, {name}.last_seen)" for name in objects}
        create = {
            name: CreateSpec.model_construct(type=type, name=f"{FRESH_NAME}({str(name)!r}, {str(type)!r})")
            for name, type in spec.create.items()
        }
        effect = compile_effect(bind.scope, ActionSpec.model_construct(create=create, set=values, delete=spec.delete))
        start = [(role.title(), str(name)) for role, name in named.items()]
        return Event(key, spec, start, bind, effect, _duration(bind.scope, spec.lasting), kind == "tampering")

    def _check_exists(self, type: str, name: str) -> None:
        if type not in self.domain.schema.types:
            raise InputError(f"there is no {type.lower()} here, since the scenario has no topology", place_of(name))
        if (known := self._scope.known) and not known[type].find(name):
            raise unknown(type.lower(), name, list(known[type].ids)[:2000], place_of(name))

    def _check_action(self, name: str, *others: str) -> None:
        if name not in self.domain.actions and name not in others:
            raise unknown("action", name, [*self.domain.actions, *others], place_of(name))

    def _hidden(self, key: str, spec: HiddenSpec) -> Hidden:
        self._check_action(spec.action)
        plain = self._scope.with_variables(self.domain.actions[spec.action].params)
        scope = replace(plain, old="kept")
        values = _with_owners(spec.set, [name for name, type in plain.variables.items() if type.kind == "object"])
        effect = compile_effect(scope, ActionSpec.model_construct(set=values))
        when = scope.condition("true" if spec.when is None else spec.when)
        return Hidden(key, spec, when, effect, _duration(plain, spec.delay), _duration(plain, spec.lasting))

    def _faults(self, specs: Sequence[StepFaultSpec | ObservationFaultSpec]) -> list[Fault]:
        faults = []
        for key, spec in zip(identities(specs), specs, strict=True):
            actions = spec.action if isinstance(spec, StepFaultSpec) else []
            for action in actions:
                self._check_action(action, RESTORE)
            if spec.delay is None and spec.kind in _DELAYED:
                raise InputError(f"a {spec.kind} fault needs a `delay`", spec.place)
            if spec.delay is not None and spec.kind == "lost-observation":
                raise InputError("a lost observation has no delay; the next full poll heals it", place_of(spec.delay))
            faults.append(Fault(key, str(spec.kind), spec, actions, _duration(self._scope, spec.delay)))
        return faults

    def _field(self, spec: CountersSpec | UnobservedSpec, what: str) -> Field:
        owner, _, attribute = spec.attribute.partition(".")
        try:
            return self.domain.schema.field(owner, attribute)
        except InputError as error:
            cause = f"{what} a `Type.attribute`: {error.cause}"
            raise InputError(cause, place_of(spec.attribute) or spec.place) from None

    def _counted(self, spec: CountersSpec) -> Field:
        field = self._field(spec, "counters measure")
        if field.type != RATE or field.kind != "observed":
            cause = f"counters measure an observed rate, and {field} is none"
            raise InputError(cause, place_of(spec.attribute) or spec.place)
        return field

    def _unobserved(self, spec: UnobservedSpec) -> Field:
        if (field := self._field(spec, "this fault hides")).kind != "observed":
            raise InputError(f"only an observed attribute can be hidden, and {field} is none", place_of(spec.attribute))
        return field


def _of(scenario: ScenarioSpec, kind: type[S]) -> list[S]:
    return [fault for fault in scenario.faults if isinstance(fault, kind)]


def _duration(scope: Scope, text: str | None) -> Expression | None:
    if text is not None and text.startswith("-"):
        raise InputError("this duration must not be negative", place_of(text))
    return None if text is None else scope.expression(text, DURATION)


def _check_time(spec: EventSpec) -> None:
    if (spec.at is None) == (spec.every is None):
        raise InputError("an event comes either `at` a time or `every` period; give one of them", spec.place)
    if spec.at is not None and {"random", "start", "until"} & spec.model_fields_set:
        raise InputError("`random`, `from` and `until` go with `every`, not with `at`", spec.place)


def _check_effect(spec: EventSpec, kind: str) -> None:
    if spec.choose and spec.each:
        raise InputError("an event has `choose` (one at random) or `for` (all), not both", spec.place)
    if kind == "silent-object":
        if spec.set or spec.create or spec.delete:
            raise InputError("a silent-object fault has no `set`, `create` or `delete`", spec.place)
    elif not (spec.set or spec.create or spec.delete):
        raise InputError("this does nothing; give it `set`, `create` or `delete`", spec.place)
    if spec.lasting is not None and spec.delete:
        raise InputError("`lasting` cannot bring back what `delete` removed", place_of(spec.lasting))
    if spec.lasting is not None and kind == "tampering" and not spec.create:
        raise InputError("tampering is `lasting` only for what it creates; the loop repairs the rest", spec.place)


def _with_owners(values: Mapping[str, str], owners: Sequence[str]) -> dict[str, str]:
    """Spells out `up` as `link.up`, where there is just one object that it can belong to."""
    spelt: dict[str, str] = {}
    for written, value in values.items():
        target = written
        if written.isidentifier() and len(owners) == 1 and isinstance(written, Text):
            target = _Spelt.of(written, owners[0])
        if target in spelt:
            raise InputError(f"{target} is set twice", place_of(written))
        spelt[target] = value
    return spelt


class _Spelt(Text):
    """A target whose owner is not in the file, so that every error in it points at the attribute."""

    __slots__ = ()

    @classmethod
    def of(cls, attribute: Text, owner: str) -> Text:
        text = cls(f"{owner}.{attribute}")
        text.source, text.line, text.column, text.style = attribute.source, attribute.line, attribute.column, ""
        return text

    def at(self, offset: int) -> Place:
        return self.place
