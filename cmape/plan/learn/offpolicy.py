"""What the learners that train from a replay memory share: the memory, saving, and a run on an environment."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cmape.plan.learn.archive import Array, State, pack, restore, unpacked, within
from cmape.plan.learn.replay import Replay, Transition

if TYPE_CHECKING:
    from gymnasium import Env

# The key of an environment's `info` that says which actions are open.
MASK = "action_mask"


class Return(NamedTuple):
    """The sum of an episode's rewards, and how many steps the run had taken when it ended."""

    steps: int
    total: float


@dataclass(frozen=True)
class Schedule:
    """After `warm_up` steps with random actions, `updates` updates follow every `every` steps.

    Exploration (the share of random actions, or the noise on them) goes from `first` to `last` in `over` steps.
    """

    warm_up: int = 500
    every: int = 1
    updates: int = 1
    first: float = 1.0
    last: float = 0.05
    over: int = 5000

    def exploration(self, step: int) -> float:
        return self.first + (self.last - self.first) * min(step / self.over, 1)


class OffPolicy(ABC):
    """Drive it with `act`, `replay.add` and `update`, or let `train` do that."""

    def __init__(self, kind: str, replay: Replay, seed: int) -> None:
        self._kind, self.replay, self.random = kind, replay, np.random.default_rng(seed)
        self.steps = 0

    @abstractmethod
    def act(self, observation: Array, explore: float = 0.0, mask: Array | None = None) -> Any: ...

    @abstractmethod
    def random_action(self, mask: Array | None = None) -> Any: ...

    @abstractmethod
    def update(self) -> Array:
        """Takes one gradient step on a sample of the replay memory, and returns its TD errors."""

    @abstractmethod
    def _state(self) -> State: ...

    def train(self, env: Env[Any, Any], steps: int, schedule: Schedule) -> Iterator[Return]:
        """Goes on until it has taken `steps` in all, and yields each episode. The importance exponent rises to 1."""
        observation, info = env.reset(seed=int(self.random.integers(2**31)))
        total = 0.0
        while self.steps < steps:
            if self.steps < schedule.warm_up:
                action = self.random_action(info.get(MASK))
            else:
                action = self.act(observation, schedule.exploration(self.steps), info.get(MASK))
            following, reward, ended, cut_off, info = env.step(action)
            self.replay.add(Transition(observation, action, reward, following, ended, info.get(MASK, True)))
            observation, total, self.steps = following, total + float(reward), self.steps + 1
            if self.steps > schedule.warm_up and self.steps % schedule.every == 0:
                self.replay.progress = self.steps / steps
                for _ in range(schedule.updates):
                    self.update()
            if ended or cut_off:
                yield Return(self.steps, total)
                (observation, info), total = env.reset(), 0.0

    def dump(self) -> bytes:
        """All that it needs to go on as if it had never stopped, the replay memory included."""
        rows = len(self.replay)
        notes = {"rows": rows, "steps": self.steps, "random": self.random.bit_generator.state}
        return pack(self._kind, self._state() | within("replay", self.replay.state(rows)), notes)

    def load(self, data: bytes) -> None:
        """Goes on from the dump of a learner of the same sizes, or raises `InputError`."""
        with unpacked(self._kind, data) as (saved, notes):
            restore(self._state() | within("replay", self.replay.state(notes["rows"])), saved)
            self.replay.restored()
            self.steps, self.random.bit_generator.state = int(notes["steps"]), notes["random"]
