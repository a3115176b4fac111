"""A loop's domain and policy as text, from which another process or a later replay compiles the same again."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from cmape import catalogue
from cmape.contracts import App
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.policy import Policy, compile_policy


class Recipe(NamedTuple):
    """The rest are names, in an order that fixes the columns and the priorities. A domain comes with its file."""

    sources: Sequence[Source]
    apps: Sequence[str]
    domains: Sequence[tuple[str, str]]
    intents: Sequence[str]
    guards: Sequence[str]

    @classmethod
    def of(cls, domain: Domain, apps: Sequence[App], policy: Policy, sources: Sequence[Source]) -> Recipe:
        domains = [(document.source.path, str(document.name)) for document in domain.documents]
        guards = [guard.name for guard in policy.guards]
        return cls(sources, [app.name for app in apps], domains, [*map(str, policy.intents)], guards)

    def anchored(self) -> Recipe:
        """With paths that mean the same in any folder."""
        return self._replace(
            sources=[Source(os.path.abspath(source.path), source.text) for source in self.sources],
            domains=[(os.path.abspath(path), name) for path, name in self.domains],
        )

    def compile(self) -> tuple[Domain, Sequence[App], Policy]:
        documents = [document for source in self.sources for document in documents_in(source)]
        domains = {(d.source.path, d.name): d for d in documents if d.kind == "Domain"}
        domain, apps = catalogue.runbooks([domains[path, name] for path, name in self.domains], self.apps)
        named = {(document.kind, document.name): document for document in documents}
        policies = [*(named["Intent", name] for name in self.intents), *(named["Guard", name] for name in self.guards)]
        return domain, apps, compile_policy(domain, policies)
