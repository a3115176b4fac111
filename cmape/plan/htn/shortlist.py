"""The best plans so far, and the bound that they put on the rest."""

import math
from bisect import insort
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from cmape.contracts import Plan
from cmape.errors import InputError
from cmape.language.documents.text import place_of
from cmape.language.runbook import Action, Body, Method, State, Task, Variables, Wait, reachable
from cmape.plan.htn.trail import Entry, choice_of, plan_of


class Found(NamedTuple):
    """`key` is the same for plans that do not count as different."""

    score: float
    cost: float
    key: Hashable
    trail: Sequence[Entry]


class _Ranking:
    """The best plan of each of the best few kinds. Of two with the same score, the one found first is the better."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_kind: dict[Hashable, tuple[Hashable, Found]] = {}
        self.ranked: list[tuple[Hashable, Found]] = []
        self.worst = math.inf

    def wants(self, score: float) -> bool:
        return score < self.worst or len(self.ranked) < self._size

    def keep(self, kind: Hashable, new: Found) -> None:
        if same := self._by_kind.get(kind):
            if same[1].score <= new.score:
                return
            self.ranked.remove(same)
        self._by_kind[kind] = kind, new
        insort(self.ranked, self._by_kind[kind], key=lambda pair: pair[1].score)
        if len(self.ranked) > self._size:
            del self._by_kind[self.ranked.pop()[0]]
        if len(self.ranked) == self._size:
            self.worst = self.ranked[-1][1].score


class Shortlist:
    """`bound` is the cost at which no plan is wanted any more."""

    def __init__(self, facts: State, body: Body, variables: Variables, top: int, by_choice: bool, varied: bool) -> None:
        self._facts, self._body, self._variables = facts, body, variables
        self._top, self._by_choice = max(top, 1), by_choice
        self._best = _Ranking(self._top)
        varied = varied and top > 1 and any(type(t) is Task and len(t.methods) > 1 for t in reachable(body.first))
        self._by_methods = _Ranking(top) if varied else None
        self.bound = math.inf

    def offer(self, trail: Sequence[Entry], cost: float) -> float:
        """Takes a whole plan, with the facts in its final state, and gives the new `bound`."""
        facts, body, by_methods = self._facts, self._body, self._by_methods
        score = body.minimize.call(facts, *self._variables, cost) if body.minimize else cost
        if body.minimize and not math.isfinite(score):
            raise InputError(f"a score must be a finite number, not {score}", place_of(body.minimize.text))
        score += sum(weight for wish, weight in body.prefer if not wish.call(facts, *self._variables))
        if (by_methods or self._best).wants(score):
            found = Found(float(score), cost, self._key(trail), list(trail))
            self._best.keep(found.key, found)
            if by_methods and not any(o.score == score and o.key == found.key for _, o in by_methods.ranked):
                by_methods.keep(tuple([what for _, what, _, _ in trail if type(what) is Method]), found)
        # Costs bound the score only while they are the metric, since weights are never negative.
        self.bound = math.inf if body.minimize else (by_methods or self._best).worst
        return self.bound

    def _key(self, trail: Sequence[Entry]) -> Hashable:
        if self._top == 1:
            return None
        if self._by_choice:
            return choice_of(trail)
        return tuple([(what, args) for _, what, args, _ in trail if isinstance(what, Action | Wait)])

    def chosen(self) -> list[Found]:
        """Best first."""
        if self._by_methods is None:
            return [found for _, found in self._best.ranked]
        chosen = {found.key: found for _, found in self._by_methods.ranked}
        for key, found in self._best.ranked:
            if len(chosen) < self._top:
                chosen.setdefault(key, found)
        return sorted(chosen.values(), key=lambda found: found.score)

    def plans(self) -> list[Plan]:
        return [plan_of(self._facts, found.trail, found.cost, found.score) for found in self.chosen()]
