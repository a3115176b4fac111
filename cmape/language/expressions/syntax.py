"""From the text of an expression to a syntax tree of limited size, with its quantities read."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

from cmape.errors import InputError, Place
from cmape.language.documents.text import place_of
from cmape.network.units import QUANTITY, Quantity, quantity

MAX_LENGTH = 10_000
MAX_DEPTH = 40

_NOT_ON_A_LINE = re.compile(r"[\s\x00-\x1f]")
_TOKEN = re.compile(rf"""(?P<string>"(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)*)')|{QUANTITY.pattern}""")


@dataclass(frozen=True)
class Parsed:
    text: str
    tree: ast.expr
    # Each quantity was replaced by a zero of the same width; this maps its offset to its value.
    quantities: dict[int, Quantity]
    _line: bytes

    def offset(self, node: ast.expr) -> int:
        return len(self._line[1 : node.col_offset].decode())

    def place(self, node: ast.expr) -> Place | None:
        return place_of(self.text, self.offset(node))

    def place_of_attribute(self, node: ast.Attribute) -> Place | None:
        return place_of(self.text, self._end(node) - len(node.attr))

    def _end(self, node: ast.expr) -> int:
        """A quantity ends where its unit does, not where the zero that stands for it does."""
        end = len(self._line[1 : node.end_col_offset].decode())
        written = QUANTITY.match(self.text, end - 1) if end - 1 in self.quantities else None
        return written.end() if written else end

    def error(self, node: ast.expr, cause: str) -> InputError:
        return InputError(cause, self.place(node))

    def excerpt(self, node: ast.expr) -> str:
        return brief(self.written(node))

    def written(self, node: ast.expr) -> str:
        return " ".join(self.text[self.offset(node) : self._end(node)].split())

    def conjuncts(self) -> list[ast.expr]:
        tree = self.tree
        return tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]


def brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 80 else f"{line[:77]}..."


def parse(text: str) -> Parsed:
    if len(text) > MAX_LENGTH:
        raise InputError(f"an expression is at most {MAX_LENGTH:,} characters; this has {len(text):,}", place_of(text))
    if not text.strip():
        raise InputError("an expression is needed here", place_of(text))
    quantities = {}

    def replace(match: re.Match[str]) -> str:
        if match["string"]:
            return match[0]
        try:
            quantities[match.start()] = quantity(match[0])
        except InputError as error:
            raise InputError(error.cause, place_of(text, match.start())) from None
        return "0".ljust(len(match[0]))

    line = f"({_TOKEN.sub(replace, _NOT_ON_A_LINE.sub(' ', text))})"
    try:
        tree = _tree(line)
    except SyntaxError as error:
        offset = min(max((error.offset or 0) - 2, 0), len(text.rstrip()) - 1)
        cause = f"cannot read `{brief(text)}`: {error.msg.split('. ')[0]}{_hint(text)}"
        raise InputError(cause, place_of(text, offset)) from None
    if tree is None:
        raise InputError(f"an expression is nested at most {MAX_DEPTH} deep", place_of(text))
    return Parsed(text, tree, quantities, line.encode())


@lru_cache(1024)
def _tree(line: str) -> ast.expr | None:
    """None if it is too deep. Trees are shared, and never changed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(line, mode="eval").body
    except (RecursionError, MemoryError):
        return None
    return tree if _depth(tree) <= MAX_DEPTH else None


def _hint(text: str) -> str:
    if re.search(r"%\s*[\w(]", re.sub(r"%\s*(and|or|not|in|is|if|else|for)\b", "", text)):
        return "; % only ever means percent"
    return "; write and, or, not" if re.search(r"&&|\|\||![^=]", text) else ""


def _depth(tree: ast.expr) -> int:
    depth, level = 0, [cast(ast.AST, tree)]
    while level:
        depth += 1
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return depth
