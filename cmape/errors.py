"""The error that every layer raises for input that a person can correct."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple


class Place(NamedTuple):
    """A position in a file. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class InputError(Exception):
    """Bad input. Its text is the whole message for the user: the place, the cause and the way out."""

    def __init__(self, cause: str, place: Place | None = None) -> None:
        if len(cause) > 1000:
            cause = re.sub(r"(?<!\S)(\S{80})\S{100,}(\S{40})", r"\1...\2", cause)
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


@contextmanager
def placed(place: Place | None) -> Iterator[None]:
    """Gives this place to an `InputError` that has none."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.place or place) from None


def unknown(what: str, name: str, known: Iterable[str], place: Place | None = None) -> InputError:
    """An error for a name that does not exist, with the nearest one that does."""
    name, names = str(name[:80]), sorted(set(map(str, known)))
    cause = f"unknown {what} {name!r}"
    if turned := [other for other in names if sorted(other.split("-")) == sorted(name.split("-")) and other != name]:
        cause += f"; did you mean {turned[0]!r}?"
    elif close := get_close_matches(name.lower(), {other.lower() for other in names}, n=1):
        spellings = [other for other in names if other.lower() == close[0]]
        cause += f"; did you mean {get_close_matches(name, spellings, n=1, cutoff=0)[0]!r}?"
    elif 0 < len(names) <= 16:
        cause += f"; expected one of {', '.join(names)}"
    return InputError(cause, place)


def missing_extra(what: str, library: str, extra: str) -> InputError:
    """An error for a library that comes with an extra. cmape is installed from its source, so pip is given a path."""
    return InputError(f"{what} needs {library}; in cmape's source folder, run: pip install -e '.[{extra}]'")
