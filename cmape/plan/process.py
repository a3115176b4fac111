"""Both ends of a worker process, which is started for its first job and ends as soon as its parent is gone."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, BinaryIO

from cmape.errors import InputError


class Process:
    """Does jobs in turn, in a module that calls `serve`. One not done within `seconds` ends in `InputError`."""

    def __init__(self, module: str, greeting: object, seconds: float, purpose: str) -> None:
        self._module, self._greeting, self._seconds, self._purpose = module, greeting, seconds, purpose
        self._jobs: queue.SimpleQueue[tuple[object, Future[Any]] | None] = queue.SimpleQueue()
        self._feeder = threading.Thread(target=self._feed, name="worker", daemon=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._spawning = threading.Lock()
        self._closed = False
        self._taken = self._finished = 0

    def send(self, job: object) -> Future[Any]:
        future: Future[Any] = Future()
        with self._spawning:
            if self._closed:
                raise InputError(f"the process for {self._purpose} was stopped")
            if not self._taken:
                self._feeder.start()
            self._taken += 1
            self._jobs.put((job, future))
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
            watchdog = threading.Timer(self._seconds, self._kill)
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

    def _exchange(self, job: object) -> Any:
        messages = [job]
        with self._spawning:
            if self._closed:
                raise EOFError
            if self._process is None:
                command = [sys.executable, "-P", "-m", self._module]
                # In a group of its own, Ctrl-C does not reach it.
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0)
                messages.insert(0, self._greeting)
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        for message in messages:
            pickle.dump(message, requests)
        requests.flush()
        return pickle.load(answers)

    def _kill(self) -> None:
        if process := self._process:
            process.kill()

    def _bury(self) -> None:
        if process := self._process:
            with suppress(OSError), process:
                process.kill()
            self._process = None


def serve(prepare: Callable[[Any], Callable[[Any], object]]) -> None:
    """Answers each job by the function that `prepare` makes from the greeting."""
    # Whatever a job prints must not land among the answers, and it must not read the next job as its input.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests, messages], daemon=True).start()
    answer = prepare(messages.get())
    while job := messages.get():
        try:
            result = answer(job)
        except InputError as error:
            result = error
        sys.stdout.flush()
        pickle.dump(result, answers)
        answers.flush()


def _listen(requests: BinaryIO, messages: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            messages.put(pickle.load(requests))
    finally:
        os._exit(0)
