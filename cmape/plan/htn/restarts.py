"""When a search is thrashing, and in what order to try again where the written order means nothing."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from random import Random

from cmape.language.runbook import Method, Task, Variables

# Counted in retreats to an earlier choice.
_THRASHING, _FIRST_ALLOWANCE, _FIRST_RUN = 10_000, 300, 20_000
_SHUFFLED_BINDINGS = 64


class Restarts:
    """When an allowance of retreats has not made the tree longer, a choice on the way there is begun again.

    How far back it lies is log-uniform, so that near and early mistakes are both put right. Allowances grow without
    bound, so the search stays complete. The seed is fixed, so it gives the same plan each time.
    """

    def __init__(self, ordered: bool) -> None:
        self._ordered, self.thrashing, self.widened, self.count = ordered, False, False, 0
        self._allowance = self._due_at = _FIRST_ALLOWANCE
        self._ends_at, self._longest = _FIRST_RUN, 0
        self._orders: dict[Task, Sequence[Method]] = {}

    @property
    def shuffled(self) -> bool:
        return self.thrashing and not self._ordered

    @property
    def narrow(self) -> bool:
        """Two attempts in three are, until a round comes to its end."""
        return self.shuffled and not self.widened and self.count % 3 < 2

    def due(self, retreats: int, length: int, choices: int, solved: bool) -> int | None:
        """The position of the choice to begin again, if it is time to. `length` is that of the present tree."""
        if self._ordered:
            self.thrashing = retreats >= _THRASHING
        if self._ordered or retreats < self._due_at:
            return None
        if not self.thrashing:
            self.thrashing, self._random = True, Random(0)
        self._due_at = retreats + self._allowance
        # Only a narrow search cannot wander for ever, so any other is begun afresh now and then.
        if length > self._longest and (self.narrow or (self.widened and retreats < self._ends_at)):
            self._longest = length
            return None
        if retreats >= self._ends_at:
            self._ends_at, position = 3 * retreats, 0
        else:
            position = max(choices - round((4 * choices) ** self._random.random()) - 3, 0)
        # A proof that a plan is the best needs one long run.
        self._allowance += self._allowance if solved else self._allowance // 16
        self.count, self._longest = self.count + 1, 0
        self._orders.clear()
        return position

    def methods(self, task: Task) -> Sequence[Method]:
        """Every other restart keeps the usual order of methods."""
        if self.count % 2 == 0:
            return task.methods
        if task not in self._orders:
            self._orders[task] = self._random.sample(task.methods, len(task.methods))
        return self._orders[task]

    def bindings(self, options: Iterator[Variables]) -> Iterator[Variables]:
        first = list(islice(options, _SHUFFLED_BINDINGS))
        self._random.shuffle(first)
        return chain(first, options)
