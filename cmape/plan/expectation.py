"""Runs a Problem that states the plan that it expects."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from cmape.contracts import Plan
from cmape.errors import InputError, unknown
from cmape.language import codec
from cmape.language.documents.runbooks import ExpectSpec, ProblemSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.runbook import Body, Call, Task
from cmape.plan.decision import BUDGET, PATIENCE
from cmape.plan.htn.search import Query, Result, search

SECONDS = 30.0
_LINES_SHOWN, _CONTEXT = 40, 2


def failure_of(domain: Domain, facts: Facts, body: Body, problem: ProblemSpec) -> InputError | None:
    """How the plan differs from what is expected. Raises `InputError` if the expectation itself makes no sense."""
    expect = problem.expect
    if not isinstance(expect, ExpectSpec):
        result = planned(facts, body, first=True)
        if result.status == "none":
            return None
        found = f"there is one:{_difference([], calls_of(result.plans[0]))}" if result.plans else result.reason
        return InputError(f"no plan is expected, but {found}", place_of(expect))
    wanted = None if expect.steps is None else [_spelt_out(domain, facts, step) for step in expect.steps]
    result = planned(facts, body, expect.first, expect.method and _method(body, expect.method))
    if not result.plans:
        return InputError(f"a plan is expected, but {result.reason}; `cmape plan` says more", expect.place)
    plan = result.plans[0]
    if wanted is not None and not _same(wanted, calls_of(plan)):
        cause = f"the plan differs (- expected, + planned):{_difference(wanted, calls_of(plan))}"
        if not expect.first and any(_same(wanted, calls_of(other)) for other in planned(facts, body, True).plans):
            cause += "\n  these steps are the first plan, not the best; to test that, write {first: true, steps: ...}"
        return InputError(cause, expect.place)
    if expect.score is not None and codec.show(expect.score) != codec.show(plan.score):
        return InputError(f"the plan scores {codec.show(plan.score)}, not {codec.show(expect.score)}", expect.place)
    return None


def planned(facts: Facts, body: Body, first: bool = False, method: str | None = None) -> Result:
    return search(facts, body, (), Query(top=int(not first), method=method, budget=BUDGET, patience=PATIENCE), SECONDS)


def _method(body: Body, name: str) -> str:
    task = body.first.target if isinstance(body.first, Call) else None
    names = [method.name for method in task.methods] if isinstance(task, Task) else []
    if name not in names:
        raise unknown("method of the first task", name, names, place_of(name))
    return name


def calls_of(plan: Plan) -> list[str]:
    return [codec.show_call(step.action, step.args) for step in plan.actions]


def _spelt_out(domain: Domain, facts: Facts, step: str) -> str:
    """A call as `cmape plan` prints it. One that is no call in the language must be written that way already."""
    if (name := step.partition("(")[0].strip()) not in domain.actions:
        raise unknown("action", name, domain.actions, place_of(step))
    try:
        call = domain.body(replace(domain.scope, known=facts, bare_names=True), [step], "expect").first
        assert isinstance(call, Call)
        return codec.show_call(name, call.target.encode(facts, call.arguments(facts)))
    except InputError:
        return step


def _bare(calls: Sequence[str]) -> list[str]:
    return [re.sub(r"\s*([(),\[\]])\s*", r"\1", call) for call in calls]


def _same(wanted: Sequence[str], planned: Sequence[str]) -> bool:
    return _bare(wanted) == _bare(planned)


def _difference(wanted: Sequence[str], planned: Sequence[str]) -> str:
    lines: list[str] = []
    for number, group in enumerate(SequenceMatcher(None, _bare(wanted), _bare(planned)).get_grouped_opcodes(_CONTEXT)):
        lines += ["  ..."] * bool(number or group[0][1])
        for kind, start, end, other_start, other_end in group:
            lines += [f"{' ' if kind == 'equal' else '-'} {call}" for call in wanted[start:end]]
            lines += [f"+ {call}" for call in planned[other_start:other_end] if kind != "equal"]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN:] = [f"  and {len(lines) - _LINES_SHOWN:,} more lines"]
    return "".join(f"\n  {line}" for line in lines) or " it has no steps"
