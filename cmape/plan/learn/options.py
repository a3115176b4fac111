"""An agent's options, from an intent's YAML or from Python."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from cmape.errors import InputError, unknown
from cmape.language.documents.text import place_of
from cmape.language.types import FLOAT, INT
from cmape.language.values import read_value


class Number(NamedTuple):
    """An option's default and its limits. It takes whole numbers only if the default is an `int`."""

    default: float
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None

    def allows(self, value: float) -> bool:
        return (
            math.isfinite(value)
            and (self.least is None or value >= self.least)
            and (self.above is None or value > self.above)
            and (self.most is None or value <= self.most)
            and (self.below is None or value < self.below)
        )

    @property
    def limits(self) -> str:
        words = {"at least": self.least, "above": self.above, "at most": self.most, "below": self.below}
        return " and ".join(f"{word} {limit}" for word, limit in words.items() if limit is not None) or "finite"


DISCOUNT = Number(0.0, least=0, below=1)
RATE = Number(0.1, above=0, most=1)


def read_options(agent: str, given: Mapping[str, Any], known: Mapping[str, Number]) -> dict[str, Any]:
    """A value for each known option."""
    values = {name: number.default for name, number in known.items()}
    for name, node in given.items():
        if name not in known:
            raise unknown(f"{agent} option", name, known, place_of(node))
        kind = INT if isinstance(known[name].default, int) else FLOAT
        values[name] = read_value(node if isinstance(node, str | list | dict) else str(node), kind, name)
        if not known[name].allows(values[name]):
            raise InputError(f"{name} must be {known[name].limits}", place_of(node))
    return values
