"""The way from the simulated network to the loop, on which news can be lost, late or out of order."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.meters import Meter
from cmape.backends.simulated.polls import Polls
from cmape.backends.simulated.stage import Stage
from cmape.backends.simulated.world import Key
from cmape.contracts import Observation, Outcome, Report
from cmape.language import codec
from cmape.language.writes import Write

# How long a report is kept, in case the loop dies before it has stored it.
RESEND_SECONDS = 600.0
# With no news, the time reached is stored no more often than this.
TIME_STEP = 1.0
# Attributes by object; `_exists` stands for its creation or deletion.
Cells = dict[Key, set[str]]


class Channel:
    """Memory holds what is true but unheard, so that a world rebuilt from the loop's facts does not lose it."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._arrived: list[Observation] = []
        self._outcomes: list[Outcome] = []
        self._late: dict[int, Observation] = {}
        self._numbers = count()
        # No observation arrives before this scenario time, unless it is reordered.
        self._queue_ends = -math.inf
        self._lost: Cells = {}
        self._lost_at = math.inf
        self._muted: Cells = {}
        self._unobserved: Cells = {}
        self._stirred = True
        self._sent: deque[tuple[float, int, Cells]] = deque()
        self._meters = [Meter(stage, index, self._transmit) for index in range(len(stage.script.counters))]
        self._polls = Polls(stage, self._transmit)
        for silence in stage.script.silences:
            stage.agenda.add(silence.until, Turn.REPORT, lambda: None)
        unheard = [Write(*write) for write in stage.memory.get("unheard", ())]
        codec.apply(stage.facts, unheard)
        self.send(unheard)

    @property
    def has_news(self) -> bool:
        return bool(self._arrived or self._outcomes) and self._silent_since() is None

    def in_transit(self) -> Cells:
        """What the world has and the loop has not been told."""
        cells = _cells(write for each in [*self._arrived, *self._late.values()] for write in each.writes)
        for key, attributes in [*self._lost.items(), *self._muted.items(), *self._unobserved.items()]:
            cells.setdefault(key, set()).update(attributes)
        return cells

    def answer(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)

    def send(self, writes: Sequence[Write]) -> None:
        """Sends writes that are true of the world now."""
        self._transmit(self._sensed(writes))
        self._polls.review()

    def _sensed(self, writes: Sequence[Write]) -> Sequence[Write]:
        """Without what only counters tell, and what nothing does."""
        for meter in self._meters:
            writes = [meter.intercept(write) for write in writes]
        if self._polls.active:
            writes = [self._polls.intercept(write) for write in writes]
        for field in self._stage.script.unobserved:
            writes = [self._hide(write, field.name) if write.type == field.owner else write for write in writes]
        return writes

    def _hide(self, write: Write, attribute: str) -> Write:
        if write.op == "delete":
            self._unobserved.pop((write.type, write.name), None)
        if write.op != "set" or attribute not in write.values:
            return write
        self._unobserved.setdefault((write.type, write.name), set()).add(attribute)
        return write.without({attribute})

    def send_again(self, stored: Mapping[str, Any]) -> None:
        """Sends the whole observed state, and all else that was reported after the loop stored this memory."""
        for _, number, cells in self._sent:
            if number > stored.get("reports", 0):
                self.send(self._read(cells))
        self.send(self._stage.world.measure_all())

    def report(self) -> Report:
        stage, memory = self._stage, self._stage.memory
        silent_since = self._silent_since()
        observations: list[Observation] = []
        outcomes: list[Outcome] = []
        if silent_since is None:
            observations, outcomes, self._arrived, self._outcomes = self._arrived, self._outcomes, [], []
        for outcome in outcomes:
            memory.put(f"untold/{outcome.order}", None)
        if observations:
            self._keep_for_resending(observations)
        if self._stirred or observations:
            self._stirred = False
            memory.put("unheard", [list(write) for write in self._read(self.in_transit())] or None)
        changes = memory.changes()
        if changes or observations or stage.agenda.time >= memory.get("time", -math.inf) + TIME_STEP:
            memory.put("time", stage.agenda.time)
        missing = min([self._lost_at, *(each.at for each in [*self._arrived, *self._late.values()])])
        as_of = min(stage.agenda.now if silent_since is None else silent_since, math.nextafter(missing, -math.inf))
        return Report(as_of, observations, outcomes, changes | memory.changes())

    def _silent_since(self) -> float | None:
        """When, on the loop's clock, the whole backend fell silent."""
        agenda = self._stage.agenda
        starts = [each.start for each in self._stage.script.silences if each.start <= agenda.time < each.until]
        return min(agenda.now, agenda.on_clock(min(starts))) if starts else None

    def _keep_for_resending(self, observations: Sequence[Observation]) -> None:
        """Only what a full poll would not tell again: objects that came and went, and desired values."""
        stage, cells = self._stage, {}
        observed = {type: set(stage.world.observed(type)) for type in stage.facts.tables}
        for key, attributes in _cells(write for each in observations for write in each.writes).items():
            if others := attributes - observed.get(key[0], attributes):
                cells[key] = others
        if cells:
            self._sent.append((stage.agenda.time, stage.memory.count("reports"), cells))
            while self._sent[0][0] < stage.agenda.time - RESEND_SECONDS:
                self._sent.popleft()

    def _read(self, cells: Cells) -> list[Write]:
        writes = [self._stage.world.read(key, sorted(attributes)) for key, attributes in cells.items()]
        return [write for write in writes if write.op != "set" or write.values]

    def _transmit(self, writes: Sequence[Write]) -> None:
        stage, agenda = self._stage, self._stage.agenda
        self._stirred = True
        if not (heard := self._heard(writes)):
            return
        self._supersede(heard)
        fault, delay = stage.strike(stage.script.observation_faults)
        # What a silent backend saw is not queued without bound: it is read again when the silence ends.
        if fault == "lost-observation" or (self._silent_since() is not None and self._arrived):
            self._lose(heard)
            return
        arrival = agenda.time + delay
        if fault != "reordered-observation":
            arrival = self._queue_ends = max(arrival, self._queue_ends)
        if arrival <= agenda.time:
            self._arrived.append(Observation(agenda.now, heard))
        elif arrival == math.inf:
            self._queue_ends = agenda.time
            self._lose(heard)
        else:
            self._late[number := next(self._numbers)] = Observation(agenda.now, heard)
            agenda.add(arrival, Turn.REPORT, partial(self._arrive, number))

    def _heard(self, writes: Sequence[Write]) -> list[Write]:
        """Of a silent object only `last_seen` is told. The rest follows when it speaks again."""
        tables, heard = self._stage.facts.tables, []
        for write in writes:
            key, table = (write.type, write.name), tables.get(write.type)
            if (
                table
                and write.op == "set"
                and (id := table.find(write.name)) > 0
                and (table["last_seen"].data[id] < math.inf)
            ):
                self._muted.setdefault(key, set()).update(write.values.keys() - {"last_seen"})
                write = write._replace(values={k: v for k, v in write.values.items() if k == "last_seen"})
            elif (muted := self._muted.pop(key, None)) and write.op == "set":
                write = write._replace(values={**self._stage.world.read(key, sorted(muted)).values, **write.values})
            if write.op != "set" or write.values:
                heard.append(write)
        return heard

    def _supersede(self, writes: Sequence[Write]) -> None:
        """Of two values with the same time the loop cannot tell the newer, so one that is late drops the older."""
        for number, (at, late) in self._late.items():
            if at == self._stage.agenda.now:
                newer = _cells(writes)
                kept = [write.without(newer.get((write.type, write.name), set())) for write in late]
                self._late[number] = Observation(at, kept)

    def _arrive(self, number: int) -> None:
        """The loop orders values by time, but not an object's coming and going, so those are told as they are now."""
        at, writes = self._late.pop(number)
        if values := [write for write in writes if write.op == "set"]:
            self._arrived.append(Observation(at, values))
        if objects := self._read(_cells(write for write in writes if write.op != "set")):
            self._arrived.append(Observation(self._stage.agenda.now, objects))

    def _lose(self, writes: Sequence[Write]) -> None:
        agenda, period = self._stage.agenda, self._stage.scenario.full_poll_every
        if not self._lost:
            self._lost_at = agenda.now
            ends = [each.until for each in self._stage.script.silences if each.start <= agenda.time < each.until]
            agenda.add(max(ends, default=period * agenda.following(period)), Turn.REPORT, self._poll_in_full)
        for key, attributes in _cells(writes).items():
            self._lost.setdefault(key, set()).update(attributes)

    def _poll_in_full(self) -> None:
        """A full poll is a question with an answer, so it is not lost. It is asked only if there is a loss to heal."""
        lost, self._lost, self._lost_at = self._lost, {}, math.inf
        writes = self._sensed(self._read(lost))
        self._arrived.append(Observation(self._stage.agenda.now, self._heard(writes)))


def _cells(writes: Iterable[Write]) -> Cells:
    cells: Cells = {}
    for write in writes:
        cells.setdefault((write.type, write.name), set()).update(write.values if write.op == "set" else ["_exists"])
    return cells
