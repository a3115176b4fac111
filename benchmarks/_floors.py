"""What no command can do without, as a program: options by Typer, libraries, parsing the input, and the output."""

import atexit
import gc
import importlib
import sys
from pathlib import Path

import typer


def _parse(file: Path) -> None:
    if file.suffix == ".yaml":
        import yaml

        list(yaml.load_all(file.read_bytes(), yaml.CSafeLoader))
    elif file.suffix == ".csv":
        import csv

        list(csv.reader(file.read_text().splitlines()))
    else:
        import sqlite3

        database = sqlite3.connect(file)
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            database.execute(f"SELECT * FROM {table}").fetchall()


def _one() -> int:
    return 1


def floor(output: Path, needs: list[str]) -> None:
    """Each of `needs` is a module, a file to parse, or a URL to get. With Numba, one empty kernel is run."""
    for need in needs:
        if need.startswith("http://"):
            import http.client

            connection = http.client.HTTPConnection(need.removeprefix("http://"))
            connection.request("GET", "/-/healthy")
            connection.getresponse().read()
        elif "/" in need:
            _parse(Path(need))
        elif need == "numba":
            # As in cmape, Numba is kept from importing all of scipy.linalg.
            sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
            importlib.import_module(need).njit(cache=True)(_one)()
        else:
            importlib.import_module(need)
    sys.stdout.buffer.write(output.read_bytes())


if __name__ == "__main__":
    # As in cmape, which would otherwise be quicker than its floor.
    atexit.register(gc.freeze)
    gc.set_threshold(50_000)
    app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(floor)
    app()
