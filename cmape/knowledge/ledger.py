"""Where the stages write. It gathers a cycle's records and commits them at once."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cmape.contracts import Change, Experience, Wave
from cmape.errors import InputError
from cmape.knowledge.batch import LAGGING, Act, Batch, Stored
from cmape.knowledge.errors import Unavailable
from cmape.knowledge.recording import Inputs
from cmape.language import codec
from cmape.language.facts import Delta, Facts
from cmape.language.writes import Write

if TYPE_CHECKING:
    from cmape.knowledge.store import KnowledgeBase

log = logging.getLogger("cmape")

_PRUNE_EVERY = 600.0
# The time up to which history is deleted moves on at most this many times faster than the loop runs.
_HORIZON, _CATCH_UP = "pruned", 24
_REPEAT_ERRORS_AFTER = 600.0
# A wave of so many orders does not wait for the rows of its objects. The history says the same, and is only added to.
_LARGE_WAVE = 8


@dataclass(slots=True)
class News:
    """What happened since it was last asked for. `changes` are those that began or changed their status.

    `recoveries` are intents with the seconds for which they were broken; `events` are (what, intent), where what is
    `unrestored`, `oscillation`, `damped`, `stopped`, `breaker` or `fallback`.
    """

    changes: dict[int, Change] = field(default_factory=dict)
    experience: list[Experience] = field(default_factory=list)
    recoveries: list[tuple[str, float]] = field(default_factory=list)
    events: list[tuple[str, str]] = field(default_factory=list)
    errors: list[tuple[str, InputError]] = field(default_factory=list)


class Ledger:
    """With no knowledge base it keeps nothing. `trouble` says why the last commit failed, if it did.

    `memory` is that of the knowledge base once the batch is stored. `inputs` gathers what the present cycle meets or,
    when `replaying`, says what it met.
    """

    def __init__(self, knowledge: KnowledgeBase | None, stored: Stored, retention: float, now: float) -> None:
        self.knowledge = knowledge
        self.batch, self.news = Batch(), News()
        self.now = now
        self.trouble = ""
        self.memory = dict(stored.memory)
        self.inputs: Inputs = {}
        self.replaying = False
        self._annotated: dict[int, Change] = {}
        self._last_change, self._last_experience = stored.last_change, stored.last_experience
        self._retention, self._prune_at, self._pruned_at = retention, now, now
        self._horizon: float = stored.memory.get(_HORIZON, now - retention)
        self.remember(_HORIZON, self._horizon)
        self._complaints: dict[str, float] = {}
        # An object's row is made once, at the commit, however often it was written.
        self._written: dict[tuple[str, str], Facts] = {}
        self._lagging = LAGGING in stored.memory
        self.batch.objects.update(((type, name), values) for _, type, name, values in stored.replayed)

    @property
    def last_ids(self) -> tuple[int, int]:
        """Of a change, and of experience."""
        return self._last_change, self._last_experience

    def next_change(self) -> int:
        self._last_change += 1
        return self._last_change

    def next_experience(self) -> int:
        self._last_experience += 1
        return self._last_experience

    def facts(self, facts: Facts, delta: Delta) -> list[Write]:
        """Gives the writes that are to be stored."""
        writes = codec.writes_of(facts, delta) if self.knowledge is not None else []
        for write in writes:
            if write.op == "set":
                self._written[write.type, write.name] = facts
            else:
                self._written.pop((write.type, write.name), None)
                self.batch.objects[write.type, write.name] = None if write.op == "delete" else write.values
            self.batch.history.append((self.now, write))
        return writes

    def change(self, change: Change, *, news: bool = False, plan: bool = False) -> None:
        self.batch.changes[change.id] = change
        if news:
            self.news.changes[change.id] = change
        if plan:
            self.batch.plans.add(change.id)

    def annotate(self, change: Change) -> None:
        """For a note that is worth no commit of its own. It is stored with the next."""
        self._annotated[change.id] = change

    def wave(self, change: Change, wave: Wave) -> None:
        self.batch.changes[change.id] = change
        self.batch.waves[change.id, wave.number] = wave

    def experience(self, experience: Experience) -> None:
        self.batch.experience.append(experience)
        self.news.experience.append(experience)

    def remember(self, key: str, value: Any) -> None:
        self.batch.memory[key] = self.memory[key] = value
        if value is None:
            del self.memory[key]

    def act(self, who: str, what: str, target: str = "", **detail: Any) -> None:
        self.batch.acts.append(Act(self.now, who, what, target, detail))

    def say(self, level: int, line: str, **fields: Any) -> None:
        """A log line, except in a replay. Its record carries the loop's own time as `at`, and the `fields`."""
        if not self.replaying:
            log.log(level, "%s", codec.show(line), extra={"at": self.now, "fields": fields})

    def error(self, intent: str, error: InputError) -> None:
        """Counts an expression that could not be evaluated, and logs it once in a while."""
        self.news.errors.append((intent, error))
        key = f"{intent} {error.place}"
        if self._complaints.get(key, -_REPEAT_ERRORS_AFTER) <= self.now - _REPEAT_ERRORS_AFTER:
            self._complaints[key] = self.now
            self.say(logging.ERROR, f"{intent}: {error}")

    def commit(self) -> bool:
        """Stores what was gathered. On False it is kept for the next call. Raises `Fenced` if another daemon leads."""
        if self._lagging:
            self.remember(LAGGING, None)
        self._lagging = self.batch.lagging = not (self._lagging or self.trouble) and self._sends_much()
        if not self._lagging:
            for (type, name), facts in self._written.items():
                self.batch.objects[type, name] = codec.row(facts, facts[type], facts[type].ids[name])
            self._written.clear()
        try:
            if self.replaying and "unstored" in self.inputs:
                raise Unavailable("the knowledge base was away")
            if self.knowledge is not None and self.batch:
                self.batch.changes, self._annotated = self._annotated | self.batch.changes, {}
                self.knowledge.save(self.batch)
        except Unavailable as error:
            if not self.trouble:
                self.say(logging.ERROR, f"{error}; nothing more is done until the knowledge base is back")
            self.trouble = str(error)
            return False
        if self.trouble:
            self.say(logging.WARNING, "the knowledge base is back")
        self.batch, self.trouble = Batch(), ""
        return True

    def _sends_much(self) -> bool:
        return any(len(wave.orders) >= _LARGE_WAVE and not wave.orders[0].result for wave in self.batch.waves.values())

    def may_act(self) -> bool:
        """Whether it is certain that no other daemon has taken over."""
        return self.knowledge is None or self.knowledge.leading()

    def prune(self) -> None:
        """Deletes what is past the retention. After a long stop, or on a wrong clock, it catches up gradually."""
        if self.knowledge is None or self.now < self._prune_at or self._lagging:
            return
        running, self._pruned_at = min(self.now - self._pruned_at, _PRUNE_EVERY), self.now
        self._horizon = min(self.now - self._retention, self._horizon + _CATCH_UP * running)
        self.remember(_HORIZON, self._horizon)
        try:
            more = self.knowledge.prune(self._horizon)
        except Unavailable:
            more = False
        self._prune_at = self.now if more else self.now + _PRUNE_EVERY

    def take_news(self) -> News:
        news, self.news = self.news, News()
        return news
