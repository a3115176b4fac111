"""Checks a syntax tree against what is allowed and against the types, and turns it into Python source.

In the source, `F` is the facts, `d` their columns, `o` the values of `old(...)`, and `v_x` the variable x.
Users' text enters it only through `repr`, or as a name that `check_name` has passed.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cmape.errors import InputError, unknown
from cmape.language.converters import INT_LIMIT
from cmape.language.documents.text import Text
from cmape.language.expressions.syntax import Parsed
from cmape.language.reads import Read
from cmape.language.schema import Field, check_name
from cmape.language.types import BOOL, FLOAT, INT, NONE, SCALARS, STR, Type, common, fits, list_of, optional

if TYPE_CHECKING:
    from cmape.language.expressions.code import Code

_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Pow: "**"}
_ORDER = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_EQUALITY = {ast.Eq: "==", ast.Is: "==", ast.NotEq: "!=", ast.IsNot: "!="}


@dataclass(frozen=True)
class Term:
    """`origin` is how the objects in the value were reached, if that is known. `bag` is a quicker, unordered form."""

    code: str
    type: Type
    origin: Read | None = None
    bag: str | None = None


@dataclass(frozen=True)
class Translator:
    """Translates the nodes of one expression. `local` holds the variables of the comprehensions around a node."""

    code: Code
    parsed: Parsed
    local: Mapping[str, Term]

    def term(self, node: ast.expr) -> Term:
        self.code.needs.size += 1
        rule: Callable[[Any], Term] | None = getattr(self, f"_{type(node).__name__}", None)
        if rule is None:
            raise self.parsed.error(node, f"`{self.parsed.excerpt(node)}` is not allowed in an expression")
        return rule(node)

    def mismatch(self, node: ast.expr, found: Type, wanted: object) -> InputError:
        return self.parsed.error(node, f"`{self.parsed.excerpt(node)}` is of type {found}, where {wanted} is needed")

    def typed(self, node: ast.expr, wanted: Type) -> Term:
        """A term converted to a type. Text names an object where one is wanted."""
        if wanted == BOOL:
            return Term(self.truth(node), BOOL)
        if wanted.item and wanted.kind == "list" and isinstance(node, ast.List | ast.Tuple):
            return Term(f"({''.join(f'{self.kept(self.typed(i, wanted.item))}, ' for i in node.elts)})", wanted)
        if wanted.present.kind == "object" and isinstance(node, ast.Constant) and isinstance(node.value, str):
            return self._lookup(wanted.present.name, node)
        if wanted.present.kind == "object" and self._spells_object(node, wanted.present.name):
            return self._lookup(wanted.present.name, ast.copy_location(ast.Constant(self.parsed.excerpt(node)), node))
        if isinstance(node, ast.Name) and wanted.present.kind in ("str", "object") and not self.code.scope.bare_names:
            self.code.needs.size += 1
            return self.convert(node, self._Name(node, " (quote it if it is text or an object's name)"), wanted)
        return self.convert(node, self.term(node), wanted)

    def _spells_object(self, node: ast.expr, type: str) -> bool:
        """Whether a Problem gives the bare name of an object of this type, even one such as `010` or `A-B`."""
        scope = self.code.scope
        if not (scope.known and scope.bare_names):
            return False
        name = self.parsed.excerpt(node)
        return bool(scope.known[type].find(name)) and name not in self.local and name not in scope.variables

    def kept(self, term: Term) -> str:
        """Source for a value that goes into a list, from where it could otherwise grow without bound."""
        if term.type.present.kind in ("list", "str"):
            self.code.loops = True
            return f"_weigh(F, {term.code})"
        return f"_whole({term.code})" if term.type == INT and term.code.startswith("(") else term.code

    def convert(self, node: ast.expr, term: Term, wanted: Type) -> Term:
        if term.type == NONE and wanted.kind in ("optional", "none"):
            return Term(repr(wanted.blank), wanted)
        if wanted.kind != "optional":
            term = self.present(node, term)
        if not fits(term.type, wanted):
            raise self.mismatch(node, term.type, wanted)
        if term.type == INT and wanted.kind == "optional":
            return Term(self.kept(term), wanted)
        return replace(term, type=wanted)

    def present(self, node: ast.expr, term: Term | None = None) -> Term:
        """A term that is checked not to be None when it is evaluated."""
        term = term or self.term(node)
        if term.type.kind != "optional":
            return term
        what = repr(self.parsed.excerpt(node))
        is_object = term.type.present.kind == "object"
        code = f"({term.code} or _absent({what}))" if is_object else f"_some({term.code}, {what})"
        return Term(code, term.type.present, term.origin)

    def truth(self, node: ast.expr) -> str:
        """Source for a condition. A list is true unless it is empty, and an optional object unless it is None."""
        term = self.term(node)
        if term.type.kind == "list" or (term.type.kind == "optional" and term.type.present.kind == "object"):
            return f"bool({term.bag or term.code})"
        return self.convert(node, term, BOOL).code

    def number(self, node: ast.expr) -> Term:
        term = self.present(node)
        if not term.type.numeric:
            raise self.mismatch(node, term.type, "a number")
        return term

    def sequence(self, node: ast.expr) -> tuple[Term, Type]:
        """A list, and the type of its items."""
        term = self.present(node)
        if term.type.kind != "list" or term.type.item is None:
            raise self.mismatch(node, term.type, "a type's name or a list of known type")
        return term, term.type.item

    def spend(self, source: str) -> str:
        self.code.loops = True
        return f"_spend(F, {source})"

    def bind(self, target: ast.expr | ast.arg, item: Type, origin: Read | None) -> tuple[Translator, str]:
        """A translator that knows one more variable, and that variable's name in the source."""
        if not isinstance(target, ast.Name | ast.arg):
            raise self.parsed.error(target, "a comprehension binds one plain name")
        name = target.id if isinstance(target, ast.Name) else target.arg
        if name != "_":
            check_name(self.parsed.text.part(name) if isinstance(self.parsed.text, Text) else name, "a variable")
        variable = Term(f"c{self.code.needs.size}_{name}", item, origin)
        return replace(self, local={**self.local, name: variable}), variable.code

    def generator(self, node: ast.ListComp | ast.GeneratorExp) -> tuple[Translator, str]:
        """The translator for a comprehension's item, and the source of its `for` and `if` clauses."""
        inner, clauses = self, ""
        if len(node.generators) > 8:
            raise self.parsed.error(node, "a comprehension has at most 8 `for` clauses")
        for clause in node.generators:
            source, item = inner.sequence(clause.iter)
            inner, variable = inner.bind(clause.target, item, source.origin)
            clauses += f" for {variable} in {self.spend(source.code)}"
            clauses += "".join(f" if {inner.truth(condition)}" for condition in clause.ifs)
        return inner, clauses

    def unify(self, nodes: list[ast.expr]) -> tuple[list[str], Type]:
        """The source of each node, as the one type that holds them all."""
        terms = [self.term(node) for node in nodes]
        shared = terms[0].type
        for node, term in zip(nodes, terms, strict=True):
            if (wider := common(shared, term.type)) is None:
                raise self.mismatch(node, term.type, shared)
            shared = wider
        return [self.convert(node, term, shared).code for node, term in zip(nodes, terms, strict=True)], shared

    def _Constant(self, node: ast.Constant) -> Term:
        if isinstance(node.value, str) and re.search(r"[\0\ud800-\udfff]", node.value):
            raise self.parsed.error(node, "this text has an escape that stands for no character")
        if node.value is None or isinstance(node.value, bool | str):
            return Term(repr(node.value), NONE if node.value is None else STR if isinstance(node.value, str) else BOOL)
        if self.parsed.offset(node) not in self.parsed.quantities:
            raise self.parsed.error(node, f"`{self.parsed.excerpt(node)}` is not allowed in an expression")
        value, dimension = self.parsed.quantities[self.parsed.offset(node)]
        value = value if value < INT_LIMIT else float(value)
        return Term(repr(value), SCALARS[dimension] if dimension else INT if isinstance(value, int) else FLOAT)

    def _Name(self, node: ast.Name, hint: str = "") -> Term:
        name, scope = node.id, self.code.scope
        if name in self.local:
            return self.local[name]
        if name in scope.variables:
            self.code.needs.variables.add(name)
            return Term(f"v_{name}", scope.variables[name], Read(name, ()))
        if name in scope.schema.types:
            self.code.read(Read(None, (scope.schema.exists(name),)))
            return Term(f"F.tables[{name!r}].members", list_of(Type("object", name)))
        if name in ("now", "inf"):
            self.code.needs.now |= name == "now"
            return Term("F.now" if name == "now" else "inf", FLOAT)
        if name.lower() in _CONSTANTS:
            return self._Constant(ast.Constant(_CONSTANTS[name.lower()]))
        tables = list(scope.known.tables.values()) if scope.known and scope.bare_names else []
        owners = [table.name for table in tables if table.find(name)]
        if len(owners) > 1:
            raise self.parsed.error(node, f'{name} is a {" and a ".join(owners)}; write {owners[0]}["{name}"]')
        if owners:
            return self._lookup(owners[0], ast.copy_location(ast.Constant(name), node))
        objects = [other for table in tables for other in table.names[1:2000]]
        known = [*self.local, *scope.variables, *scope.schema.types, *objects, "now"]
        raise self.parsed.error(node, unknown("name", name, known).cause + hint)

    def _lookup(self, type: str, key: ast.expr) -> Term:
        known = self.code.scope.known
        if known and isinstance(key, ast.Constant) and isinstance(key.value, str):
            try:
                known[type].id(key.value)
            except InputError as error:
                raise self.parsed.error(key, error.cause) from None
        self.code.read(Read(None, (self.code.scope.schema.exists(type),)))
        return Term(f"F.tables[{type!r}].id({self.typed(key, STR).code})", Type("object", type))

    def field(self, node: ast.Attribute, owner: Type) -> Field:
        try:
            return self.code.scope.schema.field(owner.name, node.attr)
        except InputError as error:
            raise InputError(error.cause, self.parsed.place_of_attribute(node)) from None

    def _Attribute(self, node: ast.Attribute) -> Term:
        owner = self.present(node.value)
        if owner.type.kind == "record":
            if node.attr not in owner.type.fields:
                raise unknown(f"{owner.type} field", node.attr, owner.type.fields, self.parsed.place_of_attribute(node))
            position = list(owner.type.fields).index(node.attr)
            return Term(f"{owner.code}[{position}]", owner.type.fields[node.attr], owner.origin)
        if owner.type.kind != "object":
            raise self.mismatch(node.value, owner.type, f"an object with the attribute {node.attr!r}")
        if node.attr == "name":
            return Term(f"F.tables[{owner.type.name!r}].names[{owner.code}]", STR)
        field = self.field(node, owner.type)
        if field.declared.formula is not None:
            formula = self.code.scope.formula(field)
            self.code.inherit(formula.needs, {"self": owner.origin})
            return Term(f"{self.code.constant(formula.call)}(F, {owner.code})", field.type)
        read = Read(owner.origin.variable, (*owner.origin.path, field)) if owner.origin else Read(None, (field,))
        self.code.read(read)
        origin = read if owner.origin else None
        if field.inverse:
            bag = f"F.columns[{field.inverse.number}].index({field.owner!r})[{owner.code}]"
            return Term(f"tuple(sorted({bag}))", field.type, origin, bag)
        return Term(f"d[{field.number}][{owner.code}]", field.type, origin)

    def _Subscript(self, node: ast.Subscript) -> Term:
        name = node.value.id if isinstance(node.value, ast.Name) else ""
        is_type = name in self.code.scope.schema.types and name not in {*self.code.scope.variables, *self.local}
        if is_type and not isinstance(node.slice, ast.Slice):
            return self._lookup(name, node.slice)
        source, item = self.sequence(node.value)
        if isinstance(node.slice, ast.Slice):
            bounds = (node.slice.lower, node.slice.upper, node.slice.step)
            inside = ":".join(self.typed(bound, INT).code if bound else "" for bound in bounds)
            return Term(self.spend(f"{source.code}[{inside}]"), source.type, source.origin)
        return Term(f"{source.code}[{self.typed(node.slice, INT).code}]", item, source.origin)

    def _List(self, node: ast.List | ast.Tuple) -> Term:
        if not node.elts:
            return Term("()", list_of(None))
        items, shared = self.unify(node.elts)
        return Term(f"({', '.join(self.kept(Term(item, shared)) for item in items)},)", list_of(shared))

    _Tuple = _List

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Term:
        inner, clauses = self.generator(node)
        item = inner.term(node.elt)
        return Term(f"tuple([{self.kept(item)}{clauses}])", list_of(item.type), item.origin)

    _GeneratorExp = _ListComp

    def _IfExp(self, node: ast.IfExp) -> Term:
        (yes, no), shared = self.unify([node.body, node.orelse])
        return Term(f"({yes} if {self.truth(node.test)} else {no})", shared)

    def _BoolOp(self, node: ast.BoolOp) -> Term:
        word = " and " if isinstance(node.op, ast.And) else " or "
        return Term(f"({word.join(self.truth(value) for value in node.values)})", BOOL)

    def _UnaryOp(self, node: ast.UnaryOp) -> Term:
        if isinstance(node.op, ast.Not):
            return Term(f"(not {self.truth(node.operand)})", BOOL)
        if isinstance(node.op, ast.Invert):
            raise self.parsed.error(node, "`~` is not allowed in an expression; write `not`")
        operand = self.number(node.operand)
        sign = "-" if isinstance(node.op, ast.USub) else "+"
        return Term(f"({sign}{operand.code})", INT if operand.type == BOOL else operand.type)

    def _BinOp(self, node: ast.BinOp) -> Term:
        sign = _ARITHMETIC.get(type(node.op))
        if sign is None:
            cause = "% only ever means percent" if isinstance(node.op, ast.Mod) else "the operators are + - * / // **"
            raise self.parsed.error(node, f"`{self.parsed.excerpt(node)}` is not allowed: {cause}")
        left, right = self.present(node.left), self.present(node.right)
        shared = common(left.type, right.type)
        if sign == "+" and shared and shared.kind in ("str", "list"):
            self.code.loops = True
            left, right = self.convert(node.left, left, shared), self.convert(node.right, right, shared)
            return Term(f"_join(F, {left.code}, {right.code})", shared)
        for side, term in ((node.left, left), (node.right, right)):
            if not term.type.numeric:
                raise self.mismatch(side, term.type, "a number")
        if shared is None and sign in "+-":
            raise self.mismatch(node.right, right.type, left.type)
        if sign == "**":
            return Term(f"_pow({left.code}, {right.code})", FLOAT)
        code = f"({left.code} {sign} {right.code})"
        if shared in (BOOL, INT):
            return Term(f"_whole{code}" if sign == "*" else code, FLOAT if sign == "/" else INT)
        # A quantity keeps its dimension when it is scaled by a plain number.
        plain = [term.type in (BOOL, INT, FLOAT) for term in (left, right)]
        keeps = sign in "+-" or plain[1] or (sign == "*" and plain[0])
        return Term(code, shared if shared and keeps else FLOAT)

    def _Compare(self, node: ast.Compare) -> Term:
        first, operator, last = node.left, type(node.ops[0]), node.comparators[0]
        if len(node.ops) == 1 and operator in (ast.In, ast.NotIn):
            return self._membership(first, "in" if operator is ast.In else "not in", last)
        if len(node.ops) == 1 and operator in _EQUALITY:
            if isinstance(last, ast.Constant) and isinstance(last.value, str):
                left = self.term(first)
                sides = [left.code, self.typed(last, left.type).code]
            else:
                sides, shared = self.unify([first, last])
                if shared.present.kind == "list" and self.local:
                    sides[0] = self.kept(Term(sides[0], shared))
            return Term(f"({sides[0]} {_EQUALITY[operator]} {sides[1]})", BOOL)
        left = self.present(first)
        source = left.code
        for op, side in zip(node.ops, node.comparators, strict=True):
            right, sign = self.present(side), (_ORDER | _EQUALITY).get(type(op))
            if sign is None:
                raise self.parsed.error(node, "`in` cannot be chained with another comparison")
            if not (left.type.numeric or left.type == STR):
                raise self.mismatch(first, left.type, "a number or text")
            if right.type == NONE or common(left.type, right.type) is None:
                raise self.mismatch(side, right.type, left.type)
            source, left = f"{source} {sign} {right.code}", right
        return Term(f"({source})", BOOL)

    def _membership(self, item: ast.expr, word: str, container: ast.expr) -> Term:
        term = self.term(item)
        if isinstance(container, ast.List | ast.Tuple) and term.type != NONE:
            whole = list_of(optional(FLOAT if term.type == INT else term.type))
            return Term(f"({term.code} {word} {self.typed(container, whole).code})", BOOL)
        source = self.present(container)
        if source.type == STR:
            return Term(f"({self.convert(item, term, STR).code} {word} {source.code})", BOOL)
        if source.type.kind != "list":
            raise self.mismatch(container, source.type, "a list or text")
        if (shared := common(term.type, source.type.item or term.type)) is None:
            raise self.mismatch(item, term.type, source.type.item)
        term = self.convert(item, term, shared) if term.type == NONE else term
        return Term(f"({term.code} {word} {source.bag or self.spend(source.code)})", BOOL)

    def _Call(self, node: ast.Call) -> Term:
        return self.code.call(self, node)
