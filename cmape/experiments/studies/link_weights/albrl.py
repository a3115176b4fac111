"""ALBRL (Chen et al., 2022): DDPG from the traffic matrix to link weights. EARS is the same with uniform replay.

Random traffic leaves no next state, so each step stands alone and the discount is 0.
"""

from typing import NamedTuple

import numpy as np

from cmape.experiments.studies.link_weights.setting import NOISE, instance_of, on_weights
from cmape.network.paths import Floats
from cmape.network.problem import Flows

TESTED_EVERY = 50
_WARM_UP, _LOWEST, _HIGHEST = 64, 1.0, 5.0
# The weight of imbalance in the reward, and of balance in a replay priority.
_BALANCE = 0.1


class Training(NamedTuple):
    """Traffic delivered: of the mean matrix at each test of the policy, and in the mean over the live steps."""

    tests: list[float]
    live: float


def _observe(flows: Flows) -> Floats:
    return 10 * flows.rate / float(flows.rate.sum())


def train(load: float, seed: int, steps: int, prioritised: bool) -> Training:
    from cmape.plan.learn.ddpg import DDPG, DDPGSettings
    from cmape.plan.learn.offpolicy import Schedule
    from cmape.plan.learn.replay import Priorities, Transition

    instance = instance_of(load, seed)
    network, mean, links = instance.network, instance.flows, len(instance.topology.links)
    priorities = Priorities(floor=0.01) if prioritised else None
    settings = DDPGSettings(discount=0.0, actor_rate=1e-4, hidden=(64, 32), capacity=steps, priorities=priorities)
    agent = DDPG(len(mean.rate), np.full(links, _LOWEST), np.full(links, _HIGHEST), settings, seed)
    traffic, noise = np.random.default_rng([seed, 1]), Schedule(first=0.5, last=0.1, over=steps)
    tests: list[float] = []
    live: list[float] = []

    def act(step: int) -> Transition:
        flows = mean._replace(rate=mean.rate * traffic.uniform(1 - NOISE, 1 + NOISE, len(mean.rate)))
        state = _observe(flows)
        weights = agent.random_action() if step < _WARM_UP else agent.act(state, noise.exploration(step))
        delivered, carried = on_weights(network, flows, weights)
        live.append(delivered)
        if (step + 1) % TESTED_EVERY == 0:
            tests.append(on_weights(network, mean, agent.act(_observe(mean)))[0])
        used = network.utilisation(carried)
        reward = delivered / flows.rate.sum() - _BALANCE * abs(used - used.mean()).mean()
        return Transition(state, weights, reward, state, True, term=_BALANCE * used.mean() / used.max())

    first = [act(step) for step in range(_WARM_UP)]
    rewards = np.array([each.reward for each in first])
    centre, spread = rewards.mean(), rewards.std()

    def remember(transition: Transition) -> None:
        agent.replay.add(transition._replace(reward=(transition.reward - centre) / spread))

    for transition in first:
        remember(transition)
    for step in range(_WARM_UP, steps):
        remember(act(step))
        agent.replay.progress = (step + 1) / steps
        agent.update()
    return Training(tests, float(np.mean(live)))
