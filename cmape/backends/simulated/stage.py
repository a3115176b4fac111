"""What the parts of a running simulation share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

from cmape.backends.simulated.agenda import Agenda
from cmape.backends.simulated.dice import Dice
from cmape.backends.simulated.memory import Memory
from cmape.backends.simulated.repairs import Repairs
from cmape.backends.simulated.script import FRESH_NAME, Fault, Script
from cmape.backends.simulated.world import World
from cmape.contracts import Start
from cmape.language import codec
from cmape.language.converters import Missing
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.expressions.code import Expression
from cmape.language.facts import Delta, Facts
from cmape.language.reads import Needs
from cmape.language.upkeep import learned_fields
from cmape.language.vocabulary import Function


def functions(dice: Dice, memory: Memory, elapsed: Callable[[], float]) -> list[Function]:
    """The functions that only a Scenario may call."""

    def fresh_name(facts: Facts, stem: str, type: str) -> str:
        while facts[type].find(name := f"{stem}-{memory.count(f'named/{stem}')}"):
            pass
        return name

    return [
        *dice.functions(),
        Function("elapsed", {}, "duration", lambda _: elapsed()),
        Function(FRESH_NAME, {"stem": "str", "type": "str"}, "str", fresh_name),
    ]


class Stage:
    """`resumed` says that everything due up to the stored scenario time has already happened."""

    def __init__(self, scenario: ScenarioSpec, start: Start) -> None:
        self.scenario = scenario
        self.memory = Memory(start.memory)
        self.resumed = "time" in start.memory
        self.agenda = Agenda(start.now, self.memory.get("time", 0.0))
        self.dice = Dice(start.seed)
        self.world = World(start.facts, start.apps)
        self.repairs = Repairs(self.world, self.agenda, self.memory)
        self.compile(start)

    def compile(self, start: Start) -> None:
        self._believed, schema = start.facts, start.domain.schema
        self._past = [*learned_fields(schema), *(update.field for update in schema.updates)]
        self.script = Script(self.scenario, start.domain, functions(self.dice, self.memory, lambda: self.agenda.time))

    @property
    def facts(self) -> Facts:
        """The world's facts, at the present time."""
        self.world.facts.now = self.agenda.now
        return self.world.facts

    def remembering(self, reads: Needs | None = None) -> AbstractContextManager[None]:
        """Shows in the world the loop's baselines and `update` attributes: all, or those in `reads`."""
        world, believed = self.world.facts, self._believed
        shown: Delta = {}
        for field in self._past:
            if reads is None or field.number in reads.columns:
                table, known = world[field.owner], believed[field.owner]
                cells = shown[table[field.name]] = {}
                for id in table.members:
                    if own := known.find(table.names[id]):
                        value = codec.encode(believed, field.type, known[field.name].data[own])
                        with suppress(Missing):
                            cells[id] = codec.decode(world, field.type, value)
        return world.showing(shown)

    def keep(self, mark: int, lasting: Expression | None, variables: Sequence[Any]) -> None:
        """Lets the writes since a mark stay, for a time or for good."""
        written = self.facts.written(mark)
        if lasting:
            self.repairs.hold(written, lasting.call(self.facts, *variables))
        else:
            self.repairs.release(written)

    def strike(self, faults: Sequence[Fault], action: str = "") -> tuple[str, float]:
        """The kind and delay of the first of these faults that happens now; the kind is empty if none does."""
        for fault in faults:
            if fault.spec.covers(self.agenda.time) and (not fault.actions or action in fault.actions):
                random = self.dice.turn_to(fault.key, self.memory.count(f"count/{fault.key}"))
                if random.random() < fault.spec.chance:
                    with self.world.attempt():
                        return fault.kind, max(0.0, fault.delay.call(self.facts)) if fault.delay else 0.0
        return "", 0.0
