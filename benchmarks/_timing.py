"""CPU time, which a busy machine disturbs less than the wall clock."""

import time
from collections.abc import Callable


def cpu_seconds(run: Callable[[], object], rounds: int = 1) -> float:
    """The least in some rounds."""
    spent = []
    for _ in range(rounds):
        began = time.process_time()
        run()
        spent.append(time.process_time() - began)
    return min(spent)
