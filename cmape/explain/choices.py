"""How a change's plan was picked, and why each of the others lost."""

import math
from collections.abc import Sequence
from typing import Any

from cmape.contracts import Change, choice_of
from cmape.execute.narration import steps_in_words
from cmape.execute.reconciler import RECONCILE

Json = dict[str, Any]

_HOW = {
    "plan": "The planner offered plans by the domain's costs, the cheapest first",
    "learn": "The learner picked a method and a binding, with no predictions",
    "1P2L": "The planner offered different plans, the twin valued them, and the learner picked",
    "IXLP": "The planner offered different plans, and the learner picked after simulating them on its corrected model",
    "1L2P": "The learner picked a method, and the planner expanded it",
}
_BLANK = dict.fromkeys(("summary", "score", "predicted", "learned", "tries", "error")) | {"chosen": False}


def how_of(change: Change) -> str:
    decision = change.decision
    if change.intent == RECONCILE:
        return "The network had drifted from the desired state, which was written to it again."
    if decision.get("together"):
        return f"The intent's table served {len(change.subject):,} objects together, so no plans were compared."
    if decision.get("otherwise"):
        return "This is the intent's `otherwise`: its own task had no plan that could run, or its attempts were spent."
    if "repairs" in decision:
        return f"This repairs change {decision['repairs']}, which was approved but no longer fitted."
    if decision.get("learning", {}).get("fell_back"):
        return "The planner decided in the learner's place, by the domain's costs."
    return f"{_HOW.get(decision['strategy'], 'A strategy picked it')} (strategy {decision['strategy']})."


def plans_of(change: Change) -> list[Json]:
    """The change's own plan comes first."""
    decision, plan = change.decision, change.plan
    blind = decision.get("strategy") == "learn"
    weighed = {
        each["choice"]: _BLANK
        | {"choice": each["choice"], "predicted": None if blind else each["predicted"], "learned": each["value"]}
        | {"tries": each["tries"], "error": each["error"]}
        for each in decision.get("weighed", ())
    }
    choice, predicted = choice_of(plan, decision), decision.get("learning", {}).get("option", (None, None))[1]
    own = _BLANK | weighed.get(choice, {}) | {"choice": choice, "predicted": None if blind else predicted}
    own |= {"summary": steps_in_words(plan), "score": plan.score, "chosen": True}
    # A refused change is the first of the plans that were turned down.
    out = decision.get("turned_down", [])
    out = out[1:] if out and out[0][3] == decision.get("verdict") else out
    lost = [
        weighed.get(name, _BLANK) | {"choice": name, "summary": summary, "score": score, "why": reason}
        for name, summary, score, reason in [*decision.get("failed_before", ()), *out]
    ]
    named = {choice, *(each["choice"] for each in lost)}
    rest = [each | {"why": _why_lost(decision, each, own)} for name, each in weighed.items() if name not in named]
    return [own | {"why": _why_won(change, own, rest, bool(lost))}, *lost, *rest]


def _why_won(change: Change, own: Json, rest: Sequence[Json], others_were_out: bool) -> str:
    decision, left = change.decision, " of those left" * others_were_out
    if change.status == "refused" and "verdict" in decision and "began" not in change.progress and not change.by:
        return f"it came first, but {decision['verdict']}"
    if decision.get("explores"):
        return "a trial, to learn what it is worth"
    if decision.get("together") or change.intent == RECONCILE:
        return "the only plan"
    if own["learned"] is None:
        return f"the best plan{left} by the domain's costs"
    if all(each["learned"] <= own["learned"] for each in rest):
        return f"the highest value{left}" if rest or others_were_out else "the only choice"
    if decision["strategy"] == "learn":
        return "it had not been tried yet" if not own["tries"] else f"the first choice{left} that had a plan"
    return f"the twin's favourite{left}, which no other led by more than the noise"


def _why_lost(decision: Json, other: Json, own: Json) -> str:
    if own["learned"] is None:
        return "it was not chosen"
    lead = other["learned"] - own["learned"]
    if lead < 0:
        overruled = (other["predicted"] or 0.0) > (own["predicted"] or 0.0)
        return f"worth {-lead:.3g} less" + (", although the twin predicted more for it" if overruled else "")
    if decision.get("explores"):
        return "this turn went to a trial"
    if not lead:
        return "worth the same, and later in order"
    if decision["strategy"] == "learn":
        return "a choice that had not been tried came first"
    noise = math.hypot(other["error"], own["error"])
    if lead <= noise:
        return f"its lead of {lead:.3g} is within the noise of {noise:.3g}"
    return f"it leads by {lead:.3g}, but had no plan that could be offered"


def ranked(change: Change, methods: Sequence[Json]) -> list[Json]:
    """Says of each method that had a plan which could run why it was not used."""
    decision, used = change.decision, choice_of(change.plan, {}).rpartition(".")[2]
    own = not (decision.get("otherwise") or decision.get("together"))

    def verdict(method: Json) -> Json:
        if own and method["method"] == used:
            return {"chosen": True, "why": "it was used"}
        if method["why"] or not own:
            return {"why": method["why"] or "it had a plan too"}
        if decision.get("weighed"):
            return {"why": "it had a plan, but the learner picked another"}
        more = method["score"] - change.plan.score
        if more > 0:
            return {"why": f"its best plan scores {more:.4g} more"}
        return {"why": "it had a plan too" if more else "it scores the same, and came later"}

    return [method | verdict(method) for method in methods]
