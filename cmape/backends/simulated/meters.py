"""Rates that the loop learns only through byte counters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.stage import Stage
from cmape.language.documents.scenario import CountersSpec
from cmape.language.writes import Write
from cmape.monitor.counters import Reading, rate_between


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


class Meter:
    """The counters of one attribute, by the name of their object."""

    def __init__(self, stage: Stage, index: int, send: Callable[[Sequence[Write]], None]) -> None:
        self._stage, self._send = stage, send
        self._spec: CountersSpec = stage.script.counters[index][0]
        self._type, self._attribute = stage.script.counters[index][1].owner, stage.script.counters[index][1].name
        self._counters: dict[str, _Counter] = {}
        self._read()

    def intercept(self, write: Write) -> Write:
        """A write of the true state without this rate, which goes to the counter instead."""
        if write.type != self._type or write.op != "set" or self._attribute not in write.values:
            return write
        if counter := self._counters.get(write.name):
            counter.run_to(self._stage.agenda.time)
            counter.rate = float(write.values[self._attribute])
        return write._replace(values={name: value for name, value in write.values.items() if name != self._attribute})

    def _read(self) -> None:
        stage, spec, time = self._stage, self._spec, self._stage.agenda.time
        count = stage.agenda.following(spec.every)
        stage.agenda.add(count * spec.every, Turn.REPORT, self._read)
        table, counters, writes = stage.facts[self._type], {}, []
        for id in table.members:
            name, rate = table.names[id], table[self._attribute].data[id]
            if (self._type, name) in stage.world.foreign:
                continue
            counter = counters[name] = self._counters.get(name) or _Counter(time, time, rate, Reading(time, 0, 0.0))
            counter.run_to(time)
            counter.rate = rate
            if spec.chance and spec.covers(time) and stage.dice.turn_to("reset", name, count).random() < spec.chance:
                counter.born, counter.bytes = time, 0.0
            counter.bytes %= 1 << spec.bits
            reading = Reading(time, int(counter.bytes), time - counter.born)
            if (measured := rate_between(counter.last, reading, spec.bits)) is not None:
                writes.append(Write("set", self._type, name, {self._attribute: measured}))
            counter.last = reading
        self._counters = counters
        self._send(writes)
