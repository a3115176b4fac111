"""A worker process. It reads a `Recipe` and then each `Work` to do, and ends as soon as its daemon is gone."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from cmape import catalogue
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Policy, compile_policy
from cmape.language.reads import Binding
from cmape.plan.htn.search import Query, Result, search
from cmape.plan.process import serve

if TYPE_CHECKING:
    from cmape.assembly import Setup

_NICENESS = 10
T_co = TypeVar("T_co", covariant=True)


class Recipe(NamedTuple):
    """The daemon's domain and intents as text, since the files may have changed. The order fixes the columns."""

    sources: Sequence[Source]
    apps: Sequence[str]
    domains: Sequence[tuple[str, str]]
    intents: Sequence[str]

    @classmethod
    def of(cls, setup: Setup) -> Recipe:
        domains = [(document.source.path, str(document.name)) for document in setup.domain.documents]
        intents = [str(name) for name, intent in setup.policy.intents.items() if not intent.spec.python]
        return cls(setup.sources, [app.name for app in setup.apps], domains, intents)

    def compile(self) -> tuple[Domain, Policy]:
        documents = [document for source in self.sources for document in documents_in(source)]
        domains = {(d.source.path, d.name): d for d in documents if d.kind == "Domain"}
        domain, _ = catalogue.runbooks([domains[key] for key in self.domains], self.apps)
        return domain, compile_policy(domain, [d for d in documents if d.kind == "Intent" and d.name in self.intents])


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
    domain, policy = recipe.compile()
    return lambda work: work.run(domain, policy)


if __name__ == "__main__":
    os.nice(_NICENESS)
    serve(_prepare)
