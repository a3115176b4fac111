"""For each method, a short condition under which it stays open: a small decision tree, pruned by what is at stake."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.experiments.distill.conditions import Column, Condition, Question, joined, questions
from cmape.experiments.distill.examples import Example
from cmape.language.expressions.code import Expression
from cmape.language.runbook import Method
from cmape.language.types import BOOL, Type

_DEPTH = 4
# A question has to settle this share of a method's stakes, or it is not worth reading.
_WORTH = 0.003
# The least weight of an example, as a share of the usual stake: a teacher may choose with no lead at all.
_LEAST = 0.05


class Rule(NamedTuple):
    """`on_features` says that the condition reads what the method chooses. `uses` counts the teacher's."""

    condition: Condition
    on_features: bool
    uses: int


def rule_for(method: Method, observe: Sequence[tuple[str, Type]], examples: Sequence[Example]) -> Rule:
    """`observe` has the observed expressions as they are written inside the method's task."""
    stakes = [each.stake for each in examples if each.stake]
    usual = fmean(stakes) if stakes else 1.0
    own = [each for each in examples if each.use[:2] == (method.task.name, method.name)]
    uses = sum(each.stays for each in own)
    if uses == len(own):
        return Rule(True, False, uses)
    weights = np.array([usual if each.stake is None else max(each.stake, _LEAST * usual) for each in own])
    pull = np.where([each.stays for each in own], weights, -weights)
    seen = [Column(text, type, [each.observation[i] for each in own]) for i, (text, type) in enumerate(observe)]
    price = _WORTH * weights.sum()
    condition, loss = _tree(seen, pull, _DEPTH, price)
    if chosen := list(_feature_columns(method.features, [each.use.features for each in own])):
        wider, smaller_loss = _tree([*seen, *chosen], pull, _DEPTH, price)
        if smaller_loss < loss - price / 2:
            return Rule(wider, True, uses)
    return Rule(condition, False, uses)


def _feature_columns(features: Sequence[Expression], names: Sequence[str]) -> Iterator[Column]:
    """The values of single features, read back from the choices' names. Lists and records are left out."""
    rows = [re.split(r", (?![^\[\]{}]*[\]}])", name[1:-1]) if len(features) > 1 else [name[1:-1]] for name in names]
    if any(len(row) != len(features) for row in rows):
        return
    for feature, shown in zip(features, zip(*rows, strict=True), strict=True):
        if feature.type.present.kind not in ("list", "record"):
            yield Column(" ".join(feature.text.split()), feature.type, [_read(text, feature.type) for text in shown])


def _read(shown: str, type: Type) -> Any:
    if type.kind == "optional" and shown == "None":
        return None
    return shown == "true" if type.present == BOOL else shown


def _tree(columns: Sequence[Column], pull: NDArray[np.float64], depth: int, price: float) -> tuple[Condition, float]:
    """A condition, and the stakes that it gets wrong plus the price of its questions."""
    stay, go = pull[pull > 0].sum(), -pull[pull < 0].sum()
    plain = bool(stay >= go), min(stay, go)
    if not depth or plain[1] <= price:
        return plain
    asked = [each for column in columns for each in questions(column, pull) if 0 < each.holds.sum() < len(pull)]
    if not asked:
        return plain
    best = min(asked, key=lambda each: round((_mixed(pull[each.holds]) + _mixed(pull[~each.holds])) / price, 6))
    (then, loss), (otherwise, other_loss) = (
        _tree([_rows(column, side) for column in columns], pull[side], depth - 1, price)
        for side in (best.holds, ~best.holds)
    )
    total = loss + other_loss + price
    return (_either(best, then, otherwise), total) if total < plain[1] else plain


def _mixed(pull: NDArray[np.float64]) -> float:
    """Gini's impurity, by weight."""
    weight = np.abs(pull).sum()
    return float(weight - pull.sum() ** 2 / weight)


def _rows(column: Column, wanted: NDArray[np.bool_]) -> Column:
    return column._replace(values=[column.values[i] for i in np.flatnonzero(wanted).tolist()])


def _either(question: Question, then: Condition, otherwise: Condition) -> Condition:
    if then is True:
        return joined("or", question.yes, otherwise)
    if otherwise is True:
        return joined("or", question.no, then)
    return joined("or", joined("and", question.yes, then), joined("and", question.no, otherwise))
