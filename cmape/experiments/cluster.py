"""Ray as a joblib backend. Ray's own gives no result until all are done, so it could not show progress or resume."""

import logging
import os
import socket
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib import ParallelBackendBase

from cmape.errors import InputError, missing_extra
from cmape.language.documents.config import host_and_port

_REACH_WITHIN = 10.0


class RayBackend(ParallelBackendBase):  # type: ignore[misc]
    """Each job is a task on a cluster that is already running, whose nodes have the same cmape and the same files."""

    supports_retrieve_callback = True

    def __init__(self, address: str) -> None:
        super().__init__()
        self._ray = _connect(address)
        self._task = self._ray.remote(_run)
        self._running: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int) -> int:
        # Given 1, joblib would run the jobs here.
        return max(2, n_jobs if n_jobs > 0 else int(self._ray.cluster_resources().get("CPU", 0)))

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        self._running.add(task := self._task.remote(func))
        future: Future[Any] = task.future()
        future.add_done_callback(lambda _: self._running.discard(task))
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for task in list(self._running):
            self._ray.cancel(task)


def _run(batch: Callable[[], Any]) -> Any:
    return batch()


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise missing_extra("--cluster", "Ray", "cluster") from None
    if not ray.is_initialized():
        try:
            if address != "auto":
                # Ray itself would go on trying for minutes.
                socket.create_connection(host_and_port(address.removeprefix("ray://")), _REACH_WITHIN).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from None
    return ray
