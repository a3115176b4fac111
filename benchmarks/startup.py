"""How long the quick commands take, beside an empty Typer program, and which heavy libraries they load."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
HEAVY = ("numba", "torch", "sqlalchemy", "fastapi")
PEER = ["-c", "import typer; app = typer.Typer(rich_markup_mode=None); app.command()(lambda: None); app()", "--help"]
COMMANDS = (["--help"], ["check", "examples/services"], ["check", "domains", "policies", "scenarios"], ["status"])


def seconds(arguments: list[str]) -> float:
    times = []
    for _ in range(7):
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, check=False)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    peer = seconds(PEER)
    print(f"empty Typer program: {peer * 1e3:.0f} ms")
    for command in COMMANDS:
        arguments = ["-m", "cmape", *command]
        traced = subprocess.run(
            [sys.executable, "-X", "importtime", *arguments], cwd=ROOT, capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
        heavy, own = ", ".join(name for name in HEAVY if name in imported) or "none", seconds(arguments)
        print(f"cmape {' '.join(command)}: {own * 1e3:.0f} ms, {own / peer:.1f} times; heavy imports: {heavy}")
