"""One decision: what a strategy may ask of the search, the twin and the learner."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from random import Random
from typing import Any

from cmape.contracts import Estimate, Learner, Option, Plan, Violation
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.policy import Intent, Learning
from cmape.language.reads import Binding
from cmape.language.runbook import Body, Call, Task, Variables
from cmape.plan.advice import Advice
from cmape.plan.htn.search import Query, Result, search
from cmape.plan.htn.trail import features_of
from cmape.plan.learn.dyna import Dyna
from cmape.plan.learn.situations import situation_of, touch
from cmape.plan.timing import Timing, in_place_of_worker, name_of
from cmape.plan.twin import Rehearsal, Twin

BUDGET, PATIENCE = 1_000_000, 5_000
# With a worker, a search that has found nothing after this long goes there.
INLINE_SECONDS = 0.05
# The same for the searches that cannot: those for an `otherwise`, an `else` or a repair, and checks of a plan.
SHORT_SECONDS = 1.0
_MAX_GROUND_CHOICES, _MAX_ADVISED = 256, 20_000

# Runs `search` for an intent's `by` on a snapshot of the facts, in another process. It wakes the loop when it is done.
Worker = Callable[[str, Any, Binding, Query], Future[Result]]
# The same search by a domain in Python. Given a place to keep it, it does not wait, but raises `Searching`.
PythonSearch = Callable[[Facts, Variables, Query, dict[Any, Any] | None], Result]


class Searching(Exception):
    """The answer is being worked out elsewhere. Ask again later."""


def search_here(facts: Facts, body: Body, variables: Variables, query: Query, worker: Worker | None) -> Result:
    """A search that holds up the loop, and so is cut short where the clock is real."""
    query = query._replace(budget=BUDGET, patience=PATIENCE)
    return search(facts, body, variables, query, SHORT_SECONDS if worker else math.inf)


def still_fits(facts: Facts, body: Body, variables: Variables, plan: Plan, worker: Worker | None) -> bool:
    """Whether the same methods still lead to the same steps."""
    return bool(search_here(facts, body, variables, Query(tree=plan.tree), worker).plans)


@dataclass
class Decision:
    """`outdated` says that an answer came from facts that may have changed since."""

    violation: Violation
    body: Body
    facts: Facts
    twin: Twin
    learner: Learner | None
    random: Random
    worker: Worker | None
    advised: dict[str, Advice]
    timing: Timing
    python: PythonSearch | None = None
    expansions: int = 0
    reason: str = ""
    outdated: bool = False

    @property
    def intent(self) -> Intent:
        return self.violation.intent

    @property
    def learning(self) -> Learning:
        assert self.intent.learning is not None
        return self.intent.learning

    @property
    def explore(self) -> float:
        return self.learning.spec.explore

    @property
    def rewarded(self) -> bool:
        return self.learner is not None and self.body is self.intent.by

    @property
    def retries(self) -> bool:
        return bool(self.violation.tried)

    @cached_property
    def observation(self) -> list[Any]:
        facts, binding = self.facts, self.violation.binding
        return [codec.encode(facts, each.type, each.call(facts, *binding)) for each in self.learning.observe]

    @cached_property
    def olds(self) -> tuple[Any, ...]:
        return self.learning.reward.before(self.facts, *self.violation.binding, Plan(()).view)

    def _root(self) -> tuple[Task, Call]:
        call = self.body.first
        assert isinstance(call, Call)
        assert isinstance(call.target, Task)
        return call.target, call

    def methods(self) -> Sequence[str]:
        return [method.name for method in self._root()[0].methods]

    def macro(self, method: str) -> str:
        return f"{self._root()[0].name}.{method}"

    def ground_choices(self) -> Sequence[tuple[str, Query]]:
        task, call = self._root()
        args, choices = call.arguments(self.facts, *self.violation.binding), []
        for method in task.methods:
            bindings = islice(method.bind(self.facts, *args), _MAX_GROUND_CHOICES)
            for position, features in enumerate([features_of(self.facts, method, env) for env in bindings] or [""]):
                query = Query(top=1, method=method.name, binding=position)
                choices.append((self.macro(method.name) + features, query))
        return choices

    def search(self, query: Query) -> Sequence[Plan]:
        facts, violation = self.facts, self.violation
        query = query._replace(budget=BUDGET, patience=PATIENCE)
        own = self.body is self.intent.by
        away = own and bool(self.worker or violation.searches or self.timing.was_put_off(name_of(violation)))
        if self.python and own:
            result = self.python(facts, violation.binding, query, violation.searches if away else None)
            plans: Sequence[Plan] = result.plans
            self.outdated = away
        elif away and query in violation.searches:
            if not violation.searches[query].done():
                raise Searching
            result = violation.searches[query].result()
            plans = result.plans
            # The executor checks independent steps one by one.
            if not self.intent.spec.independent:
                plans = self._fitting(plans)
            if result.plans and not plans:
                violation.searches.clear()
                return self.search(query)
            self.outdated = True
        else:
            seconds = INLINE_SECONDS if away else SHORT_SECONDS if self.worker else math.inf
            result = self.timing.search(facts, self.body, violation, query, seconds)
            plans = result.plans
            if away and result.status == "timeout":
                violation.searches[query] = (
                    self.worker(self.intent.name, facts.snapshot(), violation.binding, query)
                    if self.worker
                    else in_place_of_worker(facts, self.body, violation, query)
                )
                raise Searching
        self.expansions += result.expansions
        self.reason = self.reason or result.reason
        return plans

    def _fitting(self, plans: Sequence[Plan]) -> list[Plan]:
        """The plans whose methods still hold. Where that takes too long to tell, the executor's checks must do."""
        kept: list[Plan] = []
        for position, plan in enumerate(plans):
            replay = search_here(self.facts, self.body, self.violation.binding, Query(tree=plan.tree), self.worker)
            if replay.status == "timeout":
                return [*kept, *plans[position:]]
            kept += [plan] * bool(replay.plans)
        return kept

    def predict(self, plan: Plan, rehearse: Rehearsal | None = None) -> float:
        return self.twin.predict(plan, self.learning.reward, self.violation.binding, self.olds, rehearse)

    def advice(self) -> Advice:
        return touch(self.advised, situation_of(self.observation), Advice(), _MAX_ADVISED).use()

    def simulate(self, options: Sequence[Option]) -> None:
        assert isinstance(self.learner, Dyna)
        self.learner.simulate(self.observation, options)

    def estimate(self, options: Sequence[Option]) -> Sequence[Estimate]:
        assert self.learner is not None
        return self.learner.estimate(self.observation, options)
