"""The error that every layer raises for input that a person can correct."""

from collections.abc import Iterable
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
        super().__init__(cause, place)
        self.cause = cause
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause


def unknown(what: str, name: str, known: Iterable[str], place: Place | None = None) -> InputError:
    """An error for a name that does not exist, with the nearest one that does."""
    names = {other.lower(): other for other in known}
    cause = f"unknown {what} {name[:80]!r}"
    if nearest := get_close_matches(name[:80].lower(), names, n=1):
        cause += f"; did you mean {str(names[nearest[0]])!r}?"
    elif 0 < len(names) <= 16:
        cause += f"; expected one of {', '.join(sorted(names.values()))}"
    return InputError(cause, place)
