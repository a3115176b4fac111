"""YAML as text that remembers its place. No scalar is given a type here, so `NO` and `010` stay as they were typed."""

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

import yaml

from cmape.errors import InputError, Place, unknown

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 64
# Aliases may stand for this many values, and this many more for each one that is written out.
FREE_ALIASED_NODES, ALIASED_PER_NODE = 10_000, 100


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
        return _text(value, self.source, self.line, self.column, self.style)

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
        return _text(value, self.source, self.place.line, self.place.column, "")


def place_of(node: object, offset: int = 0) -> Place | None:
    """Where a node was written, if it came from a file."""
    if isinstance(node, Text) and offset:
        return node.at(offset)
    return node.place if isinstance(node, Text | Block | Items) else None


def is_null(node: object) -> bool:
    return isinstance(node, Text) and not node.style and node in ("", "~", "null", "Null", "NULL", "None")


def _text(value: str, source: Source, line: int, column: int, style: str) -> Text:
    text = Text(value)
    text.source, text.line, text.column, text.style = source, line, column, style
    return text


@dataclass(slots=True)
class _Open:
    """A collection that is being read. `start` is the count of nodes before it."""

    items: Items
    mapping: bool
    flow: bool
    anchor: str | None
    start: int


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


@collector_paused()
def parse(source: Source) -> list[Any]:
    """The documents in a file, as `Block`, `Items` and `Text`."""
    try:
        return _build(source)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = "".join(source.lines[mark.line : mark.line + 1]) if mark else ""
        cause = f"{error.problem} {error.context or ''}".strip()
        cause += _hint(cause, source, line)
        raise InputError(
            f"not valid YAML: {cause}", Place(source.path, mark.line + 1, mark.column + 1) if mark else None
        ) from None
    except yaml.reader.ReaderError as error:
        place = Place(source.path, source.text.encode().count(b"\n", 0, error.position) + 1, 1)
        raise InputError(f"not valid YAML: {error.reason}", place) from None


def _hint(cause: str, source: Source, line: str) -> str:
    if "\t" in line:
        return "; YAML is indented with spaces, not tabs"
    if line.startswith("```"):
        return "; take away this Markdown fence"
    if odd := next((number for number, each in enumerate(source.lines, 1) if "\xa0" in each.partition("#")[0]), None):
        return f"; line {odd} has a no-break space where YAML needs a plain one"
    return "; check the indentation, and quote a value that holds ': '" if "mapping values" in cause else ""


def _build(source: Source) -> list[Any]:
    # Events, not PyYAML's composer, so that depth and aliases are limited before they cost anything.
    stack = [_Open(Items(), False, False, None, 0)]
    anchors: dict[str, tuple[Any, int]] = {}
    nodes = aliased = 0
    for event in yaml.parse(source.text, yaml.CSafeLoader):
        mark: Any = event.start_mark
        line, column = mark.line + 1, mark.column + 1
        node: Any
        if isinstance(event, yaml.ScalarEvent):
            node = _text(event.value, source, line, column, event.style or "")
            size = 1 + len(node) // 16
            nodes += size
            if event.tag and event.tag != "tag:yaml.org,2002:str":
                raise InputError("YAML tags are not used here; for a negation write `not`", node.place)
            if event.anchor:
                anchors[event.anchor] = node, size
        elif isinstance(event, yaml.CollectionStartEvent):
            items = Items()
            items.place, items.source = Place(source.path, line, column), source
            if len(stack) > MAX_DEPTH:
                raise InputError(f"nested more than {MAX_DEPTH} deep", items.place)
            stack.append(
                _Open(items, isinstance(event, yaml.MappingStartEvent), bool(event.flow_style), event.anchor, nodes)
            )
            nodes += 1
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            if done.flow:
                _check_calls_are_whole(done.items)
            node = _block(done.items) if done.mapping else done.items
            if done.anchor:
                anchors[done.anchor] = node, nodes - done.start
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise unknown("anchor", event.anchor or "", anchors, Place(source.path, line, column))
            node, size = anchors[event.anchor]
            nodes, aliased = nodes + size, aliased + size
            if aliased > FREE_ALIASED_NODES + ALIASED_PER_NODE * min(nodes - aliased, 50_000):
                cause = f"aliases expand to {aliased:,} values, which is too many for a file of this size"
                raise InputError(cause, Place(source.path, line, column))
        else:
            continue
        stack[-1].items.append(node)
    return [document for document in stack[0].items if not is_null(document)]


def _block(items: Items) -> Block:
    block = Block()
    block.place = items.place
    merged: list[Any] = []
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, Text):
            raise InputError("a key must be a single value", key.place)
        if key == "<<" and not key.style:
            merged += value if isinstance(value, list) else [value]
        elif key in block:
            first = next(other for other in items[::2] if other == key)
            raise InputError(f"duplicate key {str(key)!r}; it is first given on line {first.line}", key.place)
        else:
            block[key] = value
    for other in merged:
        if not isinstance(other, Block):
            raise InputError("only mappings can be merged with <<", other.place)
        block.update({key: value for key, value in other.items() if key not in block})
    return block


def _check_calls_are_whole(items: Items) -> None:
    opened = None
    for item in items:
        if isinstance(item, Text) and not item.style and ("(" in item or ")" in item):
            balance = item.count("(") - item.count(")")
            if balance < 0 and opened is not None:
                cause = f"YAML split {str(opened)!r} at its commas; quote the call, or write it on a line of its own"
                raise InputError(cause, opened.place)
            if balance > 0:
                opened = opened or item
