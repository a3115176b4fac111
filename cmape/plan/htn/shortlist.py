"""The best plans so far, and the bound that they put on the rest."""

import math
from bisect import insort
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from cmape.contracts import Plan
from cmape.errors import InputError
from cmape.language.documents.text import place_of
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Body, Variables, Wait
from cmape.plan.htn.trail import Entry, choice_of, plan_of


class _Found(NamedTuple):
    score: float
    cost: float
    key: Hashable
    trail: Sequence[Entry]


class Shortlist:
    """Of two plans with the same score, the one found first is the better."""

    def __init__(self, facts: Facts, body: Body, variables: Variables, top: int, by_choice: bool) -> None:
        self._facts, self._body, self._variables = facts, body, variables
        self._top, self._by_choice = max(top, 1), by_choice
        self._found: list[_Found] = []
        self._by_key: dict[Hashable, _Found] = {}
        self._worst = math.inf

    def offer(self, trail: Sequence[Entry], cost: float) -> float:
        """Takes a whole plan, with the facts in its final state. Gives the cost at which no plan is wanted any more."""
        facts, body = self._facts, self._body
        score = body.minimize.call(facts, *self._variables, cost) if body.minimize else cost
        if body.minimize and not math.isfinite(score):
            raise InputError(f"a score must be a finite number, not {score}", place_of(body.minimize.text))
        score += sum(weight for wish, weight in body.prefer if not wish.call(facts, *self._variables))
        if score < self._worst or len(self._found) < self._top:
            self._keep(_Found(float(score), cost, self._key(trail), list(trail)))
        # Costs bound the score only while they are the metric, since weights are never negative.
        return math.inf if body.minimize else self._worst

    def _key(self, trail: Sequence[Entry]) -> Hashable:
        if self._top == 1:
            return None
        if self._by_choice:
            return choice_of(trail)
        return tuple([(what, args) for _, what, args, _ in trail if isinstance(what, Action | Wait)])

    def _keep(self, new: _Found) -> None:
        if same := self._by_key.get(new.key):
            if same.score <= new.score:
                return
            self._found.remove(same)
        self._by_key[new.key] = new
        insort(self._found, new, key=lambda found: found.score)
        if len(self._found) > self._top:
            del self._by_key[self._found.pop().key]
        if len(self._found) == self._top:
            self._worst = self._found[-1].score

    def plans(self) -> list[Plan]:
        return [plan_of(self._facts, found.trail, found.cost, found.score) for found in self._found]
