"""What the commands that talk to a daemon share: the connection, pages, and how an answer is printed."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from cmape.cli.output import escaped, print_json
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.cli.client import Client


_PAGE = 1000


@contextmanager
def daemon_at(url: str | None, state_dir: Path | None) -> Iterator["Client"]:
    from cmape.cli.client import Client, Declined

    try:
        yield Client(url, state_dir)
    except Declined as error:
        print(f"cmape: {escaped(str(error))}", file=sys.stderr)
        raise typer.Exit(1) from None
    except InputError as error:
        raise InputError(escaped(error.cause), error.place) from None


def all_items(daemon: "Client", *path: str, first: Any = None, **query: Any) -> list[Any]:
    """From every page of a list, whose `first` may be at hand already."""
    page = first or daemon.call("GET", *path, limit=_PAGE, **query)
    items: list[Any] = page["items"]
    while page["next"]:
        page = daemon.call("GET", *path, cursor=page["next"], limit=_PAGE, **query)
        items += page["items"]
    return items


def show(answer: Any, as_json: bool, words: Callable[[Any], Iterable[str]], *, good: bool = True) -> None:
    if as_json:
        print_json(answer)
    else:
        print("\n".join(map(escaped, words(answer))))
    if not good:
        raise typer.Exit(1)
