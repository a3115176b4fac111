"""Turns plans into changes, and sees each through to its end."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from cmape.contracts import Backend, Candidate, Change, Order, Outcome, Plan, Setback, Status, Step, Violation
from cmape.errors import InputError
from cmape.execute import narration, undo, waits
from cmape.execute.brakes import Brakes
from cmape.execute.gate import Clearance, Gate, Stale
from cmape.execute.invariants import Excluded
from cmape.execute.journal import Journal, Run
from cmape.execute.limits import Limits
from cmape.execute.runner import Runner
from cmape.execute.waves import Draft, Unfit
from cmape.knowledge.ledger import Ledger
from cmape.language import codec
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.policies import Mode
from cmape.language.domain import RESTORE, Domain
from cmape.language.facts import Delta, Facts
from cmape.language.policy import Policy

RECONCILE = "reconcile"


class Executor:
    """`approve`, `undo` and `brakes` are for operators' requests. The first two raise `InputError` to say no."""

    def __init__(
        self,
        domain: Domain,
        policy: Policy,
        config: ConfigSpec,
        mode: Mode,
        facts: Facts,
        backend: Backend,
        ledger: Ledger,
        memory: dict[str, Any],
        earlier: Iterable[Change],
    ) -> None:
        self.mode = mode
        self.brakes = Brakes(config.breaker, facts, ledger, memory)
        self.journal = Journal(facts, backend, ledger, self.brakes)
        self._domain, self._policy, self._config = domain, policy, config
        self._facts, self._backend, self._ledger = facts, backend, ledger
        self._limits = Limits(policy.guards, facts, earlier)
        self._runner = Runner(domain, facts, self.journal, self._limits, self.brakes, ledger)
        self._gate = Gate(domain, facts, self.journal, self._runner.cutter, self._limits, config.stale_after)
        self._approved: dict[Run, None] = {}
        self.reconcile_at = ledger.now
        self._checked: tuple[float, str] | None = None

    def mode_of(self, intent: str) -> Mode:
        """An intent's own mode counts, except that a daemon in shadow mode never acts."""
        own = self._policy.intents[intent].spec.mode if intent in self._policy.intents else None
        return "shadow" if self.mode == "shadow" else own or self.mode

    def working_on(self, type: str, name: str) -> Change | None:
        """The running change that writes an object's desired state, which is therefore not final yet."""
        run = self.journal.owners.get((type, name))
        return run.change if run else None

    def notice(self, delta: Delta) -> None:
        self._runner.notice(delta, self._ledger.now)

    def foreseen(self) -> AbstractContextManager[None]:
        return self.journal.foreseen()

    def advance(self, outcomes: Sequence[Outcome], as_of: float, now: float) -> list[Change]:
        """Moves every open change as far as it can go now. Gives those whose wave landed or that ended."""
        journal, runner = self.journal, self._runner
        self._checked = None
        self.brakes.rearm(self._policy.guards)
        journal.take(outcomes, now)
        launching = []
        for run in dict.fromkeys([*journal.agenda.take(now), *runner.caught_up(as_of)]):
            if run.change.id not in journal.runs:
                continue
            if run.change.status != "running":
                self._review_proposal(run, now)
            elif run not in runner.stalled and runner.review(run, as_of, now):
                launching.append(run)
        if launching:
            with journal.foreseen():
                for run in launching:
                    runner.launch(run, now)
        moved, journal.moved = journal.moved, {}
        return list(moved.values())

    def start(self, violation: Violation, offers: Iterable[Candidate | Setback], now: float) -> Change | Setback:
        """Begins a change with the first plan that the guards allow. Only within `foreseen`."""
        name = violation.intent.name
        guards = self._limits.in_force(name, now)
        if self._checked != (now, name) and self.mode_of(name) != "shadow":
            self._checked = now, name
            self.brakes.check(guards, name)
        if not self.brakes.released(name):
            return Setback("later", "the loop is paused", now)
        excluded: tuple[Candidate, Excluded] | None = None
        for offer in offers:
            if excluded and (isinstance(offer, Setback) or offer.decision.get("otherwise")):
                self._record(violation, excluded[0], "refused", str(excluded[1]), now)
                if isinstance(offer, Setback) or isinstance(excluded[1], Stale):
                    return Setback("later", str(excluded[1]))
                excluded = None
            if isinstance(offer, Setback):
                return offer
            mark = self._facts.mark()
            try:
                verdict = self._gate.check(offer.plan, guards, now)
            except Excluded as error:
                excluded = excluded or (offer, error)
                continue
            if isinstance(verdict, Clearance):
                return self._cleared(violation, offer, verdict, mark, now)
            if verdict.kind == "blocked":
                self._pre_empt(self.journal.runs[int(verdict.until or 0)], violation, now)
            else:
                self._record(violation, offer, "refused", verdict.reason, now)
            return verdict
        raise AssertionError("offers end with a setback")

    def _cleared(
        self, violation: Violation, offer: Candidate, clearance: Clearance, mark: int, now: float
    ) -> Change | Setback:
        mode = self.mode_of(violation.intent.name)
        if mode == "auto" and not clearance.approval:
            run = self.journal.open(self._new(violation, offer, "running", "", now))
            self._begin(run, clearance, mark, now)
            return run.change
        self._facts.rollback(mark)
        if mode == "shadow":
            self._record(violation, offer, "shadowed", "", now)
            return Setback("facts", "in shadow mode, changes are only recorded")
        run = self.journal.open(self._new(violation, offer, "proposed", clearance.approval or "", now))
        self._review_proposal(run, now)
        return run.change

    def _new(self, violation: Violation, offer: Candidate, status: Status, reason: str, now: float) -> Change:
        id, ended = self._ledger.next_change(), now if status in ("refused", "shadowed") else None
        change = Change(
            id, now, violation.intent.name, violation.subject, status, offer.plan, reason, "", ended, offer.decision
        )
        self._ledger.change(change, news=True, plan=True)
        narration.decided(change, self._ledger)
        return change

    def _record(self, violation: Violation, offer: Candidate, status: Status, reason: str, now: float) -> None:
        """Puts a change that does not run into the history, unless it is the same as the last."""
        if (key := reason or offer.plan.fingerprint) != violation.recorded:
            violation.recorded = key
            self._new(violation, offer, status, reason, now)

    def _begin(self, run: Run, clearance: Clearance, mark: int, now: float) -> None:
        change, journal = run.change, self.journal
        run.progress.update(next=0, began=now, touched=len(clearance.touched))
        if any(step.site for step in change.plan.steps):
            with self._facts.as_of(mark):
                run.progress["olds"] = waits.remember_olds(self._domain, self._facts, change.plan.steps, 0)
        self._limits.count(change, now, len(clearance.touched))
        journal.own(run, clearance.owned)
        if first := clearance.first:
            run.progress.update(next=first.end, paid=first.cost)
            journal.launch(run, first, clearance.peak, now)
        else:
            journal.hold(run, clearance.peak)
            journal.agenda.set(run, now)

    def _pre_empt(self, run: Run, violation: Violation, now: float) -> None:
        """A change that is only waiting gives way to an intent of higher priority."""
        own = self._policy.intents.get(run.change.intent)
        lower = own is not None and own.spec.priority < violation.intent.spec.priority
        if lower and "waiting" in run.progress and self.mode_of(violation.intent.name) == "auto":
            self._runner.abort(run, f"it gave way to {violation.intent.name}", now)

    def _review_proposal(self, run: Run, now: float) -> None:
        change, deadline = run.change, run.change.at + self._config.approve_within
        if now >= deadline:
            self.withdraw(change, "it was not approved and started in time", now)
        elif change.intent not in self._policy.intents or self.mode_of(change.intent) == "shadow":
            self.withdraw(change, "its intent no longer acts", now)
        else:
            self.journal.agenda.set(run, deadline)
            if change.status == "approved":
                self._approved[run] = None

    def withdraw(self, change: Change, reason: str, now: float) -> None:
        if run := self.journal.runs.get(change.id):
            self._approved.pop(run, None)
            self.journal.end(run, "expired", reason, now)

    def undecided(self) -> list[Change]:
        """The changes that need the planner again: approved ones, and those whose wait has an `else` to run."""
        approved = [run for run in self._approved if self.brakes.released(run.change.intent)]
        return [run.change for run in [*self._runner.stalled, *approved]]

    def go_on(self, change: Change, plan: Plan | None, now: float) -> None:
        """Takes the planner's answer for one of the `undecided`. Only within `foreseen`."""
        run, mark = self.journal.runs[change.id], self._facts.mark()
        if change.status == "running":
            self._runner.detour(run, plan, now)
            return
        try:
            if plan is None:
                raise Excluded("its methods no longer lead to the same steps")
            verdict = self._gate.check(plan, self._limits.in_force(change.intent, now), now)
        except Excluded as error:
            self.withdraw(change, f"it no longer fits: {error}", now)
            return
        del self._approved[run]
        if isinstance(verdict, Setback):
            change.reason = verdict.reason
            self._ledger.change(change)
            self.journal.agenda.set(run, now + 1.0)
        else:
            change.status, change.reason = "running", ""
            self._ledger.change(change, news=True)
            self._begin(run, verdict, mark, now)

    def approve(self, id: int, by: str, agreed: bool = True) -> Change:
        run = self.journal.runs.get(id)
        if run is None or run.change.status == "running":
            raise InputError(f"change {id} is not waiting for approval")
        change, now = run.change, self._ledger.now
        change.by = by
        self._ledger.act(by, "approve" if agreed else "reject", str(id))
        if agreed:
            change.status = "approved"
            self._ledger.change(change, news=True)
            self.journal.agenda.set(run, now)
        else:
            run.progress["overruled"] = True
            self._approved.pop(run, None)
            self.journal.end(run, "refused", f"rejected by {by}", now)
        return change

    def undo(self, change: Change, by: str) -> Change:
        """Turns round a running change, or takes back a finished one, given whole as the knowledge base has it."""
        journal, now = self.journal, self._ledger.now
        if run := journal.runs.get(change.id):
            if run.change.status != "running":
                return self.approve(change.id, by, agreed=False)
        else:
            run = self._reopen(change)
        run.change.by, run.progress["overruled"] = by, True
        self._ledger.act(by, "undo", str(change.id))
        journal.moved[change.id] = run.change
        self._runner.abort(run, f"undone by {by}", now)
        return run.change

    def _reopen(self, change: Change) -> Run:
        waves = undo.to_undo(change)
        names = {(write.type, write.name) for wave in waves for order in wave.orders for write in order.writes}
        try:
            if self.mode == "shadow":
                raise Unfit("the daemon is in shadow mode")
            if change.status != "done":
                raise Unfit(f"it is {change.status}")
            if other := self.journal.blocker(None, names, names):
                raise Unfit(f"change {other.change.id} is working on the same objects")
            undo.check_reversible(self._domain, self._facts, self.journal.holds, waves)
        except Unfit as error:
            raise InputError(f"change {change.id} cannot be undone: {error}") from None
        change.status, change.ended = "running", None
        self._ledger.change(change, news=True)
        run = self.journal.open(change)
        self.journal.own(run, names)
        return run

    def reconcile(self, now: float) -> None:
        """Repairs our own state where the network has drifted from it. Only within `foreseen`."""
        if now < self.reconcile_at:
            return
        self.reconcile_at, journal = now + self._config.reconcile_every, self.journal
        if self.mode == "shadow" or not self.brakes.released(RECONCILE):
            return
        busy = journal.owners.keys() | journal.touchers.keys()
        if writes := [write for write in self._backend.drift(self._facts) if (write.type, write.name) not in busy]:
            names = {(write.type, write.name) for write in writes}
            plan = Plan([Step(RESTORE, [codec.show(f"{type} {name}") for type, name in sorted(names)[:20]])])
            change = Change(self._ledger.next_change(), now, RECONCILE, (), "running", plan, progress={"next": 1})
            self._ledger.change(change, news=True, plan=True)
            narration.decided(change, self._ledger)
            draft = Draft(1, 0.0, undo.TIMEOUT, [Order("", RESTORE, [], writes)], names, names)
            journal.launch(journal.open(change), draft, {}, now)

    def due(self, now: float, deciding: bool) -> float:
        return now if self.journal.moved or (deciding and self.undecided()) else self.journal.agenda.first()
