"""Policies for the actor-critic: one that sees only the present observation, and one that remembers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Verdict(NamedTuple):
    """With one row for each environment: the actions' logits, the value, and the memory to pass to the next step.

    `loss` is any further loss of the policy's own, to be trained along.
    """

    logits: Tensor
    value: Tensor
    memory: Tensor
    loss: Tensor | float = 0.0


class Policy(nn.Module):
    """`memory` is the length of what it carries from step to step. Each episode starts with zeros there."""

    memory = 0

    def forward(self, observations: Tensor, memory: Tensor) -> Verdict:
        raise NotImplementedError


def _dense(sizes: Sequence[int]) -> nn.Sequential:
    return nn.Sequential(*[part for shape in pairwise(sizes) for part in (nn.Linear(*shape), nn.Tanh())])


class Feedforward(Policy):
    """The actor and the critic share nothing, so large returns do not unsettle the actions."""

    def __init__(self, inputs: int, actions: int, hidden: Sequence[int] = (64, 64)) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        self.actor = _dense(sizes).append(nn.Linear(sizes[-1], actions))
        self.critic = _dense(sizes).append(nn.Linear(sizes[-1], 1))

    def forward(self, observations: Tensor, memory: Tensor) -> Verdict:
        return Verdict(self.actor(observations), self.critic(observations)[:, 0], memory)


class Recurrent(Policy):
    """A gated recurrent unit, whose state the feedforward policy sees beside the observation."""

    def __init__(self, inputs: int, actions: int, hidden: Sequence[int] = (64,), memory: int = 32) -> None:
        super().__init__()
        self.memory = memory
        self.cell, self.heads = nn.GRUCell(inputs, memory), Feedforward(inputs + memory, actions, hidden)

    def forward(self, observations: Tensor, memory: Tensor) -> Verdict:
        memory = self.cell(observations, memory)
        return self.heads.forward(torch.cat([observations, memory], 1), memory)
