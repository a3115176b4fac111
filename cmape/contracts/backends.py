"""What a backend implements, and what it is given and reports."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from cmape.contracts.apps import App
from cmape.contracts.changes import Order, Result
from cmape.language.writes import Write

if TYPE_CHECKING:
    from cmape.language.domain import Domain
    from cmape.language.facts import Facts
    from cmape.language.objects import Objects


class Observation(NamedTuple):
    """Writes that were true of the network at a time. An attribute keeps its latest, whatever order they come in."""

    at: float
    writes: Sequence[Write]


class Outcome(NamedTuple):
    """How an order ended.

    It is `done` only once its writes of desired state were read back from the network, and `failed` only if it is
    certain that nothing of it is left there. Anything else is `unknown`.
    """

    order: str
    result: Result
    error: str = ""


class Report(NamedTuple):
    """News from a backend. Everything that happened up to `as_of` has now been reported.

    What an order did to observed attributes comes no later than an `as_of` at or after its outcome; its writes of
    desired state are never reported back. An object that the backend no longer hears from is reported by a write
    to its `last_seen`.
    `memory` holds the keys of the backend's own state that changed, to be stored with these facts (None deletes one).
    `drifted` says that `drift` has something new, which is to be reconciled now.
    """

    as_of: float
    observations: Sequence[Observation] = ()
    outcomes: Sequence[Outcome] = ()
    memory: Mapping[str, Any] = {}
    drifted: bool = False


class Start(NamedTuple):
    """What a backend is given. `facts` are to be read only; `edits` is how the files changed them at this start.

    Any thread may call `wake` to have `poll` called soon. In `shadow` mode, nothing may change the network.
    """

    now: float
    seed: int
    domain: Domain
    apps: Sequence[App]
    facts: Facts
    edits: Sequence[Write]
    memory: Mapping[str, Any]
    wake: Callable[[], None] = lambda: None
    shadow: bool = False


class Backend(Protocol):
    """The only code that touches a network. All calls come from the loop's thread, and none may wait.

    Its entry point is called as `create(options, seed)`, with the other keys of a Config's `backend` as YAML nodes.
    """

    @property
    def simulated(self) -> bool:
        """Whether nothing real can come to harm."""

    @property
    def uses(self) -> Sequence[str]:
        """The apps whose types it needs."""

    def declare(self, domain: Domain, apps: Sequence[App], facts: Facts, objects: Objects) -> None:
        """Adds to new facts its own objects and the Config's, which may name each other, and checks its options."""

    def attach(self, start: Start) -> None:
        """Begins to serve a loop, at a start or a reload."""

    def poll(self, now: float) -> Report:
        """What happened since the last call."""

    def due(self) -> float:
        """When `poll` will next have news; infinity if that is not known."""

    def apply(self, orders: Sequence[Order], now: float) -> None:
        """Starts orders that are already journaled. Their outcomes come through `poll`."""

    def follow(self, writes: Sequence[Write]) -> None:
        """Learns of stored edits that need no step, such as a new request."""

    def recall(self, order: str) -> Result | None:
        """How an order from before a restart ended, or None if it is certain that it never ran."""

    def drift(self, facts: Facts) -> list[Write]:
        """The writes that would bring our own state in the network back to what the facts desire."""

    def close(self) -> None:
        """Lets go of sockets and threads, and leaves the network as it is. `attach` may follow."""
