"""Long searches, in a process of low priority that is started when the first one comes."""

import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from cmape.assembly import Setup
from cmape.errors import InputError
from cmape.language.reads import Binding
from cmape.plan.htn.search import Query, Result
from cmape.service.searcher import Job, Recipe

MAX_WAITING = 16
SEARCH_SECONDS = 120.0


class SearchWorker:
    """A `Worker` for one Setup. A search that it cannot do ends in `InputError`, so the loop tries again later."""

    def __init__(self, setup: Setup, seconds: float = SEARCH_SECONDS, wake: Callable[[], None] = lambda: None) -> None:
        self._wake = wake
        self._recipe, self._seconds = Recipe.of(setup), seconds
        self._jobs: queue.SimpleQueue[tuple[Job, Future[Result]] | None] = queue.SimpleQueue()
        self._feeder = threading.Thread(target=self._feed, name="worker", daemon=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._spawning = threading.Lock()
        self._closed = False
        self._taken = self._finished = 0

    @property
    def searches(self) -> int:
        """How many are running or waiting."""
        return self._taken - self._finished

    def __call__(self, intent: str, snapshot: Any, binding: Binding, query: Query) -> Future[Result]:
        future: Future[Result] = Future()
        future.add_done_callback(lambda _: self._wake())
        if self.searches > MAX_WAITING:
            future.set_exception(InputError(f"{MAX_WAITING} long searches are already waiting"))
            return future
        if not self._taken:
            self._feeder.start()
        self._taken += 1
        self._jobs.put((Job(str(intent), snapshot, binding, query, self._seconds), future))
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
            # A search ends itself in time, so one that takes twice as long hangs.
            watchdog = threading.Timer(2 * self._seconds, self._kill)
            watchdog.start()
            try:
                answer = self._exchange(item[0])
            except (OSError, EOFError, pickle.UnpicklingError):
                self._bury()
                answer = InputError("the process for long searches died or hung; the next search starts another")
            finally:
                watchdog.cancel()
            self._finished += 1
            if isinstance(answer, InputError):
                item[1].set_exception(answer)
            else:
                item[1].set_result(answer)
            del item
        self._bury()

    def _exchange(self, job: Job) -> Result | InputError:
        messages: list[Recipe | Job] = [job]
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
        answer: Result | InputError = pickle.load(answers)
        return answer

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def _bury(self) -> None:
        if process := self._process:
            with suppress(OSError), process:
                process.kill()
            self._process = None
