"""Repairs our own state where the network has drifted from it, at the start and at intervals."""

import math

from cmape.contracts import Backend, Change, Order, Plan, Step
from cmape.errors import InputError
from cmape.execute import narration, undo
from cmape.execute.brakes import Brakes
from cmape.execute.journal import Journal
from cmape.execute.limits import Limits
from cmape.execute.waves import Draft
from cmape.knowledge.ledger import Ledger
from cmape.language.domain import RESTORE
from cmape.language.facts import Facts
from cmape.language.writes import Write

# The intent of its changes.
RECONCILE = "reconcile"
_NAMES_SHOWN = 20


class Reconciler:
    """It keeps to pauses, freezes and protected objects. With an infinite interval, it never acts."""

    def __init__(
        self,
        facts: Facts,
        backend: Backend,
        journal: Journal,
        brakes: Brakes,
        limits: Limits,
        ledger: Ledger,
        every: float,
    ) -> None:
        self.due = ledger.now if math.isfinite(every) else math.inf
        # A look that a pause prevented is made up for as soon as the pause ends.
        self._held_back = False
        self._facts, self._backend, self._journal = facts, backend, journal
        self._brakes, self._limits, self._ledger, self._every = brakes, limits, ledger, every

    def state(self) -> tuple[float, bool]:
        return self.due, self._held_back

    def restore(self, state: tuple[float, bool]) -> None:
        """Unless one of the two loops is in shadow mode."""
        if math.isfinite(self._every + state[0]):
            self.due, self._held_back = state

    def hurry(self, now: float) -> None:
        if math.isfinite(self._every):
            self.due = now

    def _repairs(self, now: float) -> list[Write]:
        """Objects that a change is working on are left for the next time."""
        limits, guards = self._limits, self._limits.in_force(RECONCILE, now)
        busy = self._journal.owners.keys() | self._journal.touchers.keys()
        try:
            if not self._brakes.released(RECONCILE) or limits.frozen(guards, now):
                return []
            if found := self._backend.drift(self._facts):
                self._ledger.inputs["drift"] = found
            drift = [write for write in found if (write.type, write.name) not in busy]
            return [write for write in drift if not limits.protection(guards, [(write.type, write.name)])]
        except InputError as error:
            self._ledger.error(RECONCILE, error)
            return []

    def reconcile(self, now: float) -> None:
        """Only within `Journal.foreseen`."""
        if now < self.due and not (self._held_back and self._brakes.released(RECONCILE)):
            return
        self.due, journal = now + self._every, self._journal
        self._held_back = not self._brakes.released(RECONCILE)
        if writes := self._repairs(now):
            names = {(write.type, write.name) for write in writes}
            plan = Plan([Step(RESTORE, [f"{type} {name}" for type, name in sorted(names)[:_NAMES_SHOWN]])])
            change = Change(self._ledger.next_change(), now, RECONCILE, (), "running", plan, progress={"next": 1})
            self._ledger.change(change, news=True, plan=True)
            narration.decided(change, None, self._ledger)
            draft = Draft(1, 0.0, undo.TIMEOUT, [Order("", RESTORE, [], writes)], names, names)
            journal.launch(journal.open(change), draft, {}, now)
