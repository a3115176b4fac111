"""An incident as a runbook test: a Problem with the facts of its decision, and the plan that is expected for them."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

import orjson
import yaml

from cmape import catalogue
from cmape.contracts import Plan, Violation
from cmape.errors import InputError
from cmape.experiments.replay.incident import Incident, checkpoint_in
from cmape.experiments.replay.moment import Turned, at_decision
from cmape.experiments.replay.player import Edit, converted, follow_edits
from cmape.language import codec
from cmape.language.documents.files import documents_in, envelope
from cmape.language.documents.runbooks import ProblemSpec
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Intent
from cmape.language.upkeep import learned_fields
from cmape.loop import Loop
from cmape.plan.expectation import calls_of, planned

# A string, or a name that is not an attribute.
_WORD = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(?<![\w.])([^\W\d]\w*)""")


def runbook_test(incident: Incident, edit: Edit | None = None) -> str:
    """YAML. It expects what the planner makes of it with the files in use, by the method that ran if that can be."""
    change = incident.focus
    assert change is not None
    domain, intent, subject, facts = at_decision(incident, partial(_problem, incident, edit))
    if intent.script:
        raise InputError(f"{intent.name} plans in Python, and a runbook test is for a Domain's own tasks")
    name, spec = f"change-{change.id}", {"now": change.at, **_tasks(intent, subject, "otherwise" in change.decision)}
    document = envelope("Problem", name, spec, description=codec.show_call(change.intent, subject))
    # The objects come last, and are written only once, since they may be many.
    listed = _objects(facts, domain)
    objects = indent(_yaml({"objects": listed}, None), "  ") if listed else ""
    problem = documents_in(Source("the test", _yaml(document) + objects))[0].spec
    spec["expect"], same = _expectation(domain, problem, change.plan)
    note = (
        ""
        if same
        else "# The steps that ran were not these, which are the planner's best for this object on the same facts.\n"
    )
    return note + _company(domain, name) + _yaml(document) + objects


def _problem(
    incident: Incident, edit: Edit | None, loop: Loop, violation: Violation, _: Turned
) -> tuple[Domain, Intent, tuple[str, ...], Facts]:
    """As `cmape check` compiles the domain: without the types that only a backend brings."""
    own, intent = loop.planner.domain, violation.intent
    documents = own.documents
    if edit:
        last = [take for take in incident.takes if take.restart is not None][-1]
        rules = edit(checkpoint_in(last).head["about"]).rules
        if intent.name not in rules.policy.intents:
            raise InputError(f"the files no longer have the intent {intent.name}; export it with --recorded")
        documents, intent = rules.domain.documents, rules.policy.intents[intent.name]
    domain = catalogue.runbooks(documents).domain
    facts = converted(loop.facts, domain)
    follow_edits(facts, own, domain)
    return domain, intent, violation.subject, facts


def _company(domain: Domain, name: str) -> str:
    """A Domain that brings in the shipped ones, if there are no others. `cmape check` finds a user's own by itself."""
    shipped = catalogue.shipped_folder("domains")
    if any(Path(document.source.path).parent != shipped for document in domain.documents):
        return ""
    spec = {"uses": [document.name for document in domain.documents]}
    return _yaml(envelope("Domain", name, spec)) + "---\n"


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


def _expectation(domain: Domain, problem: ProblemSpec, ran: Plan) -> tuple[Any, bool]:
    """And whether those are the steps that ran."""
    facts, body = domain.problem(problem)
    wanted, best = calls_of(ran), planned(facts, body)
    if not best.plans:
        if best.status != "none":
            raise InputError(f"this makes no test, since {best.reason}")
        return "none", False
    steps, method = calls_of(best.plans[0]), ran.tree[0].method if ran.tree else None
    if steps != wanted and method and (own := planned(facts, body, method=method).plans):
        return {"method": method, "steps": calls_of(own[0])}, calls_of(own[0]) == wanted
    return {"steps": steps}, steps == wanted


def _objects(facts: Facts, domain: Domain) -> dict[str, Any]:
    """Without the values that they would have anyway: their defaults, or what the domain declares.

    An app's private attributes cannot be written in a file.
    """
    objects: dict[str, Any] = {}
    declared = domain.facts()
    for table in facts.tables.values():
        learned = [table[field.name] for field in learned_fields(domain.schema) if field.owner == table.name]
        optional = [column.field for column in table.stored if not column.field.required]
        defaults = {field.name: codec.encode(facts, field.type, field.default) for field in optional}
        for id in table.members:
            name = table.names[id]
            usual = (
                codec.row(declared, declared[table.name], own) if (own := declared[table.name].find(name)) else defaults
            )
            row = {key: value for key, value in codec.row(facts, table, id).items() if usual.get(key, ...) != value}
            row = {key: value for key, value in row.items() if not key.startswith("_")}
            row |= {column.field.name: column.data[id] for column in learned if column.data[id]}
            if row or not own:
                objects.setdefault(table.name, {})[name] = row
    return objects


def _yaml(document: Mapping[str, Any], flow_style: bool | None = False) -> str:
    """By way of JSON, which leaves only plain values."""
    plain = orjson.loads(orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY))
    options: dict[str, Any] = {
        "sort_keys": False,
        "allow_unicode": True,
        "default_flow_style": flow_style,
        "width": 120,
    }
    return str(yaml.dump(plain, Dumper=yaml.CSafeDumper, **options))
