"""One intent's violations: which objects break it, and which of those may be planned for now."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import orjson

from cmape.clock import Agenda, Watch
from cmape.contracts import Change, Setback, Violation
from cmape.errors import InputError
from cmape.knowledge.ledger import Ledger
from cmape.language.facts import Delta, Facts
from cmape.language.policy import Intent
from cmape.language.reads import Binding

MEMORY = "violation/"
# The most seconds before the next try.
_AFTER_FAILURES, _AFTER_NO_PLAN, _AFTER_REFUSALS = 300.0, 8.0, 60.0
_TRIED_KEPT = 8
# The fields of a violation in a checkpoint, in their order there.
_CARRIED = (
    *("since", "attempts", "tried", "gave_up", "recorded", "why"),
    *("not_before", "quiet_since", "told", "failures", "setbacks", "contested"),
)


def _back_off(count: int, most: float) -> float:
    return float(min(2 ** min(count - 1, 20), most))


class Tracker:
    """Its work follows what changed: only bindings that a write or the clock can have affected are looked at.

    `changes` has the change of each subject, from its start until the intent holds or it can be judged.
    """

    def __init__(
        self, intent: Intent, facts: Facts, ledger: Ledger, stale_after: float, held: Callable[[Violation], float]
    ) -> None:
        self.intent = intent
        self.violations: dict[Binding, Violation] = {}
        self.changes: dict[tuple[str, ...], Change] = {}
        self.ready: dict[Binding, Violation] = {}
        self.agenda: Agenda[Binding] = Agenda()
        self.dirty: set[Binding] = set(intent.selection.all(facts))
        # Writes that are still to be traced to the bindings that they affect.
        self.unread: list[Delta] = []
        parts = [part for part in (intent.where, intent.ensure, intent.clear) if part]
        self._columns = {facts.columns[number] for part in parts for number in part.needs.columns}
        self._columns.update(facts[type][name] for type in intent.selection.types for name in ("_exists", "last_seen"))
        self._facts, self._ledger, self._stale_after, self._held = facts, ledger, stale_after, held
        self._timed, self._planning = intent.timed, intent.planning.columns
        # The bindings that pass `where`: nothing else matters for the others.
        self._selected: set[Binding] = set()
        # Violations whose own change has deleted their object, which an undo may bring back.
        self._orphans: dict[tuple[str, ...], Violation] = {}
        # Violations with no plan, and when to try them again although no fact has changed.
        self._asleep: dict[Binding, float] = {}

    def notice(self, delta: Delta) -> None:
        facts, selection = self._facts, self.intent.selection
        if not self._columns.isdisjoint(delta):
            self.unread.append(delta)
        for position, type in enumerate(selection.types):
            exists = facts[type].exists
            if gone := {id for id in delta.get(exists, ()) if not exists.data[id]}:
                known = [(id,) for id in gone] if len(selection.types) == 1 else {*self._selected, *self.violations}
                for binding in [binding for binding in known if binding[position] in gone]:
                    self.agenda.set(binding, math.inf)
                    self._selected.discard(binding)
                    self._close(binding)
        self.wake(column.field.number for column in delta)

    def wake(self, columns: Iterable[int]) -> None:
        """Lets the violations that had no plan be tried again, if planning reads one of these columns."""
        if not self._asleep or self._planning.isdisjoint(columns):
            return
        for binding in self._asleep:
            self.violations[binding].quiet_since = math.inf
        self.dirty.update(self._asleep)
        self._asleep.clear()

    def refresh(self, now: float) -> list[Change]:
        """Looks at what is due. Gives the proposals whose intent holds again."""
        for delta in self.unread:
            self.dirty |= self.intent.selection.affected(self._facts, delta)
            if self._selected:
                self.dirty |= self.intent.conditions.affected(self._facts, delta, self._selected)
        self.unread.clear()
        self.dirty.update(self.agenda.take(now))
        needless: list[Change] = []
        for binding in sorted(self.dirty):
            if self.intent.selection.exists(self._facts, binding):
                self.agenda.set(binding, self._look(binding, now, needless))
        self.dirty.clear()
        return needless

    def broken(self, binding: Binding) -> bool | None:
        """None if it cannot be told. What is broken stays so until `clear` holds."""
        facts, intent = self._facts, self.intent
        self._selected.add(binding)
        try:
            if intent.where and not intent.where.call(facts, *binding):
                self._selected.remove(binding)
                return False
            if not intent.ensure.call(facts, *binding):
                return True
            return bool(intent.clear and binding in self.violations and not intent.clear.call(facts, *binding))
        except InputError as error:
            self._ledger.error(intent.name, error)
            return None

    def _look(self, binding: Binding, now: float, needless: list[Change]) -> float:
        """Brings one binding up to date, and says when to look at it again."""
        facts, turns = self._facts, math.inf
        if self._timed:
            watch = Watch(now)
            facts.now = watch.moment()
            broken = self.broken(binding)
            facts.now, turns = now, watch.turns
        else:
            broken = self.broken(binding)
        violation = self.violations.get(binding)
        if violation is None:
            if not broken:
                return turns
            violation = self.open(binding, now)
        self.ready.pop(binding, None)
        if change := self.changes.get(violation.subject):
            if not broken and change.status in ("proposed", "approved"):
                needless.append(change)
        elif broken is False:
            self._ledger.news.recoveries.append((self.intent.name, now - violation.since))
            self._close(binding)
        elif broken:
            at = self._turn(violation, now)
            if at > now:
                return min(at, turns)
            self.ready[binding] = violation
        return turns

    def _turn(self, violation: Violation, now: float) -> float:
        """When a violation may be planned for."""
        intent, facts = self.intent, self._facts
        for type, id in zip(intent.selection.types, violation.binding, strict=True):
            if facts.is_stale(type, id, self._stale_after):
                violation.why = "its facts are stale"
                return math.inf
        if violation.attempts >= intent.attempts and (violation.gave_up or intent.otherwise is None):
            violation.why = f"gave up after {violation.attempts} attempts"
            return math.inf
        if self._asleep.get(violation.binding, now) > now:
            return self._asleep[violation.binding]
        if intent.during and not intent.during.open(now):
            violation.why = "outside the intent's hours"
            return intent.during.next_turn(now)
        return max(violation.since + intent.spec.hold, violation.not_before, self._held(violation))

    def open(self, binding: Binding, since: float) -> Violation:
        subject = self.intent.selection.names(self._facts, binding)
        if binding not in self.violations:
            violation = self._orphans.pop(subject, None) or Violation(self.intent, binding, subject, since)
            violation.binding, self.violations[binding] = binding, violation
        return self.violations[binding]

    def _close(self, binding: Binding) -> None:
        self.ready.pop(binding, None)
        self._asleep.pop(binding, None)
        violation = self.violations.pop(binding, None)
        if violation and violation.subject in self.changes:
            self._orphans[violation.subject] = violation
        else:
            self._forget(violation)

    def _forget(self, violation: Violation | None) -> None:
        if violation and (violation.attempts or violation.gave_up):
            self._ledger.remember(self._key(violation), None)

    def let_go(self, change: Change) -> None:
        """Those objects of a running change for many whose steps are done can be planned for again."""
        busy = {name for _, name in change.progress.get("owned", ())}
        for subject in change.subjects:
            if subject[0] not in busy:
                self.judge(change, subject)

    def began(self, violation: Violation, change: Change) -> None:
        self.changes[violation.subject] = change
        self.ready.pop(violation.binding, None)
        self._asleep.pop(violation.binding, None)
        violation.setbacks, violation.told, violation.why = 0, False, f"change {change.id} is under way"
        if change.decision.get("otherwise"):
            violation.gave_up = True
            self._save(violation)

    def set_back(self, violation: Violation, setback: Setback, now: float) -> None:
        self.ready.pop(violation.binding, None)
        self.dirty.add(violation.binding)
        violation.why = setback.reason
        if setback.kind == "wasted":
            self._failed(violation, now)
        elif setback.kind == "blocked":
            violation.not_before = math.inf
        elif setback.kind == "facts":
            violation.setbacks, violation.failures = violation.setbacks + 1, 0
            violation.not_before = now + min(setback.rest * len(self.violations), _AFTER_NO_PLAN)
            violation.quiet_since = min(violation.quiet_since, now)
            nap = min(2 * max(now - violation.quiet_since, 1.0), _AFTER_REFUSALS)
            self._asleep[violation.binding] = now + nap if self.intent.planning.now else math.inf
        elif setback.until is not None:
            violation.not_before = setback.until
        else:
            violation.setbacks += 1
            violation.not_before = now + _back_off(violation.setbacks, _AFTER_REFUSALS)

    def ended(self, change: Change, subject: tuple[str, ...], now: float) -> None:
        """Counts a change against its violation, unless the intent holds already. It stays in `changes` till judged."""
        if self.changes.get(subject) is not change:
            return
        binding = self.intent.selection.find(self._facts, subject)
        if binding is not None:
            self.dirty.add(binding)
        if binding is None or not self.broken(binding):
            del self.changes[subject]
            self._forget(self._orphans.pop(subject, None))
            return
        violation = self.open(binding, now)
        violation.why = f"change {change.id} {'did not help' if change.status == 'done' else change.status}"
        if change.decision.get("otherwise"):
            ran = (order for wave in change.waves for order in wave.orders if order.result != "failed")
            violation.gave_up = change.status in ("done", "failed") or any(not order.repeatable for order in ran)
        elif change.attempted and not change.together:
            fingerprint = change.progress.get("fingerprint") or change.plan.fingerprint
            violation.tried = [*(key for key in violation.tried if key != fingerprint), fingerprint][-_TRIED_KEPT:]
        self._failed(violation, now, counts=change.attempted)

    def judge(self, change: Change, subject: tuple[str, ...]) -> bool:
        """Whether an ended change has left its intent broken, on facts from after its end."""
        if self.changes.get(subject) is not change:
            return False
        del self.changes[subject]
        self._forget(self._orphans.pop(subject, None))
        if (binding := self.intent.selection.find(self._facts, subject)) is None:
            return False
        self.dirty.add(binding)
        return bool(self.broken(binding))

    def _failed(self, violation: Violation, now: float, counts: bool = True) -> None:
        violation.attempts += counts
        violation.failures += 1
        violation.not_before = now + _back_off(violation.failures, _AFTER_FAILURES)
        if violation.attempts or violation.gave_up:
            self._save(violation)
        else:
            self._ledger.remember(self._key(violation), None)

    def forgive(self) -> None:
        """Lets every violation be tried again at once, with all its attempts."""
        for violation in self.violations.values():
            self._ledger.remember(self._key(violation), None)
            violation.attempts = violation.failures = violation.setbacks = 0
            violation.gave_up, violation.not_before = False, 0.0
        self.dirty.update(self.violations)
        self._asleep.clear()

    def _key(self, violation: Violation) -> str:
        return MEMORY + orjson.dumps([self.intent.name, *violation.subject]).decode()

    def _save(self, v: Violation) -> None:
        self._ledger.remember(self._key(v), [v.since, v.attempts, v.failures, v.not_before, v.gave_up, v.tried])

    def state(self) -> dict[str, Any]:
        """The violations as JSON, for a checkpoint."""
        return {
            "violations": [
                [each.subject, self._asleep.get(each.binding), [getattr(each, name) for name in _CARRIED]]
                for each in self.violations.values()
            ],
            "ready": [each.subject for each in self.ready.values()],
        }

    def restore(self, state: dict[str, Any], now: float) -> None:
        """One that waited for a search or for another change asks again."""
        for subject, asleep, values in state["violations"]:
            if (binding := self.intent.selection.find(self._facts, subject)) is not None:
                violation = self.open(binding, now)
                for name, value in zip(_CARRIED, values, strict=True):
                    setattr(violation, name, tuple(value) if name == "contested" and value else value)
                if violation.not_before == math.inf:
                    violation.not_before = 0.0
                if asleep is not None:
                    self._asleep[binding] = asleep
        self.refresh(now)
        places = {tuple(subject): place for place, subject in enumerate(state["ready"])}
        self.ready = dict(sorted(self.ready.items(), key=lambda item: places.get(item[1].subject, math.inf)))

    def recall(self, subject: list[str], saved: list[Any]) -> bool:
        """Takes up a violation from before a restart, if its objects are still there."""
        binding = self.intent.selection.find(self._facts, subject)
        if binding is not None:
            v = self.open(binding, saved[0])
            v.since, v.attempts, v.failures, v.not_before, v.gave_up, v.tried = saved
        return binding is not None
