"""The values in an intent's condition, which say why it holds or does not."""

import re
from typing import Any

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.domain import Domain
from cmape.language.expressions.code import Expression, parse_value
from cmape.language.facts import Facts
from cmape.language.policy import Intent
from cmape.language.reads import Binding
from cmape.language.types import BOOL, Type
from cmape.language.unmet import operands

_MOST_PARTS, _MOST_ITEMS = 12, 8
_DAY = 86400.0
# In `lost < 3% * load`, neither is a share.
_FACTOR = re.compile(r"\*\s*[\d.]+\s*%|%\s*\*")


class Witness:
    """Reads the outermost attributes and calls of some conditions. `units` are as `unit_of` gives them."""

    def __init__(self, domain: Domain, intent: Intent, *conditions: Expression | None) -> None:
        scope = domain.scope.with_params(intent.spec.each)
        self._parts: dict[str, Expression] = {}
        self.units: dict[str, str] = {}
        for parsed in (parse_value(each.text, BOOL, scope) for each in conditions if each):
            for node in parsed.conjuncts():
                for text, part in operands(scope, parsed, node).items():
                    if text not in scope.variables and len(self._parts) < _MOST_PARTS:
                        self._parts[text] = part
                        if unit := unit_of(part.type, parsed.excerpt(node)):
                            self.units[text] = unit
        if any(each.needs.now for each in conditions if each):
            self._parts["now"], self.units["now"] = scope.number("now"), "time"

    def values(self, facts: Facts, binding: Binding) -> dict[str, Any]:
        """As JSON by their text, without those that have no value. A long list is cut short."""
        values = {}
        for text, part in self._parts.items():
            if not isinstance(value := part.attempt(facts, *binding), InputError):
                json = codec.encode(facts, part.type, value)
                long = isinstance(json, list) and len(json) > _MOST_ITEMS
                values[text] = [*json[:_MOST_ITEMS], f"and {len(json) - _MOST_ITEMS:,} more"] if long else json
        return values


def unit_of(type: Type, condition: str = "") -> str | None:
    """`rate` or `duration`. A plain number is a `time` or a `share` if it stands in a condition with such."""
    if type.kind in ("rate", "duration"):
        return type.kind
    if type.kind != "float":
        return None
    if re.search(r"(?<![\w.])now\b", condition):
        return "time"
    return "share" if "%" in _FACTOR.sub("", condition) else None


def unit_by_value(type: Type, value: Any, now: float) -> str | None:
    """Where no condition tells, a plain number within a day of `now` is a time."""
    return "time" if type.kind == "float" and isinstance(value, float) and abs(value - now) < _DAY else unit_of(type)


def values_in_words(values: dict[str, Any], units: dict[str, str]) -> str:
    return ", ".join(f"{text} = {codec.in_words(value, units.get(text))}" for text, value in values.items())
