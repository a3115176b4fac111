"""The worker process. GTPyhop keeps its domain in global variables, so each set of files gets a process of its own."""

import os
import resource
import signal
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from cmape.errors import InputError, Place
from cmape.language.documents.text import Source
from cmape.plan.htn.search import Result
from cmape.plan.process import serve
from cmape.plan.pyhop.question import LOAD_SECONDS, Question

os.environ["GTPYHOP_QUIET"] = "true"

import gtpyhop

from cmape.plan.pyhop import classic
from cmape.plan.pyhop.loading import Problem, load
from cmape.plan.pyhop.walk import Cut, Walk

MAX_MEMORY = 2 * 2**30


class _Host:
    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._loaded = False
        self._problem: Problem | None = None
        self._broken: InputError | None = None

    def __call__(self, question: Question) -> Result:
        if not self._loaded:
            self._load(with_problem=question.state is None)
        if self._broken:
            raise self._broken.with_traceback(None)
        state, tasks = self._problem or (gtpyhop.State("facts", **question.state or {}), question.tasks)
        own_problem = self._problem is not None
        walk = Walk(question.query, own_problem, keeps_idle_steps=bool(classic.operators) or not own_problem)
        with self._within(question.seconds):
            if not (isinstance(state, gtpyhop.State) and isinstance(tasks, list)):
                raise TypeError("a problem is a State and a list of tasks")
            return walk.search(state, tasks)

    def _load(self, with_problem: bool) -> None:
        self._loaded = True
        try:
            with self._within(LOAD_SECONDS):
                self._problem = load(self._sources, with_problem)
        except InputError as error:
            self._broken = error

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Raises `Cut` in the domain's code when the time is up. Whatever comes out is an error at its line."""
        try:
            signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except InputError:
            raise
        except BaseException as error:
            raise InputError(_cause(error, seconds), self._place(error)) from None

    def _place(self, error: BaseException) -> Place:
        paths = [source.path for source in self._sources]
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        traceback.clear_frames(error.__traceback__)
        return Place(*next((each for each in reversed(lines) if each[0] in paths), (paths[-1], 1)), 1)


def _cause(error: BaseException, seconds: float) -> str:
    if isinstance(error, Cut):
        return f"this was still running after {seconds:g} s"
    if isinstance(error, MemoryError):
        return f"the search needs more than {MAX_MEMORY >> 30} GiB of memory; does a task recur without end?"
    way_out = "; if it is a file of yours, name it with the others" * isinstance(error, ModuleNotFoundError)
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}{way_out}"


def _time_is_up(*_: object) -> NoReturn:
    raise Cut


if __name__ == "__main__":
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or soft > MAX_MEMORY:
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, hard))
    signal.signal(signal.SIGALRM, _time_is_up)
    serve(_Host)
