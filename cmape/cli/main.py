"""The `cmape` command. Each command imports what it needs only when it runs, so that help and status start at once."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from cmape.cli.output import print_error
from cmape.errors import InputError

# By module, the commands that it holds. A command loads no other module.
MODULES = {
    "offline": "init check schema describe simulate",
    "planning": "plan",
    "routing": "route what-if",
    "lab": "lab",
    "operating": "run status history reload pause resume drain backup restore",
    "steering": "approve reject undo fail heal",
    "explaining": "explain replay",
    "web": "web",
    "slices": "slice",
    "bill": "bill",
    "learning": "train evaluate models",
    "distill": "distill",
    "reproduce": "reproduce",
}
# Between collections. At Python's 700, scanning what imports and files have just built is a tenth of most commands.
_NEW_OBJECTS = 50_000
# Numba takes the first that it can write to, and without the last it would fail where nothing else is writable.
_KERNEL_PLACES = "UserProvidedCacheLocator,InTreeCacheLocator,UserWideCacheLocator,cmape.network.scratch.Locator"


def _print_version(asked: bool) -> None:
    if asked:
        print("cmape", import_module("importlib.metadata").version("cmape"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def application(command: str = "") -> typer.Typer:
    app = typer.Typer(
        help="An autopilot for networks.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        # Without one, a lone command would be the whole program.
        callback=_options,
    )
    for name in [module for module, commands in MODULES.items() if command in commands.split()] or MODULES:
        for each in import_module(f"cmape.cli.{name}").COMMANDS:
            if isinstance(each, typer.Typer):
                app.add_typer(each)
            else:
                app.command()(each)
    return app


def main() -> None:
    """Exit status: 0 done, 1 a negative answer, 2 bad input."""
    # The collector would scan every module at exit, only for the process to end.
    atexit.register(gc.freeze)
    gc.set_threshold(_NEW_OBJECTS)
    os.environ.setdefault("NUMBA_CACHE_LOCATOR_CLASSES", _KERNEL_PLACES)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            if sys.argv[1:2] == ["plan"]:
                import_module("cmape.cli.planning").run_if_plain(sys.argv[2:])
            application("".join(sys.argv[1:2]))()
        finally:
            sys.stdout.flush()
    except InputError as error:
        print_error(error)
        sys.exit(2)
    except OSError as error:
        # What could not be written must not be tried again when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        print_error(InputError(str(error)))
        sys.exit(2)
