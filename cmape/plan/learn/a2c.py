"""Advantage actor-critic (Mnih et al., 2016), with the parallel environments stepped together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cmape.plan.learn.archive import Array, pack, restore, unpacked
from cmape.plan.learn.network import Adam, tensor, use_one_thread
from cmape.plan.learn.offpolicy import MASK, Return
from cmape.plan.learn.policies import Policy, Verdict

if TYPE_CHECKING:
    from gymnasium.vector import VectorEnv

_KIND = "actor-critic"


@dataclass(frozen=True)
class A2CSettings:
    """An update follows every `rollout` steps, and a policy's memory is trained that far back.

    `smoothing` is the lambda of generalised advantage estimation; 1 gives plain n-step returns.
    """

    discount: float = 0.99
    rate: float = 1e-3
    rollout: int = 8
    smoothing: float = 1.0
    entropy_weight: float = 0.01
    value_weight: float = 0.5
    clip: float | None = 0.5


class _Step(NamedTuple):
    """`counts` is false where the step only reset an environment whose episode was over."""

    verdict: Verdict
    actions: Array
    rewards: Array
    ended: Array
    counts: Array


class A2C:
    """For numbered actions. `explore`, the share of actions that are picked at random, may be changed at any time."""

    def __init__(self, make_policy: Callable[[], Policy], settings: A2CSettings, seed: int = 0) -> None:
        use_one_thread()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.policy = make_policy()
        self._settings, self.random = settings, np.random.default_rng(seed)
        parts = list(self.policy.parameters())
        parameters = torch.nn.utils.parameters_to_vector(parts).detach()
        self._gradient, start = torch.zeros_like(parameters), 0
        for part in parts:
            span = slice(start, start := start + part.numel())
            part.data, part.grad = parameters[span].view_as(part), self._gradient[span].view_as(part)
        self.optimiser = Adam(parameters, self._gradient, settings.rate, settings.clip)
        self.steps, self.explore = 0, 0.0

    def act(self, observation: Array, memory: Tensor | None = None, mask: Array | None = None) -> tuple[int, Tensor]:
        """The likeliest open action, and the memory for the next step. An episode starts with none."""
        with torch.no_grad():
            memory = torch.zeros(1, self.policy.memory) if memory is None else memory
            verdict = self._judge(np.asarray(observation)[None], memory, mask)
        return int(verdict.logits.argmax()), verdict.memory

    def _judge(self, observations: Array, memory: Tensor, mask: Array | None) -> Verdict:
        verdict = self.policy.forward(tensor(observations), memory)
        if mask is None:
            return verdict
        return verdict._replace(logits=verdict.logits.masked_fill(torch.from_numpy(np.logical_not(mask)), -1e9))

    def _sample(self, logits: Tensor, mask: Array | None) -> Array:
        scores = logits.detach().numpy()
        if self.explore:
            level = 0.0 if mask is None else np.where(mask, 0.0, -1e9)
            scores = np.where(self.random.random((len(scores), 1)) < self.explore, level, scores)
        actions: Array = (scores + self.random.gumbel(size=scores.shape)).argmax(1)
        return actions

    def train(self, envs: VectorEnv[Any, Any, Any], steps: int) -> Iterator[Return]:
        """Goes on until the environments have taken `steps` together, and yields each episode."""
        if (mode := envs.metadata.get("autoreset_mode")) and mode.value != "NextStep":
            raise ValueError("the environments must reset at the step after an episode's end, as they do by default")
        observations, info = envs.reset(seed=int(self.random.integers(2**31)))
        memory = torch.zeros(envs.num_envs, self.policy.memory)
        totals, running = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
        while self.steps < steps:
            rollout, returns = [], []
            for _ in range(self._settings.rollout):
                verdict = self._judge(observations, memory, info.get(MASK))
                actions = self._sample(verdict.logits, info.get(MASK))
                observations, rewards, ended, cut_off, info = envs.step(actions)
                rollout.append(_Step(verdict, actions, rewards, ended, running))
                memory = verdict.memory * tensor(running[:, None])
                self.steps += int(running.sum())
                totals, running = totals * running + rewards, ~(ended | cut_off)
                returns += [Return(self.steps, float(total)) for total in totals[~running]]
            memory = memory.detach()
            with torch.no_grad():
                last = self._judge(observations, memory, None).value
            self._update(rollout, last.numpy())
            yield from returns

    def _advantages(self, rollout: Sequence[_Step], following: Array) -> Array:
        """An episode that was cut off goes on with the value of its last observation."""
        discount, advantages, later = self._settings.discount, [], np.zeros(len(following))
        for step in reversed(rollout):
            value = step.verdict.value.detach().numpy()
            error = step.rewards + discount * ~step.ended * following - value
            later, following = step.counts * (error + discount * self._settings.smoothing * later), value
            advantages.append(later)
        return np.stack(advantages[::-1])

    def _update(self, rollout: Sequence[_Step], last: Array) -> None:
        settings, advantages = self._settings, tensor(self._advantages(rollout, last))
        log_chances = torch.stack([step.verdict.logits for step in rollout]).log_softmax(2)
        values = torch.stack([step.verdict.value for step in rollout])
        actions = torch.from_numpy(np.stack([step.actions for step in rollout]))
        taken = log_chances.gather(2, actions[..., None])[..., 0]
        losses = (
            -advantages * self._own_share(taken.detach(), log_chances).where(advantages < 0, 1.0) * taken
            + settings.value_weight * (values.detach() + advantages - values) ** 2
            + settings.entropy_weight * (log_chances.exp() * log_chances).sum(2)
            + torch.stack([torch.zeros(len(last)) + step.verdict.loss for step in rollout])
        )
        self._gradient.zero_()
        torch.autograd.backward((losses * tensor(np.stack([step.counts for step in rollout]))).mean())
        self.optimiser.step()

    def _own_share(self, taken: Tensor, log_chances: Tensor) -> Tensor:
        """Of the times that each action is taken, the share that the policy chose itself.

        Only those are punished. Random actions would drive a bad action's logit down without end, and it could not
        come back once what follows it had been learned.
        """
        own = (1 - self.explore) * taken.exp()
        return own / (own + self.explore / (log_chances > -1e8).sum(2)) if self.explore else torch.ones_like(own)

    def dump(self) -> bytes:
        return pack(_KIND, self.optimiser.state(), {"steps": self.steps, "random": self.random.bit_generator.state})

    def load(self, data: bytes) -> None:
        """Goes on from the dump of a learner with the same policy, or raises `InputError`."""
        with unpacked(_KIND, data) as (saved, notes):
            restore(self.optimiser.state(), saved)
            self.steps, self.random.bit_generator.state = int(notes["steps"]), notes["random"]
