"""CPU time, which a busy machine disturbs less than the wall clock."""

import os
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    floor: float


def cpu_seconds(run: Callable[[], object], rounds: int = 1) -> float:
    """The least in some rounds."""
    spent = []
    for _ in range(rounds):
        began = time.process_time()
        run()
        spent.append(time.process_time() - began)
    return min(spent)


def children_seconds() -> float:
    """Of the processes that this one has started and waited for."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def process_seconds(pid: int) -> float:
    """Of a running process on Linux, with all that it has started."""
    ended = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[13:15]
    total = sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            total += sum(process_seconds(int(child)) for child in children.read_text().split())
    # What clock_getcpuclockid gives, which Python does not offer.
    return total + time.clock_gettime(~pid << 3 | 2)
