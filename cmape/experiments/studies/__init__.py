"""What `cmape reproduce` runs: each module or package here has a docstring and `run(trial) -> Findings`."""

import ast
import importlib
import pkgutil
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from cmape.errors import unknown


def names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def _module_of(name: str) -> str:
    if name not in names():
        raise unknown("study", name, names())
    return f"{__name__}.{name.replace('-', '_')}"


def find(name: str) -> ModuleType:
    return importlib.import_module(_module_of(name))


def summary(name: str) -> str:
    """The first line of its docstring, which is read without importing it and all that it needs."""
    spec = find_spec(_module_of(name))
    assert spec is not None
    return (ast.get_docstring(ast.parse(Path(str(spec.origin)).read_bytes())) or "").partition("\n")[0]
