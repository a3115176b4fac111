"""Why a condition of a Domain is false: the part that fails, and the values in it. Compiled only when asked for."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.bindings import compile_binder, split_conditions
from cmape.language.documents.runbooks import ActionSpec, MethodSpec
from cmape.language.documents.text import place_of
from cmape.language.expressions.code import Expression, Scope, parse_value
from cmape.language.expressions.syntax import Parsed, parse
from cmape.language.facts import Facts
from cmape.language.runbook import Unmet, Variables
from cmape.language.types import BOOL, Type

# How many bindings are looked at for the one that comes closest.
_MOST_BINDINGS = 10_000


def of_condition(scope: Scope, text: str | None, facts: Facts, args: Variables) -> Unmet | None:
    return _closest(scope, [text] if text else [], facts, iter([args]))


def of_action(scope: Scope, spec: ActionSpec, facts: Facts, args: Variables) -> Unmet | None:
    if unmet := of_condition(scope, spec.when, facts, args):
        return unmet
    for new in spec.create.values():
        if facts[new.type].find(name := scope.expression(new.name).call(facts, *args)):
            return Unmet(f"no {new.type} has the name {new.name}", place_of(new.name), {str(new.name): name})
    for target in spec.set:
        parsed = parse(target)
        with suppress(InputError):
            assert isinstance(parsed.tree, ast.Attribute)
            owner = scope.compile(parsed, parsed.tree.value)
            if not facts[owner.type.present.name].exists.data[owner.call(facts, *args)]:
                return Unmet(f"{parsed.excerpt(parsed.tree.value)} still exists", place_of(target), {})
    return None


def of_method(scope: Scope, spec: MethodSpec, facts: Facts, args: Variables) -> Unmet | None:
    early, late = split_conditions(spec.choose, spec.where, spec.when)
    if unmet := _closest(scope, early, facts, iter([args])):
        return unmet
    inner, sources = scope, {}
    for name, text in spec.choose.items():
        sources[name] = text
        binder = compile_binder(scope, sources)
        if next(iter(binder.call(facts, *args)), None) is None:
            outer = next(iter(compile_binder(scope, dict(list(sources.items())[:-1])).call(facts, *args)))
            parsed = parse(text)
            values, types = _values(inner, parsed, parsed.tree, facts, outer)
            source = parsed.excerpt(parsed.tree)
            return Unmet(f"{name} in {source}", place_of(text), values | {source: []}, types)
        inner = binder.scope
    return _closest(inner, late, facts, iter(binder.call(facts, *args))) if sources else None


def _closest(scope: Scope, texts: list[str], facts: Facts, bindings: Iterator[Variables]) -> Unmet | None:
    """The first false part for the binding that passes the most parts, or None if one passes them all."""
    parts = [
        (parsed, node, scope.compile(parsed, node, BOOL))
        for parsed in (parse_value(text, BOOL, scope) for text in texts)
        for node in parsed.conjuncts()
    ]
    most, nearest = -1, None
    for env in islice(bindings, _MOST_BINDINGS):
        passed = next((i for i, (_, _, test) in enumerate(parts) if not _holds(test, facts, env)), None)
        if passed is None:
            return None
        if passed > most:
            most, nearest = passed, env
    if nearest is None:
        return None
    parsed, node, _ = parts[most]
    return Unmet(parsed.excerpt(node), parsed.place(node), *_values(scope, parsed, node, facts, nearest))


def _holds(test: Expression, facts: Facts, env: Variables) -> bool:
    value = test.attempt(facts, *env)
    return bool(value) and not isinstance(value, Exception)


def _values(
    scope: Scope, parsed: Parsed, node: ast.expr, facts: Facts, env: Variables
) -> tuple[dict[str, Any], dict[str, Type]]:
    """Its `operands` as JSON, and their types."""
    parts, values = operands(scope, parsed, node), dict[str, Any]()
    for text, expression in parts.items():
        with suppress(InputError):
            values[text] = codec.encode(facts, expression.type, expression.call(facts, *env))
    return values, {text: part.type for text, part in parts.items()}


def operands(scope: Scope, parsed: Parsed, node: ast.expr) -> dict[str, Expression]:
    """The variables in an expression, and its outermost attributes and calls, by their text."""
    parts = {}
    for part in _operands(node, scope.variables):
        # A part inside a comprehension may have no meaning by itself.
        with suppress(InputError):
            parts[parsed.excerpt(part)] = scope.compile(parsed, part)
    return parts


def _operands(node: ast.AST, variables: Mapping[str, object], inside: bool = False) -> Iterator[ast.expr]:
    if isinstance(node, ast.Name) and node.id in variables:
        yield node
    whole = isinstance(node, ast.Attribute | ast.Subscript | ast.Call)
    for child in ast.iter_child_nodes(node):
        yield from _operands(child, variables, whole and not isinstance(node, ast.Call))
    if whole and not inside:
        assert isinstance(node, ast.expr)
        yield node
