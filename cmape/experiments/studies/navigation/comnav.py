"""COMNAV's learner: an actor-critic whose only memory is 16 bits in the header, with a policy head for each switch.

The paper's sixteen asynchronous workers are stepped together here. It gives no optimiser settings, so those are ours.
"""

from functools import partial
from itertools import islice, pairwise, starmap

import numpy as np
import torch
from gymnasium.vector import SyncVectorEnv
from torch import Tensor, nn

from cmape.experiments.environment.navigation import NavigationEnv, Parts
from cmape.experiments.studies.navigation.tasks import TASKS, Lesson, course
from cmape.plan.learn.a2c import A2C, A2CSettings
from cmape.plan.learn.network import tensor
from cmape.plan.learn.offpolicy import MASK
from cmape.plan.learn.policies import Policy, Verdict

HEADER_BITS, WORKERS = 16, 16
# With an entropy weight of 0.01, or a tenth of actions at random, it settles early on a longer route.
SETTINGS = A2CSettings(rate=3e-3, entropy_weight=0.1)
_LOOP_WEIGHT, _RANDOM_AT_FIRST, _CHECKS = 0.5, 0.4, 100


def _width(part: slice) -> int:
    return int(part.stop - part.start)


def _context(switches: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(switches, 20), nn.Sigmoid(), nn.Linear(20, 10), nn.Sigmoid())


class Comnav(Policy):
    """Whether a switch was visited before is the label for loop detection, and never an input."""

    memory = HEADER_BITS

    def __init__(self, parts: Parts, ports: int) -> None:
        super().__init__()
        switches, features = _width(parts.switch), HEADER_BITS + 20
        self._parts, self._heads = parts, (switches, ports)
        self.loads = nn.Sequential(nn.Linear(_width(parts.bands), 30), nn.ReLU(), nn.Linear(30, 25), nn.ReLU())
        self.cell = nn.LSTMCell(25 + _width(parts.came) + _width(parts.ttl), HEADER_BITS)
        self.source, self.target = _context(switches), _context(switches)
        self.policies = nn.Linear(features, switches * ports)
        self.value, self.looped = nn.Linear(features, 1), nn.Linear(features, 1)

    def forward(self, observations: Tensor, memory: Tensor) -> Verdict:
        bands, came, ttl, source, target, switch, visited = (observations[:, part] for part in self._parts)
        # Nothing else travels, so the cell's state is made from the bits too. Their gradient passes straight through.
        output, _ = self.cell(torch.cat([self.loads(bands), came, ttl], 1), (memory, memory))
        bits = (output > 0).float() + (output - output.detach())
        features = torch.cat([bits, self.source(source), self.target(target)], 1)
        logits = (self.policies(features).view(-1, *self._heads) * switch[..., None]).sum(1)
        missed = nn.functional.binary_cross_entropy_with_logits(self.looped(features), visited, reduction="none")
        return Verdict(logits, self.value(features)[:, 0], bits, _LOOP_WEIGHT * missed[:, 0])


def _top(learner: A2C, env: NavigationEnv, number: int) -> tuple[float, tuple[str, ...]]:
    """The completion time and the path of a departure under the policy's top choices."""
    (observation, info), memory, over = env.reset(options={"departure": number}), None, False
    while not over:
        action, memory = learner.act(observation, memory, info[MASK])
        observation, _, over, _, info = env.step(np.int64(action))
    return info["completion"], info["path"]


@torch.no_grad()
def _sureness(policy: Policy, env: NavigationEnv, number: int, route: str) -> float:
    """The chance that the policy's own draws take a route."""
    on, (observation, info) = env.course, env.reset(options={"departure": number})
    memory, chance = torch.zeros(1, HEADER_BITS), 1.0
    for port in starmap(on.port, pairwise(map(on.facts["Node"].id, route.split()))):
        logits, _, memory, _ = policy.forward(tensor(observation[None]), memory)
        chance *= float(logits[0].masked_fill(torch.from_numpy(~info[MASK]), -torch.inf).softmax(0)[port])
        observation, _, _, _, info = env.step(np.int64(port))
    return chance


def train(task: str, seed: int, flows: int) -> Lesson:
    """`flows` counts those of all workers."""
    on = course(task)
    env, envs = NavigationEnv(on), SyncVectorEnv([partial(NavigationEnv, on)] * WORKERS)
    learner = A2C(partial(Comnav, env.parts, len(env.action_masks())), SETTINGS, seed)
    episodes = learner.train(envs, 2 * flows * on.ttl + WORKERS * on.ttl)
    checks, means = np.unique(np.linspace(0, flows, min(_CHECKS, flows // 100) + 1).astype(int)), []
    for done, more in zip(checks, np.diff(checks, prepend=0), strict=True):
        learner.explore = _RANDOM_AT_FIRST * (1 - done / flows)
        list(islice(episodes, more))
        times, paths = zip(*(_top(learner, env, number) for number in range(len(on.departures))), strict=True)
        means.append(on.chances @ times)
    sureness = [_sureness(learner.policy, env, number, route) for number, route in enumerate(TASKS[task].routes)]
    return Lesson(checks, np.array(means), paths, sureness)
