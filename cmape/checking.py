"""Checks files offline, each in the company that its author means."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cmape import assembly, catalogue
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.contracts import App
from cmape.errors import InputError
from cmape.language import hddl
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.files import YAML, Document, files_at, of_kind
from cmape.language.documents.policies import GuardSpec
from cmape.language.documents.runbooks import DomainSpec
from cmape.language.facts import Facts
from cmape.language.hddl.files import errors_in
from cmape.language.objects import Objects
from cmape.workspace import Workspace, files_named_by, identity

Domains = Sequence[Document[DomainSpec]]
_POLICIES = ("Intent", "Guard")


class Findings(NamedTuple):
    """The files that were given, and the first error of each broken file, which may be one that they depend on."""

    files: list[Path]
    errors: list[InputError]


def check(paths: Sequence[Path]) -> Findings:
    files: dict[Path, Path] = {}
    empty = []
    for path in paths:
        if not (found := files_at(path, YAML + hddl.SUFFIXES)):
            empty.append(InputError(f"there is no .yaml or .yml file in {path}"))
        for file in found:
            files.setdefault(identity(file), file)
    given = list(files.values())
    errors = _Check([file for file in given if not hddl.is_hddl(file)]).errors()
    return Findings(given, [*empty, *errors, *errors_in([file for file in given if hddl.is_hddl(file)])])


class _Check:
    def __init__(self, given: Sequence[Path]) -> None:
        self._given, self._workspace = given, Workspace()
        self._domain_files = self._workspace.holding("Domain", given)
        self._errors: dict[Path, InputError] = {}

    def errors(self) -> list[InputError]:
        workspace = self._workspace
        files = [file for file in self._given if self._passes(file, partial(workspace.documents, file))]
        given = workspace.readable("Config", files)
        configs = {config.source: config for config in given}
        for file in files:
            config = next(workspace.naming(file, [*given, *workspace.configs_around(file)]), None)
            if config:
                configs[config.source] = config
            self._passes(file, partial(self._loose, file, claimed=config is not None))
        for config in configs.values():
            self._config(config)
        return [self._errors[file] for file in sorted(self._errors)]

    def _passes(self, file: Path, trial: Callable[[], object]) -> bool:
        try:
            trial()
        except InputError as error:
            self._errors.setdefault(identity(error.place.file if error.place else file), error)
            return False
        return True

    def _config(self, config: Document[ConfigSpec]) -> None:
        """Loading stops at the first error, so after one the Config's files are checked one by one."""
        path, workspace = Path(config.source.path), self._workspace
        if self._passes(path, partial(assembly.load, path)):
            return
        named = [file for file in files_named_by(config) if os.path.isfile(file)]
        files = [file for file in named if self._passes(file, partial(workspace.documents, file))]
        near = workspace.holding("Domain", named)
        domains, objects = self._domains_of(config), config.spec.objects
        apps = [app for each in workspace.readable("Scenario", files) for app in SimulatedBackend(each, 0).uses]
        if set(near) <= set(files) and self._passes(path, partial(catalogue.runbooks, domains, apps)):
            for file in files:
                self._passes(file, partial(self._against, domains, workspace.documents(file), files, apps, objects))
            return
        for file in near:
            self._passes(file, partial(workspace.runbooks, workspace.readable("Domain", [file]), apps, near))

    def _domains_of(self, config: Document[ConfigSpec]) -> Domains:
        files = {identity(file): file for file in files_named_by(config)}.values()
        own = self._workspace.readable("Domain", self._workspace.holding("Domain", files))
        return _nearest([*own, *(catalogue.shipped("domains") if config.spec.domains is None else ())])

    def _loose(self, file: Path, claimed: bool) -> None:
        """Checks what no Config answers for. A Config never reads Problems."""
        documents = self._workspace.documents(file)
        if not claimed and (domains := of_kind(documents, DomainSpec)):
            domain, used = self._workspace.runbooks(domains, near=self._near(file))
            _ask(used, domain.facts())
        kinds = ["Problem"] if claimed else ["Problem", "Scenario"]
        parts = [[document] for document in documents if document.kind in kinds]
        if not claimed and (policy := [document for document in documents if document.kind in _POLICIES]):
            parts.append(policy)
        for part in parts:
            self._somewhere(file, part)

    def _near(self, file: Path) -> list[Path]:
        """The files with domains that a file may mean, the likeliest first."""
        given = sorted(self._domain_files, key=lambda other: (other != file, other.parent != file.parent))
        return list(dict.fromkeys([*given, *self._workspace.in_folder("Domain", file.parent)]))

    def _somewhere(self, file: Path, documents: Sequence[Document[Any]]) -> None:
        """Passes if the documents fit some likely domains. Else the likeliest that know their types say why not."""
        peers = [*self._workspace.in_folder("Intent", file.parent), *self._given]
        errors = []
        for domains in self._companies(file):
            try:
                return self._against(domains, documents, peers, (), {})
            except InputError as error:
                errors.append(error)
        # A domain that cannot even be read may be the one that was meant.
        for other in self._near(file):
            self._workspace.documents(other)
        raise min(errors, key=lambda error: error.cause.startswith(("unknown type", "a second Domain")))

    def _companies(self, file: Path) -> Iterator[Domains]:
        """Sets of domains to try. Of the domains with one name, only the nearest counts."""
        workspace = self._workspace
        near = workspace.readable("Domain", self._near(file))
        configured = [domain for config in workspace.configs_around(file) for domain in self._domains_of(config)]
        pool = _nearest([*near, *configured, *catalogue.shipped("domains")])
        folders: dict[Path, dict[str, list[Document[DomainSpec]]]] = {}
        for domain in pool:
            folder = folders.setdefault(identity(domain.source.path).parent, {})
            folder.setdefault(domain.source.path, []).append(domain)
        for folder in folders.values():
            yield from folder.values()
            if len(folder) > 1:
                yield [domain for domains in folder.values() for domain in domains]
        yield pool

    def _against(
        self,
        domains: Domains,
        documents: Sequence[Document[Any]],
        peers: Iterable[Path],
        apps: Sequence[str],
        objects: Objects,
    ) -> None:
        """`peers` are the files in which a guard's intents may be. `apps` and `objects` are those of a Config."""
        near = self._near(Path(documents[0].source.path))
        compile = partial(self._workspace.runbooks, domains, near=near)
        for document in documents:
            if document.kind == "Problem":
                compile(apps).domain.problem(document.spec)
            elif document.kind == "Scenario":
                backend = SimulatedBackend(document, 0)
                domain, used = compile([*apps, *backend.uses])
                backend.declare(domain, used, facts := domain.facts(), objects)
                _ask(used, facts)
        if policy := [document for document in documents if document.kind in _POLICIES]:
            elsewhere = {intent.name for intent in self._workspace.readable("Intent", peers)}
            assembly.check_policy(compile(apps).domain, [_without(elsewhere, document) for document in policy])


def _ask(apps: Iterable[App], facts: Facts) -> None:
    """Lets each app refuse the objects that files declare."""
    for app in apps:
        if app.check:
            app.check(facts)


def _nearest(domains: Domains) -> Domains:
    first: dict[str, Document[DomainSpec]] = {}
    for domain in domains:
        first.setdefault(domain.name, domain)
    return list(first.values())


def _without(intents: set[str], document: Document[Any]) -> Document[Any]:
    """A guard that names only the intents that were not found, so that it can be compiled without the others."""
    if not isinstance(spec := document.spec, GuardSpec):
        return document
    return replace(document, spec=spec.model_copy(update={"intents": [n for n in spec.intents if n not in intents]}))
