"""The parenthesised lists of an HDDL file. Places are worked out only when they are asked for."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from cmape.errors import InputError, Place, unknown
from cmape.language.documents.text import Source

MAX_DEPTH = 40
_COMMENT = re.compile(r";[^\r\n]*")
_TOKEN = re.compile(r"[()]|[^\s()]+")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")


class _File:
    def __init__(self, source: Source) -> None:
        self.path = source.path
        self.text = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)

    @cached_property
    def _tokens(self) -> list[int]:
        return [token.start() for token in _TOKEN.finditer(self.text)]

    @cached_property
    def _lines(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.text))]

    def at(self, offset: int) -> Place:
        line = bisect_right(self._lines, offset)
        return Place(self.path, line, offset - self._lines[line - 1] + 1)

    def place(self, token: int) -> Place:
        return self.at(self._tokens[token])


class Form(list[Any]):
    """Words as they were spelt, and inner forms. `start` and `end` count the tokens before its parentheses."""

    __slots__ = ("end", "file", "start")
    file: _File
    start: int
    end: int

    @property
    def head(self) -> str:
        """Its first word in lower case, if it starts with a word."""
        return self[0].lower() if self and type(self[0]) is str else ""

    def place(self, item: int | None = None) -> Place:
        """Where it starts, or where one of its items does."""
        if item is None:
            return self.file.place(self.start)
        sizes = (1 if type(each) is str else each.end - each.start + 1 for each in self[:item])
        return self.file.place(self.start + 1 + sum(sizes))

    def error(self, cause: str, item: int | None = None) -> InputError:
        return InputError(cause, self.place(item))

    def unsupported(self, what: str, item: int | None = 0) -> InputError:
        return self.error(f"unsupported HDDL: {what}", item)

    def word(self, item: int, what: str) -> str:
        if item >= len(self) or type(self[item]) is not str:
            raise self.error(f"{what} is needed here", item)
        word: str = self[item]
        return word

    def form(self, item: int, what: str) -> Form:
        if item >= len(self) or type(self[item]) is str:
            raise self.error(f"{what} in parentheses is needed here", item)
        form: Form = self[item]
        return form

    def forms(self, start: int, what: str) -> Iterator[Form]:
        return (self.form(item, what) for item in range(start, len(self)))

    def conjuncts(self, what: str) -> list[Form]:
        """The parts of `(and ...)`, or itself, or nothing for `()`."""
        return list(self.forms(1, what)) if self.head == "and" else [self] if self else []

    def keys(self, start: int, known: Collection[str]) -> dict[str, Form]:
        """The pairs `:key (value)` from an item on."""
        found: dict[str, Form] = {}
        for item in range(start, len(self), 2):
            key = self.word(item, "a keyword such as :parameters").lower()
            if key not in known:
                raise unknown("or unsupported keyword", key, known, self.place(item))
            if key in found:
                raise self.error(f"{key} is given twice", item)
            found[key] = self.form(item + 1, f"the value of {key}")
        return found


def read(source: Source) -> Form:
    """The one `(define ...)` of a file."""
    file = _File(source)
    if control := _CONTROL.search(file.text):
        raise InputError(f"the control character {control[0]!r} cannot be in HDDL", file.at(control.start()))
    top = form = Form()
    top.file, top.start = file, -1
    around: list[Form] = []
    for position, token in enumerate(file.text.replace("(", " ( ").replace(")", " ) ").split()):
        if token == "(":
            around.append(form)
            form.append(form := Form())
            form.file, form.start = file, position
            if len(around) > MAX_DEPTH:
                raise form.error(f"nested more than {MAX_DEPTH} deep")
        elif token != ")":
            form.append(token)
        elif around:
            form.end, form = position, around.pop()
        else:
            raise InputError("this ) closes nothing", file.place(position))
    if around:
        raise form.error("this ( is never closed")
    if not top:
        raise InputError("this file holds no (define ...)", Place(source.path, 1, 1))
    if type(top[0]) is str or top[0].head != "define":
        raise top.error("an HDDL file starts with (define (domain NAME) or (define (problem NAME)", 0)
    if len(top) > 1:
        raise top.error("this comes after the end of (define ...); is there a ) too many before it?", 1)
    return top.form(0, "(define ...)")


def kind_of(define: Form) -> str:
    """`domain` or `problem`."""
    title = define.form(1, "(domain NAME) or (problem NAME)")
    if title.head not in ("domain", "problem"):
        raise title.error("(domain NAME) or (problem NAME) is needed here")
    title.word(1, "a name")
    return title.head
