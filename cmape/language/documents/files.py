"""Files and folders of documents."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field

from cmape.errors import InputError, Place
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.fields import Spec, Word, one_of
from cmape.language.documents.nodes import parse
from cmape.language.documents.policies import GuardSpec, IntentSpec
from cmape.language.documents.runbooks import DomainSpec, ProblemSpec
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.text import Source, place_of

KINDS: dict[str, type[Spec]] = {
    "Domain": DomainSpec,
    "Problem": ProblemSpec,
    "Intent": IntentSpec,
    "Guard": GuardSpec,
    "Scenario": ScenarioSpec,
    "Config": ConfigSpec,
}
POLICIES = ("Intent", "Guard")
YAML = (".yaml", ".yml")
S = TypeVar("S", bound=Spec)


class Metadata(Spec):
    name: Word
    description: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class _Envelope(Spec):
    version: Annotated[str, one_of("cmape/v1")] = Field(alias="apiVersion")
    kind: Annotated[str, one_of(*KINDS)]
    metadata: Metadata
    spec: Any = Field(default_factory=dict)


@dataclass(frozen=True)
class Document(Generic[S]):
    kind: str
    name: str
    description: str
    spec: S
    source: Source

    @property
    def place(self) -> Place | None:
        return place_of(self.name)


def envelope(kind: str, name: str, spec: Mapping[str, Any], **metadata: str) -> dict[str, Any]:
    """A whole document, to be written as YAML or JSON."""
    return {"apiVersion": "cmape/v1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def documents_in(source: Source) -> list[Document[Any]]:
    documents = []
    for node in parse(source):
        outer = _Envelope.model_validate(node)
        try:
            spec = KINDS[outer.kind].model_validate(outer.spec)
        except InputError as error:
            raise InputError(error.cause, error.place or outer.place) from None
        documents.append(Document(outer.kind, outer.metadata.name, outer.metadata.description, spec, source))
    return documents


def files_at(path: Path, suffixes: tuple[str, ...] = YAML) -> list[Path]:
    """A file, or the files of some kinds in and below a folder, by name. Hidden files and folders are passed over."""
    if not os.path.isdir(path):
        return [path]
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if is_of_kind(name, suffixes)]
    return sorted(found)


def is_of_kind(name: str, suffixes: tuple[str, ...] = YAML) -> bool:
    return name.lower().endswith(suffixes) and not name.startswith(".")


def sources_at(path: Path, named_at: Place | None = None) -> list[Source]:
    return [Source.read(file, named_at) for file in files_at(path)]


def of_kind(documents: Iterable[Document[Any]], spec: type[S]) -> list[Document[S]]:
    return [document for document in documents if isinstance(document.spec, spec)]


def check_unique(documents: Iterable[Document[Any]]) -> None:
    """Refuses two documents of one kind and name."""
    seen: dict[tuple[str, str], Document[Any]] = {}
    for document in documents:
        if (first := seen.setdefault((document.kind, document.name), document)) is not document:
            cause = f"a second {document.kind} named {str(document.name)!r}; the first is at {first.place}"
            raise InputError(cause, document.place)


def read_one(path: Path, spec: type[S], named_at: Place | None = None) -> Document[S]:
    """The one document of a kind in a file, which may hold other kinds too."""
    return the_one(path, documents_in(Source.read(path, named_at)), spec)


def the_one(path: Path, documents: Sequence[Document[Any]], spec: type[S]) -> Document[S]:
    found = of_kind(documents, spec)
    kind = next(name for name, known in KINDS.items() if known is spec)
    if len(found) > 1:
        raise InputError(f"a second {kind}; this file must hold just one", found[1].place)
    if not found:
        held = " and ".join(sorted({document.kind for document in documents})) or "no document"
        way_out = "; `cmape init DIR` writes one to start from" if kind == "Config" else ""
        raise InputError(f"a {kind} is needed, but this file holds {held}{way_out}", Place(str(path), 1, 1))
    return found[0]


def beside(name: str) -> Path:
    """A path written in a document, which is relative to that document's file."""
    place = place_of(name)
    if "\0" in name:
        raise InputError(f"{name[:80]!r} cannot be the name of a file", place)
    return (Path(place.file).parent if place else Path()) / os.path.expanduser(name)
