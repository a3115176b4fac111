"""Loads the apps' kernels. The first time after installing, when they have to be compiled, it uses every core."""

import os
import pickle
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from typing import Any

from cmape.contracts import App
from cmape.plan.process import Process, serve

_Job = Callable[[], None]
_LONGEST = 600.0


def warm(apps: Iterable[App]) -> None:
    if jobs := [app.warm for app in apps if app.warm]:
        together(*jobs)


def together(*jobs: _Job) -> None:
    """Calls each in turn. Once one has to compile, helper processes put the later ones' kernels in Numba's cache.

    So the longest job goes first. Whatever a helper fails to do is done here.
    """
    from numba.core import event

    later, helped = list(jobs), dict[_Job, Future[Any]]()

    class Compiling(event.Listener):
        def on_start(self, _: event.Event) -> None:
            for job in set(later) - helped.keys():
                # A lambda cannot be sent.
                with suppress(pickle.PicklingError, AttributeError):
                    sent, helper = pickle.dumps(job), Process(__name__, None, _LONGEST, "compiling")
                    helped[job] = helpers.enter_context(closing(helper)).send(sent)

        def on_end(self, _: event.Event) -> None:
            pass

    with ExitStack() as helpers:
        if _cores() > 1:
            helpers.enter_context(event.install_listener("numba:compile", Compiling()))
        while later:
            if (job := later.pop(0)) in helped:
                wait([helped[job]])
            job()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


if __name__ == "__main__":
    serve(lambda _: lambda sent: pickle.loads(sent)())
