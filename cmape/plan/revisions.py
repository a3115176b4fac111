"""Planning for a change that is already open: checking an approved plan again, the `else` of a wait, and repairs."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cmape.contracts import Candidate, Change, Plan, Step, Violation
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Intent
from cmape.language.reads import Binding
from cmape.language.runbook import Body
from cmape.plan.decision import BUDGET, SHORT_SECONDS, PythonSearch, Worker, search_here, still_fits
from cmape.plan.htn.search import Query
from cmape.plan.learn.situations import touch
from cmape.plan.repair import Done, key_of, repair

_MOST_KEPT = 1000


class Revisions:
    def __init__(
        self,
        domain: Domain,
        intents: Mapping[str, Intent],
        facts: Facts,
        worker: Worker | None,
        python: Mapping[str, PythonSearch],
    ) -> None:
        self._domain, self._intents, self._facts, self._worker, self._python = domain, intents, facts, worker, python
        # By intent and subject: the approved change that expired, for the next proposal to keep what it can of.
        self._expired: dict[str, Change] = {}
        # By change: its searches in Python.
        self._searches: dict[str, dict[Any, Any]] = {}

    def revisit(self, change: Change) -> Plan | None:
        """May raise `Searching`."""
        if change.status == "approved":
            return self._approved(change)
        if "repairing" in change.progress:
            return self._repaired(change) if change.intent in self._intents else None
        step = change.plan.steps[change.progress["next"]]
        wait, variables = self._domain.ground_wait(self._facts, step.site or "", step.args)
        if wait.otherwise is None:
            return None
        return next(iter(search_here(self._facts, wait.otherwise, variables, Query(top=1), self._worker).plans), None)

    def successor(self, violation: Violation) -> Iterator[Candidate]:
        """The repair of an approved plan, if that had steps which nobody had approved. It is a new change."""
        intent = violation.intent
        change = self._expired.pop(key_of([intent.name, *violation.subject]), None) if self._expired else None
        if change and (plan := self._refitted(intent, violation.binding, change.plan)):
            yield Candidate(plan, {"strategy": "plan", "repairs": change.id})

    def _approved(self, change: Change) -> Plan | None:
        intent, plan, last_resort = self._intents.get(change.intent), change.plan, change.decision.get("otherwise")
        binding = intent.selection.find(self._facts, change.subject) if intent else None
        body = intent and (intent.otherwise if last_resort else intent.by)
        if not (intent and body and binding is not None):
            return None
        if intent.spec.independent:
            return plan
        if intent.script and not last_resort:
            pending = touch(self._searches, str(change.id), {}, _MOST_KEPT) if self._worker else None
            found = self._python[intent.name](self._facts, binding, Query(tree=plan.tree, budget=BUDGET), pending)
            self._searches.pop(str(change.id), None)
            return plan if [each.fingerprint for each in found.plans] == [plan.fingerprint] else None
        if still_fits(self._facts, body, binding, plan, self._worker):
            return plan
        if last_resort or not intent.spec.repairs or not (mended := self._refitted(intent, binding, plan)):
            return None
        if _among(mended.steps, plan.steps):
            return mended
        touch(self._expired, key_of([intent.name, *change.subject]), change, _MOST_KEPT)
        return None

    def _refitted(self, intent: Intent, binding: Binding, plan: Plan) -> Plan | None:
        mended = self._repair(plan)
        fits = mended and mended.steps and still_fits(self._facts, intent.by, binding, mended, self._worker)
        return mended if fits else None

    def _repaired(self, change: Change) -> Plan | None:
        """What a person approved may lose steps, but gains none."""
        ran = [order for order in change.forward_orders if order.result == "done"]
        lasting = {key_of(Step(order.action, order.args)) for order in ran if order.undo or order.inverse}
        once = {key_of(Step(order.action, order.args)) for order in ran if not order.repeatable}
        done = [Done(step, key_of(step) in lasting, key_of(step) not in once) for step in change.steps_done]
        plan = self._repair(change.plan, done, [Step(*step) for step in change.progress["failed"]])
        ahead = change.plan.steps[change.progress.get("next", 0) :]
        return None if plan and change.by and not _among(plan.steps, ahead) else plan

    def _repair(self, plan: Plan, done: Sequence[Done] = (), failed: Sequence[Step] = ()) -> Plan | None:
        end = time.monotonic() + SHORT_SECONDS if self._worker else math.inf

        def search(body: Body, query: Query) -> Sequence[Plan]:
            return search_here(self._facts, body, (), query, self._worker).plans if time.monotonic() < end else []

        return repair(self._domain, self._facts, search, plan, done, failed)


def _among(steps: Sequence[Step], others: Sequence[Step]) -> bool:
    """Whether the steps are some of the others, in the same order."""
    rest = map(key_of, others)
    return all(key_of(step) in rest for step in steps)
