"""Runs the named files, from their text. They can import each other by name; no folder of theirs is searched."""

import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import gtpyhop

from cmape.errors import InputError, Place
from cmape.language.documents.text import Source
from cmape.plan.pyhop import classic


class Problem(NamedTuple):
    state: Any
    tasks: Sequence[Any]


class _Stated(BaseException):
    """Stops a script at its first call of the planner."""


class _Named(MetaPathFinder, Loader):
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = {Path(source.path).stem: source for source in sources}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.sources else None

    def exec_module(self, module: ModuleType) -> None:
        _run(self.sources[module.__name__], vars(module))


def load(sources: Sequence[Source], with_problem: bool) -> Problem | None:
    """Declares the domain. `with_problem`, the last file is run as a script, and gives the problem."""
    sys.modules["pyhop"] = classic
    gtpyhop.set_recursive_planning("iterative_dfs_backtracking")
    # Else it keeps a record of every expansion for good.
    gtpyhop.main._log_if_available = lambda *_, **__: None
    # Last, so that a file named like a library does not take its place.
    sys.meta_path.append(named := _Named(sources))
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")):
        try:
            gtpyhop.set_verbose_level(0)
            for source in sources[: len(sources) - with_problem]:
                _import(named, source)
            return _problem(sources[-1]) if with_problem else None
        finally:
            gtpyhop.set_verbose_level(0)
            gtpyhop.set_recursive_planning("iterative_dfs_backtracking")


def _import(named: _Named, source: Source) -> None:
    """A file whose name is taken still runs, but cannot be imported by the others."""
    name = Path(source.path).stem
    spec = find_spec(name) if name.isidentifier() and name not in sys.modules else None
    spec = getattr(sys.modules.get(name), "__spec__", spec)
    if spec and spec.loader is named and named.sources[name] is source:
        import_module(name)
    else:
        _run(source, {"__name__": name})


def _run(source: Source, variables: dict[str, Any]) -> None:
    variables["__file__"] = source.path
    exec(compile(source.text, source.path, "exec", dont_inherit=True), variables)


def _problem(source: Source) -> Problem:
    def state_it(state: Any, todo_list: Sequence[Any], **_: Any) -> None:
        raise _Stated(Problem(state, todo_list))

    def in_session(session: Any, *args: Any, **options: Any) -> None:
        gtpyhop.set_current_domain(session.domain)
        state_it(*args, **options)

    find_plan, variables = gtpyhop.main.find_plan, {"__name__": "__main__"}
    gtpyhop.find_plan = gtpyhop.main.find_plan = state_it
    gtpyhop.PlannerSession.find_plan = in_session
    sys.argv = [source.path]
    try:
        _run(source, variables)
    except _Stated as stated:
        problem: Problem = stated.args[0]
        return problem
    finally:
        gtpyhop.find_plan = gtpyhop.main.find_plan = find_plan
    if not {"state", "tasks"} <= variables.keys():
        cause = "this file states no problem: set `state` and `tasks`, or call the planner, or give a PROBLEM file"
        raise InputError(cause, Place(source.path, 1, 1))
    return Problem(variables["state"], variables["tasks"])
