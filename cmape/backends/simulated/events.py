"""Playing a scenario's events and its daily traffic cycle."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from heapq import nsmallest
from typing import Any

from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.drift import Drift
from cmape.backends.simulated.script import Event
from cmape.backends.simulated.stage import Stage
from cmape.errors import InputError, Place
from cmape.language import codec
from cmape.language.documents.scenario import DailySpec
from cmape.language.facts import Delta, Facts
from cmape.language.runbook import Variables
from cmape.language.types import RATE
from cmape.network.traffic import DAY, daily_factor


class Events:
    """Only random arrivals need memory: the next occurrence of any other event follows from the time reached."""

    def __init__(self, stage: Stage, drift: Drift) -> None:
        self._stage, self._drift = stage, drift
        self._namers: list[Callable[[Facts, Variables], list[Any]]] = []

    def schedule(self) -> None:
        """Puts each event's next occurrence on the agenda, and forgets those that were edited away."""
        stage = self._stage
        script, agenda, memory = stage.script, stage.agenda, stage.memory
        self._namers = [codec.encoder(event.bind.scope.variables.values()) for event in script.events]
        current = {each.key for each in script.events} | script.hidden.keys()
        current |= {each.key for each in script.step_faults + script.observation_faults}
        for key in [*memory.keys("next/"), *memory.keys("count/")]:
            if key.partition("/")[2] not in current:
                memory.put(key, None)
        for index, event in enumerate(script.events):
            spec = event.spec
            if spec.every is None:
                if spec.at is not None and (spec.at > agenda.time or not stage.resumed):
                    self._add(index, 1, spec.at)
            elif not spec.random:
                self._repeat(index, agenda.following(spec.every, spec.start))
            elif stored := memory.get(f"next/{event.key}"):
                self._add(index, *stored)
            else:
                self._repeat(index, 1)
        if daily := stage.scenario.daily:
            agenda.add(self._next_step(daily) if stage.resumed else 0.0, Turn.TRAFFIC, partial(self._sway, daily))

    def _add(self, index: int, count: int, time: float) -> None:
        if time <= self._stage.script.events[index].spec.until:
            self._stage.agenda.add(time, Turn.EVENT, partial(self._occur, index, count), index)

    def _repeat(self, index: int, count: int) -> None:
        stage = self._stage
        key, spec = stage.script.events[index].key, stage.script.events[index].spec
        if spec.every is None:
            return
        time = spec.start + count * spec.every
        if spec.random:
            gap = spec.every * stage.dice.turn_to(key, count, "gap").expovariate(1)
            time = max(spec.start, stage.agenda.time) + gap
            stage.memory.put(f"next/{key}", [count, time])
        self._add(index, count, time)

    def _occur(self, index: int, count: int) -> None:
        stage = self._stage
        event = stage.script.events[index]
        self._repeat(index, count + 1)
        random = stage.dice.turn_to(event.key, count)
        named = [stage.facts[type].find(name) for type, name in event.named]
        if random.random() >= event.spec.chance or not all(named):
            return
        salt = random.random()
        with stage.world.attempt():
            # By name, and not by place in a list: a run in which one candidate is missing still draws the same others.
            candidates = event.bind.call(stage.facts, *named)
            ranked = _ranked(salt, candidates, partial(self._namers[index], stage.facts))
            for rank, variables in nsmallest(1, ranked) if event.spec.choose else sorted(ranked):
                stage.dice.turn_to(rank)
                with stage.world.attempt():
                    self._act(event, variables)

    def _act(self, event: Event, variables: Variables) -> None:
        stage, world = self._stage, self._stage.world
        mark = stage.facts.mark()
        if event.effect.apply(stage.facts, *variables) is None:
            stage.facts.rollback(mark)
            return
        _refuse_negative_rates(stage.facts.written(mark), event.spec.place)
        created = world.prepare(mark) if event.spec.create else []
        stage.keep(mark, event.lasting, variables)
        if event.secret:
            world.foreign.update((write.type, write.name) for write in created)
            self._drift.suspect(codec.writes_of(stage.facts, stage.facts.written(mark)))
        else:
            world.announce(mark)

    def _next_step(self, daily: DailySpec) -> float:
        step = daily.period / daily.steps
        return step * self._stage.agenda.following(step)

    def _sway(self, daily: DailySpec) -> None:
        """Scales rates by the change in the day's factor, so that what events and operators did to them stays."""
        stage = self._stage
        stage.agenda.add(self._next_step(daily), Turn.TRAFFIC, partial(self._sway, daily))
        factor = daily_factor(stage.agenda.time, daily.swing, daily.peak / DAY * daily.period, daily.period)
        mark, rates = stage.facts.mark(), stage.facts["Flow"]["rate"]
        with stage.world.attempt():
            for (flow,) in list(stage.script.daily.call(stage.facts)) if stage.script.daily else ():
                stage.repairs.scale(rates, flow, factor / stage.memory.get("daily", 1.0))
            stage.memory.put("daily", factor)
            stage.world.announce(mark)


def _refuse_negative_rates(written: Delta, place: Place | None) -> None:
    for column, rows in written.items():
        if column.field.type == RATE and column.field.kind != "derived":
            for id in (id for id in rows if column.data[id] < 0):
                name = codec.show(column.table.names[id])
                raise InputError(f"this event sets the {column.field.name} of {name} below 0", place)


def _ranked(
    salt: float, candidates: Iterable[Variables], names_of: Callable[[Variables], list[Any]]
) -> Iterator[tuple[bytes, Variables]]:
    """Each with the hash of `repr((salt, its names))`, of which all share the beginning."""
    salted = hashlib.blake2b(f"({salt!r}, ".encode(), digest_size=8)
    for each in candidates:
        own = salted.copy()
        own.update(f"{names_of(each)!r})".encode())
        yield own.digest(), each
