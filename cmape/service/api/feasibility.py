"""Whether a slice can be had at all, and whether it would be admitted now."""

from itertools import count
from typing import Any

from cmape.apps.slicing.bids import not_offered
from cmape.apps.slicing.terms import asked
from cmape.contracts import Plan
from cmape.errors import InputError
from cmape.language.domain import Domain
from cmape.language.policy import Intent
from cmape.loop import Loop
from cmape.plan.htn.search import Query, search
from cmape.service.api.facts import table_of
from cmape.service.api.slice_views import show

_SEARCH_SECONDS, _PLANS_TRIED = 1.0, 8


def _intents(loop: Loop) -> list[Intent]:
    """Those that are each about one slice, the highest priority first."""
    return [each.intent for each in loop.analyzer.trackers.values() if tuple(each.intent.selection.types) == ("Slice",)]


def check_terms(loop: Loop, slice: int) -> None:
    """Asking for what no template offers is a mistake and not a decision."""
    facts, wanted = loop.facts, loop.facts["Slice"]["wanted"]
    if wanted.data[slice] and not any(wanted.field.number in each.ensure.needs.columns for each in _intents(loop)):
        raise InputError("no intent decides on amendments; add slices-amended, as in the files that cmape init writes")
    if profile := asked(facts, slice).profile:
        column = facts["Slice"]["profile"].field.number
        if not any(column in intent.planning.columns for intent in _intents(loop)):
            fields = ", ".join(field for field, value in profile._asdict().items() if value)
            raise InputError(f"cmape cannot honour {fields}: its slicing domain does not read a slice's profile")
    if facts["Template"].members and (why := not_offered(facts, slice)):
        raise InputError(why[0])


def feasibility(loop: Loop, domain: Domain, values: dict[str, Any]) -> dict[str, Any]:
    """Plans for a slice that exists only until this returns, by the intent, domain and guards of a real one."""
    facts, slices = loop.facts, table_of(loop.facts, "Slice")
    mark, name = facts.mark(), next(name for n in count(1) if not slices.find(name := f"enquiry-{n}"))
    try:
        slice = facts.create("Slice", name, values)
        check_terms(loop, slice)
        plan, why = _best_plan(loop, slice)
        planned = facts.mark()
        for step in plan.actions:
            domain.rehearse(facts, *step)
        others = sorted(slices.names[id] for id in facts.changed(planned).get(slices["status"], ()) if id != slice)
        view = show(loop, slice)
    finally:
        facts.rollback(mark)
    feasible = view["status"] == "admitted"
    return {
        "feasibilityResult": "FEASIBLE" if feasible else "INFEASIBLE",
        "inFeasibleReason": None if feasible else why or view["reason"],
        **{key: view[key] for key in ("asking_price", "profit", "template", "functions", "links", "hosts")},
        "preempts": others,
    }


def _best_plan(loop: Loop, slice: int) -> tuple[Plan, str]:
    """The best that the guards allow; or no steps, and why."""
    facts = loop.facts
    for intent in _intents(loop):
        if (not intent.where or intent.where.call(facts, slice)) and not intent.ensure.call(facts, slice):
            result = search(facts, intent.by, (slice,), Query(top=_PLANS_TRIED), _SEARCH_SECONDS)
            first = ""
            for plan in result.plans:
                if not (objection := loop.executor.objection(intent.name, plan, facts.now)):
                    return plan, ""
                first = first or objection
            return Plan(()), first or result.reason
    return Plan(()), "no intent decides on requests"
