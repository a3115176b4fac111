"""The twin: the facts and the apps' models, run forward to predict the reward of a plan."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from cmape.contracts import Model, Plan, Step
from cmape.language.domain import Domain
from cmape.language.expressions.code import Expression
from cmape.language.facts import Facts
from cmape.language.reads import Binding

# Writes what some steps lead to.
Rehearsal = Callable[[Sequence[Step]], None]


class Twin:
    def __init__(self, domain: Domain, facts: Facts, models: Sequence[Model]) -> None:
        self._domain, self._facts = domain, facts
        self._models = [(model, {domain.schema.path(path).number for path in model.outputs}) for model in models]

    def predict(
        self, plan: Plan, reward: Expression, binding: Binding, olds: tuple[Any, ...], rehearse: Rehearsal | None = None
    ) -> float:
        """The facts are left as they were."""
        facts, mark = self._facts, self._facts.mark()
        try:
            self.play(plan, reward.needs.columns, rehearse)
            return float(reward.call(facts, *binding, plan.view, olds))
        finally:
            facts.rollback(mark)

    def play(self, plan: Plan, columns: Iterable[int], rehearse: Rehearsal | None = None) -> None:
        """Writes what a plan leads to. A model runs only if it gives one of these columns."""
        (rehearse or self._as_written)(plan.steps)
        for model, outputs in self._models:
            if not outputs.isdisjoint(columns):
                model.settle(self._facts)

    def _as_written(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self._domain.rehearse(self._facts, *step)
