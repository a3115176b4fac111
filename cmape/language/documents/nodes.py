"""YAML as text with its place. No scalar is given a type here, so `NO` and `010` stay as they were typed."""

from dataclasses import dataclass
from typing import Any

import yaml

from cmape.errors import InputError, Place, unknown
from cmape.language.documents.text import Block, Items, Source, Text, collector_paused, is_null, text_at

MAX_DEPTH = 64
# Aliases may stand for this many values, and this many more for each one that is written out.
FREE_ALIASED_NODES, ALIASED_PER_NODE = 10_000, 100


@dataclass(slots=True)
class _Open:
    """A collection that is being read. `start` is the count of nodes before it."""

    items: Items
    mapping: bool
    flow: bool
    anchor: str | None
    start: int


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
            node = text_at(event.value, source, line, column, event.style or "")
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
