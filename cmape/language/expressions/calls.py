"""Calls in expressions: the built-in functions, `old`, and the apps' functions."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import replace

from cmape.errors import unknown
from cmape.language.expressions.terms import Term, Translator
from cmape.language.reads import Read
from cmape.language.types import BOOL, DURATION, FLOAT, INT, STR, Type, common
from cmape.language.vocabulary import ITEM, Function


def translate_call(at: Translator, node: ast.Call) -> Term:
    if not isinstance(node.func, ast.Name):
        on_text = isinstance(node.func, ast.Attribute) and node.func.attr in ("startswith", "endswith", "contains")
        hint = ". To match text, write `'voice' in flow.name`" if on_text else ""
        raise at.parsed.error(node, f"`{at.parsed.excerpt(node.func)}` cannot be called; only functions can{hint}")
    name, functions = node.func.id, at.code.scope.functions
    if name in BUILTINS:
        return BUILTINS[name](at, node, name)
    if name not in functions:
        raise unknown("function", name, [*BUILTINS, *functions], at.parsed.place(node))
    return _function(at, node, functions[name])


def arguments(at: Translator, node: ast.Call, name: str, params: Mapping[str, Type]) -> dict[str, Term]:
    """The arguments of a call, given by position or by name, in the order of the parameters."""
    given = dict(zip(params, node.args, strict=False))
    for keyword in node.keywords:
        if keyword.arg is None or keyword.arg not in params:
            raise unknown(f"parameter of {name}:", keyword.arg or "**", params, at.parsed.place(keyword.value))
        given[keyword.arg] = keyword.value
    if not len(params) == len(given) == len(node.args) + len(node.keywords):
        signature = ", ".join(f"{param}: {type}" for param, type in params.items())
        count = f"{len(params)} argument{'s' * (len(params) != 1)}"
        raise at.parsed.error(node, f"{name}({signature}) takes {count}, not {len(node.args) + len(node.keywords)}")
    return {param: at.typed(given[param], type) for param, type in params.items()}


def _function(at: Translator, node: ast.Call, function: Function) -> Term:
    if function.returns == ITEM:
        items, item = at.sequence(_only(at, node, function.name)[0])
        return Term(f"{at.code.constant(function.call)}(F, {items.code})", item, items.origin)
    schema = at.code.scope.schema
    terms = arguments(at, node, function.name, {name: schema.type(text) for name, text in function.params.items()})
    at.code.inherit(at.code.scope.needs_of(function), {name: term.origin for name, term in terms.items()})
    source = ", ".join(["F", *(term.code for term in terms.values())])
    return Term(f"{at.code.constant(function.call)}({source})", schema.type(function.returns))


def _only(at: Translator, node: ast.Call, name: str, *keywords: str) -> tuple[ast.expr, dict[str, ast.expr]]:
    if len(node.args) != 1:
        raise at.parsed.error(node, f"{name} takes one argument, not {len(node.args)}")
    for keyword in node.keywords:
        if keyword.arg not in keywords:
            raise unknown(f"parameter of {name}:", keyword.arg or "**", keywords, at.parsed.place(keyword.value))
    return node.args[0], {keyword.arg or "": keyword.value for keyword in node.keywords}


def _len(at: Translator, node: ast.Call, name: str) -> Term:
    argument, _ = _only(at, node, name)
    term = at.present(argument)
    if term.type.kind not in ("list", "str"):
        raise at.mismatch(argument, term.type, "a list or text")
    return Term(f"len({term.bag or term.code})", INT)


def _fold(at: Translator, node: ast.Call, name: str) -> Term:
    """`sum`, `any` and `all`. A comprehension is not built as a list, so the last two stop early."""
    argument, _ = _only(at, node, name)
    if isinstance(argument, ast.ListComp | ast.GeneratorExp):
        inner, clauses = at.generator(argument)
        item = inner.number(argument.elt) if name == "sum" else inner.typed(argument.elt, BOOL)
        source, kind = f"{item.code}{clauses}", item.type
    else:
        term, kind = at.sequence(argument)
        if not (kind.numeric if name == "sum" else kind == BOOL):
            raise at.mismatch(argument, term.type, "a list of numbers" if name == "sum" else "list[bool]")
        source = at.spend(term.code)
    return Term(f"{name}({source})", INT if name == "sum" and kind == BOOL else kind)


def sort_key(at: Translator, node: ast.expr) -> str:
    """Source for a number or text to sort by, or for several in parentheses."""
    if isinstance(node, ast.Tuple | ast.List):
        return f"({''.join(f'{sort_key(at, item)}, ' for item in node.elts)})"
    term = at.present(node)
    if not (term.type.numeric or term.type == STR):
        raise at.mismatch(node, term.type, "a number or text to sort by")
    return term.code


def _ordered(at: Translator, node: ast.Call, name: str) -> Term:
    """`min`, `max` and `sorted`."""
    if name != "sorted" and len(node.args) > 1:
        node = ast.copy_location(
            ast.Call(node.func, [ast.copy_location(ast.List(node.args), node)], node.keywords), node
        )
    argument, options = _only(at, node, name, "key", "reverse" if name == "sorted" else "default")
    term, item = at.sequence(argument)
    source = term.code if isinstance(argument, ast.List) else at.spend(term.code)
    if key := options.get("key"):
        if not isinstance(key, ast.Lambda) or len(key.args.args) != 1:
            raise at.parsed.error(key, "a key is written as key=lambda item: item.attribute")
        inner, variable = at.bind(key.args.args[0], item, term.origin)
        source += f", key=lambda {variable}: {sort_key(inner, key.body)}"
    elif not (item.numeric or item == STR):
        raise at.parsed.error(argument, f"a {item} has no order; add key=lambda item: item.attribute")
    if name == "sorted":
        reverse = f", reverse={at.truth(options['reverse'])}" if "reverse" in options else ""
        return Term(f"tuple(sorted({source}{reverse}))", term.type, term.origin)
    if default := options.get("default"):
        fallback = at.term(default)
        result = common(item, fallback.type) or item
        return Term(f"{name}({source}, default={at.convert(default, fallback, result).code})", result)
    return Term(f"{name}({source})", item, term.origin)


def _numeric(at: Translator, node: ast.Call, name: str) -> Term:
    term = at.number(_only(at, node, name)[0])
    if name in ("round", "int"):
        return Term(f"_whole({name}({term.code}))", INT)
    return Term(f"{name}({term.code})", FLOAT if name == "float" else INT if term.type == BOOL else term.type)


def _str(at: Translator, node: ast.Call, name: str) -> Term:
    term = at.term(_only(at, node, name)[0])
    return Term(f"_text(F, {at.code.constant(term.type)}, {term.code})", STR)


def _age(at: Translator, node: ast.Call, name: str) -> Term:
    argument, _ = _only(at, node, name)
    term = at.present(argument)
    if term.type.kind != "object":
        raise at.mismatch(argument, term.type, "an object")
    field = at.code.scope.schema.field(term.type.name, "last_seen")
    at.code.read(Read(term.origin.variable, (*term.origin.path, field)) if term.origin else Read(None, (field,)))
    at.code.needs.now = True
    return Term(f"max(0.0, F.now - d[{field.number}][{term.code}])", DURATION)


def _old(at: Translator, node: ast.Call, name: str) -> Term:
    argument, _ = _only(at, node, name)
    if at.code.scope.old == "never":
        raise at.parsed.error(node, "there is no action or change here for old(...) to look behind")
    if at.code.scope.old == "same":
        return at.term(argument)
    bound = {name.id for name in ast.walk(argument) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)}
    for inner in ast.walk(argument):
        if isinstance(inner, ast.Name) and inner.id in at.local and inner.id not in bound:
            raise at.parsed.error(inner, f"old(...) cannot see {inner.id}; put the whole comprehension inside it")
    earlier = replace(at.code.scope, old="same").compile(at.parsed, argument)
    at.code.needs.add(earlier.needs)
    at.code.olds.append(earlier)
    return Term(f"_was(o[{len(at.code.olds) - 1}])", earlier.type)


BUILTINS: dict[str, Callable[[Translator, ast.Call, str], Term]] = {
    "len": _len,
    **dict.fromkeys(("sum", "any", "all"), _fold),
    **dict.fromkeys(("min", "max", "sorted"), _ordered),
    **dict.fromkeys(("abs", "round", "int", "float"), _numeric),
    "str": _str,
    "age": _age,
    "old": _old,
}
