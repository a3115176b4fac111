"""The update of a deep Q-network (Mnih et al., 2015), with double targets (van Hasselt et al., 2016) and masks."""

from dataclasses import dataclass

import numpy as np
import torch

from cmape.plan.learn.archive import Array, State
from cmape.plan.learn.network import Adam, Network, tensor
from cmape.plan.learn.replay import Transition


@dataclass(frozen=True)
class QSettings:
    """Every `target_every` updates, the target network moves the share `tau` of the way to the trained one.

    The loss is the squared error, or with `huber` linear beyond that error. `clip` bounds the gradient's length.
    """

    discount: float = 0.99
    rate: float = 1e-3
    double: bool = True
    target_every: int = 100
    tau: float = 1.0
    huber: float | None = None
    clip: float | None = None


class QNetwork:
    """A network with one output for each action, and its target network."""

    def __init__(self, network: Network, settings: QSettings) -> None:
        self.online, self.target, self.settings = network, network.copy(), settings
        self.optimiser = Adam(network.parameters, network.gradient, settings.rate, settings.clip)

    def values(self, observations: Array) -> Array:
        return self.online(tensor(observations)).numpy()

    def targets(self, batch: Transition, known: Array | float = 0.0) -> Array:
        """The rewards, plus the discounted value of the best action that is open next.

        `known` is a part of each next action's value that the network does not have to learn.
        """
        rewards: Array = batch.reward
        if not self.settings.discount:
            return rewards
        following = tensor(batch.next_observation)
        values = self.target(following).numpy() + known
        ranks = self.online(following).numpy() + known if self.settings.double else values
        rows, best = np.arange(len(rewards)), np.where(batch.mask, ranks, -np.inf).argmax(1)
        goes_on = batch.mask[rows, best] & ~batch.ended
        return rewards + np.where(goes_on, self.settings.discount * values[rows, best], 0)

    def update(self, batch: Transition, weights: Array | float = 1.0, known: Array | float = 0.0) -> Array:
        """Takes one gradient step, and returns the TD errors from before it."""
        settings, trace = self.settings, self.online.trace(tensor(batch.observation))
        values, rows = trace[-1].numpy(), np.arange(len(batch.reward))
        errors: Array = self.targets(batch, known) - values[rows, batch.action]
        pull = errors if settings.huber is None else errors.clip(-settings.huber, settings.huber)
        slope = np.zeros(values.shape, np.float32)
        slope[rows, batch.action] = pull * weights / -len(rows)
        self.online.backward(trace, torch.from_numpy(slope))
        self.optimiser.step()
        if self.optimiser.steps % settings.target_every == 0:
            self.target.follow(self.online, settings.tau)
        return errors

    def state(self) -> State:
        return {**self.optimiser.state(), "target": self.target.parameters.numpy()}
