"""A worker process. It reads a `Recipe` and then each `Work` to do, and ends as soon as its daemon is gone."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Policy
from cmape.language.reads import Binding
from cmape.plan.htn.search import Query, Result, search
from cmape.plan.process import serve
from cmape.recipe import Recipe

if TYPE_CHECKING:
    from cmape.assembly import Setup

_NICENESS = 10
T_co = TypeVar("T_co", covariant=True)


def recipe_for(setup: Setup) -> Recipe:
    """Without the guards, and without the intents in Python, whose files may have changed."""
    intents = [str(name) for name, intent in setup.policy.intents.items() if not intent.spec.python]
    return Recipe.of(setup.domain, setup.apps, setup.policy, setup.sources)._replace(intents=intents, guards=())


class Work(Protocol[T_co]):
    def run(self, domain: Domain, policy: Policy) -> T_co: ...


class Job(NamedTuple):
    intent: str
    snapshot: Any
    binding: Binding
    query: Query
    seconds: float

    def run(self, domain: Domain, policy: Policy) -> Result:
        facts = Facts.from_snapshot(domain.schema, self.snapshot)
        return search(facts, policy.intents[self.intent].by, self.binding, self.query, self.seconds)


def _prepare(recipe: Recipe) -> Callable[[Work[Any]], Any]:
    domain, _, policy = recipe.compile()
    return lambda work: work.run(domain, policy)


if __name__ == "__main__":
    os.nice(_NICENESS)
    serve(_prepare)
