"""Changes that wait for a person, until they start, are rejected or expire."""

from collections.abc import Callable

from cmape.contracts import Change
from cmape.errors import InputError
from cmape.execute.journal import Journal, Run
from cmape.knowledge.ledger import Ledger


class Proposals:
    """`approved` are the runs to be checked again and started. `mode_of` is None for an intent that is gone."""

    def __init__(
        self, journal: Journal, ledger: Ledger, approve_within: float, mode_of: Callable[[str], str | None]
    ) -> None:
        self.approved: dict[Run, None] = {}
        self._journal, self._ledger, self._approve_within, self._mode_of = journal, ledger, approve_within, mode_of

    def review(self, run: Run, now: float) -> None:
        change, deadline = run.change, run.change.at + self._approve_within
        if now >= deadline:
            self.withdraw(change, "it was not approved and started in time", now)
        elif (mode := self._mode_of(change.intent)) in (None, "shadow"):
            self.withdraw(change, "its intent no longer acts", now)
        elif mode == "auto" and change.status == "proposed" and not change.reason:
            # A reason is a guard's, which asks for approval in any mode.
            self.withdraw(change, "its intent no longer needs approval", now)
        else:
            self._journal.agenda.set(run, deadline)
            if change.status == "approved":
                self.approved[run] = None

    def withdraw(self, change: Change, reason: str, now: float) -> None:
        if run := self._journal.runs.get(change.id):
            self.approved.pop(run, None)
            self._journal.end(run, "expired", reason, now)

    def approve(self, id: int, by: str, agreed: bool = True) -> Change:
        """Takes a person's answer. Raises `InputError` if the change does not wait for one."""
        run = self._journal.runs.get(id)
        if run is None or run.change.status == "running":
            raise InputError(f"change {id} is not waiting for approval")
        change, now = run.change, self._ledger.now
        change.by = by
        self._ledger.act(by, "approve" if agreed else "reject", str(id))
        if agreed:
            change.status = "approved"
            self._ledger.change(change, news=True)
            self._journal.agenda.set(run, now)
        else:
            run.progress["overruled"] = True
            self.approved.pop(run, None)
            self._journal.end(run, "refused", f"rejected by {by}", now)
        return change
