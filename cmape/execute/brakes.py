"""What keeps changes from starting: a pause of the loop, stopped intents, and the breaker. All outlive a restart."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from cmape.contracts import Change
from cmape.errors import InputError
from cmape.knowledge.ledger import Ledger
from cmape.language.documents.config import BreakerSpec
from cmape.language.facts import Facts
from cmape.language.policy import Guard
from cmape.network.units import show_duration

_MEMORY = "brakes"
# Failures must go on for this share of the breaker's time. A short spell, however many fail in it, is one accident.
_LEAST_SPELL = 0.2


class Brakes:
    """`paused`, and each intent in `stopped`, has `by`, `reason` and `at`. For running changes, see `halts`."""

    def __init__(self, breaker: BreakerSpec, facts: Facts, ledger: Ledger, memory: Mapping[str, Any]) -> None:
        saved = memory.get(_MEMORY, {})
        self.paused: dict[str, Any] | None = saved.get("paused")
        self.stopped: dict[str, dict[str, Any]] = saved.get("stopped", {})
        # Guards whose `pause_when` has paused the loop and has not been false since.
        self._tripped: list[str] = saved.get("tripped", [])
        self._breaker, self._facts, self._ledger = breaker, facts, ledger
        self._failures: dict[str, deque[float]] = {}

    def state(self) -> dict[str, list[float]]:
        """The failures that count towards the breaker, which a restart forgets."""
        return {intent: list(times) for intent, times in self._failures.items()}

    def restore(self, state: Mapping[str, Sequence[float]]) -> None:
        self._failures = {intent: deque(times) for intent, times in state.items()}

    def released(self, intent: str) -> bool:
        return self.paused is None and intent not in self.stopped

    def pause(self, by: str, reason: str, intent: str | None = None) -> None:
        """Pauses the loop, or stops one intent."""
        state = {"by": by, "reason": reason, "at": self._ledger.now}
        if intent is None:
            self.paused = state
        else:
            self.stopped[intent] = state
        self._ledger.act(by, "pause", intent or "", reason=reason)
        what, command = (f"{intent} is stopped", f"cmape resume {intent}") if intent else ("paused", "cmape resume")
        self._ledger.say(logging.WARNING, f"{what} by {by}{f': {reason}' if reason else ''}; `{command}` goes on")
        self._save()

    def resume(self, by: str, intent: str | None = None) -> None:
        if intent is None:
            self.paused = None
        else:
            self.stopped.pop(intent, None)
        self._failures.clear()
        self._ledger.act(by, "resume", intent or "")
        self._ledger.say(logging.WARNING, f"{intent or 'the loop'} is resumed by {by}")
        self._save()

    def stop(self, change: Change) -> None:
        """Stops the intent of a change that left the network in a state that we do not know."""
        self._ledger.news.events.append(("stopped", change.intent))
        self.pause("cmape", f"change {change.id} failed: {change.reason}", change.intent)

    def ended(self, change: Change, now: float) -> None:
        """Counts a change towards the breaker."""
        if change.status == "done":
            self._failures.pop(change.intent, None)
        elif change.attempted:
            times = self._failures.setdefault(change.intent, deque())
            times.append(now)
            while times[0] < now - self._breaker.within:
                times.popleft()
            if len(times) >= self._breaker.failures and now - times[0] >= _LEAST_SPELL * self._breaker.within:
                within = show_duration(self._breaker.within)
                self._trip(change.intent, f"{len(times)} changes of {change.intent} failed in a row within {within}")

    def check(self, guards: Sequence[Guard], intent: str) -> None:
        """Pauses if a `pause_when` has come true. Once a person resumes, it does not pause for the same spell again."""
        for guard in guards:
            if guard.pause_when and guard.name not in self._tripped and self._holds(guard):
                self._tripped.append(guard.name)
                self._trip(intent, f"the guard {guard.name} found `{guard.pause_when.line}`")

    def rearm(self, guards: Sequence[Guard]) -> None:
        if self._tripped:
            still = [guard.name for guard in guards if guard.name in self._tripped and self._holds(guard)]
            if len(still) != len(self._tripped):
                self._tripped = still
                self._save()

    def _holds(self, guard: Guard) -> bool:
        try:
            return bool(guard.pause_when and guard.pause_when.call(self._facts))
        except InputError as error:
            self._ledger.error(guard.name, error)
            return True

    def _trip(self, intent: str, reason: str) -> None:
        if self.paused is None:
            self._ledger.news.events.append(("breaker", intent))
            self.pause("the breaker", reason)
        self._save()

    def _save(self) -> None:
        self._ledger.remember(_MEMORY, {"paused": self.paused, "stopped": self.stopped, "tripped": self._tripped})
