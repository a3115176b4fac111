"""Many independent runs: on this machine's cores or on a Ray cluster, with a progress bar, resumable."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import joblib
from rich import progress as bars
from rich.console import Console

from cmape.experiments.resuming import Shelf

T = TypeVar("T")


@dataclass(frozen=True)
class Runner:
    """`workers` is by default one a core, and `cluster` a Ray address. Results wait in `folder` until `finish`.

    A result is used again only for the same function, arguments and installed cmape, and the same files at each `Path`
    among the arguments and in `inputs`. So a job must depend on nothing else.
    """

    workers: int | None = None
    cluster: str | None = None
    folder: Path | None = None
    progress: bool = False
    inputs: Sequence[Path] = ()

    @cached_property
    def _shelf(self) -> Shelf | None:
        return Shelf(self.folder, self.inputs) if self.folder else None

    def map(
        self,
        function: Callable[..., T],
        jobs: Iterable[Sequence[Any]],
        label: str = "",
        each: Callable[[T], None] = lambda _: None,
    ) -> list[T]:
        """`function(*job)` for each job, in order. The function must be at the top level of a module.

        With no `label`, there is no bar. `each` hears of every result as it comes.
        """
        jobs, shelf = list(jobs), self._shelf
        keys = shelf.keys(function, jobs) if shelf else []
        results: dict[int, T] = shelf.found(keys) if shelf else {}
        if results and self.progress and label:
            print(f"{label}: resuming with {len(results)} of {len(jobs)} done", file=sys.stderr)
        for result in results.values():
            each(result)
        left = [joblib.delayed(_numbered)(i, function, job) for i, job in enumerate(jobs) if i not in results]
        with bar(label, len(jobs), len(results), self.progress and bool(label)) as advance, ExitStack() as stack:
            for i, result in self._parallel(stack, len(left))(left) if left else ():
                if shelf:
                    shelf.put(keys[i], result)
                results[i] = result
                each(result)
                advance()
        return [results[i] for i in range(len(jobs))]

    def _parallel(self, stack: ExitStack, count: int) -> Any:
        if self.cluster:
            from cmape.experiments.cluster import RayBackend

            stack.enter_context(joblib.parallel_config(RayBackend(self.cluster), n_jobs=self.workers or -1))
        else:
            workers = 1 if count == 1 else self.workers or joblib.cpu_count()
            stack.enter_context(joblib.parallel_config("loky", n_jobs=workers, inner_max_num_threads=1))
        return joblib.Parallel(return_as="generator_unordered", batch_size=1, max_nbytes=None)

    def finish(self) -> None:
        """Deletes what was kept for resuming."""
        if self._shelf:
            self._shelf.clear()


def _numbered(number: int, function: Callable[..., T], job: Sequence[Any]) -> tuple[int, T]:
    return number, function(*job)


@contextmanager
def bar(label: str, total: int, done: int = 0, shown: bool = True) -> Iterator[Callable[..., None]]:
    """A progress bar on standard error, and the function that moves it on, by default by one."""
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn()
    remaining = bars.TimeRemainingColumn(elapsed_when_finished=True)
    console = Console(stderr=True)
    with bars.Progress(
        *columns, remaining, console=console, disable=not shown, refresh_per_second=2, redirect_stdout=False
    ) as progress:
        task = progress.add_task(label, total=total, completed=done)
        yield lambda count=1: progress.advance(task, count)
