"""Checks files offline, each in the company that its author means."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from cmape import assembly, catalogue
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.errors import InputError, Place
from cmape.language import hddl
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.files import POLICIES, YAML, Document, files_at, of_kind
from cmape.language.documents.policies import GuardSpec
from cmape.language.documents.runbooks import DomainSpec
from cmape.language.documents.secrets import check_no_secret_is_kept
from cmape.language.documents.servers import ServerSpec
from cmape.language.domain import Domain
from cmape.language.hddl.files import errors_in
from cmape.language.objects import Objects
from cmape.language.reversal import bad_undos
from cmape.language.usage import dead_parts
from cmape.plan.expectation import failure_of
from cmape.workspace import Workspace, files_named_by, identity

Domains = Sequence[Document[DomainSpec]]


class Test(NamedTuple):
    name: str
    file: str
    failure: InputError | None


class Findings(NamedTuple):
    """The files that were given, and the first error of each broken file, which may be one that they depend on.

    `tests` has, for each Problem that expects a plan, its name, its file and how it failed.
    """

    files: list[Path]
    errors: list[InputError]
    tests: list[Test]
    warnings: list[InputError]


def check(paths: Sequence[Path]) -> Findings:
    files: dict[Path, Path] = {}
    empty = []
    for path in paths:
        if not (found := files_at(path, YAML + hddl.SUFFIXES)):
            empty.append(InputError(f"there is no .yaml or .yml file in {path}"))
        for file in found:
            files.setdefault(identity(file), file)
    given = list(files.values())
    checked = _Check([file for file in given if not hddl.is_hddl(file)])
    errors = [*empty, *checked.errors(), *errors_in([file for file in given if hddl.is_hddl(file)])]
    # A broken file may be the one that uses what seems unused.
    return Findings(given, errors, list(checked.tests.values()), [] if errors else checked.warnings())


class _Check:
    def __init__(self, given: Sequence[Path]) -> None:
        self._given, self._workspace = given, Workspace()
        self._domain_files = self._workspace.holding("Domain", given)
        self._errors: dict[Path, InputError] = {}
        self.tests: dict[Place | None, Test] = {}
        # By file and name: the Domains to warn about, and what each was compiled into.
        self._compiled: dict[tuple[Path, str], tuple[Document[DomainSpec], Domain]] = {}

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

    def warnings(self) -> list[InputError]:
        found: list[InputError] = []
        for (file, _), (document, domain) in sorted(self._compiled.items()):
            found += [*dead_parts(domain, document, self._callers(file, domain)), *bad_undos(domain, document)]
        return sorted(found, key=lambda warning: warning.place or ())

    def _callers(self, file: Path, domain: Domain) -> list[Document[Any]]:
        """The documents that may use a Domain: those given, beside it, of a Config around it, and the shipped ones."""
        workspace, names = self._workspace, {document.name for document in domain.documents}
        configs = [*workspace.readable("Config", self._given), *workspace.configs_around(file)]
        named = [other for config in workspace.naming(file, configs) for other in files_named_by(config)]
        found = catalogue.shipped("policies", names)
        for kind in ("Domain", "Intent", "Problem"):
            files = [*workspace.holding(kind, [*self._given, *named]), *workspace.in_folder(kind, file.parent)]
            found += workspace.readable(kind, {identity(other): other for other in files}.values())
        return [each for each in found if each.kind != "Domain" or each.name in names or each.spec.uses]

    def _note(self, domain: Domain, files: Iterable[Path]) -> None:
        own = set(map(identity, files))
        for document in domain.documents:
            if (file := identity(document.source.path)) in own:
                self._compiled.setdefault((file, document.name), (document, domain))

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
        own = files_named_by if identity(path) in map(identity, self._given) else lambda _: self._given

        def load() -> None:
            setup = assembly.load(path)
            self._note(setup.domain, own(config))
            check_no_secret_is_kept(setup.config, setup.sources)
            for hook in setup.config.webhooks.values():
                _check_without_secrets(hook)

        if self._passes(path, load):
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
        workspace, files = self._workspace, {identity(file): file for file in files_named_by(config)}.values()
        own = workspace.readable("Domain", workspace.holding("Domain", files))
        scenarios = workspace.readable("Scenario", workspace.holding("Scenario", files))
        asked = scenarios[0].spec.uses if scenarios else None
        return _nearest([*own, *catalogue.shipped("domains", assembly.shipped_names(config.spec, asked))])

    def _loose(self, file: Path, claimed: bool) -> None:
        """Checks what no Config answers for. A Config never reads Problems."""
        documents = self._workspace.documents(file)
        if not claimed and (domains := of_kind(documents, DomainSpec)):
            domain, used = self._workspace.runbooks(domains, near=self._near(file))
            assembly.check_objects(used, domain.facts())
            self._note(domain, [file])
        kinds = ["Problem"] if claimed else ["Problem", "Scenario"]
        parts = [[document] for document in documents if document.kind in kinds]
        if not claimed and (policy := [document for document in documents if document.kind in POLICIES]):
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
        alone: list[Domains] = [[]] if documents[0].kind == "Scenario" and documents[0].spec.uses else []
        for domains in chain(alone, self._companies(file)):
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
        pool = _nearest([*near, *configured, *catalogue.shipped("domains", catalogue.USUAL)])
        folders: dict[Path, dict[str, list[Document[DomainSpec]]]] = {}
        # A shipped policy, or a copy of one, has the name of its domain.
        if namesake := _nearest(
            [*(d for d in pool if d.name == file.stem), *catalogue.shipped("domains", [file.stem])]
        ):
            yield namesake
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
                domain, used = compile(apps)
                facts, body = domain.problem(document.spec)
                assembly.check_objects(used, facts)
                if document.spec.expect is not None:
                    failure = failure_of(domain, facts, body, document.spec)
                    self.tests[document.place] = Test(str(document.name), document.source.path, failure)
            elif document.kind == "Scenario":
                backend = SimulatedBackend(document, 0)
                asked = [name for name in document.spec.uses or () if name not in {each.name for each in domains}]
                company = [*catalogue.shipped_domains(asked), *domains]
                domain, used = self._workspace.runbooks(company, [*apps, *backend.uses], near)
                backend.declare(domain, used, facts := domain.facts(), objects)
                assembly.check_objects(used, facts)
        if policy := [document for document in documents if document.kind in POLICIES]:
            elsewhere = {intent.name for intent in self._workspace.readable("Intent", peers)}
            assembly.check_policy(compile(apps).domain, [_without(elsewhere, document) for document in policy])


def _check_without_secrets(server: ServerSpec) -> None:
    # Few Configs have a webhook, and httpx takes a while to import.
    from cmape.backends.external.servers import headers_of, trust_of, url_of

    if isinstance(server.url, str):
        url_of(server)
    plain = {name: value for name, value in server.headers.items() if isinstance(value, str)}
    headers_of(server.model_copy(update={"headers": plain, "password": None}))
    if server.ca:
        trust_of(server)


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
