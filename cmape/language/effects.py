"""Applying an action: its precondition, cost and writes, compiled to one function."""

import ast
import math
from collections.abc import Callable

from cmape.errors import InputError
from cmape.language.documents.runbooks import ActionSpec
from cmape.language.documents.text import place_of
from cmape.language.expressions.code import Code, Scope
from cmape.language.expressions.syntax import parse
from cmape.language.expressions.terms import Term, Translator
from cmape.language.runbook import Effect
from cmape.language.schema import Field
from cmape.language.types import BOOL, FLOAT, STR, Type


def compile_effect(scope: Scope, spec: ActionSpec) -> Effect:
    code = Code(scope)
    if spec.when is not None:
        code.line(f"if not {code.term(spec.when, BOOL).code}: return None", spec.when)
    cost = code.term(spec.cost, FLOAT).code
    least = _constant(cost)
    if least is None:
        code.line(f"cost = {cost}", spec.cost)
        code.line("if not cost >= 0: raise ValueError(f'a cost is never negative, but this one is {cost}')", spec.cost)
    elif least < 0:
        raise InputError("a cost is never negative", place_of(spec.cost))
    doomed = [_doomed(code, text, f"g{i}") for i, text in enumerate(spec.delete)]
    created = _create(code, spec)
    assigned = _assign(code, spec)
    for name, type in created.items():
        given = {field for owner, field in assigned if owner == f"v_{name}"}
        if missing := [f.name for f in scope.schema.fields(type).values() if f.required and f not in given]:
            raise InputError(f"the new {type} needs `set` to give it {', '.join(missing)}", place_of(name))
    for i, type in enumerate(doomed):
        code.line(f"for each in g{i}: F.delete({type!r}, each)")
    code.line(f"return {'cost' if least is None else least}")
    predicts = any(field.kind == "observed" and owner[2:] not in created for owner, field in assigned)
    only_desires = bool(assigned or created or doomed) and not predicts
    return Effect(code.function(packed=True), code.needs, code.olds, predicts, only_desires, least or 0.0)


def _constant(source: str) -> float | None:
    try:
        return float(source.strip("()"))
    except ValueError:
        return None


def _doomed(code: Code, text: str, variable: str) -> str:
    term = code.term(text)
    item = term.type.item or term.type
    if item.kind != "object":
        raise InputError(f"delete takes an object or a list of them, not {term.type}", place_of(text))
    code.line(f"{variable} = {term.code if term.type.kind == 'list' else f'({term.code},)'}", text)
    return item.name


def _create(code: Code, spec: ActionSpec) -> dict[str, str]:
    for i, new in enumerate(spec.create.values()):
        code.scope.schema.fields(new.type)
        code.line(f"n{i} = {code.term(new.name, STR).code}", new.name)
    for i, (name, new) in enumerate(spec.create.items()):
        code.scope = code.scope.with_variables({name: Type("object", str(new.type))})
        code.line(f"if F.tables[{str(new.type)!r}].find(n{i}): return None")
        code.line(f"v_{name} = F.create({str(new.type)!r}, n{i})", new.name)
    return {name: str(new.type) for name, new in spec.create.items()}


def _target(at: Translator, node: ast.expr) -> tuple[Term, Field]:
    if not isinstance(node, ast.Attribute):
        raise at.parsed.error(node, f"`{at.parsed.excerpt(node)}` cannot be set; write object.attribute")
    owner = at.present(node.value)
    if owner.type.kind != "object":
        raise at.mismatch(node.value, owner.type, "an object")
    field = at.field(node, owner.type)
    if field.kind == "derived":
        raise at.parsed.error(node, f"{field} is derived from other attributes and cannot be set")
    return owner, field


def _assign(code: Code, spec: ActionSpec) -> list[tuple[str, Field]]:
    """Reads every target and value before it writes any."""
    assigned: list[tuple[str, Field]] = []
    rows: dict[str, str] = {}
    for i, (target, value) in enumerate(spec.set.items()):
        parsed = parse(target)
        owner, field = _target(code.translator(parsed), parsed.tree)
        if (owner.code, field) in assigned:
            raise InputError(f"{target} is set twice", place_of(target))
        assigned.append((owner.code, field))
        if owner.code not in rows:
            rows[owner.code] = owner.code if owner.code.isidentifier() else f"t{i}"
            if rows[owner.code] != owner.code:
                code.line(f"t{i} = {owner.code}", target)
            code.line(f"if not d[{code.scope.schema.exists(field.owner).number}][{rows[owner.code]}]: return None")
        code.line(f"x{i} = {code.term(value, field.type).code}", value)
    code.line("log = F.log")
    for i, ((source, field), value) in enumerate(zip(assigned, spec.set.values(), strict=True)):
        row, column = rows[source], f"F.columns[{field.number}]"
        if field.triggers:
            code.line(f"{column}.write({row}, x{i})", value)
        elif field.targets:
            code.line(f"c = {column}; log.append((c, {row}, c.data[{row}])); c.put({row}, x{i})", value)
        else:
            code.line(f"c = d[{field.number}]; log.append(({column}, {row}, c[{row}])); c[{row}] = x{i}", value)
    return assigned


def compile_assumption(scope: Scope, text: str) -> Callable[..., None]:
    """A function that makes a `wait` come true in a plan, as far as it compares observed attributes with values."""
    code, parsed = Code(scope), parse(text)
    at = code.translator(parsed)
    for test in parsed.conjuncts():
        if any(isinstance(part, ast.Name) and part.id == "old" for part in ast.walk(test)):
            continue
        match test:
            case ast.Attribute() | ast.UnaryOp(ast.Not(), ast.Attribute()):
                target = test.operand if isinstance(test, ast.UnaryOp) else test
                value: ast.expr = ast.copy_location(ast.Constant(target is test), test)
                nudge = 0
            case ast.Compare(
                ast.Attribute() as target, [ast.Eq() | ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [value]
            ):
                nudge = isinstance(op, ast.Gt) - isinstance(op, ast.Lt)
            case _:
                continue
        try:
            owner, field = _target(at, target)
            source = at.typed(value, field.type).code
        except InputError:
            continue
        if field.kind == "observed" and (field.type.numeric or not nudge):
            source = _nudged(code, source, field.type, nudge)
            code.line(f"if not {at.truth(test)}: F.columns[{field.number}].write({owner.code}, {source})", text)
    code.line("return None")
    return code.function()


def _nudged(code: Code, source: str, type: Type, direction: int) -> str:
    if not direction:
        return source
    if type.kind == "int":
        return f"{source} + {direction}"
    return f"{code.constant(math.nextafter)}({source}, {direction} * inf)"
