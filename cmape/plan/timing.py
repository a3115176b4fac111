"""What the wall clock does to decisions. It is noted in the cycle's inputs, and a replay takes it from there."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, wait

from cmape.contracts import Violation
from cmape.knowledge.ledger import Ledger
from cmape.language.facts import Facts
from cmape.language.runbook import Body
from cmape.plan.htn.search import Query, Result, search, why_cut


def name_of(violation: Violation) -> list[str]:
    return [str(violation.intent.name), *map(str, violation.subject)]


class Timing:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def search(self, facts: Facts, body: Body, violation: Violation, query: Query, seconds: float) -> Result:
        """A search that the clock may cut short. A replay cuts it after as many expansions."""
        if not self._ledger.replaying:
            result = search(facts, body, violation.binding, query, seconds)
            if result.cut_short and result.expansions < query.budget:
                self._note(_key(violation, body, query), result.expansions if result.plans else 0)
            return result
        cuts = self._ledger.inputs.get("cuts")
        budget = cuts.get(_key(violation, body, query), query.budget) if cuts else query.budget
        if not budget:
            return Result("timeout", [], 0, True, why_cut(query, 0))
        return search(facts, body, violation.binding, query._replace(budget=budget), math.inf)

    def put_off(self, what: object) -> None:
        """Notes that the answer for a violation's name, or for a change's id, is being worked out elsewhere."""
        if not self._ledger.replaying:
            self._note(str(what), 0)

    def was_put_off(self, what: object) -> bool:
        """Only in a replay."""
        return self._ledger.replaying and str(what) in self._ledger.inputs.get("cuts", ())

    def answered(self, searching: Sequence[Violation]) -> list[Violation]:
        """Those whose searches elsewhere have ended."""
        inputs = self._ledger.inputs
        if self._ledger.replaying:
            ready = [each for each in searching if name_of(each) in inputs.get("answered", ())]
            wait([future for each in ready for future in each.searches.values()])
        elif ready := [each for each in searching if all(future.done() for future in each.searches.values())]:
            inputs["answered"] = [*map(name_of, ready)]
        return ready

    def _note(self, key: str, expansions: int) -> None:
        self._ledger.inputs.setdefault("cuts", {})[key] = expansions


def in_place_of_worker(facts: Facts, body: Body, violation: Violation, query: Query) -> Future[Result]:
    """For a replay: the same search on a snapshot, made at once."""
    future: Future[Result] = Future()
    future.set_result(search(Facts.from_snapshot(facts.schema, facts.snapshot()), body, violation.binding, query))
    return future


def _key(violation: Violation, body: Body, query: Query) -> str:
    return str([*name_of(violation), body is violation.intent.by, query.top, query.label, query.method, query.binding])
