"""Files, and the scalars, mappings and lists in them, each with its place."""

from __future__ import annotations

import gc
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cmape.errors import InputError, Place

MAX_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Source:
    path: str
    text: str

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @cached_property
    def lines(self) -> list[str]:
        """Split where YAML counts a new line."""
        return re.split("\r\n|[\n\r\x85\u2028\u2029]", self.text)

    @classmethod
    def read(cls, path: Path, named_at: Place | None = None) -> Source:
        try:
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}", named_at) from None
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB", named_at)
        try:
            return cls(str(path), data.decode(json.detect_encoding(data)))
        except UnicodeDecodeError as error:
            place = Place(str(path), data.count(b"\n", 0, error.start) + 1, 1)
            raise InputError("this is not UTF-8 text; save the file as UTF-8", place) from None


class Text(str):
    """A scalar. `style` is its quote or block sign, or empty."""

    __slots__ = ("column", "line", "source", "style")
    source: Source
    line: int
    column: int
    style: str

    @property
    def place(self) -> Place:
        return Place(self.source.path, self.line, self.column)

    def part(self, value: str) -> Text:
        """Other text at the same place."""
        return text_at(value, self.source, self.line, self.column, self.style)

    def at(self, offset: int) -> Place:
        """The place of one character, found by counting what is not white space, since YAML folds lines."""
        block = self.style in ("|", ">")
        wanted = len("".join(self[:offset].split())) + (self.style in ("'", '"'))
        first = self.line - 1 + block
        for number, line in enumerate(self.source.lines[first:], first + 1):
            start = self.column - 1 if number == self.line else 0
            for column, character in enumerate(line[start:], start + 1):
                if not character.isspace() and (wanted := wanted - 1) < 0:
                    return Place(self.source.path, number, column)
        return self.place


class Block(dict[str, Any]):
    __slots__ = ("place",)
    place: Place


class Items(list[Any]):
    __slots__ = ("place", "source")
    place: Place
    source: Source

    def part(self, value: str) -> Text:
        """Text at the same place."""
        return text_at(value, self.source, self.place.line, self.place.column, "")


def place_of(node: object, offset: int = 0) -> Place | None:
    """Where a node was written, if it came from a file."""
    if isinstance(node, Text) and offset:
        return node.at(offset)
    return node.place if isinstance(node, Text | Block | Items) else None


def is_null(node: object) -> bool:
    return isinstance(node, Text) and not node.style and node in ("", "~", "null", "Null", "NULL", "None")


def text_at(value: str, source: Source, line: int, column: int, style: str) -> Text:
    text = Text(value)
    text.source, text.line, text.column, text.style = source, line, column, style
    return text


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which would scan a large document or plan again and again as it grows."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
