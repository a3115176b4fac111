"""What an app brings to the loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

from cmape.language.writes import Write

if TYPE_CHECKING:
    from cmape.language.documents.scenario import ScenarioSpec
    from cmape.language.facts import Delta, Facts
    from cmape.language.vocabulary import Vocabulary


class Model(Protocol):
    """An app's physics, for the simulated network and the twin alike."""

    @property
    def outputs(self) -> Sequence[str]:
        """The observed attributes that `settle` writes, as `Type.attribute`."""

    def settle(self, facts: Facts) -> float | None:
        """Writes what would be measured on a network in this state.

        Physics that moves on by itself gives the time, after `facts.now`, at which it is to settle again.
        """


class Clerk(Protocol):
    """Keeps an app's own records, which are stored in one transaction with the facts that they follow from.

    It is built at each start as `clerk(facts, ledger, memory, working_on)`, from the stored memory and
    `Executor.working_on`. All that it knows must be in the facts or the memory.
    """

    def notice(self, delta: Delta) -> None:
        """Hears of every write."""

    def settle(self, now: float) -> None:
        """Brings its records up to date at the end of a cycle. It may write desired state, as an operator does."""

    def due(self) -> float:
        """When it next needs a cycle."""


# By the values of its labels.
GaugeValues = Mapping[tuple[str, ...], float]


class Gauge(NamedTuple):
    """A metric that an app reads from the facts: `read` gives a value for each of a bounded set of label values."""

    name: str
    help: str
    labels: Sequence[str]
    read: Callable[[Facts], GaugeValues]


@dataclass(frozen=True)
class App:
    """One use case. Importing it must stay cheap: kernels are imported where they are first called.

    `populate(scenario, facts, seed)` creates, without kernels, what a Scenario implies beyond its
    `objects`. `prepare(facts, writes)` gives those that the writes created their starting state. `warm` loads the
    kernels. `tidy` deletes objects that are long finished. `check` raises `InputError` for declared objects that can
    never work.
    """

    name: str
    description: str
    vocabulary: Vocabulary
    uses: Sequence[str] = ()
    model: Model | None = None
    populate: Callable[[ScenarioSpec, Facts, int], None] | None = None
    prepare: Callable[[Facts, Sequence[Write]], None] | None = None
    warm: Callable[[], None] | None = None
    tidy: Callable[[Facts], None] | None = None
    check: Callable[[Facts], None] | None = None
    gauges: Sequence[Gauge] = ()
    clerk: Callable[..., Clerk] | None = None
