"""Keeps up the baseline of one attribute, for each object. Only those that changed or are due are looked at."""

import math
import zlib
from collections.abc import Mapping
from typing import Any

import orjson

from cmape.analyze.series import Series
from cmape.clock import Agenda
from cmape.errors import InputError
from cmape.knowledge.ledger import Ledger
from cmape.language.facts import Delta, Facts
from cmape.language.reads import Selection
from cmape.language.upkeep import Baseline

MEMORY = "baseline/"


class Baselines:
    """It takes its own entries out of `saved`. `anomalous` has the objects that are past the threshold, either way."""

    def __init__(self, baseline: Baseline, facts: Facts, ledger: Ledger, saved: dict[str, Any]) -> None:
        self.name = repr(baseline.of)
        self.agenda: Agenda[int] = Agenda()
        self.anomalous: set[int] = set()
        self._baseline, self._facts, self._ledger = baseline, facts, ledger
        self._table = facts[baseline.of.owner]
        self._selection = Selection({"self": baseline.of.owner}, [baseline.value.needs])
        self._series: dict[int, tuple[str, Series]] = {}
        self.dirty: set[int] = set()
        self._blind = False
        for id in self._table.members:
            key, series = self._begin(id, ledger.now)
            if key in saved:
                series.load(saved.pop(key), ledger.now)
            self._look(id, ledger.now)

    def notice(self, delta: Delta) -> None:
        exists = self._table.exists
        for id in delta.get(exists, ()):
            if not exists.data[id] and id in self._series:
                self._ledger.remember(self._series.pop(id)[0], None)
                self.agenda.set(id, math.inf)
                self.anomalous.discard(id)
        self.dirty.update(id for (id,) in self._selection.affected(self._facts, delta))
        self.dirty.update(delta.get(self._table["last_seen"], ()))

    def refresh(self, now: float, blind: bool) -> None:
        """While the loop is `blind`, the values in the facts are only the last that were heard."""
        if blind != self._blind:
            self._blind = blind
            self.dirty.update(self._series)
        for id in self.dirty.union(self.agenda.take(now)):
            if self._table.exists.data[id]:
                self._look(id, now)
        self.dirty.clear()

    def state(self) -> dict[str, Any]:
        """Each series just as it is, for a checkpoint. The memory has them only as of their last slot."""
        each = {self._table.names[id]: series.dump() for id, (_, series) in self._series.items()}
        return {"blind": self._blind, "series": each}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._blind = state["blind"]
        for id, (_, series) in self._series.items():
            if saved := state["series"].get(self._table.names[id]):
                series.load(saved)
                self._show(id, series)

    def _begin(self, id: int, now: float) -> tuple[str, Series]:
        named = orjson.dumps([self.name, self._table.names[id]])
        self._series[id] = MEMORY + named.decode(), Series(self._baseline.spec, zlib.crc32(named) / 2**32, now)
        return self._series[id]

    def _look(self, id: int, now: float) -> None:
        key, series = self._series.get(id) or self._begin(id, now)
        series.read(self._value(id), now)
        self._show(id, series)
        if series.unsaved:
            series.unsaved = False
            self._ledger.remember(key, series.dump())

    def _show(self, id: int, series: Series) -> None:
        for field, value in ((self._baseline.usual, series.usual), (self._baseline.spread, series.spread)):
            if (column := self._facts.columns[field.number]).data[id] != value:
                column.write(id, value)
        (self.anomalous.add if series.anomalous else self.anomalous.discard)(id)
        self.agenda.set(id, series.due)

    def _value(self, id: int) -> float | None:
        if self._blind or self._table["last_seen"].data[id] < math.inf:
            return None
        try:
            return float(self._baseline.value.call(self._facts, id))
        except InputError as error:
            self._ledger.error(self.name, error)
            return None


def baselines_of(facts: Facts, ledger: Ledger, memory: Mapping[str, Any]) -> list[Baselines]:
    """What was stored for objects and baselines that are gone is dropped."""
    saved = {key: value for key, value in memory.items() if key.startswith(MEMORY)}
    found = [Baselines(baseline, facts, ledger, saved) for baseline in facts.schema.baselines]
    for key in saved:
        ledger.remember(key, None)
    return found
