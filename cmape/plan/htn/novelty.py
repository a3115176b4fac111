"""A narrow search, which follows a recursion only while it meets something new (Lipovetzky and Geffner, 2012).

It crosses a graph in time that grows with the graph, where the states on the way are far too many. It can miss plans.
"""

from collections.abc import Hashable, Sequence

from cmape.language.runbook import Task, Variables

# How many of the changes since the call before count.
_LATEST = 100


class Recursion:
    """What a call, and the recursive calls inside it, have met: their arguments, and the atoms changed on the way."""

    __slots__ = ("_met", "_path")

    def __init__(self) -> None:
        self._met: dict[Task, set[Hashable]] = {}
        # The depth of each call that leads to the latest, and the length of the log there.
        self._path: list[tuple[int, int]] = []

    def is_new(self, task: Task, args: Variables, depth: int, log: Sequence[Hashable]) -> bool:
        path, met = self._path, self._met.setdefault(task, set())
        while path and path[-1][0] >= depth:
            path.pop()
        before = len(met)
        met.add(args)
        met.update(log[max(path[-1][1], len(log) - _LATEST) :] if path else ())
        path.append((depth, len(log)))
        return len(met) > before
