"""Chance in a scenario. Each occurrence of each thing has its own stream, so nothing else can shift its draws."""

import hashlib
import math
from collections.abc import Sequence
from random import Random
from typing import Any

from cmape.language.documents.fields import Spec
from cmape.language.facts import Facts
from cmape.language.vocabulary import ITEM, Function


def identities(specs: Sequence[Spec]) -> list[str]:
    """A name for each that depends on what it says, and not on its place in the file."""
    seen: dict[str, int] = {}
    names = []
    for spec in specs:
        said = repr([(key, value) for key, value in spec if key != "place" and key in spec.model_fields_set])
        seen[said] = seen.get(said, 0) + 1
        names.append(hashlib.sha256(f"{said}{seen[said]}".encode()).hexdigest()[:12])
    return names


class Dice:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.random = Random(seed)

    def turn_to(self, *occurrence: object) -> Random:
        """Starts the stream of one occurrence, from which the scenario's functions then draw."""
        self.random.seed(repr((self._seed, *occurrence)))
        return self.random

    def functions(self) -> list[Function]:
        random = self.random

        def lognormal(_: Facts, mean: float, sigma: float) -> float:
            return mean * math.exp(random.normalvariate(-sigma * sigma / 2, sigma))

        def integer(_: Facts, low: int, high: int) -> int:
            if high < low:
                raise ValueError(f"there is no whole number from {low} to {high}")
            return random.randint(low, high)

        def pick(_: Facts, items: Sequence[Any]) -> Any:
            return random.choice(items)

        return [
            Function("uniform", {"low": "float", "high": "float"}, "float", lambda _, a, b: random.uniform(a, b)),
            Function("exponential", {"mean": "float"}, "float", lambda _, mean: mean * random.expovariate(1)),
            Function(
                "normal", {"mean": "float", "sigma": "float"}, "float", lambda _, m, s: random.normalvariate(m, s)
            ),
            Function("lognormal", {"mean": "float", "sigma": "float"}, "float", lognormal),
            Function("integer", {"low": "int", "high": "int"}, "int", integer),
            Function("chance", {"share": "float"}, "bool", lambda _, share: random.random() < share),
            Function("pick", {"items": "list"}, ITEM, pick),
        ]
