"""`python -m tests.fuzz hddl|expressions|documents SECONDS [SEED]` prints each fault with an input that shows it."""

import sys
import time

from tests.fuzz.mutation import fuzz, megabytes
from tests.fuzz.targets import TARGETS


def main(name, seconds, seed="1"):
    target = TARGETS[name]()
    end = time.monotonic() + float(seconds)
    report = fuzz(target, int(seed), lambda _: time.monotonic() < end)
    for fault, text in report.faults.items():
        print(f"{fault}\n{text!r}")
    print(
        f"{name}: {report.executions:,} inputs in {time.process_time():.0f} CPU-seconds, {report.accepted:,} accepted, "
        f"{len(report.outcomes)} outcomes, {len(report.faults)} faults; "
        f"the slowest took {report.slowest:.2f} s, and the peak was {megabytes():.0f} MB"
    )
    return bool(report.faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
