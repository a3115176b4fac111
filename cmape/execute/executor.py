"""Turns plans into changes, and sees each through to its end."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from cmape.contracts import Backend, Candidate, Change, Outcome, Plan, Setback, Status, Step, Violation
from cmape.errors import InputError
from cmape.execute import narration, repairs, undo, waits
from cmape.execute.brakes import Brakes
from cmape.execute.dossiers import Dossiers
from cmape.execute.gate import Clearance, Gate, Stale
from cmape.execute.invariants import Excluded, watch_name
from cmape.execute.journal import Journal, Run
from cmape.execute.limits import Limits
from cmape.execute.proposals import Proposals
from cmape.execute.reconciler import Reconciler
from cmape.execute.runner import Runner
from cmape.execute.sweeps import Row, Sweeper, rows_of, stand_alone
from cmape.knowledge.ledger import Ledger
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.policies import Mode
from cmape.language.domain import Domain
from cmape.language.facts import Delta, Facts
from cmape.language.policy import Guard, Intent, Policy

_LOOK_AGAIN_AFTER = 1.0


class Executor:
    """`proposals`, `brakes` and `undo` are for operators' requests, which are refused with `InputError`."""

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
        self._domain, self._policy = domain, policy
        self._facts, self._ledger = facts, ledger
        self.dossiers = Dossiers(domain, policy.intents, facts, ledger)
        self.limits = Limits(policy.guards, facts, earlier)
        self._sweeper = Sweeper(facts, self.journal, self.limits, config.stale_after)
        self._runner = Runner(
            domain, facts, self.journal, self.limits, self.brakes, ledger, self._sweeper, policy.intents
        )
        self._gate = Gate(domain, facts, self.journal, self._runner.cutter, self.limits, config.stale_after)
        self.proposals = Proposals(self.journal, ledger, config.approve_within, self._mode_if_any)
        every = math.inf if mode == "shadow" else config.reconcile_every
        self.reconciler = Reconciler(facts, backend, self.journal, self.brakes, self.limits, ledger, every)
        self._checked: set[str] = set()

    def mode_of(self, intent: str) -> Mode:
        """An intent's own mode counts, except that a daemon in shadow mode never acts."""
        own = self._policy.intents[intent].spec.mode if intent in self._policy.intents else None
        return "shadow" if self.mode == "shadow" else own or self.mode

    def working_on(self, type: str, name: str) -> Change | None:
        """The running change that writes an object's desired state, which is therefore not final yet."""
        run = self.journal.owners.get((type, name))
        return run.change if run else None

    def objection(self, intent: str, plan: Plan, now: float) -> str:
        """Why the guards would rule a plan out, or nothing. The facts stay as they were."""
        mark = self._facts.mark()
        try:
            self._gate.check(plan, self.limits.in_force(intent, now), now)
        except Excluded as error:
            return str(error)
        finally:
            self._facts.rollback(mark)
        return ""

    def notice(self, delta: Delta) -> None:
        self._runner.notice(delta, self._ledger.now)

    def blinked(self, now: float) -> None:
        self._runner.blinked(now)

    def dispatch(self, now: float) -> None:
        """In shadow mode, a change that was running before is left just as it is."""
        if self.mode != "shadow":
            self.journal.dispatch(now)

    def foreseen(self) -> AbstractContextManager[None]:
        return self.journal.foreseen()

    def advance(self, outcomes: Sequence[Outcome], as_of: float, now: float) -> list[Change]:
        """Moves every open change as far as it can go now. Gives those whose wave landed or that ended."""
        journal, runner = self.journal, self._runner
        self._checked.clear()
        self.brakes.rearm(self._policy.guards)
        journal.take(outcomes, now)
        launching = []
        for run in dict.fromkeys([*journal.agenda.take(now), *runner.caught_up(as_of)]):
            if run.change.id not in journal.runs:
                continue
            if run.change.status != "running":
                self.proposals.review(run, now)
            elif self.mode != "shadow" and runner.review(run, as_of, now):
                launching.append(run)
        if launching:
            with journal.foreseen():
                for run in launching:
                    runner.launch(run, now)
        moved, journal.moved = list(journal.moved.values()), {}
        self.dossiers.close(moved, as_of)
        return moved

    def start(self, violation: Violation, offers: Iterable[Candidate | Setback], now: float) -> Change | Setback:
        """Begins a change with the first plan that the guards allow. Only within `foreseen`."""
        guards = self.limits.in_force(violation.intent.name, now)
        if setback := self._braked(violation.intent.name, guards, now) or self._still_waits(violation, guards, now):
            return setback
        excluded: tuple[Candidate, Excluded] | None = None
        for offer in self.dossiers.noting(violation, offers, guards):
            if excluded and (isinstance(offer, Setback) or offer.decision.get("otherwise")):
                self._record(violation, excluded[0], "refused", str(excluded[1]), now)
                if isinstance(offer, Setback) or self._may_pass(excluded[1]):
                    return Setback("later", str(excluded[1]))
                excluded = None
            if isinstance(offer, Setback):
                return offer
            steps = offer.plan.steps
            if violation.intent.spec.independent and len(steps) > 1 and stand_alone(self._domain, steps):
                rows = rows_of(self._domain, self._facts, steps, range(len(steps)))
                if change := self._sweep(violation.intent.name, rows, now, violation.subject, offer):
                    return change
            mark = self._facts.mark()
            try:
                verdict = self._gate.check(offer.plan, guards, now)
            except Excluded as error:
                self.dossiers.turn_down(offer, str(error))
                excluded = excluded or (offer, error)
                continue
            if isinstance(verdict, Clearance):
                return self._cleared(violation, offer, verdict, mark, now)
            self._record(violation, offer, "refused", verdict.reason, now)
            return verdict
        raise AssertionError("offers end with a setback")

    def start_together(self, intent: Intent, group: Sequence[Violation], now: float) -> Change | None:
        """Begins one change for those of a group that the intent's table serves at once. Only within `foreseen`."""
        assert intent.together is not None
        guards = self.limits.in_force(intent.name, now)
        if self._braked(intent.name, guards, now) or not self._acts(intent.name):
            return None
        ids = tuple([violation.binding[0] for violation in group])
        try:
            table, asked = intent.together.table.call(self._facts, ids), set(ids)
        except InputError as error:
            self._ledger.error(intent.name, error)
            return None
        action = intent.together.action
        rows = [Row(position, action, args, intent.ensure) for position, args in enumerate(table) if args[0] in asked]
        served = {row.args[0] for row in rows}
        notes = self.dossiers.open([each for each in group if each.binding[0] in served], guards) if rows else {}
        if change := self._sweep(intent.name, rows, now):
            self.dossiers.attach(change, notes)
        return change

    def _acts(self, intent: str) -> bool:
        return self.mode_of(intent) == "auto"

    def _mode_if_any(self, intent: str) -> Mode | None:
        return self.mode_of(intent) if intent in self._policy.intents else None

    def _sweep(
        self, intent: str, rows: Sequence[Row], now: float, subject: Sequence[str] = (), offer: Candidate | None = None
    ) -> Change | None:
        """Begins steps that stand alone: those of an offer, or else as many rows as apply now.

        With None, nothing has happened, and the usual checks will say why or ask a person.
        """
        guards, mark = self.limits.in_force(intent, now), self._facts.mark()
        draft, taken = self._sweeper.begin(rows, guards, offer and offer.plan) if self._acts(intent) else (None, [])
        if not (draft and taken):
            self._facts.rollback(mark)
            return None
        if offer is None:
            plan = Plan([Step(order.action, order.args) for order in draft.orders], (), draft.cost, draft.cost)
            offer, taken = Candidate(plan, {"strategy": "plan", "together": True}), list(range(len(taken)))
            subject = [order.args[0] for order in draft.orders]
        run = self.journal.open(self._new(intent, subject, offer, "running", "", now))
        run.progress.update({"began": now, "touched": len(draft.touched)})
        self.limits.count(run.change, now, len(draft.touched))
        self._runner.launch_sweep(run, draft, taken, now)
        return run.change

    def _braked(self, intent: str, guards: Sequence[Guard], now: float) -> Setback | None:
        if intent not in self._checked and self.mode_of(intent) != "shadow":
            self._checked.add(intent)
            self.brakes.check(guards, intent)
        return None if self.brakes.released(intent) else Setback("later", "the loop is paused", now)

    def _still_waits(self, violation: Violation, guards: Sequence[Guard], now: float) -> Setback | None:
        """Spares the planning for a violation that queues for an object or for a rate limit, and is not through yet."""
        names = [violation.contested] if violation.contested else []
        if (blocked := self.journal.blocker(None, names, names)) and not self._gives_way(blocked[0], violation):
            return _blocked_by(blocked[0])
        violation.contested = None
        full = self.limits.too_many(guards, 0, now) if violation.recorded else None
        return full if full and full.reason == violation.recorded else None

    def _may_pass(self, error: Excluded) -> bool:
        """Whether an exclusion should end by itself, so that it is too early for the intent's `otherwise`."""
        watch = watch_name(error.guard) if error.guard else None
        return isinstance(error, Stale) or any(watch in run.involved for run in self.journal.runs.values())

    def _cleared(
        self, violation: Violation, offer: Candidate, clearance: Clearance, mark: int, now: float
    ) -> Change | Setback:
        mode = self.mode_of(violation.intent.name)
        acts = mode == "auto" and not clearance.approval
        if acts and not clearance.blocked:
            run = self.journal.open(self._new(violation.intent.name, violation.subject, offer, "running", "", now))
            self._begin(run, clearance, mark, now)
            return run.change
        self._facts.rollback(mark)
        if acts and clearance.blocked:
            other, violation.contested = clearance.blocked
            if self._gives_way(other, violation):
                other.progress["gave_way"] = True
                self._abort(other, f"it gave way to {violation.intent.name}")
            return _blocked_by(other)
        if mode == "shadow":
            self._record(violation, offer, "shadowed", "", now)
            return Setback("facts", "in shadow mode, changes are only recorded")
        run = self.journal.open(
            self._new(violation.intent.name, violation.subject, offer, "proposed", clearance.approval or "", now)
        )
        self.proposals.review(run, now)
        return run.change

    def _new(
        self, intent: str, subject: Sequence[str], offer: Candidate, status: Status, reason: str, now: float
    ) -> Change:
        id, ended = self._ledger.next_change(), now if status in ("refused", "shadowed") else None
        change = Change(id, now, intent, subject, status, offer.plan, reason, "", ended, offer.decision)
        if reason:
            change.decision["verdict"] = reason
        self._ledger.change(change, news=True, plan=True)
        narration.decided(change, self._domain, self._ledger)
        return change

    def _record(self, violation: Violation, offer: Candidate, status: Status, reason: str, now: float) -> None:
        """Puts a change that does not run into the history, unless it is the same as the last."""
        if (key := reason or offer.plan.fingerprint) != violation.recorded:
            violation.recorded = key
            self._new(violation.intent.name, violation.subject, offer, status, reason, now)

    def _begin(self, run: Run, clearance: Clearance, mark: int, now: float, start: int = 0) -> None:
        """Runs the steps that were cleared, which are those of the change's plan from `start` on."""
        change, journal, progress = run.change, self.journal, run.progress
        progress.update({"next": start, "began": now, "touched": len(clearance.touched)})
        if any(step.site for step in change.plan.steps):
            with self._facts.as_of(mark):
                olds = waits.remember_olds(self._domain, self._facts, change.plan.steps, start)
            progress["olds"] = olds | progress.get("olds", {})
        self.limits.count(change, now, len(clearance.touched))
        journal.own(run, clearance.owned)
        if first := clearance.first:
            progress["next"], progress["paid"] = start + first.end, progress.get("paid", 0.0) + first.cost
            journal.launch(run, first, clearance.peak, now)
        else:
            journal.hold(run, clearance.peak)
            journal.agenda.set(run, now)

    def _gives_way(self, run: Run, violation: Violation) -> bool:
        """A change that is only waiting gives way to an intent of higher priority."""
        own = self._policy.intents.get(run.change.intent)
        return own is not None and own.spec.priority < violation.intent.spec.priority and "waiting" in run.progress

    def _abort(self, run: Run, reason: str) -> None:
        if "undoing" not in run.progress:
            self._runner.turn_round(run, reason)
            self.journal.agenda.set(run, self._ledger.now)

    def undecided(self) -> list[Change]:
        """The changes that need the planner again: approved ones, and those that need an `else` or a repair."""
        approved = [run for run in self.proposals.approved if self.brakes.released(run.change.intent)]
        return [run.change for run in [*self._runner.stalled, *approved]]

    def go_on(self, change: Change, plan: Plan | Setback | None, now: float) -> None:
        """Takes the planner's answer for one of the `undecided`. Only within `foreseen`."""
        run, mark, approved = self.journal.runs[change.id], self._facts.mark(), change.status == "approved"
        if run not in self.proposals.approved and run not in self._runner.stalled:
            return
        (self.proposals.approved if approved else self._runner.stalled).pop(run)
        try:
            verdict = plan if isinstance(plan, Setback) else self._check_again(run, plan, now)
            if "repairing" in run.progress and isinstance(verdict, Setback) and verdict.kind != "blocked":
                raise Excluded(verdict.reason)
        except Excluded as error:
            self._facts.rollback(mark)
            if approved:
                self.proposals.withdraw(change, f"it no longer fits: {error}", now)
            elif reason := run.progress.pop("repairing", None):
                self._abort(run, f"{reason}, and it cannot be repaired: {error}")
            else:
                self.journal.end(run, "failed", f"{run.progress['detour']}, and its else cannot run: {error}", now)
            return
        if isinstance(verdict, Setback):
            self._facts.rollback(mark)
            if change.reason != verdict.reason:
                change.reason = verdict.reason
                self._ledger.change(change)
            self.journal.agenda.set(run, now + _LOOK_AGAIN_AFTER)
            return
        assert isinstance(plan, Plan)
        self._begin(run, verdict, mark, now, repairs.adopt(run, plan, verdict, self._domain, self._ledger))

    def _check_again(self, run: Run, plan: Plan | None, now: float) -> Clearance | Setback:
        name, approved = run.change.intent, run.change.status == "approved"
        if plan is None:
            raise Excluded("its methods no longer lead to the same steps" if approved else "it has no plan")
        guards = self.limits.in_force(name, now)
        if approved or "repairing" in run.progress:
            during = self._policy.intents[name].during
            if during and not during.open(now):
                return Setback("later", "it is outside the intent's hours")
            if setback := self._braked(name, guards, now):
                return setback
        verdict = self._gate.check(plan, guards, now, run)
        if isinstance(verdict, Setback):
            return verdict
        if not run.change.by and (verdict.approval or ("repairing" in run.progress and not self._acts(name))):
            raise Excluded(verdict.approval or "its intent now needs approval")
        if verdict.blocked is None:
            return verdict
        other = verdict.blocked[0]
        if not approved and "stalled" in other.progress and other.change.id < run.change.id:
            # Each may be waiting for what the other owns, so the younger gives up.
            raise Excluded(_blocked_by(other).reason)
        return _blocked_by(other)

    def undo(self, change: Change, by: str) -> Change:
        """Turns round a running change, or takes back a finished one, given whole as the knowledge base has it."""
        journal = self.journal
        if self.mode == "shadow":
            raise InputError(f"change {change.id} cannot be undone: the daemon is in shadow mode")
        if run := journal.runs.get(change.id):
            if run.change.status != "running":
                return self.proposals.approve(change.id, by, agreed=False)
        else:
            run = undo.reopen(self._domain, self._facts, journal, change)
            self._ledger.change(change, news=True)
        run.change.by, run.progress["overruled"] = by, True
        self._ledger.act(by, "undo", str(change.id))
        journal.moved[change.id] = run.change
        self._abort(run, f"{by} asked for it")
        return run.change

    def due(self, now: float, deciding: bool) -> float:
        if self.journal.moved or (deciding and self.undecided()):
            return now
        return min(self.journal.agenda.first(), self.reconciler.due if deciding else math.inf)


def _blocked_by(run: Run) -> Setback:
    return Setback("blocked", run.in_the_way, blocker=run.change.id)
