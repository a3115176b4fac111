"""Hands an intent back to the planner while live rewards say that its learner does worse.

Only the decisions on which the two disagree tell them apart. Each such reward is measured from what the twin predicted
for the planner's plan, and goes to the side that acted. A learner that earns less than the twin promises may only have
found the twin wrong, so the planner is given some of those decisions before anything is concluded. With a discount,
a choice may pay later: then every decision counts, and the planner's turns come in one block.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from cmape.contracts import Option, Plan
from cmape.knowledge.ledger import Ledger
from cmape.language.policy import Intent
from cmape.plan.evidence import by_evidence
from cmape.plan.strategies import Pick, Strategy, Turn, cheapest, plan

_MEMORY = "fallback/"
# How many rewards of each side are needed, without a discount and with one. Four times as many are kept.
_LEAST, _LEAST_WITH_DISCOUNT = 10, 100
# The test is made again at every reward, so it asks for more standard errors than a single test would.
_ERRORS = 3.0
_FIRST_WAIT, _LONGEST_WAIT = 100, 6400
WATCH = "cmape"


@dataclass
class Record:
    """The latest rewards of each side. While the planner decides, `fallen` has `by`, `reason` and `at`.

    The learner is tried again after `left` more rewards, and the next time after `wait`.
    """

    learner: list[float] = field(default_factory=list)
    planner: list[float] = field(default_factory=list)
    fallen: dict[str, Any] | None = None
    left: int = 0
    wait: int = _FIRST_WAIT


class Watch:
    """It does nothing until its `strategy` is put in the place of the intent's own.

    While `checking`, the planner is given the decisions on which the two disagree.
    """

    def __init__(self, intent: Intent, ledger: Ledger, memory: Mapping[str, Any]) -> None:
        self._name, self._kind, self._ledger = intent.name, intent.spec.strategy, ledger
        self.record = Record(**memory.get(_MEMORY + self._name, {}))
        self._automatic, self._discounts, self._least = False, False, _LEAST
        self.checking = False

    def strategy(self, own: Strategy, discount: float, automatic: bool) -> Strategy:
        self._automatic, self._discounts = automatic, bool(discount)
        self._least = _LEAST_WITH_DISCOUNT if discount else _LEAST
        if not automatic and self.record.fallen and self.record.fallen["by"] == WATCH:
            self.restore(WATCH, "automatic fall-back is switched off")
        return lambda turn: self._decide(own, turn)

    def _decide(self, own: Strategy, turn: Turn) -> Iterator[Pick]:
        fallen = self.record.fallen
        if fallen and fallen["by"] != WATCH:
            yield from self._planned(turn, {})
            return
        picks = own(turn)
        if (first := next(picks, None)) is None:
            return
        notes: dict[str, Any] = {}
        # A retry has no free choice, since what has just failed is tried last.
        if first.option and first.among and not turn.retries and (planned := self._planners(turn, first)):
            notes["planner"] = list(planned)
            if self._discounts or _favourite(first) != planned.choice:
                if self.checking or fallen:
                    yield from self._planned(turn, notes | {"side": "planner"})
                    return
                if self._discounts or not first.explores:
                    notes["side"] = "learner"
                elif first.option.choice == planned.choice:
                    notes["side"] = "planner"
        yield from self._planned(turn, notes) if fallen else chain([first._replace(notes=notes)], picks)

    def _planners(self, turn: Turn, first: Pick) -> Option | None:
        """The planner's own choice, with the twin's prediction."""
        if self._kind in ("1P2L", "IXLP"):
            return first.among[0][0]
        found = next(cheapest(turn, label=True), None)
        return Option(self._known_as(turn, found), turn.predict(found)) if found else None

    def _planned(self, turn: Turn, notes: Mapping[str, Any]) -> Iterator[Pick]:
        """The planner's plans, under the names that let the learner go on learning from them."""
        for pick in plan(turn):
            assert pick.plan is not None
            assert pick.option is not None
            option = Option(self._known_as(turn, pick.plan), 0.0 if self._kind == "learn" else pick.option.predicted)
            yield pick._replace(option=option, notes={**notes, "fell_back": True})

    def _known_as(self, turn: Turn, found: Plan) -> str:
        if self._kind == "1L2P":
            return turn.macro(found.tree[0].method or "")
        if self._kind == "learn":
            names = [name for name, _ in turn.ground_choices() if f"{found.choice} ".startswith(f"{name} ")]
            return next(iter(names), found.choice)
        return found.choice

    def rewarded(self, notes: Mapping[str, Any], reward: float) -> None:
        """Takes a decision's reward, with what `strategy` noted of it."""
        record, side = self.record, notes.get("side")
        if side:
            rewards = record.learner if side == "learner" else record.planner
            rewards.append(reward if self._discounts else reward - notes["planner"][1])
            del rewards[: -4 * self._least]
        if self._automatic and record.fallen and record.fallen["by"] == WATCH:
            record.left -= 1
            if len(record.planner) >= self._least and self._lead()[0] >= 0:
                self.restore(WATCH, "the planner has done no better")
            elif record.left <= 0:
                self.restore(WATCH, "it has learned from the planner's decisions, and is tried again")
        elif self._automatic and side and not record.fallen and len(record.learner) >= self._least:
            self._judge()
        if side or record.fallen:
            self._save()

    def _judge(self) -> None:
        record, (lead, error) = self.record, self._lead()
        worse, known = lead + _ERRORS * error < 0, len(record.planner) >= self._least
        if self.checking and not known:
            return
        if worse and self.checking:
            record.left, record.wait = record.wait, min(2 * record.wait, _LONGEST_WAIT)
            self.fall_back(WATCH, f"its learner earns {-lead:.3g} less than the planner where they differ")
        self.checking = not record.fallen and (worse or (self._discounts and not known))
        if self.checking:
            # What the planner earned long ago may say nothing of today.
            record.planner = []
        elif known and lead > _ERRORS * error:
            record.wait = _FIRST_WAIT

    def _lead(self) -> tuple[float, float]:
        """The learner's, and its standard error. Until the planner's rewards are known, the twin is believed."""
        record = self.record
        own, own_error = _mean(record.learner)
        other, other_error = _mean(record.planner if len(record.planner) >= self._least else [])
        # Rounding alone must not tell two sides apart whose rewards never vary.
        return own - other, math.hypot(own_error, other_error, 1e-9)

    def fall_back(self, by: str, reason: str) -> None:
        self.record.fallen = {"by": by, "reason": reason, "at": self._ledger.now}
        self._ledger.news.events.append(("fallback", self._name))
        self._tell(by, "fall back", reason, f"{self._name} falls back to the planner")

    def restore(self, by: str, reason: str) -> None:
        self.record.fallen, self.record.learner, self.checking = None, [], False
        self._tell(by, "restore", reason, f"the learner of {self._name} decides again")

    def begin_again(self) -> None:
        """For another model. A fall-back that a person asked for stays."""
        fallen = self.record.fallen
        self.record, self.checking = Record(fallen=fallen if fallen and fallen["by"] != WATCH else None), False
        self._save()

    def _tell(self, by: str, what: str, reason: str, line: str) -> None:
        self._ledger.act(by, what, self._name, reason=reason)
        self._ledger.say(logging.WARNING, line + (f" by {by}" if by != WATCH else "") + (reason and f": {reason}"))
        self._save()

    def _save(self) -> None:
        self._ledger.remember(_MEMORY + self._name, vars(self.record))


def _favourite(first: Pick) -> str:
    """What the learner would pick if it did not explore."""
    assert first.option is not None
    options, estimates = zip(*first.among, strict=True)
    return options[by_evidence(options, estimates)[0]].choice if first.explores else first.option.choice


def _mean(values: Sequence[float]) -> tuple[float, float]:
    if len(values) < 2:
        return 0.0, 0.0
    return float(np.mean(values)), float(np.std(values, ddof=1)) / math.sqrt(len(values))
