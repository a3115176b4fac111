"""Scopes, and the Python functions that are built in them."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import CodeType
from typing import Any, Literal

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.documents.text import Text, place_of
from cmape.language.expressions.calls import translate_call
from cmape.language.expressions.runtime import MAX_ITEMS_VISITED, NAMESPACE, EvaluationError
from cmape.language.expressions.syntax import Parsed, brief, parse
from cmape.language.expressions.terms import Term, Translator
from cmape.language.facts import Facts
from cmape.language.reads import Needs, Read
from cmape.language.schema import Field, Schema, check_name
from cmape.language.types import BOOL, FLOAT, STR, Type
from cmape.language.values import TRUTH
from cmape.language.vocabulary import Function

MAX_SIZE = 20_000
MAX_FORMULA_DEPTH = 8
_PARTS_PER_ITEM = 16
_YIELD = re.compile("^( *)yield ")


@dataclass(frozen=True)
class Expression:
    """`call(facts, *variables)`, with one more argument, from `before`, in a scope that keeps `old` values."""

    text: str
    type: Type
    call: Callable[..., Any]
    needs: Needs
    olds: Sequence[Expression] = ()

    @property
    def line(self) -> str:
        """Its text on one line."""
        return " ".join(self.text.split())

    def before(self, facts: Facts, *variables: Any) -> tuple[Any, ...]:
        """The values for each `old(...)`, read now."""
        return tuple([old.attempt(facts, *variables) for old in self.olds])

    def encode_olds(self, facts: Facts, values: Sequence[Any]) -> list[Any]:
        """The values from `before` as JSON: each in a list of its own, which is empty if there was none."""
        pairs = zip(self.olds, values, strict=True)
        return [[] if isinstance(value, Exception) else [codec.encode(facts, old.type, value)] for old, value in pairs]

    def decode_olds(self, facts: Facts, json: Sequence[Any]) -> tuple[Any, ...]:
        missing = ValueError("an old(...) in it had no value")
        pairs = zip(self.olds, json, strict=False)
        return tuple([codec.decode(facts, old.type, saved[0]) if saved else missing for old, saved in pairs])

    def attempt(self, facts: Facts, *variables: Any) -> Any:
        """The value, or the error in its place."""
        try:
            return self.call(facts, *variables)
        except EvaluationError as error:
            return error


@dataclass(frozen=True)
class Scope:
    """What expressions may name.

    `old(x)` is an error ("never"), is x itself ("same"), or is read ahead of time ("kept"). Objects that are named
    must be in `known`, if that is given, and with `bare_names` they need no `Type["..."]`.
    """

    schema: Schema
    variables: Mapping[str, Type] = field(default_factory=dict)
    old: Literal["never", "same", "kept"] = "never"
    known: Facts | None = None
    bare_names: bool = False
    extra: Sequence[Function] = ()
    formulas: tuple[Field, ...] = ()

    @property
    def functions(self) -> Mapping[str, Function]:
        return {**self.schema.functions, **{function.name: function for function in self.extra}}

    def with_variables(self, variables: Mapping[str, Type]) -> Scope:
        for name in variables:
            check_name(name, "a variable")
            if name in self.variables:
                raise InputError(f"there is already a variable {str(name)!r} here; choose another name", place_of(name))
        return replace(self, variables={**self.variables, **variables})

    def with_params(self, params: Mapping[str, str]) -> Scope:
        return self.with_variables({name: self.schema.type(text) for name, text in params.items()})

    def expression(self, text: str, wanted: Type | None = None) -> Expression:
        parsed = parse_value(text, wanted, self)
        return self.compile(parsed, parsed.tree, wanted)

    def condition(self, text: str) -> Expression:
        return self.expression(text, BOOL)

    def number(self, text: str) -> Expression:
        return self.expression(text, FLOAT)

    def compile(self, parsed: Parsed, node: ast.expr, wanted: Type | None = None) -> Expression:
        code = Code(self)
        at = code.translator(parsed)
        term = at.typed(node, wanted) if wanted else at.term(node)
        code.line(f"return {term.code}", parsed.text)
        return Expression(parsed.text, term.type, code.function(), code.needs, code.olds)

    def formula(self, of: Field) -> Expression:
        """A derived attribute's expression over `self`, compiled once."""
        text = of.declared.formula or ""
        if of in self.formulas:
            chain = " -> ".join(map(repr, [*self.formulas[self.formulas.index(of) :], of]))
            raise InputError(f"endless recursion in derived attributes: {chain}", place_of(text))
        if of.compiled is None:
            if len(self.formulas) > MAX_FORMULA_DEPTH:
                raise InputError(f"derived attributes are nested more than {MAX_FORMULA_DEPTH} deep", place_of(text))
            scope = Scope(self.schema, {"self": Type("object", of.owner)}, formulas=(*self.formulas, of))
            try:
                of.compiled = scope.expression(text, of.type)
            except RecursionError:
                raise _too_deep(text) from None
        compiled: Expression = of.compiled
        return compiled

    def needs_of(self, function: Function) -> Needs:
        """What an app says that its function reads."""
        needs, known = Needs(), self.schema.declared_reads
        for text in function.reads:
            owner = text.partition(".")[0]
            of_type = owner in self.schema.types
            key = text, () if of_type else tuple(function.params.items())
            if key not in known:
                code = Code(Scope(self.schema).with_params(dict(key[1])))
                code.term(f"[each{text[len(owner) :]} for each in {owner}]" if of_type and "." in text else text)
                known[key] = code.needs
            needs.add(known[key])
        return needs


@lru_cache(1024)
def _bytecode(source: str) -> CodeType:
    """`check`, a reload and a replay each compile the same domains again."""
    return compile(source, "<string>", "exec", dont_inherit=True)


def _too_deep(text: str) -> InputError:
    return InputError(f"`{brief(text)}` is nested too deep; write it more simply", place_of(text))


def parse_value(text: str, wanted: Type | None, scope: Scope) -> Parsed:
    """Reads YAML's `off` where truth is wanted.

    YAML takes the quotes off `state: "down"`, so quoted words that name nothing are text where text is wanted,
    and an object's name where one is wanted.
    """
    if wanted and wanted.present == BOOL and text.lower() in TRUTH and text not in scope.variables:
        word = str(TRUTH[text.lower()])
        return parse(text.part(word) if isinstance(text, Text) else word)
    if wanted and isinstance(text, Text) and text.style in ("'", '"'):
        first = text.replace("(", ".").replace("[", ".").replace(" ", ".").partition(".")[0]
        names = (*scope.variables, *scope.schema.types, *scope.functions, "str", "old", "min", "max", "sorted")
        literal = wanted.present == STR or (wanted.present.kind == "object" and set(text).isdisjoint(".(["))
        if literal and not (first in names or text[:1] in ("'", '"', "(")):
            return parse(text.part(repr(str(text))))
    return parse(text)


class Code:
    """The body of one function of the facts and a scope's variables. Each line remembers the text that it came from."""

    call = staticmethod(translate_call)

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.needs = Needs()
        self.olds: list[Expression] = []
        self.loops = False
        self._params = [f"v_{name}" for name in scope.variables] + ["o"] * (scope.old == "kept")
        self._lines: list[tuple[str, str]] = []
        self._constants: dict[str, Any] = {}

    def translator(self, parsed: Parsed) -> Translator:
        return Translator(self, parsed, {})

    def term(self, text: str, wanted: Type | None = None) -> Term:
        parsed = parse_value(text, wanted, self.scope)
        at = self.translator(parsed)
        return at.typed(parsed.tree, wanted) if wanted else at.term(parsed.tree)

    def constant(self, value: Any) -> str:
        name = f"k{len(self._constants)}"
        self._constants[name] = value
        return name

    def read(self, read: Read) -> None:
        self.needs.reads[read] = None

    def inherit(self, needs: Needs, origins: Mapping[str, Read | None]) -> None:
        """Takes on the needs of a formula or function, given how each of its variables was reached."""
        self.needs.now |= needs.now
        self.needs.size += needs.size
        self.loops = True
        for variable, path in needs.reads:
            origin = origins.get(variable or "")
            self.read(Read(origin.variable, origin.path + path) if origin else Read(None, path[-1:]))

    def line(self, source: str, text: str = "", depth: int = 0) -> None:
        if self.needs.size > MAX_SIZE:
            cause = f"`{brief(text)}` has over {MAX_SIZE:,} parts, counting those of the derived attributes in it"
            raise InputError(cause, place_of(text))
        self._lines.append(("    " * (depth + 2) + source, text))

    def refuel(self) -> str:
        """Source that lets the expression visit its share of items: the longer it is, the fewer."""
        return f"F.fuel = {MAX_ITEMS_VISITED // max(1, self.needs.size // _PARTS_PER_ITEM)}"

    def function(self, *, packed: bool = False, first: bool = False) -> Callable[..., Any]:
        """With `packed` the variables come as one tuple. With `first` a generator returns what it would yield first."""
        params = "".join(f"{param}, " for param in self._params)
        head = ["def compiled(F, env):", f"    ({params}) = env"] if packed else [f"def compiled(F, {params}):"]
        lines = [_YIELD.sub(r"\1return ", source) if first else source for source, _ in self._lines]
        if any("d[" in source for source, _ in self._lines):
            head.append("    d = F.data")
        # A formula spends the fuel of the expression that uses it.
        if self.loops and not self.scope.formulas:
            head.append(f"    {self.refuel()}")
        head.append("    try:")
        texts = self.constant([""] * (len(head) + 1) + [text for _, text in self._lines])
        tail = ["    except _FAULTS as error:", f"        raise _fault(error, {texts}[error.__traceback__.tb_lineno])"]
        namespace = NAMESPACE | self._constants
        try:
            exec(_bytecode("\n".join([*head, *lines, *tail])), namespace)
        except (SyntaxError, RecursionError, MemoryError):
            raise _too_deep(max(self._lines, key=lambda line: len(line[0]))[1]) from None
        compiled: Callable[..., Any] = namespace["compiled"]
        return compiled
