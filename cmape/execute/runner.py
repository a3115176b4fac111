"""Moves a running change on: the next wave, a wait, or after a failure the way back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from cmape.contracts import Order, Wave, objects_written
from cmape.errors import InputError
from cmape.execute import halts, repairs, undo, waits
from cmape.execute.brakes import Brakes
from cmape.execute.holds import after_wave
from cmape.execute.invariants import Excluded, Invariants
from cmape.execute.journal import Journal, Run
from cmape.execute.limits import Limits
from cmape.execute.sweeps import MOST_STEPS, Sweeper, rows_of, stand_alone
from cmape.execute.waves import Cutter, Draft, Unfit
from cmape.knowledge.ledger import Ledger
from cmape.language import codec
from cmape.language.domain import Domain
from cmape.language.facts import Delta, Facts
from cmape.language.policy import Guard, Intent
from cmape.network.units import show_duration

# An undo that fails is tried this often, if it can be repeated, at twice the interval each time.
_UNDO_TRIES = 6


class Runner:
    """`stalled` are the runs that need a plan for the `else` of a wait, or for a repair."""

    def __init__(
        self,
        domain: Domain,
        facts: Facts,
        journal: Journal,
        limits: Limits,
        brakes: Brakes,
        ledger: Ledger,
        sweeper: Sweeper,
        intents: Mapping[str, Intent],
    ) -> None:
        self._sweeper, self._intents = sweeper, intents
        self.cutter = Cutter(domain, facts, journal.holds)
        self.stalled: dict[Run, None] = {}
        self._domain, self._facts, self._journal = domain, facts, journal
        self._limits, self._brakes, self._ledger = limits, brakes, ledger
        self._behind: dict[Run, float] = {}
        self._watchers: waits.Watchers[Run] = waits.Watchers()

    def notice(self, delta: Delta, now: float) -> None:
        for run in self._watchers.woken_by(delta):
            self._journal.agenda.set(run, now)

    def blinked(self, now: float) -> None:
        """Nobody has watched for a while, so no condition is known to have held meanwhile."""
        for run in self._watchers:
            run.progress.pop("holding", None)
            self._journal.agenda.set(run, now)

    def caught_up(self, as_of: float) -> list[Run]:
        """The runs that were waiting for the facts to reach a time."""
        return [run for run, time in self._behind.items() if time <= as_of]

    def review(self, run: Run, as_of: float, now: float) -> bool:
        """Judges a run's wave or wait on the true facts. True if its next move is a wave, for `launch`."""
        journal, progress = self._journal, run.progress
        self._behind.pop(run, None)
        self._watchers.drop(run)
        if (wave := run.flight) is not None:
            # An order has timed out only when the backend has been heard up to its deadline.
            if run.unanswered and as_of < wave.deadline:
                journal.let_go(run, wave, now)
                return self._rest(run, wave.deadline, now)
            journal.time_out(run, now)
            if (fresh := progress.get("fresh", -math.inf)) > as_of:
                return self._rest(run, fresh, now)
            journal.agenda.set(run, math.inf)
            journal.land(run, now, release=all(order.result == "done" for order in wave.orders))
            if not self._judge(run, wave, now):
                return False
            if "undoing" in progress or progress.get("left"):
                journal.let_go(run, wave, now)
        steps = run.change.plan.steps
        while "undoing" not in progress:
            if "stalled" in progress:
                self.stalled[run] = None
                return False
            if progress["next"] == len(steps):
                journal.end(run, "failed" if "detour" in progress else "done", progress.get("detour", ""), now)
                return False
            if steps[progress["next"]].site is None:
                return True
            if not self._wait(run, as_of, now):
                return False
        return True

    def _rest(self, run: Run, until: float, now: float) -> Literal[False]:
        """Leaves a run until the facts have reached a time."""
        if until <= now:
            self._behind[run] = until
        self._journal.agenda.set(run, until if until > now else math.inf)
        return False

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
            first = progress["next"] - len(wave.orders)
            missed = [first + i for i, order in enumerate(wave.orders) if order.result != "done"]
            if "left" in progress or repairs.ask_for(run.change, self._intents, _trouble(bad[0]), missed):
                progress["partly"] = wave.number
            self.turn_round(run, _trouble(bad[0]))
            return True
        elif (tries := progress.get("tries", 1)) < _UNDO_TRIES:
            progress["tries"] = tries + 1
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
            state, wait, until, cells = waits.check(self._domain, self._facts, step, progress, as_of)
        except InputError as error:
            self.turn_round(run, f"its wait cannot be checked: {error}")
            return True
        if state == "waiting":
            if before != (progress.get("waiting"), progress.get("holding")):
                self._ledger.change(run.change)
            self._watchers.add(run, cells)
            return self._rest(run, until, now)
        self._ledger.change(run.change)
        self._journal.agenda.set(run, math.inf)
        progress.pop("waiting", None)
        progress.pop("holding", None)
        reason = f"`{wait.condition.line}` did not hold within {show_duration(wait.within)}"
        if state == "met":
            progress["next"] += 1
        elif wait.otherwise is not None:
            progress["detour"], progress["stalled"] = reason, True
        elif repairs.ask_for(run.change, self._intents, reason, [progress["next"]]):
            progress["stalled"] = True
        else:
            self.turn_round(run, reason)
        return True

    def turn_round(self, run: Run, reason: str) -> None:
        """The run goes back at its next review, once the wave that it has in flight has landed."""
        run.progress.setdefault("undoing", reason)
        run.progress.pop("waiting", None)
        self.stalled.pop(run, None)
        self._ledger.change(run.change)

    def launch(self, run: Run, now: float) -> None:
        """Starts a run's next wave, checked again on the facts as they are now. Only within `Journal.foreseen`."""
        facts, journal, progress = self._facts, self._journal, run.progress
        if "undoing" in progress:
            self._go_back(run, now)
            return
        steps = run.change.plan.steps
        left = progress.get("left", range(progress["next"], len(steps)))
        ahead = [position for position in left if position >= progress["next"]]
        if (why := self._halted(run, now)) and not halts.half_done(self._domain, run.change, ahead):
            progress["gave_way"] = True
            journal.end(run, "done", f"{why}, so {len(left)} of its {len(steps)} steps were left out", now)
            return
        mark, guards = facts.mark(), self._limits.in_force(run.change.intent, now)
        journal.holds.add(run.held, -1)
        if "left" in progress:
            self._sweep(run, ahead, guards, now)
            return
        try:
            invariants = Invariants(facts, guards, journal.holds.booked_columns)
            draft = self.cutter.cut(steps, progress["next"], invariants, record=True)
        except (Unfit, Excluded) as error:
            facts.rollback(mark)
            if isinstance(error, Unfit) and repairs.ask_for(run.change, self._intents, str(error)):
                self._stall(run, now)
                return
            self.turn_round(run, str(error))
            self._go_back(run, now)
            return
        journal.holds.add(run.held, 1)
        if self._clear_to_go(run, draft, mark):
            progress["next"], progress["paid"] = draft.end, progress.get("paid", 0.0) + draft.cost
            journal.launch(run, draft, run.held, now)

    def _halted(self, run: Run, now: float) -> str:
        """Why a change is to end early. One whose steps depend on each other is safer finished."""
        intent = self._intents.get(run.change.intent)
        independent = intent and intent.spec.independent and stand_alone(self._domain, run.change.plan.steps)
        if "left" in run.progress or independent:
            return halts.why_halt(self._brakes, self._limits, run.change.intent, now)
        return ""

    def _sweep(self, run: Run, ahead: Sequence[int], guards: Sequence[Guard], now: float) -> None:
        """Of the steps that stand alone and are `ahead`, starts those that apply now. If none does, the change is over.

        Only so many are looked at in one cycle.
        """
        journal, progress, steps = self._journal, run.progress, run.change.plan.steps
        rows = rows_of(self._domain, self._facts, steps, ahead[:MOST_STEPS])
        _, objects = self._limits.allowance(guards, now, progress["touched"])
        draft, taken = self._sweeper.sweep(rows, guards, math.inf, objects, run)
        journal.holds.add(run.held, 1)
        if taken:
            progress["touched"] += len(draft.touched)
            self._limits.count(run.change, now, len(draft.touched), again=True)
            self.launch_sweep(run, draft, taken, now)
        elif len(ahead) > MOST_STEPS:
            progress["next"] = ahead[MOST_STEPS]
            journal.agenda.set(run, now)
        elif why := self._halted(run, now):
            # It came this far only for an object that is half done, which no other change may now put right.
            progress["gave_way"] = True
            self.turn_round(run, f"{why}, and what it has begun cannot be finished")
            self._go_back(run, now)
        else:
            journal.end(run, "done", f"{len(progress['left'])} of its {len(steps)} steps were left out", now)

    def launch_sweep(self, run: Run, draft: Draft, taken: Sequence[int], now: float) -> None:
        progress, steps = run.progress, run.change.plan.steps
        progress["left"] = left = sorted(set(progress.get("left", range(len(steps)))).difference(taken))
        progress["paid"] = progress.get("paid", 0.0) + draft.cost
        # In a long plan, steps that had nothing earlier to wait for and still did not apply make way for the rest.
        passed = taken[0] if len(left) > MOST_STEPS else progress.get("next", 0)
        progress["next"] = max(passed, left[0]) if left else len(steps)
        self._journal.launch(run, draft, run.held, now)

    def _clear_to_go(self, run: Run, draft: Draft, mark: int) -> bool:
        if blocked := self._journal.blocker(run, draft.touched | draft.watched):
            self._facts.rollback(mark)
            self._journal.queue(run, blocked[0], self._ledger.now)
        return blocked is None

    def _go_back(self, run: Run, now: float) -> None:
        facts, journal, progress = self._facts, self._journal, run.progress
        if "tries" in progress:
            last = run.change.waves[-1]
            orders = [replace(order, result=None, error="") for order in last.orders if order.result != "done"]
            # With nothing `owned`, the journal waits for fresh facts after it, which is right for an undo action too.
            draft = Draft(0, timeout=last.deadline - last.at, orders=orders, touched=objects_written(orders))
            journal.launch(run, draft, run.held, now, last.undoes)
            return
        for wave in undo.to_undo(run.change):
            mark = facts.mark()
            try:
                whole = undo.untouched(facts, wave) if "left" in progress and "partly" not in progress else wave
                draft = undo.take_back(self._domain, facts, journal.holds, whole)
            except Unfit as error:
                facts.rollback(mark)
                self._give_up(run, f"{progress['undoing']}; then {error}", now)
                return
            if draft.orders:
                # No guard blocks an undo, but no other change may count on it before it has landed.
                invariants = Invariants(
                    facts, self._limits.in_force(run.change.intent, now), journal.holds.booked_columns
                )
                invariants.admits(facts.written(mark))
                draft.watched = invariants.watched()
            if not self._clear_to_go(run, draft, mark):
                return
            progress["undone"] = wave.number
            if draft.orders:
                journal.launch(run, draft, run.held, now, wave.number)
                return
            if "repairing" in progress:
                journal.hold(run, after_wave(run.held, draft.booked, draft.freed))
        if progress.pop("partly", None) is not None:
            self._keep_the_rest(run, now)
            return
        kept = progress.get("floor") or "detour" in progress
        journal.end(run, "failed" if kept else "undone", progress["undoing"], now)

    def _stall(self, run: Run, now: float) -> None:
        run.progress["stalled"] = True
        self._journal.land(run, now)
        self.stalled[run] = None

    def _keep_the_rest(self, run: Run, now: float) -> None:
        """Ends or repairs a change whose failed steps have been taken back, unless a person asked for all back."""
        progress = run.progress
        progress.pop("undone", None)
        progress["mended"] = len(run.change.waves)
        if progress.get("overruled"):
            self._go_back(run, now)
            return
        if "repairing" in progress:
            del progress["undoing"]
            self._stall(run, now)
            return
        done = sum(order.result == "done" for order in run.change.forward_orders)
        if done:
            reason = f"{progress.pop('undoing')}; {done} of its {len(run.change.plan.steps)} steps stay"
            self._journal.end(run, "done", reason, now)
        else:
            self._journal.end(run, "undone", progress["undoing"], now)


def _trouble(order: Order) -> str:
    return f"{codec.show_call(order.action, order.args)} failed{f': {order.error}' if order.error else ''}"
