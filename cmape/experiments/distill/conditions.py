"""The questions that may be asked of an expression's values, and the conditions that are made of them."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.language.expressions.syntax import parse
from cmape.language.types import BOOL, FLOAT, INT, Type
from cmape.network.units import quantity, show_duration, show_rate

_COMPARISON = re.compile("<=|>=|==|!=|<|>")
_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}
_WORDS = (ast.In, ast.NotIn, ast.Is, ast.IsNot)
# A name is asked about only if it came up this often, and a list of names is no longer than this.
_OFTEN, _MOST_NAMES = 3, 8
_MOST_THRESHOLDS = 256


class Joined(NamedTuple):
    word: Literal["and", "or"]
    parts: tuple["Condition", ...]


# A string is an expression that binds more tightly than `and`.
Condition = bool | str | Joined


class Column(NamedTuple):
    """An expression, and its value in each example as JSON."""

    text: str
    type: Type
    values: Sequence[Any]


class Question(NamedTuple):
    """A condition, its opposite, and for each example whether it holds."""

    yes: Condition
    no: Condition
    holds: NDArray[np.bool_]


def joined(word: Literal["and", "or"], *parts: Condition) -> Condition:
    decisive = word == "or"
    if any(part is decisive for part in parts):
        return decisive
    nested = [part.parts if isinstance(part, Joined) and part.word == word else [part] for part in parts]
    flat = tuple(dict.fromkeys(part for inner in nested for part in inner if not isinstance(part, bool)))
    return Joined(word, flat) if len(flat) > 1 else flat[0] if flat else not decisive


def written(condition: Condition) -> str:
    if not isinstance(condition, Joined):
        return str(condition)
    parts = [f"({written(part)})" if isinstance(part, Joined) else written(part) for part in condition.parts]
    return f" {condition.word} ".join(parts)


def as_condition(text: str) -> str:
    return f"({text})" if isinstance(parse(text).tree, ast.BoolOp | ast.IfExp) else text


def _operand(text: str) -> str:
    return text if isinstance(parse(text).tree, ast.Name | ast.Attribute | ast.Call | ast.Subscript) else f"({text})"


def _opposite(text: str) -> str:
    tree = parse(text).tree
    signs = tree.ops if isinstance(tree, ast.Compare) else []
    if len(signs) == 1 == len(_COMPARISON.findall(text)) and not isinstance(signs[0], _WORDS):
        return _COMPARISON.sub(lambda found: _OPPOSITE[found[0]], text)
    return f"not {_operand(text)}"


def questions(column: Column, pull: NDArray[np.float64]) -> Iterator[Question]:
    """`pull` is each example's weight: above zero where the method must stay open, and below where it must not."""
    text, type, values = column
    subject = _operand(text)
    if type.kind == "optional":
        present = np.array([value is not None for value in values])
        yield Question(f"{subject} != None", f"{subject} == None", present)
        for yes, no, holds in questions(column._replace(type=type.present), pull):
            yield Question(
                joined("and", f"{subject} != None", yes), joined("or", f"{subject} == None", no), holds & present
            )
    elif type == BOOL:
        yield Question(as_condition(text), _opposite(text), np.array([value is True for value in values]))
    elif type.numeric:
        yield from _thresholds(subject, type, np.array([math.nan if v is None else float(v) for v in values]))
    elif type.kind in ("str", "object"):
        yield from _names(f"{subject}.name" if type.kind == "object" else subject, values, pull)
    elif type.kind == "list" and type.item:
        yield from _lists(text, type.item, [value or () for value in values], pull)


def _lists(text: str, item: Type, lists: Sequence[Sequence[Any]], pull: NDArray[np.float64]) -> Iterator[Question]:
    yield from questions(Column(f"len({text})", INT, list(map(len, lists))), pull)
    if item.numeric:
        sums = [sum(map(float, items)) for items in lists]
        yield from questions(Column(f"sum({text})", FLOAT if item == BOOL else item, sums), pull)
    elif item.kind in ("str", "object"):
        names = _operand(text) if item.kind == "str" else f"[each.name for each in {_operand(text)}]"
        for name, _ in Counter(name for items in lists for name in items).most_common(64):
            yield Question(f"{name!r} in {names}", f"{name!r} not in {names}", np.array([name in x for x in lists]))


def _names(subject: str, values: Sequence[Any], pull: NDArray[np.float64]) -> Iterator[Question]:
    """The names that most need the method barred come first, so a name that was never seen is left to the planner."""
    seen = np.array(values, object)
    rows = {name: seen == name for name, count in Counter(values).most_common(256) if count >= _OFTEN}
    rows.pop(None, None)
    names = sorted(rows, key=lambda name: (pull[rows[name]].sum() / np.abs(pull[rows[name]]).sum(), name))
    groups = [names[:count] for count in range(1, _MOST_NAMES + 1)] + [[name] for name in names[1:]]
    for group in filter(None, groups):
        yes, no, other = ("==", "!=", group[0]) if len(group) == 1 else ("in", "not in", sorted(group))
        holds = np.logical_or.reduce([rows[name] for name in group])
        yield Question(f"{subject} {yes} {other!r}", f"{subject} {no} {other!r}", holds)


def _thresholds(subject: str, type: Type, numbers: NDArray[np.float64]) -> Iterator[Question]:
    """Between neighbouring values; where there are very many, between some of them."""
    levels = np.unique(numbers[np.isfinite(numbers)]).tolist()
    levels = levels[:: len(levels) // _MOST_THRESHOLDS + 1]
    found = [_roundest(low, high, type) for low, high in pairwise(levels)]
    for limit, text in sorted(found, key=lambda pair: len(pair[1])):
        yield Question(f"{subject} >= {text}", f"{subject} < {text}", numbers >= limit)


def _roundest(low: float, high: float, type: Type) -> tuple[float, str]:
    """The number with the fewest digits that is above `low` and at most `high`, and how a person would write it."""
    top = math.floor(math.log10(max(abs(low), abs(high))))
    rounded = (round(near, places) for places in range(-top - 1, 17 - top) for near in ((low + high) / 2, high))
    limit = next((number + 0.0 for number in rounded if low < number <= high), high)
    shown = {"rate": show_rate, "duration": show_duration}.get(type.kind, "{:g}".format)(limit)
    return limit, shown if limit > 0 and quantity(shown).value == limit else repr(limit).removesuffix(".0")
