"""Deep deterministic policy gradient (Lillicrap et al., 2016): a vector in, a vector of bounded numbers out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cmape.plan.learn.archive import Array, State, within
from cmape.plan.learn.network import Adam, Network, tensor
from cmape.plan.learn.offpolicy import OffPolicy
from cmape.plan.learn.replay import Priorities, Replay, Transition


@dataclass(frozen=True)
class DDPGSettings:
    """With `priorities=None`, replay is uniform. The last layers start within `last_layer` of zero."""

    discount: float = 0.99
    actor_rate: float = 1e-3
    critic_rate: float = 1e-3
    tau: float = 0.005
    hidden: Sequence[int] = (64, 64)
    last_layer: float | None = 0.003
    batch: int = 32
    capacity: int = 100_000
    priorities: Priorities | None = None


class DDPG(OffPolicy):
    """Actions lie between `low` and `high`. The networks see them as -1 to 1, which is also the scale of the noise."""

    def __init__(self, inputs: int, low: ArrayLike, high: ArrayLike, settings: DDPGSettings, seed: int = 0) -> None:
        self._low, self._high = np.asarray(low, np.float32), np.asarray(high, np.float32)
        self._middle, self._half = (self._high + self._low) / 2, (self._high - self._low) / 2
        if not (np.isfinite(self._half) & (self._half > 0)).all():
            raise ValueError("each action needs finite bounds, with low below high")
        observation, actions = np.zeros(inputs, np.float32), len(self._middle)
        blank = Transition(observation, self._middle, 0.0, observation, False)
        super().__init__("DDPG", Replay(settings.capacity, blank, settings.priorities), seed)
        self._settings, self._inputs = settings, inputs
        self.actor = Network([inputs, *settings.hidden, actions])
        self.critic = Network([inputs + actions, *settings.hidden, 1])
        for network in (self.actor, self.critic):
            network.randomise(self.random, last=settings.last_layer)
        self._target_actor, self._target_critic = self.actor.copy(), self.critic.copy()
        self.actor_optimiser = Adam(self.actor.parameters, self.actor.gradient, settings.actor_rate)
        self.critic_optimiser = Adam(self.critic.parameters, self.critic.gradient, settings.critic_rate)

    def act(self, observation: Array, explore: float = 0.0, mask: Array | None = None) -> Array:
        """The actor's action, with Gaussian noise of the deviation `explore`."""
        action = self.actor(tensor(np.asarray(observation)[None])).tanh_().numpy()[0]
        return self._bounded(action + self.random.normal(0, explore, len(action)) if explore else action)

    def random_action(self, mask: Array | None = None) -> Array:
        return self._bounded(self.random.uniform(-1, 1, len(self._middle)))

    def _bounded(self, action: Array) -> Array:
        bounded: Array = (self._middle + self._half * action).astype(np.float32).clip(self._low, self._high)
        return bounded

    def update(self) -> Array:
        """The importance weights enter the losses of both networks."""
        rows, batch, weights = self.replay.sample(self._settings.batch, self.random)
        observations, shares = tensor(batch.observation), weights[:, None] / -len(rows)
        trace = self.critic.trace(torch.cat([observations, tensor((batch.action - self._middle) / self._half)], 1))
        errors: Array = self._targets(batch) - trace[-1].numpy()[:, 0]
        self.critic.backward(trace, tensor(errors[:, None] * shares))
        self.critic_optimiser.step()
        self._improve_actor(observations, tensor(shares))
        if self._settings.discount:
            self._target_actor.follow(self.actor, self._settings.tau)
            self._target_critic.follow(self.critic, self._settings.tau)
        self.replay.reprioritise(rows, errors)
        return errors

    def _targets(self, batch: Transition) -> Array:
        targets: Array = batch.reward
        if self._settings.discount:
            following = tensor(batch.next_observation)
            values = self._target_critic(torch.cat([following, self._target_actor(following).tanh_()], 1))
            targets = targets + self._settings.discount * ~batch.ended * values.numpy()[:, 0]
        return targets

    def _improve_actor(self, observations: Tensor, shares: Tensor) -> None:
        """Climbs the critic's value of the actor's own actions."""
        trace = self.actor.trace(observations)
        actions = trace[-1].tanh_()
        slope = self.critic.slope_at_inputs(self.critic.trace(torch.cat([observations, actions], 1)), shares)
        self.actor.backward(trace, tensor(slope.numpy()[:, self._inputs :] * (1 - actions.numpy() ** 2)))
        self.actor_optimiser.step()

    def _state(self) -> State:
        actor = self.actor_optimiser.state() | {"target": self._target_actor.parameters.numpy()}
        critic = self.critic_optimiser.state() | {"target": self._target_critic.parameters.numpy()}
        return within("actor", actor) | within("critic", critic)
