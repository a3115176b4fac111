"""An incident as a runbook test: a Problem with the facts of its decision, and the plan that is expected for them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson
import yaml

from cmape.contracts import Plan, Violation
from cmape.errors import InputError
from cmape.experiments.replay.incident import Incident, checkpoint_in
from cmape.experiments.replay.moment import Turned, at_decision
from cmape.experiments.replay.player import Edit, converted, follow_edits
from cmape.language import codec
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Intent
from cmape.loop import Loop
from cmape.plan.expectation import calls_of, planned

# A string, or a name that is not an attribute.
_WORD = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<![\w.])([^\W\d]\w*)""")


def runbook_test(incident: Incident, edit: Edit | None = None) -> str:
    """YAML. It expects what the planner makes of it with the files in use, by the method that ran if that can be."""
    change = incident.focus
    assert change is not None

    def look(loop: Loop, violation: Violation, _: Turned) -> tuple[Domain, Intent, tuple[str, ...], dict[str, Any]]:
        domain, intent, facts = loop.planner.domain, violation.intent, loop.facts
        if edit:
            rules = edit(checkpoint_in([t for t in incident.takes if t.restart is not None][-1]).head["about"]).rules
            if intent.name not in rules.policy.intents:
                raise InputError(f"the files no longer have the intent {intent.name}; export it with --recorded")
            facts = converted(facts, rules.domain)
            follow_edits(facts, domain, rules.domain)
            domain, intent = rules.domain, rules.policy.intents[intent.name]
        return domain, intent, violation.subject, _objects(facts, domain)

    domain, intent, subject, objects = at_decision(incident, look)
    if intent.script:
        raise InputError(f"{intent.name} plans in Python, and a runbook test is for a Domain's own tasks")
    spec = {"now": change.at, **_tasks(intent, subject, bool(change.decision.get("otherwise")))}
    metadata = {"name": f"change-{change.id}", "description": codec.show_call(change.intent, subject)}
    head = {"apiVersion": "cmape/v1", "kind": "Problem", "metadata": metadata}
    facts_text = _yaml({"spec": {"objects": objects}}).removeprefix("spec:\n")
    problem = documents_in(Source("the test", _yaml(head | {"spec": spec}) + facts_text))[0].spec
    spec["expect"], same = _expectation(
        domain, problem, change.plan, subject if change.decision.get("together") else None
    )
    note = "" if same else "# The steps that ran were not these, which are the planner's best for the same facts.\n"
    return note + _yaml(head | {"spec": spec}) + facts_text


def _tasks(intent: Intent, subject: tuple[str, ...], last_resort: bool) -> dict[str, Any]:
    """The intent's call and scoring, with its objects in place of its variables."""
    spec = intent.spec
    pairs = zip(spec.each.items(), subject, strict=True)
    named = {variable: f"{type}[{orjson.dumps(name).decode()}]" for (variable, type), name in pairs}

    def ground(text: str) -> str:
        return _WORD.sub(lambda match: match[1] or named.get(match[2], match[2]), text)

    if last_resort and spec.otherwise:
        return {"tasks": [ground(spec.otherwise)]}
    prefer = [{"that": ground(each.that), "weight": each.weight} for each in spec.prefer]
    scoring = {"minimize": spec.minimize and ground(spec.minimize), "prefer": prefer}
    return {"tasks": [ground(spec.by)], **{key: value for key, value in scoring.items() if value}}


def _expectation(domain: Domain, problem: Any, ran: Plan, among: tuple[str, ...] | None) -> tuple[Any, bool]:
    """And whether those are the steps that ran; of a change for many, those for the object that it is `among`."""
    facts, body = domain.problem(problem)
    wanted = calls_of(replace(ran, steps=[step for step in ran.steps if among is None or step.args[0] == among[0]]))
    best = planned(facts, body)
    if not best.plans:
        if best.status != "none":
            raise InputError(f"this makes no test, since {best.reason}")
        return "none", False
    steps, method = calls_of(best.plans[0]), ran.tree[0].method if ran.tree else None
    if steps != wanted and method and (own := planned(facts, body, method=method).plans):
        return {"method": method, "steps": calls_of(own[0])}, calls_of(own[0]) == wanted
    return {"steps": steps}, steps == wanted


def _objects(facts: Facts, domain: Domain) -> dict[str, Any]:
    """Without the attributes that have their defaults, unless the domain declares the object with others."""
    objects: dict[str, Any] = {}
    declared = domain.facts()
    for table in facts.tables.values():
        for id in table.members:
            name, row = table.names[id], codec.row(facts, table, id)
            usual = [c for c in table.stored if c.data[id] == c.field.default and not c.field.required]
            for column in () if declared[table.name].find(name) else usual:
                row.pop(column.field.name, None)
            objects.setdefault(table.name, {})[str(name)] = row
    return objects


def _yaml(document: Mapping[str, Any]) -> str:
    """By way of JSON, which leaves only plain values."""
    plain = orjson.loads(orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY))
    return yaml.dump(
        plain, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120
    )
