"""Any intent on any scenario as a Gymnasium environment."""

import math
import weakref
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cmape.errors import InputError
from cmape.experiments.environment.actions import checked
from cmape.experiments.environment.stepping import Game, Question, methods_of
from cmape.experiments.evaluation import never_rewarded
from cmape.experiments.exercise import Exercise
from cmape.language.types import Type

Vector = NDArray[np.float32]
# A name is one of so many categories, by its hash, and a list counts with its length and so many items.
_CATEGORIES, _ITEMS = 32, 8
_BOUND = 50.0
_EPISODES_TRIED = 10


class IntentEnv(gymnasium.Env[Vector, np.int64]):
    """A step is one decision of the real loop, and an episode one run of the scenario.

    An action is a method of the intent's task or, with several `plans`, one of each method's best different plans.
    `reward` and `observe` take the place of the intent's own. An intent with no `learn` earns 1 for holding again.
    """

    def __init__(
        self,
        config: str | Path | None = None,
        intent: str = "",
        scenario: str | Path | None = None,
        reward: str | None = None,
        observe: Sequence[str] | None = None,
        plans: int = 1,
    ) -> None:
        if plans < 1:
            raise InputError("plans must be at least 1")
        given = Exercise.at(Path(config) if config else None, intent, Path(scenario) if scenario else None)
        learn: dict[str, Any] = {"agent": "q-learning", "options": {}}
        own = given.written()
        learn["reward"] = reward or (own.learn.reward if own.learn else f"1 if ({own.ensure}\n) else 0")
        if observe is not None:
            learn["observe"] = [observe] if isinstance(observe, str) else list(observe)
        self._exercise, self._plans = replace(given, strategy="plan", learn=learn), plans
        compiled = self._exercise.policy().intents[intent]
        assert compiled.learning is not None
        self._types = [each.type for each in compiled.learning.observe]
        self.action_names = [method or own.by for method in methods_of(compiled) for _ in range(plans)]
        self._question = self._over = Question([None] * len(self._types), [None] * len(self.action_names))
        self._game: Game | None = None
        self.action_space = spaces.Discrete(len(self.action_names))
        self.observation_space = spaces.Box(-_BOUND, _BOUND, self._observation().shape, np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        for _ in range(_EPISODES_TRIED):
            self.close()
            self._game = Game(
                self._exercise, int(self.np_random.integers(2**31)) if seed is None else seed, self._plans
            )
            self._abandon = weakref.finalize(self, self._game.abandon)
            if question := self._game.begin():
                self._question = question
                return self._observation(), {"action_mask": self.action_masks()}
            seed = None
        raise never_rewarded(self._exercise)

    def step(self, action: np.int64) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """The reward is all that was read until the next decision. At the scenario's end, the episode is truncated."""
        number = checked(action, len(self.action_names), self._game is None or self._question is self._over)
        assert self._game
        self._question = self._game.answer(number) or self._over
        rewarded, over = self._game.take_experience(), self._question is self._over
        info: dict[str, Any] = {"action_mask": self.action_masks(), "choices": [e.option.choice for e in rewarded]}
        if self._game.played:
            info["mishaps"] = self._game.played.mishaps._asdict()
        return self._observation(), float(sum(each.reward for each in rewarded)), False, over, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions have a plan now."""
        return np.array([predicted is not None for predicted in self._question.predicted])

    def close(self) -> None:
        if self._game:
            self._abandon()
            self._game = None

    def _observation(self) -> Vector:
        observed, predicted = self._question
        numbers = [number for type, value in zip(self._types, observed, strict=True) for number in _inputs(type, value)]
        numbers += [value is not None for value in predicted]
        numbers += [math.asinh(value or 0.0) for value in predicted]
        return np.clip(np.nan_to_num(numbers), -_BOUND, _BOUND).astype(np.float32)


def _inputs(type: Type, value: Any) -> Iterator[float]:
    """The same number of inputs for every value of a type, and zeros for None."""
    type = type.present
    if type.kind == "bool":
        yield float(bool(value))
    elif type.numeric:
        yield math.asinh(float(value or 0))
    elif type.kind == "list" and type.item:
        items = list(value or ())
        yield math.asinh(len(items))
        for item in (items + [None] * _ITEMS)[:_ITEMS]:
            yield from _inputs(type.item, item)
    else:
        category = -1 if value is None else zlib.crc32(repr(value).encode()) % _CATEGORIES
        yield from (float(place == category) for place in range(_CATEGORIES))
