"""Stops a task that is reached again inside itself with the same arguments and facts."""

from collections.abc import Hashable
from typing import Any

from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.runbook import Task, Variables

MAX_DEPTH = 200_000
# The frame for the end of a task.
LEAVE = object()


class Cycles:
    """The recursive tasks that are open, each under a hash of the facts on which it began.

    Cutting loses no plan when nothing was left to do between the two calls. Otherwise `lossy` names the task.
    """

    __slots__ = ("_cut", "_digest", "_facts", "_hashed", "_log", "_open", "lossy", "mark")

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._digest, self._hashed = 0, facts.mark()
        self._open: dict[Hashable, tuple[int, Any]] = {}
        self._log: list[tuple[Hashable, tuple[int, Any] | None, int, int]] = []
        self._cut: Task | None = None
        self.lossy: Task | None = None
        self.mark = 0

    def enter(self, task: Task, args: Variables, frame: Any, depth: int) -> Hashable | None:
        """The key to leave with, or None if this call only repeats one that it is part of."""
        if depth > MAX_DEPTH:
            raise InputError(f"endless recursion: {task.name} is nested more than {MAX_DEPTH:,} tasks deep", task.place)
        facts, digest = self._facts, self._digest
        # A cell that has the value it had cancels itself out.
        for column, rows in facts.written(self._hashed).items():
            for id, old in rows.items():
                digest ^= hash((column.field.number, id, old)) ^ hash((column.field.number, id, column.data[id]))
        key = task, args, digest
        if (earlier := self._open.get(key)) and not facts.changed(earlier[0]):
            while frame is not earlier[1] and frame[0] is LEAVE:
                frame = frame[3]
            self._cut = task
            self.lossy = self.lossy if frame is earlier[1] else task
            return None
        self._note(key)
        self._digest, self._hashed = digest, facts.mark()
        self._open[key] = facts.mark(), frame
        return key

    def leave(self, key: Hashable) -> None:
        self._note(key)
        self._open.pop(key, None)

    def _note(self, key: Hashable) -> None:
        self._log.append((key, self._open.get(key), self._digest, self._hashed))
        self.mark += 1

    def rollback(self, mark: int) -> None:
        while len(self._log) > mark:
            key, earlier, self._digest, self._hashed = self._log.pop()
            if earlier:
                self._open[key] = earlier
            else:
                self._open.pop(key, None)
        self.mark = mark

    def explain(self) -> str:
        """Why there is no plan, if recursion had a part in it. Raises if a cut may have hidden one."""
        cause = "endless recursion: {} comes back to itself with the same arguments and facts"
        if self.lossy:
            raise InputError(f"{cause.format(self.lossy.name)}; change something before it recurs", self.lossy.place)
        return f"{cause.format(self._cut.name)} ({self._cut.place})" if self._cut else ""
