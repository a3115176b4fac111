"""Keeps the facts in step with what the backend reports and what operators ask for."""

import logging
import math
from bisect import insort
from collections.abc import Sequence
from typing import Any

from cmape.contracts import App, Backend, Observation, Outcome
from cmape.knowledge.ledger import Ledger, log
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.types import BOOL
from cmape.language.writes import Write
from cmape.monitor.inbox import Inbox

BACKEND_MEMORY = "backend/"
_TIDY_EVERY = 60.0


class Monitor:
    """`as_of` is the time up to which the backend has reported everything. `drifted` is as in its last report."""

    def __init__(self, facts: Facts, backend: Backend, apps: Sequence[App], inbox: Inbox, ledger: Ledger) -> None:
        self.as_of, self.drifted = -math.inf, False
        self.inbox = inbox
        self._facts, self._backend, self._ledger = facts, backend, ledger
        self._tidiers = [app.tidy for app in apps if app.tidy]
        self._tidy_at = -math.inf
        self._edits: list[list[Write]] = []
        # News of objects that are not there, kept for as long as their creation may still be on its way.
        self._early: dict[tuple[str, str], list[Observation]] = {}

    def observe(self, loop: Any, now: float) -> Sequence[Outcome]:
        """Writes all news to the facts, and gives the outcomes of orders."""
        facts, report = self._facts, self._backend.poll(now)
        mark = facts.mark()
        for observation in report.observations:
            self._take(observation)
        if report.observations and log.isEnabledFor(logging.INFO):
            self._announce(mark)
        self.as_of, self.drifted = report.as_of, report.drifted
        if self._early:
            self._early = {name: news for name, news in self._early.items() if news[-1].at > report.as_of}
        for key, value in report.memory.items():
            self._ledger.remember(BACKEND_MEMORY + key, value)
        mark = facts.mark()
        self.inbox.serve(loop, facts)
        if now >= self._tidy_at:
            self._tidy_at = now + _TIDY_EVERY
            for tidy in self._tidiers:
                tidy(facts)
        self.edited(mark)
        return report.outcomes

    def edited(self, mark: int) -> None:
        """The backend is to hear of what was written since a mark, once that is stored."""
        if self._facts.mark() > mark:
            self._edits.append(codec.writes_of(self._facts, self._facts.changed(mark)))

    def stored(self) -> None:
        """Tells the backend and those who asked, now that the edits are safe."""
        for writes in self._edits:
            self._backend.follow(writes)
        self._edits.clear()
        self.inbox.acknowledge()

    def due(self, now: float) -> float:
        return now if self.inbox else self._backend.due()

    def _announce(self, mark: int) -> None:
        """Logs the flags that have turned, such as a link's `up`, since most decisions follow from one."""
        changed = self._facts.changed(mark)
        for column, rows in changed.items():
            if column.field.type == BOOL and column.field.kind == "observed":
                table, came_or_went = column.table, changed.get(column.table.exists, ())
                for id in (id for id in rows if id not in came_or_went):
                    state = f"{'' if column.data[id] else 'not '}{column.field.name}"
                    self._ledger.say(logging.INFO, f"{table.name} {table.names[id]}: {state}")

    def _take(self, observation: Observation) -> None:
        for left_out in codec.apply(self._facts, self._newest(observation)):
            self._ledger.say(logging.DEBUG, f"an observation was left out: {left_out}")
        self._stamp(observation)
        for write in observation.writes if self._early else ():
            if write.op == "create":
                for news in self._early.pop((write.type, write.name), ()):
                    self._take(news)

    def _newest(self, observation: Observation) -> list[Write]:
        """The writes, less those that something later has overtaken."""
        at, writes = observation.at, []
        created = {(write.type, write.name) for write in observation.writes if write.op == "create"}
        for write in observation.writes:
            table = self._facts.tables.get(write.type)
            if table and (id := table.find(write.name)):
                named = table.stored if write.op == "delete" else [table.columns.get(name) for name in write.values]
                if late := {c.field.name for c in named if c and c.seen.get(id, -math.inf) > at}:
                    write = write._replace(op="set", values={n: v for n, v in write.values.items() if n not in late})
            elif at > self.as_of and (write.type, write.name) not in created:
                early = self._early.setdefault((write.type, write.name), [])
                insort(early, Observation(at, [write]), key=lambda news: news.at)
            writes.append(write)
        return writes

    def _stamp(self, observation: Observation) -> None:
        for write in observation.writes:
            table = self._facts.tables.get(write.type)
            if table and (id := table.find(write.name)):
                for name in write.values.keys() & table.columns.keys():
                    seen = table.columns[name].seen
                    seen[id] = max(seen.get(id, -math.inf), observation.at)
