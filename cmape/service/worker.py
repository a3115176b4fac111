"""Long searches and other work, in a process of low priority that is started when the first one comes."""

import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from cmape.assembly import Setup
from cmape.errors import InputError
from cmape.language.reads import Binding
from cmape.plan.htn.search import Query, Result
from cmape.service.searcher import Job, Recipe, Work

MAX_WAITING = 16
SEARCH_SECONDS = 120.0
T = TypeVar("T")


class WorkerProcess:
    """Does work for one Setup, in turn. Work that it cannot do, or not in twice `seconds`, ends in `InputError`."""

    def __init__(self, setup: Setup, seconds: float, purpose: str) -> None:
        self._purpose = purpose
        self._recipe, self._seconds = Recipe.of(setup), seconds
        self._jobs: queue.SimpleQueue[tuple[Work[Any], Future[Any]] | None] = queue.SimpleQueue()
        self._feeder = threading.Thread(target=self._feed, name="worker", daemon=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._spawning = threading.Lock()
        self._closed = False
        self._taken = self._finished = 0

    def submit(self, work: Work[T]) -> Future[T]:
        future: Future[T] = Future()
        with self._spawning:
            if self._closed:
                raise InputError(f"the process for {self._purpose} was stopped")
            if not self._taken:
                self._feeder.start()
            self._taken += 1
            self._jobs.put((work, future))
        return future

    def close(self) -> None:
        with self._spawning:
            self._closed = True
        self._kill()
        self._jobs.put(None)
        if self._taken:
            self._feeder.join()

    def _feed(self) -> None:
        while item := self._jobs.get():
            watchdog = threading.Timer(2 * self._seconds, self._kill)
            watchdog.start()
            try:
                answer = self._exchange(item[0])
            except (OSError, EOFError, pickle.UnpicklingError):
                self._bury()
                answer = InputError(f"the process for {self._purpose} died or hung; another is started when needed")
            finally:
                watchdog.cancel()
            self._finished += 1
            if isinstance(answer, InputError):
                item[1].set_exception(answer)
            else:
                item[1].set_result(answer)
            del item
        self._bury()

    def _exchange(self, job: Work[T]) -> T | InputError:
        messages: list[Recipe | Work[T]] = [job]
        with self._spawning:
            if self._closed:
                raise EOFError
            if self._process is None:
                command = [sys.executable, "-P", "-m", "cmape.service.searcher"]
                # In a group of its own, Ctrl-C does not reach it.
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0)
                messages.insert(0, self._recipe)
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        for message in messages:
            pickle.dump(message, requests)
        requests.flush()
        answer: T | InputError = pickle.load(answers)
        return answer

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def _bury(self) -> None:
        if process := self._process:
            with suppress(OSError), process:
                process.kill()
            self._process = None


class SearchWorker(WorkerProcess):
    """A `Worker`. After a search that it cannot do, the loop tries again later."""

    def __init__(self, setup: Setup, seconds: float = SEARCH_SECONDS, wake: Callable[[], None] = lambda: None) -> None:
        super().__init__(setup, seconds, "long searches")
        self._wake = wake

    @property
    def searches(self) -> int:
        """How many are running or waiting."""
        return self._taken - self._finished

    def __call__(self, intent: str, snapshot: Any, binding: Binding, query: Query) -> Future[Result]:
        if self.searches > MAX_WAITING:
            future: Future[Result] = Future()
            future.set_exception(InputError(f"{MAX_WAITING} long searches are already waiting"))
        else:
            future = self.submit(Job(str(intent), snapshot, binding, query, self._seconds))
        future.add_done_callback(lambda _: self._wake())
        return future
