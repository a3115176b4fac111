"""The `cmape` command. Each command imports what it needs only when it runs, so that help and status start at once."""

import io
import os
import sys

import typer

from cmape.cli import admission, distill, lab, learning, offline, operating, reproduce, routing, slices
from cmape.cli.output import print_error
from cmape.errors import InputError

app = typer.Typer(
    help="An autopilot for networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (offline, routing, lab, operating, slices, learning, distill, admission, reproduce):
    for command in module.COMMANDS:
        if isinstance(command, typer.Typer):
            app.add_typer(command)
        else:
            app.command()(command)


def main() -> None:
    """Exit status: 0 done, 1 a negative answer, 2 bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app()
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
