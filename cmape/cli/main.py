"""The `cmape` command. Each command imports what it needs only when it runs, so that help and status start at once."""

import sys

import typer

from cmape.cli import offline, operating
from cmape.errors import InputError

app = typer.Typer(
    help="An autopilot for networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (*offline.COMMANDS, *operating.COMMANDS):
    app.command()(command)


def main() -> None:
    """Exit status: 0 done, 1 a negative answer, 2 bad input."""
    try:
        app()
    except InputError as error:
        print(error if error.place else f"cmape: {error}", file=sys.stderr)
        sys.exit(2)
