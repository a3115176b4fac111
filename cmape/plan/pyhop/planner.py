"""Plans from a domain in Python, found in a worker process."""

import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from typing import Any

from cmape.contracts import Plan, Step
from cmape.errors import InputError, Place, unknown
from cmape.language import codec
from cmape.language.converters import Missing
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.runbook import Variables
from cmape.language.scripts import Script
from cmape.plan.decision import PATIENCE, Searching
from cmape.plan.htn.search import Query, Result
from cmape.plan.process import Process
from cmape.plan.pyhop.question import LOAD_SECONDS, Question

SEARCH_SECONDS = 10.0
# So many more plans are asked for than are wanted, since the Domain's actions may not allow them all.
_SPARE_PLANS = 7


def _process(sources: Sequence[Source], seconds: float) -> Process:
    """It keeps its own time. It is killed only if it does not, as in a long call into C."""
    return Process("cmape.plan.pyhop.host", list(sources), min(seconds, 1e8) + 2 * LOAD_SECONDS, "Python domains")


def solve(sources: Sequence[Source], query: Query, seconds: float) -> Result:
    """Plans for the problem that the last file states."""
    with closing(_process(sources, seconds)) as process:
        result: Result = process.send(Question(query, seconds)).result()
    return result


class PythonPlanner:
    """Python decomposes the tasks. The steps are the Domain's actions, with their preconditions and costs."""

    def __init__(
        self, domain: Domain, script: Script, wake: Callable[[], None] = lambda: None, seconds: float = SEARCH_SECONDS
    ) -> None:
        self._domain, self._script, self._wake, self._seconds = domain, script, wake, seconds
        self._process: Process | None = None
        self._asked: weakref.WeakKeyDictionary[Future[Result], Question] = weakref.WeakKeyDictionary()
        self._state: dict[str, Any] = {}

    def search(self, facts: Facts, variables: Variables, query: Query, pending: dict[Any, Any] | None = None) -> Result:
        """The first plans in written order. Given `pending`, it keeps its search there and raises `Searching`."""
        key = query._replace(tree=None)
        future = (pending or {}).get(key) or self._ask(self._question(facts, variables, query))
        if pending is not None:
            pending[key] = future
            if not future.done():
                raise Searching
        result: Result = future.result()
        rehearsed = [self._rehearsed(facts, plan) for plan in result.plans]
        if plans := [each for each in rehearsed if isinstance(each, Plan)]:
            return result._replace(plans=plans[: max(query.top, 1)])
        if rehearsed and pending and self._asked[future] != self._question(facts, variables, query):
            del pending[key]
            return self.search(facts, variables, query, pending)
        return result._replace(status="none", plans=[], reason=str(rehearsed[0])) if rehearsed else result

    def close(self) -> None:
        """Ends the process. A later search starts another."""
        if self._process:
            self._process.close()
            self._process = None

    def _question(self, facts: Facts, variables: Variables, query: Query) -> Question:
        # Searches that wait their turn share one copy of the same state.
        if (state := self._script.state(facts)) != self._state:
            self._state = state
        wider = query._replace(
            top=max(query.top, 1) + _SPARE_PLANS, patience=min(query.patience, PATIENCE * max(query.top, 1))
        )
        return Question(wider, self._seconds, self._state, self._script.tasks(facts, variables))

    def _ask(self, question: Question) -> Future[Result]:
        if self._process is None:
            self._process = _process(self._script.sources, self._seconds)
            weakref.finalize(self, self._process.close)
        future, wake = self._process.send(question), self._wake
        future.add_done_callback(lambda _: wake())
        self._asked[future] = question
        return future

    def _rehearsed(self, facts: Facts, plan: Plan) -> Plan | str:
        """The plan with its cost, or why it cannot run."""
        mark, steps, cost = facts.mark(), [], 0.0
        place = Place(self._script.sources[-1].path, 1, 1)
        try:
            for step in plan.steps:
                call = codec.show_call(step.action, step.args)
                if step.action not in self._domain.actions:
                    raise unknown("action of the Domain", step.action, self._domain.actions, place)
                try:
                    action, args = self._domain.ground(facts, step.action, step.args)
                except Missing as error:
                    return f"{call} cannot run: {error}"
                except InputError as error:
                    raise InputError(f"{call} does not fit the Domain's action: {error.cause}", place) from None
                steps.append(Step(step.action, action.encode(facts, args)))
                if (paid := action.effect.run(facts, args)) is None:
                    return f"the precondition of {call} in the Domain does not hold"
                cost += paid
        finally:
            facts.rollback(mark)
        return replace(plan, steps=steps, cost=cost, score=cost)
