"""Whether a change may be repaired, and how new steps take the place of the old."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cmape.contracts import Change, Plan
from cmape.execute import narration, waits
from cmape.execute.gate import Clearance
from cmape.execute.journal import Run
from cmape.knowledge.ledger import Ledger
from cmape.language.domain import Domain
from cmape.language.policy import Intent


def ask_for(change: Change, intents: Mapping[str, Intent], reason: str, missed: Sequence[int] = ()) -> bool:
    """Notes that the rest of a change is to be planned again, without the steps at some positions.

    False if it must be undone instead.
    """
    progress, intent = change.progress, intents.get(change.intent)
    if intent is None or len(progress.get("repairs", ())) >= intent.spec.repairs or change.decision.get("otherwise"):
        return False
    if progress.keys() & {"left", "detour", "undoing"}:
        return False
    progress["repairing"], progress["missed"] = reason, list(missed)
    progress.setdefault("failed", []).extend(change.plan.steps[position] for position in missed)
    return True


def adopt(run: Run, plan: Plan, clearance: Clearance, domain: Domain, ledger: Ledger) -> int:
    """Gives an open change the steps that were cleared for it, and says where in its plan they start."""
    change, start = run.change, 0
    ledger.change(change, news=change.status == "approved", plan=plan is not change.plan)
    if change.status == "approved":
        change.plan = plan
        narration.approved(change, ledger)
    elif "repairing" in change.progress:
        start = _take(change, plan)
        # It needs room for its new steps, and still for undoing the old ones.
        clearance.peak |= {cell: max(amount, clearance.peak.get(cell, 0.0)) for cell, amount in run.held.items()}
        narration.repaired(change, plan, domain, ledger)
    else:
        start = waits.take_detour(change, plan)
        narration.detoured(change, plan, domain, ledger)
    change.status, change.reason = "running", ""
    return start


def _take(change: Change, plan: Plan) -> int:
    """Puts a repair's steps after those that are done, and says where they start."""
    progress, old = change.progress, change.plan
    del progress["stalled"]
    progress.setdefault("repairs", []).append(progress.pop("repairing"))
    progress.setdefault("fingerprint", old.fingerprint)
    done, olds = change.steps_done, progress.get("olds", {})
    del progress["missed"]
    # A wait that is kept still compares with the facts from before the change.
    kept = [(old.steps[int(position)], values) for position, values in olds.items()]
    progress["olds"] = {
        str(position): values
        for position, step in enumerate(plan.steps, len(done))
        for other, values in kept
        if other.site == step.site and list(other.args) == list(step.args)
    }
    change.plan = replace(old, steps=[*done, *plan.steps], tree=plan.tree, cost=progress.get("paid", 0.0) + plan.cost)
    return len(done)
