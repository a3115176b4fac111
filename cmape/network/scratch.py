"""Where Numba keeps compiled kernels if none of its own places can be written. `cli/main.py` names it to Numba."""

import atexit
import os
from collections.abc import Callable
from functools import cache
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any

from numba.core.caching import InTreeCacheLocator


@cache
def _folder() -> str:
    """New and private, since Numba runs what it finds there. The processes that this one starts share it."""
    os.environ["NUMBA_CACHE_DIR"] = folder = mkdtemp(prefix="cmape-kernels-")
    atexit.register(rmtree, folder, ignore_errors=True)
    return folder


class Locator(InTreeCacheLocator):
    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[no-untyped-call]
        own = self.get_suitable_cache_subpath(file)  # type: ignore[no-untyped-call]
        self._cache_path = os.path.join(_folder(), own)
