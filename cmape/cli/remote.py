"""What the commands that talk to a daemon share: their options, the connection, and how an answer is printed."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from cmape.cli import wording
from cmape.cli.output import print_json
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.cli.client import Client

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Url = Annotated[str | None, Option(envvar="CMAPE_URL", help="The daemon's address. [default: from its state folder]")]
StateDir = Annotated[
    Path | None, Option(envvar="CMAPE_STATE_DIR", metavar="DIR", help="The daemon's state. [default: under .cmape/]")
]


@contextmanager
def daemon_at(url: str | None, state_dir: Path | None) -> Iterator["Client"]:
    from cmape.cli.client import Client, Declined

    try:
        yield Client(url, state_dir)
    except Declined as error:
        print(f"cmape: {wording.escaped(str(error))}", file=sys.stderr)
        raise typer.Exit(1) from None
    except InputError as error:
        raise InputError(wording.escaped(error.cause), error.place) from None


def show(answer: Any, as_json: bool, words: Callable[[Any], Iterable[str]], *, good: bool = True) -> None:
    if as_json:
        print_json(answer)
    else:
        print("\n".join(map(wording.escaped, words(answer))))
    if not good:
        raise typer.Exit(1)
