"""Intents and guards, compiled against a domain."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cmape.errors import InputError, unknown
from cmape.language.documents.files import Document, beside, check_unique, of_kind
from cmape.language.documents.policies import STRATEGY_NAMES, GuardSpec, IntentSpec, LearnSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.expressions.calls import sort_key
from cmape.language.expressions.code import Code, Expression, Scope
from cmape.language.expressions.syntax import parse
from cmape.language.reads import Needs, Selection
from cmape.language.runbook import Body, Call, Task, needs_of
from cmape.language.scripts import Script, compile_script, read_python, words_in
from cmape.language.together import Together, compile_together
from cmape.language.windows import Window, read_window


@dataclass(frozen=True)
class Learning:
    """`reward` is over the intent's variables, `plan`, and the values of its `old(...)`."""

    spec: LearnSpec
    observe: Sequence[Expression]
    reward: Expression

    @property
    def signature(self) -> str:
        """What was learned fits only as long as this stays the same."""
        return "\n".join("".join(text.split()) for text in [*self.spec.observe, self.spec.reward])


@dataclass(frozen=True)
class Intent:
    """`selection` follows what `where` reads, and `conditions` the rest. `planning` is all that a search may read.

    With a `script`, Python decomposes its task, and `by` has no steps.
    """

    name: str
    description: str
    spec: IntentSpec
    selection: Selection
    conditions: Selection
    where: Expression | None
    ensure: Expression
    clear: Expression | None
    order: Expression | None
    by: Body
    otherwise: Body | None
    attempts: float
    during: Window | None
    learning: Learning | None
    planning: Needs
    together: Together | None
    script: Script | None

    @property
    def timed(self) -> bool:
        return any(part.needs.now for part in (self.where, self.ensure, self.clear) if part)


@dataclass(frozen=True)
class Guard:
    """`never` takes its `old` values last, and `approve_when` takes `plan` last."""

    name: str
    spec: GuardSpec
    selection: Selection
    during: Window | None
    where: Expression | None
    never: Expression | None
    protect: Expression | None
    freeze: Expression | None
    approve_when: Expression | None
    pause_when: Expression | None

    def applies(self, intent: str, now: float) -> bool:
        return (not self.spec.intents or intent in self.spec.intents) and (not self.during or self.during.open(now))


@dataclass(frozen=True)
class Policy:
    """The intents are in order of priority, the highest first."""

    intents: Mapping[str, Intent]
    guards: Sequence[Guard]


def compile_policy(domain: Domain, documents: Sequence[Document[Any]]) -> Policy:
    check_unique(documents)
    ranked = sorted(of_kind(documents, IntentSpec), key=lambda document: -document.spec.priority)
    intents = {str(each.name): _intent(domain, str(each.name), each.description, each.spec) for each in ranked}
    guards = [_guard(domain, document) for document in of_kind(documents, GuardSpec)]
    for name in (name for guard in guards for name in guard.spec.intents):
        if name not in intents:
            raise unknown("intent", name, intents, place_of(name))
    return Policy(intents, guards)


def varied(domain: Domain, policy: Policy, name: str, strategy: str | None = None, **learn: Any) -> Policy:
    """The policy for an experiment on one intent, with another strategy or other keys of its `learn`.

    That intent's decisions are rewarded whatever its strategy, so that `plan` can be compared with the rest.
    """
    if name not in policy.intents:
        raise unknown("intent", name, policy.intents, None)
    old = policy.intents[name]
    if old.spec.learn is None:
        raise InputError(f"the intent {name} needs `learn`, with a reward to measure it by", old.spec.place)
    if strategy not in (None, *STRATEGY_NAMES):
        raise unknown("strategy", str(strategy), STRATEGY_NAMES, None)
    changes = {"strategy": strategy or old.spec.strategy, "learn": old.spec.learn.model_copy(update=learn)}
    new = _intent(domain, name, old.description, old.spec.model_copy(update=changes), rewarded=True)
    return replace(policy, intents={**policy.intents, name: new})


def _scope(domain: Domain, each: Mapping[str, str]) -> Scope:
    for type in each.values():
        domain.schema.fields(type)
    if len(each) > 2:
        raise InputError("`for` takes at most two variables here", place_of(next(iter(each))))
    return domain.scope.with_params(each)


def _with_plan(scope: Scope) -> Scope:
    return scope.with_variables({"plan": scope.schema.records["PlanView"]})


def _condition(scope: Scope, text: str | None) -> Expression | None:
    return None if text is None else scope.condition(text)


def _intent(domain: Domain, name: str, description: str, spec: IntentSpec, rewarded: bool = False) -> Intent:
    scope = _scope(domain, spec.each)
    where, ensure, clear = _condition(scope, spec.where), scope.condition(spec.ensure), _condition(scope, spec.clear)
    last_seen = [scope.number(f"{variable}.last_seen") for variable in spec.each]
    script = _script(scope, spec) if spec.python else None
    by = domain.body(scope, [] if script else [spec.by], name, spec.minimize, spec.prefer)
    otherwise = domain.body(scope, [spec.otherwise], f"{name}.otherwise") if spec.otherwise else None
    planning = needs_of(by.first)
    planning.add(_script_needs(domain, script) if script else Needs())
    planning.add(needs_of(otherwise.first if otherwise else None))
    learning = _learning(scope, spec.learn) if spec.learn else None
    if spec.strategy != "plan":
        if learning is None:
            raise InputError(f"the strategy {spec.strategy} needs `learn`, with a reward", spec.place)
        if not (isinstance(by.first, Call) and isinstance(by.first.target, Task)):
            raise InputError(
                f"the strategy {spec.strategy} chooses among methods, so `by` needs a task", place_of(spec.by)
            )
    return Intent(
        name,
        description,
        spec,
        Selection(spec.each, [where.needs] if where else []),
        Selection(spec.each, [part.needs for part in (ensure, clear, *last_seen) if part]),
        where,
        ensure,
        clear,
        _order(scope, spec.order_by) if spec.order_by else None,
        by,
        otherwise,
        spec.attempts or (3 if spec.otherwise else float("inf")),
        read_window(spec.during) if spec.during else None,
        learning if rewarded or spec.strategy != "plan" else None,
        planning,
        compile_together(domain, spec),
        script,
    )


def _script(scope: Scope, spec: IntentSpec) -> Script:
    if spec.minimize or spec.prefer or spec.repairs or spec.strategy != "plan":
        cause = "plans from Python are tried in written order, so it takes no minimize, prefer, repairs or strategy"
        raise InputError(cause, place_of(spec.python[0]))
    return compile_script(scope, [read_python(beside(file), place_of(file)) for file in spec.python], [spec.by])


def _script_needs(domain: Domain, script: Script) -> Needs:
    """What Python is given, and what the actions that it names read."""
    needs = Needs()
    needs.add(script.needs)
    for name in words_in(*(source.text for source in script.sources)) & domain.actions.keys():
        needs.add(domain.actions[name].effect.needs)
    return needs


def _order(scope: Scope, texts: Sequence[str]) -> Expression:
    code = Code(scope)
    keys = [sort_key(code.translator(parsed), parsed.tree) for parsed in map(parse, texts)]
    code.line(f"return ({', '.join(keys)},)", texts[0])
    return Expression(texts[0], scope.schema.type("list[float]"), code.function(), code.needs)


def _learning(scope: Scope, spec: LearnSpec) -> Learning:
    reward = replace(_with_plan(scope), old="kept").number(spec.reward)
    return Learning(spec, [scope.expression(text) for text in spec.observe], reward)


def _guard(domain: Domain, document: Document[GuardSpec]) -> Guard:
    spec = document.spec
    scope = _scope(domain, spec.each)
    rules = ("never", "protect", "freeze", "at_most", "approve_when", "pause_when")
    if all(getattr(spec, rule) is None for rule in rules):
        raise InputError(f"this guard limits nothing; give it one of {', '.join(rules)}", document.place)
    if spec.each and (spec.freeze or spec.pause_when or spec.at_most):
        raise InputError("freeze, pause_when and at_most are about the whole change and take no `for`", spec.place)
    if spec.protect and len(spec.each) != 1:
        raise InputError("protect needs `for` with one variable, the object to protect", place_of(spec.protect))
    if (limit := spec.at_most) and limit.objects is None and (limit.changes is None or limit.per is None):
        raise InputError("at_most needs `changes` and `per`, or `objects`", limit.place)
    where, never = _condition(scope, spec.where), _condition(replace(scope, old="kept"), spec.never)
    return Guard(
        str(document.name),
        spec,
        Selection(spec.each, [part.needs for part in (where, never) if part]),
        read_window(spec.during) if spec.during else None,
        where,
        never,
        _condition(scope, spec.protect),
        _condition(scope, spec.freeze),
        _condition(_with_plan(scope), spec.approve_when),
        _condition(scope, spec.pause_when),
    )
