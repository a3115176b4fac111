"""The results of an unfinished experiment, each filed under everything that it was made from."""

import hashlib
import io
import pickle
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args

import cmape
from cmape import catalogue


def stamp(path: Path) -> list[tuple[str, int, int]]:
    """Differs once a file, or any file in a folder, has been written, replaced, added or removed."""
    path = path.resolve()
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    found = [(file, file.stat()) for file in files if "__pycache__" not in file.parts and file.is_file()]
    return [(str(file), status.st_size, status.st_ctime_ns) for file, status in found]


class Shelf:
    """Results are pickled. A key covers when cmape's own files were installed, so one from elsewhere is never read."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        self._folder = folder / ".unfinished"
        own = [Path(cmape.__file__).parent, *map(catalogue.shipped_folder, get_args(catalogue.Folder))]
        libraries = [status.st_mtime_ns for status in map(Path.stat, _library_folders())]
        self._origin = hashlib.sha256(repr([*map(stamp, [*own, *inputs]), libraries]).encode())

    def keys(self, function: Callable[..., Any], jobs: Sequence[Sequence[Any]]) -> list[str]:
        stamped, source = cache(stamp), getattr(sys.modules[function.__module__], "__file__", None)

        class Describer(pickle.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                return repr((str(value), stamped(value))) if isinstance(value, Path) else None

        def key(job: Sequence[Any]) -> str:
            describer = Describer(text := io.BytesIO())
            # Equal values must give equal bytes, whether or not they are one object.
            describer.fast = True
            describer.dump((function, source and Path(source), job))
            digest = self._origin.copy()
            digest.update(text.getvalue())
            return digest.hexdigest()

        return [key(job) for job in jobs]

    def found(self, keys: Sequence[str]) -> dict[int, Any]:
        """The results that are there, by the position of their keys."""
        results = {}
        for position, key in enumerate(keys):
            with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
                results[position] = pickle.loads((self._folder / key).read_bytes())
        return results

    def put(self, key: str, result: Any) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        (self._folder / key).write_bytes(pickle.dumps(result))

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _library_folders() -> list[Path]:
    """Installing or upgrading a library changes one of these."""
    return [path for path in map(Path, sys.path) if path.name.endswith("-packages") and path.is_dir()]
