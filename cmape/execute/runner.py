"""Moves a running change on: the next wave, a wait, or after a failure the way back."""

import math
from dataclasses import replace

from cmape.contracts import Order, Plan, Wave
from cmape.errors import InputError
from cmape.execute import undo, waits
from cmape.execute.brakes import Brakes
from cmape.execute.invariants import Excluded, Invariants
from cmape.execute.journal import Journal, Run
from cmape.execute.limits import Limits
from cmape.execute.waves import Cutter, Draft, Unfit
from cmape.knowledge.ledger import Ledger
from cmape.language import codec
from cmape.language.domain import Domain
from cmape.language.facts import Delta, Facts
from cmape.network.units import show_duration

# An undo that fails is tried this often, if it can be repeated, at twice the interval each time.
_UNDO_TRIES = 6


class Runner:
    """`stalled` are the runs whose wait timed out, until they are given a plan for its `else`."""

    def __init__(
        self, domain: Domain, facts: Facts, journal: Journal, limits: Limits, brakes: Brakes, ledger: Ledger
    ) -> None:
        self.cutter = Cutter(domain, facts, journal.holds)
        self.stalled: dict[Run, None] = {}
        self._domain, self._facts, self._journal = domain, facts, journal
        self._limits, self._brakes, self._ledger = limits, brakes, ledger
        self._behind: dict[Run, float] = {}
        self._watching: dict[Run, frozenset[int]] = {}
        self._last_seen = frozenset(table["last_seen"].field.number for table in facts.tables.values())

    def notice(self, delta: Delta, now: float) -> None:
        if self._watching:
            changed = {column.field.number for column in delta}
            for run, columns in self._watching.items():
                if not changed.isdisjoint(columns):
                    self._journal.agenda.set(run, now)

    def caught_up(self, as_of: float) -> list[Run]:
        """The runs that were waiting for the facts to reach a time."""
        return [run for run, time in self._behind.items() if time <= as_of]

    def review(self, run: Run, as_of: float, now: float) -> bool:
        """Judges a run's wave or wait on the true facts. True if its next move is a wave, for `launch`."""
        journal, progress = self._journal, run.progress
        self._behind.pop(run, None)
        self._watching.pop(run, None)
        if (wave := run.flight) is not None:
            if run.unanswered and now < wave.deadline:
                journal.agenda.set(run, wave.deadline)
                return False
            journal.time_out(run, now)
            journal.agenda.set(run, math.inf)
            if (progress.get("fresh") or -math.inf) > as_of:
                self._behind[run] = progress["fresh"]
                return False
            journal.land(run, now)
            if not self._judge(run, wave, now):
                return False
        steps = run.change.plan.steps
        while "undoing" not in progress:
            if progress["next"] == len(steps):
                journal.end(run, "failed" if "detour" in progress else "done", progress.get("detour", ""), now)
                return False
            if steps[progress["next"]].site is None:
                return True
            if not self._wait(run, as_of, now):
                return False
        return True

    def _judge(self, run: Run, wave: Wave, now: float) -> bool:
        """Whether the run goes on at once after a wave."""
        progress = run.progress
        bad = [order for order in wave.orders if order.result != "done"]
        if not bad:
            progress.pop("tries", None)
            return True
        if lost := [order for order in bad if order.result == "unknown" and not order.repeatable]:
            self._give_up(run, f"{_trouble(lost[0])}; it cannot be repeated, and it is not known whether it ran", now)
        elif wave.undoes is None:
            progress["undoing"] = _trouble(bad[0])
            return True
        elif (tries := progress.get("tries", 1)) < _UNDO_TRIES:
            progress.update(tries=tries + 1, again=True)
            self._journal.agenda.set(run, now + 2 ** (tries - 1))
        else:
            self._give_up(run, f"{progress['undoing']}; then its undo {_trouble(bad[0])}", now)
        return False

    def _give_up(self, run: Run, reason: str, now: float) -> None:
        self._journal.end(run, "failed", reason, now)
        self._brakes.stop(run.change)

    def _wait(self, run: Run, as_of: float, now: float) -> bool:
        """Whether the wait is over."""
        progress = run.progress
        before = progress.get("waiting"), progress.get("holding")
        try:
            step = run.change.plan.steps[progress["next"]]
            state, wait, until = waits.check(self._domain, self._facts, step, progress, as_of)
        except InputError as error:
            progress["undoing"] = f"its wait cannot be checked: {error}"
            return True
        if before != (progress.get("waiting"), progress.get("holding")):
            self._ledger.change(run.change)
        if state == "waiting":
            self._watching[run] = wait.condition.needs.columns | self._last_seen
            if until <= now:
                self._behind[run] = until
            self._journal.agenda.set(run, until if until > now else math.inf)
            return False
        self._journal.agenda.set(run, math.inf)
        if state == "met":
            progress["next"] += 1
            return True
        reason = f"`{' '.join(wait.condition.text.split())}` did not hold within {show_duration(wait.within)}"
        if wait.otherwise is None:
            progress["undoing"] = reason
            return True
        progress["detour"] = reason
        self.stalled[run] = None
        return False

    def detour(self, run: Run, plan: Plan | None, now: float) -> None:
        """Replaces the rest of a stalled run's plan by that of the wait's `else`. The earlier steps stay."""
        change, progress = run.change, run.progress
        del self.stalled[run]
        if plan is None:
            self._journal.end(run, "failed", f"{progress['detour']}, and its else has no plan", now)
            return
        progress.update(next=progress["next"] + 1, floor=len(change.waves))
        steps, cost = [*change.plan.steps[: progress["next"]], *plan.steps], progress.get("paid", 0.0) + plan.cost
        change.plan = replace(change.plan, steps=steps, tree=[*change.plan.tree, *plan.tree], cost=cost)
        progress["olds"] = waits.remember_olds(self._domain, self._facts, steps, progress["next"])
        self._ledger.change(change, plan=True)
        self._journal.agenda.set(run, now)

    def abort(self, run: Run, reason: str, now: float) -> None:
        """Turns a run round, once the wave that it has in flight has landed."""
        run.progress.setdefault("undoing", reason)
        self.stalled.pop(run, None)
        self._ledger.change(run.change)
        self._journal.agenda.set(run, now)

    def launch(self, run: Run, now: float) -> None:
        """Starts a run's next wave, checked again on the facts as they are now. Only within `Journal.foreseen`."""
        facts, journal, progress = self._facts, self._journal, run.progress
        if "undoing" in progress:
            self._go_back(run, now)
            return
        mark, guards = facts.mark(), self._limits.in_force(run.change.intent, now)
        journal.holds.add(run.held, -1)
        try:
            invariants = Invariants(facts, guards, journal.holds.booked_columns)
            draft = self.cutter.cut(run.change.plan.steps, progress["next"], invariants, record=True)
        except (Unfit, Excluded) as error:
            facts.rollback(mark)
            progress["undoing"] = str(error)
            self._go_back(run, now)
            return
        journal.holds.add(run.held, 1)
        if self._clear_to_go(run, draft, mark):
            progress.update(next=draft.end, paid=progress.get("paid", 0.0) + draft.cost)
            journal.launch(run, draft, run.held, now)

    def _clear_to_go(self, run: Run, draft: Draft, mark: int) -> bool:
        if other := self._journal.blocker(run, draft.touched):
            self._facts.rollback(mark)
            self._journal.queue(run, other)
        return other is None

    def _go_back(self, run: Run, now: float) -> None:
        facts, journal, progress = self._facts, self._journal, run.progress
        if progress.pop("again", False):
            last = run.change.waves[-1]
            orders = [replace(order, result=None, error="") for order in last.orders if order.result != "done"]
            names = {(write.type, write.name) for order in orders for write in order.writes}
            draft = Draft(0, timeout=last.deadline - last.at, orders=orders, touched=names)
            journal.launch(run, draft, run.held, now, last.undoes)
            return
        for wave in undo.to_undo(run.change):
            mark = facts.mark()
            try:
                draft = undo.take_back(self._domain, facts, journal.holds, wave)
            except Unfit as error:
                facts.rollback(mark)
                self._give_up(run, f"{progress['undoing']}; then {error}", now)
                return
            if not self._clear_to_go(run, draft, mark):
                return
            progress["undone"] = wave.number
            if draft.orders:
                journal.launch(run, draft, run.held, now, wave.number)
                return
        kept = progress.get("floor") or "detour" in progress
        journal.end(run, "failed" if kept else "undone", progress["undoing"], now)


def _trouble(order: Order) -> str:
    return f"{codec.show_call(order.action, order.args)} failed{f': {order.error}' if order.error else ''}"
