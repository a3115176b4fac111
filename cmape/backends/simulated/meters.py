"""Rates that the loop learns only through byte counters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.stage import Stage
from cmape.language.writes import Write
from cmape.monitor.counters import Reading, rate_between

Send = Callable[[Sequence[Write]], None]


@dataclass(slots=True)
class _Counter:
    """It has counted since `born`, and had `bytes` at `since`, from when on it grows at `rate` bit/s."""

    born: float
    since: float
    rate: float
    last: Reading
    bytes: float = 0.0

    def run_to(self, time: float) -> None:
        self.bytes += self.rate / 8 * (time - self.since)
        self.since = time


class Counters:
    """The counters of one attribute, by the name of their object. Each begins when it is first read."""

    def __init__(self, stage: Stage, type: str, attribute: str, bits: int = 64) -> None:
        self._stage, self._type, self._attribute, self._bits = stage, type, attribute, bits
        self._counters: dict[str, _Counter] = {}

    def intercept(self, write: Write) -> Write:
        """A write of the true state without this rate, which goes to the counter instead."""
        if write.type != self._type:
            return write
        if write.op == "delete":
            self._counters.pop(write.name, None)
        if write.op != "set" or self._attribute not in write.values:
            return write
        if counter := self._counters.get(write.name):
            counter.run_to(self._stage.agenda.time)
            counter.rate = float(write.values[self._attribute])
        return write.without([self._attribute])

    def read(self, id: int, reset: bool = False) -> float | None:
        """An object's mean rate since its last reading, if the counter tells it. A foreign object has none."""
        table, time = self._stage.facts[self._type], self._stage.agenda.time
        name, rate = table.names[id], table[self._attribute].data[id]
        if (self._type, name) in self._stage.world.foreign:
            return None
        counter = self._counters[name] = self._counters.get(name) or _Counter(time, time, rate, Reading(time, 0, 0.0))
        counter.run_to(time)
        counter.rate = rate
        if reset:
            counter.born, counter.bytes = time, 0.0
        counter.bytes %= 1 << self._bits
        earlier, counter.last = counter.last, Reading(time, int(counter.bytes), time - counter.born)
        return rate_between(earlier, counter.last, self._bits)


class Meter:
    """Reads the counters of a `counters` fault at its fixed period."""

    def __init__(self, stage: Stage, index: int, send: Send) -> None:
        self._stage, self._send = stage, send
        self._spec, field = stage.script.counters[index]
        self._type, self._attribute = field.owner, field.name
        self._counters = Counters(stage, self._type, self._attribute, self._spec.bits)
        self.intercept = self._counters.intercept
        self._read()

    def _read(self) -> None:
        stage, spec = self._stage, self._spec
        count = stage.agenda.following(spec.every)
        stage.agenda.add(count * spec.every, Turn.REPORT, self._read)
        table, writes, resets = stage.facts[self._type], [], spec.chance > 0 and spec.covers(stage.agenda.time)
        for id in table.members:
            reset = resets and stage.dice.turn_to("reset", table.names[id], count).random() < spec.chance
            if (measured := self._counters.read(id, reset)) is not None:
                writes.append(Write("set", self._type, table.names[id], {self._attribute: measured}))
        self._send(writes)
