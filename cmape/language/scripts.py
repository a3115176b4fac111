"""What a domain in Python is given of the facts. Nothing here runs Python: its files are only read and parsed."""

import ast
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cmape.errors import InputError, Place
from cmape.language import codec
from cmape.language.documents.text import Source, place_of
from cmape.language.expressions.code import Expression, Scope
from cmape.language.expressions.syntax import brief, parse
from cmape.language.facts import Facts
from cmape.language.reads import Needs
from cmape.language.runbook import Variables
from cmape.language.types import Type


@dataclass(frozen=True)
class Script:
    """`attributes` has, for each type, an expression over one of its objects for each attribute that the files name."""

    sources: Sequence[Source]
    calls: Sequence[tuple[str, Sequence[Expression]]]
    attributes: dict[str, dict[str, Expression]]
    needs: Needs

    def tasks(self, facts: Facts, variables: Variables) -> list[tuple[Any, ...]]:
        return [
            (name, *(codec.encode(facts, arg.type, arg.call(facts, *variables)) for arg in args))
            for name, args in self.calls
        ]

    def state(self, facts: Facts) -> dict[str, Any]:
        """The variables of a Pyhop state: `Type` lists names, and `attribute` has a value for each name."""
        state: dict[str, Any] = {"now": facts.now} if self.needs.now else {}
        for type, attributes in self.attributes.items():
            table = facts[type]
            state[type] = names = [str(table.names[id]) for id in table.members]
            for attribute, read in attributes.items():
                values = state.setdefault(attribute, {})
                if twice := next((name for name in names if name in values), None):
                    raise InputError(
                        f"state.{attribute}[{twice!r}] could be of a {type} or of another type; rename one"
                    )
                values.update(zip(names, (_value(facts, read, id) for id in table.members), strict=True))
        return state


def _value(facts: Facts, read: Expression, id: int) -> Any:
    value = read.attempt(facts, id)
    return None if isinstance(value, InputError) else codec.encode(facts, read.type, value)


def read_python(path: Path, named_at: Place | None = None) -> Source:
    source = Source.read(path, named_at)
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source.text)
    except SyntaxError as error:
        place = Place(source.path, error.lineno or 1, error.offset or 1)
        raise InputError(f"not valid Python 3: {error.msg}", place) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"not valid Python 3: {error}", Place(source.path, 1, 1)) from None
    return source


def words_in(*texts: str) -> set[str]:
    return {word for text in texts for word in re.findall(r"\w+", text)}


def compile_script(scope: Scope, sources: Sequence[Source], calls: Sequence[Any]) -> Script:
    """GTPyhop copies the state for each action, so the state has only the types and attributes that the files name."""
    words, schema = words_in(*(source.text for source in sources)), scope.schema
    attributes, needs = {}, Needs(now="now" in words)
    for type, fields in schema.types.items():
        own = Scope(schema, {"self": Type("object", type)})
        named = {name: own.expression(f"self.{name}") for name in fields if name in words and name[0] != "_"}
        if named or type in words:
            attributes[type] = named
            for read in [*named.values(), own.expression(type)]:
                needs.add(read.needs)
    compiled = [_call(scope, call) for call in calls]
    for argument in (argument for _, arguments in compiled for argument in arguments):
        needs.add(argument.needs)
    return Script(sources, compiled, attributes, needs)


def _call(scope: Scope, text: Any) -> tuple[str, list[Expression]]:
    if not isinstance(text, str):
        raise InputError("a domain in Python takes plain calls, with no `for` or `wait`", text.place)
    parsed = parse(text)
    match parsed.tree:
        case ast.Name(name):
            return name, []
        case ast.Call(ast.Name(name), args, []):
            return name, [scope.compile(parsed, arg) for arg in args]
    raise InputError(f"`{brief(text)}` is not a call with plain arguments, such as heal(service)", place_of(text))
