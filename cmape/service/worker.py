"""Long searches and other work, in a process of low priority that is started when the first one comes."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from cmape.assembly import Setup
from cmape.errors import InputError
from cmape.language.reads import Binding
from cmape.plan.htn.search import Query, Result
from cmape.plan.process import Process
from cmape.service.searcher import Job, Work, recipe_for

MAX_WAITING = 16
SEARCH_SECONDS = 120.0
T = TypeVar("T")


class WorkerProcess(Process):
    """Does work for one Setup, in turn. Work that it cannot do, or not in twice `seconds`, ends in `InputError`."""

    def __init__(self, setup: Setup, seconds: float, purpose: str) -> None:
        super().__init__("cmape.service.searcher", recipe_for(setup), 2 * seconds, purpose)

    def submit(self, work: Work[T]) -> Future[T]:
        return self.send(work)


class SearchWorker(WorkerProcess):
    """A `Worker`. After a search that it cannot do, the loop tries again later."""

    def __init__(self, setup: Setup, seconds: float = SEARCH_SECONDS, wake: Callable[[], None] = lambda: None) -> None:
        super().__init__(setup, seconds, "long searches")
        self._wake, self._search_seconds = wake, seconds

    @property
    def searches(self) -> int:
        """How many are running or waiting."""
        return self._taken - self._finished

    def __call__(self, intent: str, snapshot: Any, binding: Binding, query: Query) -> Future[Result]:
        if self.searches > MAX_WAITING:
            future: Future[Result] = Future()
            future.set_exception(InputError(f"{MAX_WAITING} long searches are already waiting"))
        else:
            future = self.submit(Job(str(intent), snapshot, binding, query, self._search_seconds))
        future.add_done_callback(lambda _: self._wake())
        return future
