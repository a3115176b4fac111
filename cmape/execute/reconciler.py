"""Repairs our own state where the network has drifted from it, at the start and at intervals."""

import math

from cmape.contracts import Backend, Change, Order, Plan, Step
from cmape.execute import narration, undo
from cmape.execute.brakes import Brakes
from cmape.execute.journal import Journal
from cmape.execute.waves import Draft
from cmape.knowledge.ledger import Ledger
from cmape.language.documents.policies import Mode
from cmape.language.domain import RESTORE
from cmape.language.facts import Facts

# The intent of its changes.
RECONCILE = "reconcile"
_NAMES_SHOWN = 20


class Reconciler:
    def __init__(
        self, facts: Facts, backend: Backend, journal: Journal, brakes: Brakes, ledger: Ledger, every: float, mode: Mode
    ) -> None:
        self.due = math.inf if mode == "shadow" else ledger.now
        self._facts, self._backend, self._journal = facts, backend, journal
        self._brakes, self._ledger, self._every = brakes, ledger, every

    def reconcile(self, now: float) -> None:
        """Objects that a change is working on are left for the next time. Only within `Journal.foreseen`."""
        if now < self.due:
            return
        self.due, journal = now + self._every, self._journal
        drift = self._backend.drift(self._facts) if self._brakes.released(RECONCILE) else []
        busy = journal.owners.keys() | journal.touchers.keys()
        if writes := [write for write in drift if (write.type, write.name) not in busy]:
            names = {(write.type, write.name) for write in writes}
            plan = Plan([Step(RESTORE, [f"{type} {name}" for type, name in sorted(names)[:_NAMES_SHOWN]])])
            change = Change(self._ledger.next_change(), now, RECONCILE, (), "running", plan, progress={"next": 1})
            self._ledger.change(change, news=True, plan=True)
            narration.decided(change, None, self._ledger)
            draft = Draft(1, 0.0, undo.TIMEOUT, [Order("", RESTORE, [], writes)], names, names)
            journal.launch(journal.open(change), draft, {}, now)
