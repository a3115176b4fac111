"""`python -m benchmarks [NAME...]` runs the benchmarks, by default all of them."""

import importlib
import sys

NAMES = ("planner", "idle", "startup", "daemon")

for name in sys.argv[1:] or NAMES:
    if name not in NAMES:
        sys.exit(f"unknown benchmark {name!r}; expected one of {', '.join(NAMES)}")
    print(f"== {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
