"""`choose` and `for`: compiled loops that give each binding of some new variables."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from cmape.errors import InputError
from cmape.language.documents.text import place_of
from cmape.language.expressions.calls import sort_key
from cmape.language.expressions.code import Code, Scope
from cmape.language.expressions.syntax import Parsed, parse
from cmape.language.reads import Needs
from cmape.language.runbook import FirstBinding
from cmape.language.types import BOOL

MAX_VARIABLES = 12


class Binder(NamedTuple):
    """`call(facts, *variables)` gives the variables with the new ones after them, as `scope` has them.

    Without `order_by` it is lazy, so resume it only on the facts on which it began. `first` builds a quicker way to
    the first binding alone, unless finding that again would be costly.
    """

    call: Callable[..., Iterable[tuple[Any, ...]]]
    scope: Scope
    needs: Needs
    first: Callable[[], FirstBinding] | None


def compile_binder(
    scope: Scope,
    sources: Mapping[str, str],
    where: str | None = None,
    order_by: Sequence[str] = (),
    when: str | None = None,
) -> Binder:
    """Each source is a type's name or a list. `when` is checked first, unless it needs one of the new variables."""
    if len(sources) > MAX_VARIABLES:
        raise InputError(f"at most {MAX_VARIABLES} variables are bound at once", place_of(next(iter(sources))))
    code = Code(scope)
    early, late = split_conditions(sources, where, when)
    lazy = not (sources and order_by)
    for text in early:
        code.line(f"if not {code.term(text, BOOL).code}: return{'' if lazy else ' ()'}", text)
    if not lazy:
        code.line("found = []")
    for depth, (name, text) in enumerate(sources.items()):
        parsed = parse(text)
        at = code.translator(parsed)
        items, item = at.sequence(parsed.tree)
        joined = _join(code, name, text, parse(late[0]), set(list(sources)[depth:])) if late else None
        source = joined or items.code
        code.scope = code.scope.with_variables({name: item})
        code.line(f"for v_{name} in {at.spend(source) if depth else source}:", text, depth)
    for text in late:
        code.line(f"if not {code.term(text, BOOL).code}: continue", text, len(sources))
    binding = f"({''.join(f'v_{name}, ' for name in code.scope.variables)})"
    keys = [sort_key(code.translator(parsed), parsed.tree) for parsed in map(parse, order_by)]
    if lazy:
        code.line(f"yield {binding}", depth=len(sources))
        if code.loops:
            code.line(code.refuel(), depth=len(sources))
    else:
        code.line(f"found.append((({', '.join(keys)}), {binding}))", order_by[0], len(sources))
        code.line("found.sort(key=_first)")
        code.line("return [pair[1] for pair in found]")
    cheap = not sources or (lazy and not code.loops)
    first = partial(code.function, packed=True, first=True) if cheap else None
    return Binder(code.function(), code.scope, code.needs, first)


def split_conditions(sources: Mapping[str, str], where: str | None, when: str | None) -> tuple[list[str], list[str]]:
    """The conditions that are checked before anything is chosen, and those that are checked after."""
    conditions = [text for text in (when, where) if text is not None]
    early = [text for text in conditions if text is when or not sources if not _names(parse(text).tree) & set(sources)]
    return early, [text for text in conditions if not any(text is other for other in early)]


def _names(node: ast.expr) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _join(code: Code, name: str, type: str, where: Parsed, unbound: set[str]) -> str | None:
    """Source for just the objects that meet `name.attribute == x` or `x in name.attribute`, from an index."""
    fields = code.scope.schema.types.get(type, {}) if type not in code.scope.variables else {}
    for position, test in enumerate(where.conjuncts()):
        match test:
            case ast.Compare(left, [ast.Eq()], [right]):
                pairs, listed = [(left, right), (right, left)], False
            case ast.Compare(left, [ast.In()], [right]):
                pairs, listed = [(right, left)], True
            case _:
                continue
        for own, other in pairs:
            # Past the first test, only a plain variable is sure to have a value.
            if _names(other) & unbound or (position and not isinstance(other, ast.Name)):
                continue
            match own:
                case ast.Attribute(ast.Name(owner), attribute) if owner == name and attribute in fields:
                    field, key = fields[attribute], code.translator(where).term(other)
                    held = field.type.item if listed and field.type.kind == "list" else field.type.present
                    if field.number >= 0 and key.type.kind == "object" and key.type == held:
                        return f"sorted(F.columns[{field.number}].index({key.type.name!r})[{key.code}])"
    return None
