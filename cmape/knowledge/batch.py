"""What goes into the knowledge base in one transaction, and what a restart gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cmape.contracts import Change, Experience, Wave
from cmape.language.writes import Write

# The key in the memory of the first entry of the history that the objects' rows may not show yet.
LAGGING = "lagging"


def kept_under(prefix: str, memory: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of the memory whose keys start with a prefix, by the rest of their keys."""
    return {key.removeprefix(prefix): value for key, value in memory.items() if key.startswith(prefix)}


class Version(NamedTuple):
    """The text of a domain, policy or other document file, known by its SHA-256."""

    path: str
    digest: str
    text: str


class SavedModel(NamedTuple):
    """An intent's learner, with all its experience up to the id `upto`. `signature` says what it observes."""

    intent: str
    agent: str
    signature: str
    upto: int
    at: float
    data: bytes


class ModelVersion(NamedTuple):
    """An entry of the model registry. `about` is JSON: its status, signature, source and evaluation."""

    intent: str
    number: int
    at: float
    about: Mapping[str, Any]
    data: bytes


class Act(NamedTuple):
    """Something that a person, or the breaker, asked for."""

    at: float
    who: str
    what: str
    target: str
    detail: Mapping[str, Any]


class Take(NamedTuple):
    """A piece of the recording, compressed: some cycles from a time on or, if `restart` is not None, a checkpoint.

    With `restart`, the checkpoint does not follow from the cycles before it.
    """

    at: float
    restart: bool | None
    data: bytes


class Bill(NamedTuple):
    """A tenant's usage or invoice for a period, as JSON. Once it is stored under its `id`, it never changes."""

    id: int
    tenant: str
    period: str
    body: Mapping[str, Any]


@dataclass(slots=True)
class Batch:
    """Everything that the cycles since the last commit changed."""

    # The stored attributes of each object that changed, by (type, name); None for one that is gone.
    objects: dict[tuple[str, str], Mapping[str, Any] | None] = field(default_factory=dict)
    history: list[tuple[float, Write]] = field(default_factory=list)
    # Objects whose attributes were set are only in `history`. The next batch must have them, and delete `LAGGING`.
    lagging: bool = False
    # A change's plan is stored only when its id is in `plans`, and a wave only when it is in `waves`.
    changes: dict[int, Change] = field(default_factory=dict)
    plans: set[int] = field(default_factory=set)
    waves: dict[tuple[int, int], Wave] = field(default_factory=dict)
    experience: list[Experience] = field(default_factory=list)
    models: dict[str, SavedModel] = field(default_factory=dict)
    # By intent and number; None deletes a version.
    model_versions: dict[tuple[str, int], ModelVersion | None] = field(default_factory=dict)
    acts: list[Act] = field(default_factory=list)
    usage: list[Bill] = field(default_factory=list)
    invoices: list[Bill] = field(default_factory=list)
    # The stages' and the backend's own state, as JSON by key; None deletes a key.
    memory: dict[str, Any] = field(default_factory=dict)
    recording: list[Take] = field(default_factory=list)
    # The files in force from a time on.
    versions: tuple[float, list[Version]] | None = None

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__slots__)


class Stored(NamedTuple):
    """Where the loop stopped: objects in the order of their creation, open changes, and experience in no model yet.

    `replayed` are those of the objects that the history had to bring up to date, since the last batch was lagging.
    """

    objects: list[Write]
    changes: list[Change]
    models: list[SavedModel]
    experience: list[Experience]
    memory: dict[str, Any]
    last_change: int
    last_experience: int
    replayed: tuple[Write, ...] = ()
