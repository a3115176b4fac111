"""`python -m benchmarks [NAME...]` runs the benchmarks, by default all of them, each in a process of its own."""

import importlib
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

NAMES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"]
_ALONE, _SKIPPED = "--alone", 77


def _alone(name: str) -> None:
    """A benchmark that lacks a program or data skips as a test does."""
    try:
        importlib.import_module(f"benchmarks.{name}").main()
    except pytest.skip.Exception as skipped:
        print(skipped.msg, file=sys.stderr)
        sys.exit(_SKIPPED)


def _run(name: str) -> tuple[str, str]:
    """How it ended, and how long it took or why."""
    print(f"== {name}", flush=True)
    began = time.monotonic()
    ended = subprocess.run([sys.executable, "-m", "benchmarks", _ALONE, name], stderr=subprocess.PIPE, text=True)
    print(ended.stderr, end="", file=sys.stderr, flush=True)
    if not ended.returncode:
        return "ran", f"{time.monotonic() - began:.0f} s"
    why = (ended.stderr.strip().splitlines() or [f"exit status {ended.returncode}"])[-1]
    return "skipped" if ended.returncode == _SKIPPED else "failed", why


def main(names: list[str]) -> int:
    """The exit status: 1 if any failed."""
    if unknown := [name for name in names if name not in NAMES]:
        sys.exit(f"unknown benchmark {unknown[0]!r}; expected one of {', '.join(NAMES)}")
    results = {name: _run(name) for name in names or NAMES}
    print("== summary")
    for name, (result, why) in results.items():
        print(f"  {name:16} {result:8} {why[:160]}")
    return int(any(result == "failed" for result, _ in results.values()))


if __name__ == "__main__":
    if sys.argv[1:2] == [_ALONE]:
        _alone(sys.argv[2])
    else:
        sys.exit(main(sys.argv[1:]))
