"""What is installed: the apps, backends and agents of the entry points, and the shipped YAML."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cmape.contracts import App
from cmape.errors import InputError, unknown
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.files import Document, check_unique, documents_in, of_kind, the_one
from cmape.language.documents.runbooks import DomainSpec
from cmape.language.documents.text import Source, place_of
from cmape.language.domain import Domain

Group = Literal["apps", "backends", "agents"]
Folder = Literal["domains", "policies", "scenarios"]
# The shipped domains that apply where none is asked for.
USUAL = ("routing", "slicing", "billing")


class Runbooks(NamedTuple):
    """A domain, and the apps that it stands on, each after those that it uses."""

    domain: Domain
    apps: Sequence[App]


@cache
def installed(group: Group) -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=f"cmape.{group}")}


def plugin(group: Group, name: str) -> Any:
    if name not in installed(group):
        raise unknown(group.removesuffix("s"), name, installed(group), place_of(name))
    return installed(group)[name].load()


def shipped_folder(folder: Folder) -> Path:
    return Path(str(resources.files(f"cmape.{folder}")))


def shipped_files(folder: Folder) -> dict[str, Path]:
    """By name. A shipped Domain and its policy are each in the file of its name."""
    return {file.stem: file for file in sorted(shipped_folder(folder).glob("*.yaml"))}


@cache
def documents_of(file: Path) -> Sequence[Document[Any]]:
    return documents_in(Source.read(file))


def shipped(folder: Folder, names: Iterable[str]) -> list[Document[Any]]:
    """The documents in those of the named files that exist."""
    wanted = set(names)
    return [each for name, file in shipped_files(folder).items() if name in wanted for each in documents_of(file)]


def shipped_domains(names: Sequence[str]) -> list[Document[DomainSpec]]:
    for name in names:
        if name not in shipped_files("domains"):
            raise unknown("shipped domain", name, shipped_files("domains"), place_of(name))
    return of_kind(shipped("domains", names), DomainSpec)


def located(path: Path) -> Path:
    """A bare name that is no file stands for the shipped Scenario of that name."""
    if path.suffix.lower() in (".csv", ".tsv", ".graphml", ".gml", ".graph"):
        raise InputError(f"{path} is no Config or Scenario; `cmape init DIR --topology {path}` writes them for it")
    if os.path.isfile(path) or str(path) != path.stem:
        return path
    if path.name not in (scenarios := shipped_files("scenarios")) and not os.path.lexists(path):
        raise unknown("file or shipped scenario", path.name, scenarios)
    return scenarios.get(path.name, path)


def config_at(path: Path | None) -> ConfigSpec:
    """The Config in a file. For a lone Scenario, or for no file, it is the one that simulates that or the demo."""
    if path is None:
        return ConfigSpec.model_construct()
    documents = documents_in(Source.read(file := located(path)))
    if [document.kind for document in documents] == ["Scenario"]:
        return ConfigSpec.model_construct(backend={"scenario": str(file)})
    return the_one(file, documents, ConfigSpec).spec


def runbooks(
    documents: Sequence[Document[DomainSpec]], apps: Iterable[str] = (), others: Sequence[Document[DomainSpec]] = ()
) -> Runbooks:
    """Compiles domains and apps with all that they use.

    A name in `uses` brings in the app and the domain of that name. The domain is looked for among the documents,
    then among `others`, then among the shipped ones.
    """
    check_unique(documents)
    own = {document.name: document for document in documents}
    found_apps: dict[str, App] = {}
    ordered: dict[str, Document[DomainSpec]] = {}

    def add_app(name: str) -> None:
        if name not in found_apps:
            app: App = plugin("apps", name)
            for used in app.uses:
                add_app(used)
            found_apps[name] = app

    def add_domain(document: Document[DomainSpec], users: tuple[str, ...]) -> None:
        if document.name in ordered:
            return
        for name in document.spec.uses:
            known = {d.name: d for d in [*of_kind(shipped("domains", [name]), DomainSpec), *others]} | own
            if name in installed("apps"):
                add_app(name)
            elif name not in known:
                raise unknown(
                    "app or domain", name, [*installed("apps"), *shipped_files("domains"), *known], place_of(name)
                )
            if name in users or len(users) > 64:
                raise InputError(
                    f"domains use each other without end: {' -> '.join([*users, document.name, name])}", place_of(name)
                )
            if name in known and name != document.name:
                add_domain(known[name], (*users, document.name))
        ordered[document.name] = document

    for name in apps:
        add_app(name)
    for document in documents:
        add_domain(document, ())
    used_apps = list(found_apps.values())
    return Runbooks(Domain([app.vocabulary for app in used_apps], list(ordered.values())), used_apps)
