"""The checks that a whole plan passes before its first step: a rehearsal on the facts, under every guard."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from cmape.contracts import Plan, Setback, Step, objects_written
from cmape.errors import InputError
from cmape.execute.holds import Amounts
from cmape.execute.invariants import Excluded, Invariants
from cmape.execute.journal import Journal, Run
from cmape.execute.limits import Limits
from cmape.execute.waves import Cutter, Draft, Name, Unfit
from cmape.language import codec
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Guard


class Stale(Excluded):
    """A plan rests on an object whose source has fallen silent."""


@dataclass
class Clearance:
    """`first` is the first wave, left applied to the facts, unless the plan starts with a wait.

    `peak` is the most that the plan ever books beyond what is booked now. `approval` says why a person must agree,
    and `blocked` which run has an object that it needs. If the plan is not begun, roll back.
    """

    first: Draft | None = None
    peak: Amounts = field(default_factory=dict)
    touched: set[Name] = field(default_factory=set)
    owned: set[Name] = field(default_factory=set)
    approval: str | None = None
    blocked: tuple[Run, Name] | None = None


class Gate:
    def __init__(
        self, domain: Domain, facts: Facts, journal: Journal, cutter: Cutter, limits: Limits, stale_after: float
    ) -> None:
        self._domain, self._facts, self._journal = domain, facts, journal
        self._cutter, self._limits, self._stale_after = cutter, limits, stale_after

    def check(self, plan: Plan, guards: Sequence[Guard], now: float, run: Run | None = None) -> Clearance | Setback:
        """Raises `Excluded` for a plan that is ruled out. Unless it is cleared, the facts stay as they were.

        `run` is the change that the plan is for, if that is already open.
        """
        facts, limits, mark = self._facts, self._limits, self._facts.mark()
        result: Clearance | Setback | None = None
        try:
            self._check_fresh(plan.actions)
            held = run.held if run else {}
            self._journal.holds.add(held, -1)
            clearance = self._rehearse(plan.steps, guards)
            self._journal.holds.add(held, 1)
            if run and "repairing" in run.progress:
                clearance.touched |= objects_written(order for wave in run.change.waves for order in wave.orders)
            first = clearance.first.touched | clearance.first.watched if clearance.first else ()
            clearance.blocked = self._journal.blocker(run, first, clearance.owned)
            looks_back = any(guard.freeze or guard.protect or guard.approve_when for guard in guards)
            with facts.as_of(mark) if looks_back else nullcontext():
                if protection := limits.protection(guards, clearance.touched):
                    raise Excluded(protection)
                clearance.approval = limits.asks_approval(guards, plan, clearance.touched)
                result = limits.frozen(guards, now) or limits.too_many(guards, len(clearance.touched), now) or clearance
            return result
        except (Unfit, InputError) as error:
            raise Excluded(str(error)) from None
        finally:
            if not isinstance(result, Clearance):
                facts.rollback(mark)

    def _rehearse(self, steps: Sequence[Step], guards: Sequence[Guard]) -> Clearance:
        facts, clearance, position = self._facts, Clearance(), 0
        invariants = Invariants(facts, guards, self._journal.holds.booked_columns)
        level: Amounts = {}
        kept = facts.mark()
        while position < len(steps):
            if steps[position].site is not None:
                self._domain.rehearse(facts, *steps[position])
                position += 1
                continue
            draft = self._cutter.cut(steps, position, invariants, record=not position)
            if not position:
                clearance.first, kept = draft, facts.mark()
            position = draft.end
            clearance.touched |= draft.touched
            clearance.owned |= draft.owned
            for cell, amount in draft.booked.items():
                level[cell] = level.get(cell, 0.0) + amount
                clearance.peak[cell] = max(clearance.peak.get(cell, 0.0), level[cell])
            for cell, amount in draft.freed.items():
                level[cell] = level.get(cell, 0.0) - amount
        facts.rollback(kept)
        return clearance

    def _check_fresh(self, actions: Sequence[Step]) -> None:
        facts = self._facts
        for step in actions:
            for type, value in zip(self._domain.actions[step.action].params.values(), step.args, strict=True):
                if type.present.kind == "object" and value is not None:
                    id = facts[type.present.name].find(value)
                    if id and facts.is_stale(type.present.name, id, self._stale_after):
                        raise Stale(f"the facts about {codec.show(value)} are stale")
