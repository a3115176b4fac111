"""The decorators of kernels that allocate nothing: their callers pass in all the memory that they use."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

from numba import njit
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Without Numba's runtime there are no reference counts, which would cost an atomic operation per array and call.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_BLAS = "scipy.linalg.cython_blas"

# Before it loads any kernel, Numba imports all of scipy.linalg, only to see whether np.convolve could use BLAS. That is
# a seventh of a small `cmape route`. Kernels that do call BLAS look for it again.
if _BLAS not in sys.modules:
    sys.modules[_BLAS] = cast(Any, None)
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]


@cache
def _stamp(module: str) -> int:
    """A checksum of a module's source, and of every module from which it takes a kernel."""
    names = vars(sys.modules[module])
    others = {each.__module__ for each in names.values() if is_jitted(each)} - {module}
    return crc32(Path(names["__file__"]).read_bytes() + repr([_stamp(other) for other in sorted(others)]).encode())


def kernel(function: _Function, **options: Any) -> _Function:
    """Compiles a function that Python calls. Division by zero gives inf or nan."""
    # Numba's cache notices an edit to a kernel's own file only, and names its files after this.
    function.__qualname__ += f"_{_stamp(function.__module__):08x}"
    return cast(_Function, njit(cache=True, **_OPTIONS, **options)(function))


def inlined(function: _Function) -> _Function:
    """A small `kernel`, whose arguments would take longer to pass than it takes to run."""
    return kernel(function, forceinline=True)


def step(function: _Function) -> _Function:
    """Compiles a function into the kernels that call it. Python cannot call it."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(_Function, njit(forceinline=True, **options)(function))
