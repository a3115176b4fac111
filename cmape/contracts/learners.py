"""What a learner implements, and what it is asked and taught."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class Option(NamedTuple):
    """A choice open to a learner, with the reward that the twin predicts for it (0 where nothing is predicted)."""

    choice: str
    predicted: float


class Experience(NamedTuple):
    """What a decision earned. The next observation and options are given only when the intent sets a discount.

    A `simulated` one comes from the planner's model. It moves the values as a real one does, but is no evidence: it
    adds nothing to `Estimate.tries`, and is not stored.
    """

    id: int
    at: float
    intent: str
    change: int | None
    observation: Sequence[Any]
    option: Option
    reward: float
    next_observation: Sequence[Any] | None = None
    next_options: Sequence[Option] = ()
    simulated: bool = False


class Estimate(NamedTuple):
    """A learner's value for an option, how many rewards it rests on, and its standard error."""

    value: float
    tries: int
    error: float


class Learner(Protocol):
    """Values choices. It is built as `Learner(**options)` and raises `InputError` for options that it cannot take.

    Building one must be quick. If it has a method `warm()`, that is called before the loop starts, to load libraries.
    """

    discount: float

    def estimate(self, observation: Sequence[Any], options: Sequence[Option]) -> list[Estimate]:
        """One estimate for each option. With no experience, an option is worth what was predicted."""

    def learn(self, experience: Experience) -> None:
        """Takes in one reward. The same experience in the same order gives the same learner."""

    def dump(self) -> bytes:
        """Everything learned, in a form that `load` reads in every later release."""

    def load(self, data: bytes) -> None:
        """Goes on from a dump, or raises `InputError` if it cannot be read."""
