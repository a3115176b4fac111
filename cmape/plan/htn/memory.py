"""What the search remembers of the tasks that it has begun, so that it ends on recursion and fails nowhere twice.

A call is a task with its arguments and the facts on which it begins. Three things are not searched again:

- a call with the same agenda as before, unless it now comes cheaper;
- a call that found no way to end, whatever the agenda;
- a call inside itself (left recursion). This one is tabled: the inner call takes the endings that the outer one has
  found, and the search is repeated until no table grows, as in linear tabling (Zhou, Sato and Shen, 2008).
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cmape.errors import InputError
from cmape.language.runbook import Body, Choose, Method, State, Task, Variables
from cmape.plan.htn.agenda import LEAVE, Agendas, Frame
from cmape.plan.htn.novelty import Recursion
from cmape.plan.htn.trail import Entry

MAX_DEPTH = 200_000
# Past this many calls beyond those of the present tree, they are forgotten. That costs time, and no plan.
_MOST_CALLS = 400_000
# In place of a step: do again the lines of a tree that are its variables.
RECALL: Any = object()


@dataclass(slots=True)
class _Visit:
    """A call, when the trail had `length` lines up to `last`. `left` is the same for its latest end.

    `may_end` says that it did end, or that a part of its search was skipped as done elsewhere.
    """

    key: Hashable
    args: Variables
    number: int
    length: int
    last: Entry | None
    cost: float
    frame: Frame
    tabled: bool = False
    may_end: bool = False
    left: tuple[int, Entry] | None = None
    earlier: _Visit | None = None
    # The number of the oldest visit that it and the calls around it were found to depend on.
    leans_on: float = math.inf
    recursion: Recursion | None = None

    def is_on(self, trail: Sequence[Entry]) -> bool:
        length = self.length
        return len(trail) > length and (not length or trail[length - 1] is self.last) and trail[length][2] == self.args

    def has_left(self, trail: Sequence[Entry]) -> bool:
        return self.left is not None and len(trail) >= self.left[0] and trail[self.left[0] - 1] is self.left[1]


@dataclass(slots=True)
class _Table:
    """The trees by which a call can end, and the least cost of each state that it ends in."""

    endings: list[Variables] = field(default_factory=list)
    costs: dict[int, float] = field(default_factory=dict)


class Memory:
    """`unsettled` says that a table has changed in this round, or that a `narrow` search has left something out.

    The search sets `solved` once it has a plan.
    """

    def __init__(self, facts: State, body: Body, several: bool) -> None:
        self._facts, self._body, self._several = facts, body, several
        self._digests: list[tuple[int, Any, int]] = [(facts.mark(), None, 0)]
        self._tables: dict[Hashable, _Table] = {}
        self._by_agenda: dict[Hashable, _Visit] = {}
        self._by_call: dict[Hashable, _Visit] = {}
        self._count = 0
        self._cycle: Task | None = None
        self.unsettled = self.solved = self.narrow = False

    @cached_property
    def _agendas(self) -> Agendas:
        return Agendas(self._tables)

    @property
    def exact(self) -> bool:
        """Whether no wanted plan can have been missed.

        A table keeps only the cheapest way to each state. A cycle only adds cost, but `minimize` may reward that.
        """
        minimize = self._body.minimize
        if minimize and self._cycle and re.search(r"\bcost\b", minimize.text):
            return False
        return not ((self._several or minimize) and any(table.endings for table in self._tables.values()))

    def forget(self) -> None:
        """Drops all but the tables."""
        self._by_agenda.clear()
        self._by_call.clear()
        self._agendas.clear()

    def enter(
        self, task: Task, args: Variables, frame: Frame, depth: int, trail: list[Entry], cost: float, bound: float
    ) -> tuple[Sequence[Method | Choose] | None, Frame]:
        """The ways to do a task that are worth trying here, or None, and the frame to go on with."""
        if depth > MAX_DEPTH and self._body.ordered:
            raise InputError(f"endless recursion: {task.name} is nested more than {MAX_DEPTH:,} tasks deep", task.place)
        if len(self._by_agenda) > _MOST_CALLS + len(trail):
            self.forget()
        agenda, owed = self._agendas.weigh(frame)
        if cost + task.least_cost + owed >= bound:
            return None, frame
        key = task, args, self._digest()
        if (same := self._by_agenda.get((key, agenda))) is not None:
            if same.is_on(trail):
                self._cycle = task
                return self._skip(frame, same)
            if not self.solved or self._covers(same.cost, cost):
                return self._skip(frame, same)
        self._count += 1
        visit = _Visit(key, args, self._count, len(trail), trail[-1] if trail else None, cost, frame)
        if self.narrow and task.recursive and not self._is_new(task, visit, depth):
            self.unsettled = True
            return None, frame
        self._by_agenda[key, agenda] = visit
        if frame is not None and frame[0] is LEAVE and task.goal is None:
            # A last step adds nothing to the agenda, so the test above is enough to end its recursion.
            return task.methods, frame
        if (earlier := self._by_call.get(key)) is not None:
            if bound == math.inf and (earlier.tabled or not earlier.may_end) and not earlier.is_on(trail):
                # Once any call is tabled, a failure may be for want of its endings.
                return self._recall(key) if self._tables else None, frame
            while earlier is not None and not earlier.is_on(trail):
                earlier = earlier.earlier
            if earlier is not None and not earlier.has_left(trail):
                self._cycle, outer = task, frame
                while outer is not earlier.frame and outer is not None and outer[0] is LEAVE:
                    outer = outer[3]
                return self._skip(frame, earlier) if outer is earlier.frame else (self._recall(key), frame)
            visit.earlier = earlier
        visit.tabled = key in self._tables
        self._by_call[key] = visit
        return task.methods, (LEAVE, (task, args, visit), depth, frame)

    def leave(self, visit: _Visit, trail: list[Entry], cost: float) -> None:
        visit.may_end, visit.left = True, (len(trail), trail[-1])
        if self._tables and (table := self._tables.get(visit.key)) is not None:
            state, cost = self._digest(), cost - visit.cost
            # The margin keeps rounding from passing for a cheaper way.
            if cost < table.costs.get(state, math.inf) * (1 - 1e-9):
                table.costs[state], top = cost, trail[visit.length][0]
                table.endings.append(tuple([(line[0] - top, *line[1:]) for line in trail[visit.length :]]))
                self.unsettled = True

    def explain(self, alone: bool) -> str:
        """Why there is no plan, if recursion had a part in it. Left recursion `alone` is an error in the Domain."""
        if (task := self._cycle) is None or not (self._body.ordered or alone):
            return ""
        cause = f"endless recursion: {task.name} comes back to itself with the same arguments and facts"
        if alone and self._tables and self._body.ordered:
            raise InputError(f"{cause}; change something before it recurs", task.place)
        return f"{cause} ({task.place})"

    def _is_new(self, task: Task, visit: _Visit, depth: int) -> bool:
        """A call belongs to the recursion of the one around it if it is its last step, or is of the same task."""
        outer = visit.frame
        while outer is not None and outer[0] is not LEAVE:
            outer = outer[3]
        owner = outer[1][2] if outer is not None and (outer is visit.frame or outer[1][0] is task) else visit
        visit.recursion = owner.recursion = owner.recursion or Recursion()
        return visit.recursion.is_new(task, visit.args, depth, self._facts.log)

    def _covers(self, before: float, now: float) -> bool:
        """Whether an earlier visit at that cost has led to every plan that is wanted from here."""
        return not self._several and (before == now if self._body.minimize else before <= now)

    def _skip(self, frame: Frame, same: _Visit) -> tuple[None, Frame]:
        """The calls that began after `same` will not see their ends from here, so they must not count as failed."""
        outer = frame
        while outer is not None:
            if outer[0] is LEAVE and (visit := outer[1][2]) is not None:
                if visit.number <= same.number or visit.leans_on <= same.number:
                    break
                visit.may_end, visit.leans_on = True, same.number
            outer = outer[3]
        return None, frame

    def _recall(self, key: Hashable) -> Sequence[Choose] | None:
        if key not in self._tables:
            self._tables[key], self.unsettled = _Table(), True
        endings = self._tables[key].endings
        # The list is read as it grows, so an ending that is built on an ending needs no further round.
        return [Choose(lambda *_: endings, next=RECALL)] if endings else None

    def _digest(self) -> int:
        """A 64-bit hash of how the facts differ from those at the start."""
        log, digests = self._facts.log, self._digests
        mark, entry, digest = digests[-1]
        while entry is not None and (len(log) < mark or log[mark - 1] is not entry):
            digests.pop()
            mark, entry, digest = digests[-1]
        if len(log) > mark:
            digest ^= self._body.difference(self._facts, mark)
            digests.append((len(log), log[-1], digest))
        return digest
