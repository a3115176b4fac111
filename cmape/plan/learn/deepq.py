"""DQN (Mnih et al., 2015) on arrays: a vector in, the number of an action out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cmape.plan.learn.archive import Array, State
from cmape.plan.learn.network import Network
from cmape.plan.learn.offpolicy import OffPolicy
from cmape.plan.learn.qnetwork import QNetwork, QSettings
from cmape.plan.learn.replay import Priorities, Replay, Transition


@dataclass(frozen=True)
class DeepQSettings(QSettings):
    """With `priorities=None`, replay is uniform. `leak` is the slope of a leaky ReLU."""

    hidden: Sequence[int] = (64, 64)
    leak: float = 0.0
    batch: int = 32
    capacity: int = 100_000
    priorities: Priorities | None = Priorities()  # noqa: RUF009 - a tuple


class DeepQ(OffPolicy):
    """A mask has one flag for each action, and at least one of them is set wherever an action is asked for."""

    def __init__(self, inputs: int, actions: int, settings: DeepQSettings, seed: int = 0) -> None:
        observation = np.zeros(inputs, np.float32)
        blank = Transition(observation, 0, 0.0, observation, False, np.ones(actions, bool))
        super().__init__("DQN", Replay(settings.capacity, blank, settings.priorities), seed)
        network = Network([inputs, *settings.hidden, actions], settings.leak)
        network.randomise(self.random)
        self.q, self._actions, self._batch = QNetwork(network, settings), actions, settings.batch

    def act(self, observation: Array, explore: float = 0.0, mask: Array | None = None) -> int:
        """The best open action, or with the chance `explore` any open one."""
        if explore and self.random.random() < explore:
            return self.random_action(mask)
        values = self.q.values(np.asarray(observation)[None])[0]
        return int((values if mask is None else np.where(mask, values, -np.inf)).argmax())

    def act_on_all(self, observations: Array, explore: float = 0.0) -> Array:
        """`act` for each row, with all actions open."""
        best, count = self.q.values(observations).argmax(1), len(observations)
        return np.where(self.random.random(count) < explore, self.random.integers(self._actions, size=count), best)

    def random_action(self, mask: Array | None = None) -> int:
        return int(self.random.integers(self._actions) if mask is None else self.random.choice(np.flatnonzero(mask)))

    def update(self) -> Array:
        rows, batch, weights = self.replay.sample(self._batch, self.random)
        errors = self.q.update(batch, weights)
        self.replay.reprioritise(rows, errors)
        return errors

    def _state(self) -> State:
        return self.q.state()
