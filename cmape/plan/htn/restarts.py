"""When a search is thrashing, and in what order to try again where the written order means nothing."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from random import Random
from typing import Any

from cmape.language.runbook import Body, Method, Task, Variables
from cmape.plan.htn.agenda import LEAVE, Frame

# Counted in retreats to an earlier choice.
_THRASHING, _FIRST_ALLOWANCE = 10_000, 500
_SHUFFLED_BINDINGS = 64


class Restarts:
    """A round is given up when it stays on one of the problem's tasks for its allowance of retreats.

    Allowances follow the sequence of Luby, Sinclair and Zuckerman (1993), which grows without bound, so the search
    stays complete. The orders come from a fixed seed, so it gives the same plan each time.
    """

    __slots__ = ("_due_at", "_luby", "_orders", "_random", "_reached", "_round", "shuffled", "thrashing")

    def __init__(self) -> None:
        self.thrashing = self.shuffled = False
        self._round, self._luby, self._due_at = 0, (1, 1), _FIRST_ALLOWANCE
        self._reached: set[Any] = set()
        self._orders: dict[Task, Sequence[Method]] = {}

    def due(self, body: Body, retreats: int, frame: Frame) -> bool:
        """Whether to start a new round."""
        if body.ordered:
            self.thrashing = retreats >= _THRASHING
        if body.ordered or retreats < self._due_at:
            return False
        self.thrashing, ahead = True, None
        while frame is not None:
            if frame[2] == 0 and frame[0] is not LEAVE:
                ahead = frame[0]
            frame = frame[3]
        stalled = ahead in self._reached
        self._reached.add(ahead)
        if stalled:
            self._next_round()
        self._due_at = retreats + _FIRST_ALLOWANCE * self._luby[1]
        return stalled

    def _next_round(self) -> None:
        run, length = self._luby
        self._luby = (run + 1, 1) if run & -run == length else (run, 2 * length)
        self._round += 1
        self._random, self.shuffled = Random(self._round), True
        self._reached.clear()
        self._orders.clear()

    def methods(self, task: Task) -> Sequence[Method]:
        if task not in self._orders:
            self._orders[task] = (
                self._random.sample(task.methods, len(task.methods)) if self._round % 2 else task.methods
            )
        return self._orders[task]

    def bindings(self, options: Iterator[Variables]) -> Iterator[Variables]:
        first = list(islice(options, _SHUFFLED_BINDINGS))
        self._random.shuffle(first)
        return chain(first, options)
