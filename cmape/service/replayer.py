"""Both ends of the process in which the daemon replays. It has a low priority, and ends when it has long been idle."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cmape.experiments.replay.jobs import Job
from cmape.plan.process import Process, serve
from cmape.service.desk import NotReady

_SECONDS, _IDLE_SECONDS, _MOST_WAITING, _NICENESS = 300.0, 120.0, 4, 10


class Replayer:
    """Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Process | None = None
        self._timer: threading.Timer | None = None
        self._waiting = 0

    @contextmanager
    def place(self, *, reader: bool = False) -> Iterator[Callable[[Job], Any]]:
        """Gives what runs a job and waits for its answer. Read the incident only then, so that few are in memory.

        A `reader`, whose token may not write, never gets the last place.
        """
        with self._lock:
            if self._waiting >= _MOST_WAITING - reader:
                raise NotReady(f"{self._waiting} replays are already waiting")
            process = self._process = self._process or Process(__name__, None, _SECONDS, "replays")
            self._waiting += 1
        try:
            yield lambda job: process.send(job).result()
        finally:
            with self._lock:
                self._waiting -= 1
                self._end_when_idle()

    def _end_when_idle(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_IDLE_SECONDS, self._end_if_idle)
        self._timer.daemon = True
        self._timer.start()

    def _end_if_idle(self) -> None:
        with self._lock:
            if self._process and not self._waiting:
                self._process.close()
                self._process = None


if __name__ == "__main__":
    os.nice(_NICENESS)
    serve(lambda _: lambda job: job.run())
