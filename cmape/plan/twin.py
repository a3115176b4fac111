"""The twin: the facts and the apps' models, run forward to predict the reward of a plan."""

from collections.abc import Sequence
from typing import Any

from cmape.contracts import Model, Plan
from cmape.language.domain import Domain
from cmape.language.expressions.code import Expression
from cmape.language.facts import Facts
from cmape.language.reads import Binding


class Twin:
    def __init__(self, domain: Domain, facts: Facts, models: Sequence[Model]) -> None:
        self._domain, self._facts = domain, facts
        self._models = [(model, {domain.schema.path(path).number for path in model.outputs}) for model in models]

    def predict(self, plan: Plan, reward: Expression, binding: Binding, olds: tuple[Any, ...]) -> float:
        """The facts are left as they were. A model runs only if the reward reads what it gives."""
        facts, mark = self._facts, self._facts.mark()
        try:
            for step in plan.steps:
                if step.site is None:
                    action, args = self._domain.ground(facts, step.action, step.args)
                    action.effect.apply(facts, *args)
                else:
                    wait, variables = self._domain.ground_wait(facts, step.site, step.args)
                    wait.assume(facts, *variables)
            for model, outputs in self._models:
                if not outputs.isdisjoint(reward.needs.columns):
                    model.settle(facts)
            return float(reward.call(facts, *binding, plan.view, olds))
        finally:
            facts.rollback(mark)
