"""The simulated backend: a Scenario played on a world of its own."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from cmape import catalogue
from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.channel import Channel
from cmape.backends.simulated.dice import Dice
from cmape.backends.simulated.drift import Drift
from cmape.backends.simulated.events import Events
from cmape.backends.simulated.memory import Memory
from cmape.backends.simulated.orders import Orders
from cmape.backends.simulated.script import Script
from cmape.backends.simulated.stage import Stage, functions
from cmape.backends.simulated.traffic import play_series, with_traffic
from cmape.contracts import App, Order, Report, Result, Start
from cmape.errors import InputError, unknown
from cmape.language import codec
from cmape.language.documents.files import Document, beside, read_one
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.objects import Objects, add_objects
from cmape.language.writes import Write


def create(options: Mapping[str, Any], seed: int) -> "SimulatedBackend":
    for key in options:
        if key != "scenario":
            raise unknown("option of the simulated backend", key, ["scenario"], place_of(key))
    name = options.get("scenario")
    if name is not None and not (name and isinstance(name, str)):
        raise InputError("scenario needs the path of one file", place_of(name))
    path = catalogue.shipped_folder("scenarios") / "demo.yaml" if name is None else beside(name)
    return SimulatedBackend(read_one(path, ScenarioSpec, place_of(name)), seed)


class SimulatedBackend:
    """Attached a second time, it is a network that went on running while the loop was away."""

    simulated = True

    def __init__(self, scenario: Document[ScenarioSpec], seed: int) -> None:
        self.scenario = scenario
        self._seed = seed
        self._attached = False

    @property
    def world(self) -> Facts:
        """The true state, to be read only. It is replaced at each `attach`."""
        return self._stage.facts

    @property
    def revision(self) -> int:
        """A number that grows when the world changes."""
        return self._stage.world.revision

    @property
    def elapsed(self) -> float:
        """The scenario time reached."""
        return self._stage.agenda.time

    @property
    def scripted(self) -> bool:
        """Whether an event, a repair or a delayed effect is still to come."""
        return self._stage.agenda.scripted

    @property
    def errors(self) -> list[InputError]:
        """The first error of each expression of the scenario that could not be evaluated."""
        return list(self._stage.world.errors.values())

    @property
    def uses(self) -> Sequence[str]:
        return self.scenario.spec.apps

    def declare(self, domain: Domain, apps: Sequence[App], facts: Facts, objects: Objects) -> None:
        spec = with_traffic(self.scenario.spec, objects, self._seed)
        for app in apps:
            if app.populate:
                app.populate(spec, facts, self._seed)
        add_objects(facts, self.scenario.spec.objects, objects)
        Script(self.scenario.spec, domain, functions(Dice(self._seed), Memory({}), float), facts)

    def attach(self, start: Start) -> None:
        if self._attached:
            self._attach_again(start)
            return
        self._stage = Stage(self.scenario.spec, start)
        self._drift = Drift(self._stage.world)
        self._channel = Channel(self._stage)
        self._orders = Orders(self._stage, self._channel, self._drift)
        Events(self._stage, self._drift).schedule()
        play_series(self._stage)
        self._attached = True

    def _attach_again(self, start: Start) -> None:
        stage = self._stage
        stage.compile(start)
        self._settle()
        stage.world.rebuild(start.domain.schema, start.apps)
        self._advance(start.now)
        self.follow(start.edits)
        self._settle()
        stage.memory.compare_with(start.memory)
        self._channel.send_again(start.memory)
        self._drift.suspect_everything()

    def poll(self, now: float) -> Report:
        self._advance(now)
        return self._channel.report()

    def due(self) -> float:
        agenda = self._stage.agenda
        return agenda.now if self._stage.world.unsettled or self._channel.has_news else agenda.due()

    def apply(self, orders: Sequence[Order], now: float) -> None:
        self._advance(now)
        self._orders.start(orders)
        self._settle()

    def follow(self, writes: Sequence[Write]) -> None:
        facts = self._stage.facts
        mark = facts.mark()
        if codec.apply(facts, writes):
            self._drift.suspect(writes)
        self._stage.repairs.release_since(mark)

    def intervene(self, writes: Sequence[Write]) -> None:
        """Changes the world as an event does. It stays so, whatever an earlier event's `lasting` would put back."""
        stage = self._stage
        mark = stage.facts.mark()
        codec.apply(stage.facts, writes)
        stage.keep(mark, None, ())
        stage.world.announce(mark)

    def recall(self, order: str) -> Result | None:
        return self._orders.recall(order)

    def drift(self, facts: Facts) -> list[Write]:
        world = self._stage.world
        unheard = {
            key
            for key, attributes in self._channel.in_transit().items()
            if key[0] in facts.tables and attributes.difference(world.observed(key[0]))
        }
        return self._drift.find(facts, unheard | self._orders.in_transit())

    def close(self) -> None:
        """The simulated network runs on."""

    def _advance(self, now: float) -> None:
        self._settle()
        self._stage.agenda.advance(now, self._settle)

    def _settle(self) -> None:
        world, agenda = self._stage.world, self._stage.agenda
        if world.unsettled:
            world.facts.now, before = agenda.now, world.due
            self._channel.send(world.settle())
            if world.due != before:
                agenda.add(agenda.time + (world.due - agenda.now), Turn.EFFECT, partial(world.ring, world.due))
