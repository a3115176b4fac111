"""The decorators of kernels that allocate nothing: their callers pass in all the memory that they use.

Numba's cache notices an edit to a kernel's own file only. After editing one that other files call, delete the `*.nbi`
files in `__pycache__`.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

from numba import njit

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


def kernel(function: _Function) -> _Function:
    """Compiles a function that Python calls. Division by zero gives inf or nan."""
    return cast(_Function, njit(cache=True, **_OPTIONS)(function))


def step(function: _Function) -> _Function:
    """Compiles a function into the kernels that call it. Python cannot call it."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(_Function, njit(forceinline=True, **options)(function))
