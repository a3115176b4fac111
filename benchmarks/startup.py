"""The first run after installing, when the kernels are compiled, beside the second."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import _sites as sites
from tests.service.daemons import Daemon, cmape


def _run(folder: Path, cache: dict[str, str]) -> None:
    with closing(Daemon(folder, env=cache)) as daemon:
        daemon.start()


def _command(*words: str) -> Callable[[Path, dict[str, str]], None]:
    return lambda folder, cache: cmape(*words, cwd=folder, env=cache).check_returncode()


COMMANDS = {
    "run, until ready": _run,
    "simulate": _command("simulate", "busy.yaml"),
    "route": _command("route", "links.csv", "demands.csv"),
}


def main() -> None:
    print(f"Wall time on {os.cpu_count()} cores, with an empty cache of kernels and with a full one")
    with sites.files(sites.SIZES[0]) as folder:
        for name, run in COMMANDS.items():
            cache, seconds = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}, []
            for _ in range(2):
                began = time.perf_counter()
                run(folder, cache)
                seconds.append(time.perf_counter() - began)
            print(
                f"  {name:17} {seconds[0]:5.1f} s, {seconds[1]:4.1f} s: {seconds[0] / seconds[1]:.0f} times", flush=True
            )
