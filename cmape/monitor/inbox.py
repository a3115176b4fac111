"""How other threads reach the loop: they queue a function, and get its answer once its writes are stored."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from cmape.language.facts import Facts

T = TypeVar("T")

MAX_WAITING = 10_000
_PER_CYCLE = 256


class Overloaded(Exception):
    """More requests are waiting than the loop will take."""


class Inbox:
    """It outlives a reload, so a request is given the loop that serves it. `wake` is called for each new one."""

    def __init__(self, wake: Callable[[], None] = lambda: None) -> None:
        self.wake = wake
        self._waiting: deque[tuple[Callable[[Any], Any], Future[Any]]] = deque()
        self._served: list[tuple[Future[Any], Any]] = []

    def __len__(self) -> int:
        return len(self._waiting)

    def ask(self, request: Callable[[Any], T]) -> Future[T]:
        """A request that raises writes nothing to the facts. One that is cancelled in time never runs."""
        if len(self._waiting) >= MAX_WAITING:
            raise Overloaded(f"{MAX_WAITING:,} requests are already waiting")
        future: Future[T] = Future()
        self._waiting.append((request, future))
        self.wake()
        return future

    def serve(self, loop: Any, facts: Facts) -> None:
        for _ in range(min(len(self._waiting), _PER_CYCLE)):
            request, future = self._waiting.popleft()
            if future.set_running_or_notify_cancel():
                mark = facts.mark()
                try:
                    self._served.append((future, request(loop)))
                except Exception as error:
                    facts.rollback(mark)
                    future.set_exception(error)

    def acknowledge(self) -> None:
        served, self._served = self._served, []
        for future, answer in served:
            future.set_result(answer)

    def fail(self, error: Exception) -> None:
        """Answers every request, served or waiting, when it is not known that their writes will ever be stored."""
        served, self._served = self._served, []
        for future, _ in served:
            future.set_exception(error)
        for _ in range(len(self._waiting)):
            if (future := self._waiting.popleft()[1]).set_running_or_notify_cancel():
                future.set_exception(error)
