"""The decorators of kernels that allocate nothing: their callers pass in all the memory that they use."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

from numba import njit
from numba.core.types import unliteral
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


def _compiled(function: _Function, **options: Any) -> _Function:
    """Numba would compile a function, and all that it calls, once more for each constant that a kernel passes to it."""
    compiled: Any = njit(**_OPTIONS, **options)(function)
    if resolve := getattr(compiled, "get_call_template", None):
        compiled.get_call_template = lambda args, named: resolve([*map(unliteral, args)], named)
    return cast(_Function, compiled)


def kernel(function: _Function, **options: Any) -> _Function:
    """Compiles a function that Python calls. Division by zero gives inf or nan."""
    # Numba's cache notices an edit to a kernel's own file only, and names its files after this.
    function.__qualname__ += f"_{_stamp(function.__module__):08x}"
    return _compiled(function, cache=True, **options)


def inlined(function: _Function) -> _Function:
    """A small `kernel`, whose arguments would take longer to pass than it takes to run."""
    return kernel(function, forceinline=True)


def step(function: _Function) -> _Function:
    """Compiles a function into the kernels that call it. Python cannot call it."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def inner(function: _Function) -> _Function:
    """A `step` that is too large to be copied to each place that calls it."""
    return _compiled(function, no_cpython_wrapper=True)
