"""A worker process. It reads a `Recipe` and then each `Work` to do, and ends as soon as its daemon is gone."""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from cmape import catalogue
from cmape.errors import InputError
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Policy, compile_policy
from cmape.language.reads import Binding
from cmape.plan.htn.search import Query, Result, search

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
        return cls(setup.sources, [app.name for app in setup.apps], domains, [*map(str, setup.policy.intents)])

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


def _listen(messages: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            messages.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _serve() -> None:
    # Whatever an app prints must not land among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.nice(_NICENESS)
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[messages], daemon=True).start()
    domain, policy = messages.get().compile()
    while job := messages.get():
        try:
            pickle.dump(job.run(domain, policy), answers)
        except InputError as error:
            pickle.dump(error, answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
