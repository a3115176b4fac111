"""`python -m tests.chaos --seeds 10000` runs many storms on all cores. One seed alone is run with its log."""

import argparse
import logging
import sys
import traceback
from collections import Counter
from multiprocessing import get_context

from tests.chaos import storm


def attempt(seed):
    try:
        return storm.run(seed), None
    except Exception:
        return Counter(), traceback.format_exc(limit=-3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=None)
    options = parser.parse_args()
    logging.basicConfig(level=logging.CRITICAL, format="%(at)9.3f %(message)s")
    logging.getLogger("cmape").setLevel(logging.INFO if options.seeds == 1 else logging.CRITICAL)
    seen, failed = Counter(), 0
    with get_context("fork").Pool(options.jobs) as pool:
        seeds = range(options.first, options.first + options.seeds)
        for done, (counts, failure) in enumerate(pool.imap(attempt, seeds, chunksize=4), 1):
            seen += counts
            failed += failure is not None
            if failure or done % 500 == 0:
                print(failure or f"{done} seeds, {failed} failed", flush=True)
    print(f"{options.seeds} seeds of {storm.EVENTS} events, {failed} failed: {dict(sorted(seen.items()))}")
    sys.exit(failed > 0)
