"""The files around those that a command is given: the domains beside them, and the Config that names them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cmape import catalogue
from cmape.errors import InputError, Place
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.files import KINDS, Document, beside, documents_in, files_at, is_of_kind, of_kind
from cmape.language.documents.runbooks import DomainSpec
from cmape.language.documents.text import Source

CONFIG_NAMES = ("cmape.yaml", "cmape.yml")


def identity(path: Path | str) -> Path:
    """The same for every way to spell the path of one file."""
    return Path(os.path.realpath(path))


def files_named_by(config: Document[ConfigSpec]) -> list[Path]:
    spec = config.spec
    names = [*(spec.domains or ()), *(spec.policies or ()), spec.backend.get("scenario")]
    return [file for name in names if name and isinstance(name, str) for file in files_at(beside(name))]


class Workspace:
    """Reads each file once, and compiles each set of domains once."""

    def __init__(self) -> None:
        self._sources: dict[Path, Source] = {}
        self._documents: dict[Path, list[Document[Any]]] = {}
        self._holding: dict[tuple[Path, str], list[Path]] = {}
        # By the identity of documents, which it and the catalogue keep.
        self._compiled: dict[object, catalogue.Runbooks] = {}
        self._named: dict[Source, set[Path]] = {}

    def _source(self, file: Path) -> Source:
        if (key := identity(file)) not in self._sources:
            self._sources[key] = Source.read(file)
        return self._sources[key]

    def documents(self, file: Path) -> list[Document[Any]]:
        """The documents in a file, which must hold at least one."""
        if (key := identity(file)) not in self._documents:
            self._documents[key] = documents_in(self._source(file))
        if not self._documents[key]:
            raise InputError("this file holds no document", Place(str(file), 1, 1))
        return self._documents[key]

    def holding(self, kind: str, files: Iterable[Path]) -> list[Path]:
        """The files that say they hold this kind of document. They may be broken, and the others are never parsed."""
        found = []
        for file in files:
            with suppress(InputError):
                if re.search(rf"""(?i)kind["']?\s*:\s*["']?{kind}\b""", self._source(file).text):
                    found.append(file)
        return found

    def in_folder(self, kind: str, folder: Path) -> list[Path]:
        if (folder, kind) not in self._holding:
            names = next(os.walk(folder), ("", [], []))[2]
            files = [folder / name for name in sorted(names) if is_of_kind(name) and os.path.isfile(folder / name)]
            self._holding[folder, kind] = self.holding(kind, files)
        return self._holding[folder, kind]

    def readable(self, kind: str, files: Iterable[Path]) -> list[Document[Any]]:
        """The documents of a kind in those of the files that can be read."""
        found: list[Document[Any]] = []
        for file in files:
            with suppress(InputError):
                found += of_kind(self.documents(file), KINDS[kind])
        return found

    def configs_around(self, file: Path) -> list[Document[ConfigSpec]]:
        """The Configs in a file's folder, then each cmape.yaml in the folders above it."""
        near = sorted(self.in_folder("Config", file.parent), key=lambda other: other.name not in CONFIG_NAMES)
        above = [folder / name for folder in identity(file).parents[1:] for name in CONFIG_NAMES]
        return self.readable("Config", [*near, *(Path(os.path.relpath(f)) for f in above if os.path.isfile(f))])

    def naming(self, file: Path, configs: Iterable[Document[ConfigSpec]]) -> Iterator[Document[ConfigSpec]]:
        """The Configs that name a file, or a folder that holds it."""
        for config in configs:
            if config.source not in self._named:
                self._named[config.source] = set()
                with suppress(InputError):
                    self._named[config.source].update(map(identity, files_named_by(config)))
            if identity(file) in self._named[config.source]:
                yield config

    def runbooks(
        self, domains: Sequence[Document[DomainSpec]], apps: Iterable[str] = (), near: Sequence[Path] = ()
    ) -> catalogue.Runbooks:
        """Compiles domains with what they use, which is looked for in the `near` files and then beside them."""
        own = {domain.name for domain in domains}
        wanted = [name for domain in domains for name in domain.spec.uses if name not in own]
        folders = dict.fromkeys(Path(domain.source.path).parent for domain in domains if wanted)
        files = [*near, *(file for folder in folders for file in self.in_folder("Domain", folder))]
        known = {domain.name: domain for domain in reversed(self.readable("Domain", files))}
        for name in wanted:
            if name in known:
                wanted += [further for further in known[name].spec.uses if further not in wanted]
                continue
            # A broken file that should have given this domain is the real cause, and no shipped one stands in for it.
            for file in files:
                if re.search(rf"""name["']?\s*:\s*["']?{re.escape(name)}(?![\w-])""", self._source(file).text):
                    self.documents(file)
        apps = tuple(apps)
        key = tuple(map(id, domains)), apps, frozenset(map(id, known.values()))
        if key not in self._compiled:
            self._compiled[key] = catalogue.runbooks(domains, apps, list(known.values()))
        return self._compiled[key]

    def domains_at(self, path: Path) -> list[Document[DomainSpec]]:
        """The Domains in a file or folder, which must hold at least one."""
        files = self.holding("Domain", files_at(path)) if os.path.isdir(path) else [path]
        documents = [document for file in files for document in self.documents(file)]
        if domains := of_kind(documents, DomainSpec):
            return domains
        held = " and ".join(sorted({document.kind for document in documents})) or "none"
        raise InputError(f"a Domain is needed, but {path} holds {held}", documents[0].place if documents else None)
