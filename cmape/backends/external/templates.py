"""Text with `${expression}` in it. A value is written so that it stays one value wherever the text goes."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

import orjson

from cmape.errors import InputError
from cmape.language.documents.text import Text, is_null, place_of
from cmape.language.expressions.code import Expression, Scope
from cmape.language.facts import Facts

Variables = Sequence[Any]
# Writes a value, given all of the text before it.
Escape = Callable[[str, str], str]

# `${1}` is left to PromQL, and `$${` stands for `${`.
_PLACEHOLDER = re.compile(r"\$\$\{|\$\{(?!\d+\})([^{}]*)(\}?)")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_PLAIN_WORD = re.compile(r"\w[\w.:/@+-]*", re.ASCII)
_OPEN_STRING = re.compile(r"""(?:[^"'`]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)*?(~\s*)?"(?:[^"\\]|\\.)*""")


def as_text(value: Any) -> str:
    """A JSON value as a word: `true`, `10` for 10.0, and text as it is."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        value = int(value)
    return str(value) if isinstance(value, str) else orjson.dumps(value).decode()


class Template:
    def __init__(self, text: str, scope: Scope) -> None:
        self.literals, self.place, end = [""], place_of(text), 0
        self.expressions: list[Expression] = []
        for match in _PLACEHOLDER.finditer(text):
            self.literals[-1] += text[end : match.start()] + ("${" if match[1] is None else "")
            end = match.end()
            if match[1] is None:
                continue
            if not match[2]:
                raise InputError("this ${ has no }; inside [...] or {...}, put the text in quotes", self.place)
            self.expressions.append(scope.expression(text.part(match[1]) if isinstance(text, Text) else match[1]))
            self.literals.append("")
        self.literals[-1] += text[end:]

    @property
    def whole(self) -> bool:
        """Whether it is one placeholder and nothing else."""
        return self.literals == ["", ""]

    def values(self, facts: Facts, variables: Variables) -> list[Any]:
        """As JSON, in which an object is its name."""
        values = []
        for each in self.expressions:
            value = each.call(facts, *variables)
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"`{each.line}` is not a finite number")
            values.append(each.type.encode(facts, value))
        return values

    def text(self, facts: Facts, variables: Variables, escape: Escape = lambda value, _: value) -> str:
        text = self.literals[0]
        for each, value, after in zip(self.expressions, self.values(facts, variables), self.literals[1:], strict=True):
            if value is None:
                raise InputError(f"`{each.line}` is None")
            text += (as_text(value) if each.type.numeric else escape(as_text(value), text)) + after
        return text


class Json:
    """YAML as JSON. A lone placeholder keeps its value's type, and so do unquoted numbers, true, false and null."""

    def __init__(self, node: Any, template: Callable[[str], Template]) -> None:
        def compiled(node: Any) -> Any:
            if isinstance(node, dict):
                return {str(key): compiled(value) for key, value in node.items()}
            if isinstance(node, list):
                return [compiled(item) for item in node]
            if is_null(node):
                return None
            plain = not getattr(node, "style", "") and (node in ("true", "false") or _NUMBER.fullmatch(node))
            return orjson.loads(str(node)) if plain else template(node)

        self._tree = compiled(node)

    def encode(self, facts: Facts, variables: Variables) -> bytes:
        def filled(each: Template) -> Any:
            return each.values(facts, variables)[0] if each.whole else each.text(facts, variables)

        def fill(node: Any) -> Any:
            if isinstance(node, dict):
                return {key: fill(value) for key, value in node.items()}
            if isinstance(node, list):
                return [fill(item) for item in node]
            return filled(node) if isinstance(node, Template) else node

        return orjson.dumps(fill(self._tree), list)


def _refused(value: str, where: str) -> InputError:
    return InputError(f"{value[:80]!r} cannot be put {where}")


def in_url(value: str, before: str) -> str:
    """Servers take `..` and an empty segment as steps through the path, however they are escaped."""
    if value in ("", ".", "..") and "?" not in before:
        raise _refused(value, "in the path of a URL")
    return quote(value, safe="")


def in_header(value: str, _: str) -> str:
    if not value.isprintable():
        raise _refused(value, "in a header")
    return value


def in_promql(value: str, before: str) -> str:
    if not (string := _OPEN_STRING.fullmatch(before)):
        raise InputError('in PromQL, a placeholder for text goes inside double quotes, as in up{job="${self}"}')
    literal = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value) if string[1] else value
    return orjson.dumps(literal).decode()[1:-1]


def in_argument(value: str, _: str) -> str:
    """For a whole argument, which the program could still take for an option."""
    if value.startswith("-"):
        raise _refused(value, "in a command, where it would be an option, unless `--` comes right before it")
    return as_operand(value, _)


def as_operand(value: str, _: str) -> str:
    if "\0" in value:
        raise _refused(value, "in a command")
    return value


def in_script(value: str, _: str) -> str:
    """For text that the program parses by rules of its own, which no quoting can be trusted to meet."""
    if not _PLAIN_WORD.fullmatch(value) or ".." in value:
        raise _refused(value, "inside a command's argument: only letters and digits, then also _.:/@+-, are safe there")
    return value


def escapes_for(words: Sequence[Template]) -> list[Escape]:
    """How values are written in each word of a command."""
    escapes: list[Escape] = []
    fixed = ["" if word.expressions else word.literals[0] for word in words]
    for position, word in enumerate(words):
        earlier = fixed[:position]
        # ssh joins its arguments for a shell at the other end, and a script is what follows -c or -e.
        remote = any(other.rpartition("/")[2] == "ssh" for other in earlier)
        if remote or (earlier and re.fullmatch("-[a-z]*c|-e|--command|--eval", earlier[-1])):
            escapes.append(in_script)
        elif word.whole:
            # A fixed word after `--` may be another program, with options of its own, as with sudo or kubectl exec.
            escapes.append(as_operand if [*filter(None, earlier)][-1:] == ["--"] else in_argument)
        else:
            option = word.literals[1:] == [""] and re.fullmatch(r"--(?!command=|eval=)[\w-]+=", word.literals[0])
            escapes.append(as_operand if option else in_script)
    return escapes


def path_of(field: str) -> list[str]:
    """The keys of `a.b.0`. A dot within a placeholder separates nothing."""
    keys = re.findall(r"(?:\$\{[^{}]*\}|[^.])+", field)
    return [field.part(key) for key in keys] if isinstance(field, Text) else keys


def dig(json: Any, keys: Sequence[str]) -> Any:
    """The value at a path, which is None if that meets a null. Raises `LookupError` if there is no such path."""
    for key in keys:
        if isinstance(json, list) and key.isdecimal():
            json = json[int(key)]
        elif isinstance(json, dict):
            json = json[key]
        elif json is not None:
            raise LookupError(key)
    return json
