"""Compares the facts with the intents, and says whose turn it is."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import orjson

from cmape.analyze.baselines import baselines_of
from cmape.analyze.damping import Damping
from cmape.analyze.tracker import MEMORY, Tracker
from cmape.analyze.updates import Updater
from cmape.contracts import OPEN, Change, Setback, Violation
from cmape.errors import InputError
from cmape.knowledge.batch import kept_under
from cmape.knowledge.ledger import Ledger
from cmape.language import codec
from cmape.language.facts import Delta, Facts
from cmape.language.policy import Intent

_HOLD_WHEN_OVERRULED = 3600.0


class Analyzer:
    def __init__(
        self,
        intents: Mapping[str, Intent],
        facts: Facts,
        ledger: Ledger,
        stale_after: float,
        memory: Mapping[str, Any],
        changes: Iterable[Change],
    ) -> None:
        self._facts, self._ledger = facts, ledger
        self.baselines = baselines_of(facts, ledger, memory)
        self._updaters = [Updater(update, facts, ledger) for update in facts.schema.updates]
        self._damping = Damping(list(intents), ledger, memory)
        self.trackers = {
            name: Tracker(intent, facts, ledger, stale_after, self._damping.held_until)
            for name, intent in intents.items()
        }
        self._unjudged: deque[Change] = deque()
        self._blocked: dict[int, list[Violation]] = {}
        self._served: set[str] = set()
        self._began_this_turn = self._postponed = False
        for key, saved in kept_under(MEMORY, memory).items():
            name, *subject = orjson.loads(key)
            if name not in self.trackers or not self.trackers[name].recall(subject, saved):
                ledger.remember(MEMORY + key, None)
        for change in changes:
            if tracker := self.trackers.get(change.intent):
                for subject in change.subjects:
                    tracker.changes[subject] = change
                    if (binding := tracker.intent.selection.find(facts, subject)) is not None:
                        tracker.open(binding, change.at)
                if change.together:
                    tracker.let_go(change)

    def notice(self, delta: Delta) -> None:
        for tracker in self.trackers.values():
            tracker.notice(delta)
        for baselines in self.baselines:
            baselines.notice(delta)
        for updater in self._updaters:
            updater.notice(delta)

    def keep_up(self, now: float, blind: bool) -> None:
        """Writes what follows from the past of the facts: first the baselines, and then each `update` in turn."""
        mark = self._facts.mark()
        for baselines in self.baselines:
            baselines.refresh(now, blind)
        moved = self._facts.written(mark)
        for updater in self._updaters:
            updater.notice(moved)
            updater.refresh()

    def retry(self, violations: Iterable[Violation]) -> None:
        """What these were waiting for has come."""
        for violation in violations:
            violation.not_before = 0.0
            self.trackers[violation.intent.name].dirty.add(violation.binding)

    def analyze(self, moved: Sequence[Change], as_of: float, now: float) -> list[Change]:
        """Brings the violations up to date, given the changes that moved on. Gives the proposals no longer needed."""
        for change in moved:
            self.retry(self._blocked.pop(change.id, ()))
            if (tracker := self.trackers.get(change.intent)) is None:
                continue
            if change.progress.get("overruled"):
                why = f"held back: {change.by} took back change {change.id}"
                for subject in change.subjects:
                    self._damping.hold((change.intent, *subject), _HOLD_WHEN_OVERRULED, why)
            if change.status not in OPEN:
                for subject in change.subjects:
                    tracker.ended(change, subject, now)
                self._unjudged.append(change)
                if change.status == "done":
                    self._damping.done(change, now)
            elif change.together:
                tracker.let_go(change)
        # Plans were ruled out on predictions, which may not have come true.
        if predicted := {column for change in moved for column in self._predicted(change)}:
            for tracker in self.trackers.values():
                tracker.wake(predicted)
        while self._unjudged and (self._unjudged[0].ended or 0.0) <= as_of:
            self._judge(self._unjudged.popleft())
        return self._refresh(now)

    def _refresh(self, now: float) -> list[Change]:
        """When an intent has many objects to serve, those of lower priority are looked at one cycle later."""
        needless, postponed, self._postponed = [], self._postponed, False
        for tracker in self.trackers.values():
            needless += tracker.refresh(now)
            if not postponed and tracker.intent.together and len(tracker.ready) >= tracker.intent.together.least:
                self._postponed = True
                break
        return needless

    def _predicted(self, change: Change) -> Iterator[int]:
        """The columns that a change's last wave wrote, if it made predictions."""
        for order in change.waves[-1].orders if change.progress.get("predicts") else ():
            for write in order.writes:
                fields = self._facts.schema.types.get(write.type, {})
                yield from (fields[name].number for name in write.values if name in fields)

    def _judge(self, change: Change) -> None:
        broken = [subject for subject in change.subjects if self.trackers[change.intent].judge(change, subject)]
        if broken and change.status == "done" and not change.decision.get("otherwise"):
            change.reason = change.reason or "its intent is still broken"
            self._ledger.change(change)
            self._ledger.news.events.append(("unrestored", change.intent))
            name = codec.show_call(change.intent, broken[0])
            self._ledger.say(logging.INFO, f"#{change.id} {name} is done, but the intent is still broken")

    def turn(self, may_start: Callable[[str], bool]) -> Iterator[Violation | list[Violation]]:
        """The ready violations of one intent. Answer each with `attempted`, and a list with `attempted_together`.

        Those that tie on the first of several `order_by` come as a list first, if the intent serves them together.

        One intent goes at a time, so that the next plans on what this one did. The highest priority goes first,
        but none goes twice while another waits.
        """
        waiting = [tracker for name, tracker in self.trackers.items() if tracker.ready and may_start(name)]
        fresh = [tracker for tracker in waiting if tracker.intent.name not in self._served]
        if not fresh:
            self._served.clear()
        for tracker in (fresh or waiting)[:1]:
            self._served.add(tracker.intent.name)
            self._began_this_turn = False
            for rank in self._ranks(tracker):
                if group := self._group(tracker, rank):
                    yield group
                for violation in (violation for violation in rank if violation.binding in tracker.ready):
                    if not may_start(tracker.intent.name):
                        return
                    if self._still_broken(tracker, violation):
                        yield violation
                    else:
                        self.attempted(violation, Setback("later", "another change should restore it"))

    def _still_broken(self, tracker: Tracker, violation: Violation) -> bool:
        return bool(
            tracker.intent.selection.exists(self._facts, violation.binding) and tracker.broken(violation.binding)
        )

    def _group(self, tracker: Tracker, rank: list[Violation]) -> list[Violation]:
        """One that has failed before goes on its own, where a plan that failed is tried last."""
        together = tracker.intent.together
        if together is None or len(rank) < together.least:
            return []
        group = [each for each in rank if not each.attempts]
        if self._facts.log or tracker.unread:
            group = [each for each in group if self._still_broken(tracker, each)]
        return group if len(group) >= together.least else []

    def _ranks(self, tracker: Tracker) -> list[list[Violation]]:
        """The ready violations in order, cut wherever the first key changes if there are several."""
        violations = sorted(tracker.ready.values(), key=attrgetter("since"))
        if order := tracker.intent.order:
            try:
                keys = {violation: order.call(self._facts, *violation.binding) for violation in violations}
            except InputError as error:
                self._ledger.error(tracker.intent.name, error)
            else:
                violations.sort(key=keys.__getitem__)
                return [list(rank) for _, rank in groupby(violations, lambda each: keys[each][:-1][:1])]
        return [violations]

    def attempted_together(self, group: Sequence[Violation], change: Change | None) -> None:
        """Those that the change is not for stay ready, and come next on their own."""
        served = set(change.subjects) if change else ()
        for violation in group:
            if change and violation.subject in served:
                self.attempted(violation, change)

    def attempted(self, violation: Violation, result: Change | Setback) -> None:
        tracker = self.trackers[violation.intent.name]
        if isinstance(result, Change):
            tracker.began(violation, result)
            self._began_this_turn = True
            return
        if result.kind == "facts" and self._began_this_turn and not violation.setbacks:
            # What has just begun may restore it, or free what it needs.
            violation.setbacks, result = 1, Setback("later", result.reason, self._ledger.now)
        elif result.kind == "facts" and not violation.told and not violation.recorded:
            violation.told = True
            name = codec.show_call(violation.intent.name, violation.subject)
            self._ledger.say(logging.INFO, f"{name}: {result.reason}")
        tracker.set_back(violation, result, self._ledger.now)
        if result.kind == "blocked":
            self._blocked.setdefault(result.blocker, []).append(violation)

    @property
    def settled(self) -> bool:
        """Whether every change that has ended has been judged, and `keep_up` has seen every write."""
        return not self._unjudged and not self._behind

    @property
    def _behind(self) -> bool:
        return any(each.dirty for each in self.baselines) or any(each.dirty for each in self._updaters)

    def state(self) -> dict[str, Any]:
        """What the memory does not hold, as JSON, for a checkpoint."""
        trackers = {name: tracker.state() for name, tracker in self.trackers.items()}
        baselines = {each.name: each.state() for each in self.baselines}
        return {
            "trackers": trackers,
            "damping": self._damping.state(),
            "served": sorted(self._served),
            "baselines": baselines,
        }

    def restore(self, state: Mapping[str, Any], now: float) -> None:
        self._damping.restore(state["damping"])
        self._served = set(state["served"])
        for baselines in self.baselines:
            if baselines.name in state["baselines"]:
                baselines.restore(state["baselines"][baselines.name])
        for updater in self._updaters:
            updater.start()
        for name in self.trackers.keys() & state["trackers"].keys():
            self.trackers[name].restore(state["trackers"][name], now)

    def forgive(self, intent: str) -> None:
        self._damping.release(intent)
        self.trackers[intent].forgive()

    def due(self, may_start: Callable[[str], bool], now: float) -> float:
        if self._behind:
            return now
        due = min((baselines.agenda.first() for baselines in self.baselines), default=math.inf)
        for name, tracker in self.trackers.items():
            if tracker.dirty or tracker.unread or (tracker.ready and may_start(name)):
                return now
            due = min(due, tracker.agenda.first())
        return due
