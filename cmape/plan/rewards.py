"""Follows each decision until its reward can be read, and then teaches the learner."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from cmape.clock import Agenda
from cmape.contracts import OPEN, Change, Experience, Learner, Option, Plan
from cmape.errors import InputError
from cmape.knowledge.batch import Stored, kept_under
from cmape.knowledge.ledger import Ledger
from cmape.language.facts import Facts
from cmape.language.policy import Intent
from cmape.language.schema import PlanView, StepView
from cmape.plan.models import Models, digest_of, signature_of

_MEMORY = "reward/"
_SWEEP_EVERY = 600.0

# JSON: the `learning` of a change's decision, with `intent` and `subject`; then, as they become known, `plan` and
# `due`, `reward`, and `next` (the following decision's observation and options, or None if none is to be waited for).
Pending = dict[str, Any]


class Rewards:
    def __init__(
        self,
        intents: Mapping[str, Intent],
        learners: dict[str, Learner],
        facts: Facts,
        ledger: Ledger,
        stored: Stored,
    ) -> None:
        self.models = Models(intents, learners, ledger, stored)
        self._intents, self._facts, self._ledger = intents, facts, ledger
        self._digests = {name: digest_of(signature_of(intents[name])) for name in learners}
        self._pending: dict[int, Pending] = {}
        self._latest: dict[str, int] = {}
        self._agenda: Agenda[int] = Agenda()
        self._unfresh: list[int] = []
        self._sweep_at = -math.inf
        # By intent and subject, the ended change whose reward is still to be read.
        self._unread: dict[tuple[str, ...], int] = {}
        saved = {int(id): pending for id, pending in kept_under(_MEMORY, stored.memory).items()}
        still_open = {change.id for change in stored.changes}
        for id, pending in sorted(saved.items()):
            name = pending["intent"]
            followed = "due" in pending or id in still_open
            if followed and name in learners and pending["signature"] == self._digests[name]:
                self._pending[id] = pending
                if "next" not in pending:
                    self._latest[name] = id
                if "due" in pending and "reward" not in pending:
                    self._schedule(id)
            else:
                ledger.remember(f"{_MEMORY}{id}", None)

    def expect(self, change: Change) -> None:
        """Starts to follow a change, if a learner chose it."""
        if learning := change.decision.get("learning"):
            self._follow(change.id, change.intent, change.subject, learning)

    def wasted(self, intent: str, subject: Sequence[str], learning: dict[str, Any], now: float) -> None:
        """Rewards a choice that had no plan as a plan with no steps."""
        id = min([0, *self._pending]) - 1
        self._follow(id, intent, subject, learning)
        self._ended(id, Plan(()), now, False)

    def _follow(self, id: int, name: str, subject: Sequence[str], learning: dict[str, Any]) -> None:
        pending = {**learning, "intent": name, "subject": list(subject), "signature": self._digests[name]}
        if not self.models.learners[name].discount:
            pending["next"] = None
        elif (last := self._latest.get(name)) in self._pending:
            assert last is not None
            self._pending[last]["next"] = [learning["observation"], learning["options"]]
            self._update(last)
        self._pending[id], self._latest[name] = pending, id
        self._update(id)

    def collect(self, moved: Sequence[Change], as_of: float, now: float) -> None:
        """Reads the rewards that are due, on facts that are no older than that."""
        for change in moved:
            if change.status not in OPEN and change.id in self._pending and "due" not in self._pending[change.id]:
                halted = change.status == "done" and "gave_way" in change.progress
                if halted or change.status in ("expired", "refused"):
                    self._drop(change.id)
                else:
                    self._ended(change.id, change.plan, now, change.status == "done")
        waiting, self._unfresh = [*self._unfresh, *self._agenda.take(now)], []
        for id in waiting:
            if self._pending[id]["due"] > as_of:
                self._unfresh.append(id)
            else:
                self._read(id)
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_EVERY
            self._sweep()
        self.models.save_if_due(now)

    def _sweep(self) -> None:
        """Stops waiting for the rewards of objects that are gone, which with a long `after` would pile up."""
        for name, *subject in list(self._unread):
            if self._intents[name].selection.find(self._facts, subject) is None:
                self.cut_short(name, subject)

    def _ended(self, id: int, plan: Plan, now: float, done: bool) -> None:
        """Only a change that was done has effects to wait for."""
        pending = self._pending[id]
        learning = self._intents[pending["intent"]].learning
        assert learning is not None
        pending.update(plan=[plan.cost, [step.action for step in plan.actions]], due=now + learning.spec.after * done)
        self._schedule(id)
        self._update(id)

    def _schedule(self, id: int) -> None:
        pending = self._pending[id]
        self._agenda.set(id, pending["due"])
        self._unread[pending["intent"], *pending["subject"]] = id

    def cut_short(self, intent: str, subject: Sequence[str]) -> None:
        """Reads a reward early, because another change for its objects is about to blur it."""
        if (id := self._unread.get((intent, *subject))) is not None:
            self._agenda.set(id, math.inf)
            self._unfresh = [other for other in self._unfresh if other != id]
            self._read(id)

    def _read(self, id: int) -> None:
        facts, pending = self._facts, self._pending[id]
        intent = self._intents[pending["intent"]]
        assert intent.learning is not None
        if self._unread.get(key := (intent.name, *pending["subject"])) == id:
            del self._unread[key]
        reward, (cost, actions) = intent.learning.reward, pending["plan"]
        binding, value = intent.selection.find(facts, pending["subject"]), math.nan
        try:
            if binding is not None:
                view = PlanView(cost, tuple(map(StepView, actions)))
                value = float(reward.call(facts, *binding, view, reward.decode_olds(facts, pending["olds"])))
        except InputError as error:
            self._ledger.error(intent.name, error)
        if math.isfinite(value):
            pending["reward"] = value
            self.models.watches[intent.name].rewarded(pending, value)
            self._update(id)
        else:
            self._drop(id)

    def _update(self, id: int) -> None:
        pending = self._pending[id]
        if "reward" not in pending or "next" not in pending:
            self._ledger.remember(f"{_MEMORY}{id}", pending)
            return
        self._drop(id)
        name, (observation, options) = pending["intent"], pending["next"] or (None, ())
        experience = Experience(
            self._ledger.next_experience(),
            self._ledger.now,
            name,
            id if id > 0 else None,
            pending["observation"],
            Option(*pending["option"]),
            pending["reward"],
            observation,
            [Option(*option) for option in options],
        )
        self.models.teach(experience)

    def _drop(self, id: int) -> None:
        del self._pending[id]
        self._ledger.remember(f"{_MEMORY}{id}", None)

    def save(self, now: float) -> None:
        self.models.save(now)

    def due(self) -> float:
        return self._agenda.first()
