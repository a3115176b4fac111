from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from cmape.errors import InputError
from cmape.plan.learn.a2c import A2C, A2CSettings
from cmape.plan.learn.ddpg import DDPG, DDPGSettings
from cmape.plan.learn.deepq import DeepQ, DeepQSettings
from cmape.plan.learn.offpolicy import Schedule
from cmape.plan.learn.policies import Feedforward, Recurrent
from cmape.plan.learn.replay import Priorities

SCHEDULE = Schedule(warm_up=50, first=0.5, last=0.0, over=500)


class Recall(gymnasium.Env):
    """Shows a sign, and pays 1 if the action at the third step matches it. A third action is never open."""

    observation_space, action_space = Box(-1, 1, (2,)), Discrete(3)

    def __init__(self, hides=False):
        self.hides = hides

    def look(self):
        shown = 0 if self.hides and self.time else 2 * self.sign - 1
        return np.array([shown, self.time / 3], np.float32), {"action_mask": np.array([1, 1, 0], np.int8)}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.time = self.np_random.integers(2), 0
        return self.look()

    def step(self, action):
        assert action != 2
        self.time += 1
        observation, info = self.look()
        return observation, float(self.time == 3 and action == self.sign), self.time == 3, False, info


class Steer(gymnasium.Env):
    """The first action, from 1 to 5, sets a position. Only the second step pays, by the distance from a goal."""

    observation_space, action_space = Box(-9, 9, (2,)), Box(1, 5, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.miss = self.np_random.uniform(2, 4), None
        return np.array([self.goal - 3, -1], np.float32), {}

    def step(self, action):
        assert action in self.action_space
        over = self.miss is not None
        self.miss = self.miss if over else abs(action[0] - self.goal)
        return np.array([self.miss, 1], np.float32), 1 - self.miss if over else 0.0, over, False, {}


def dqn(seed, priorities=Priorities()):  # noqa: B008
    learner = DeepQ(2, 3, DeepQSettings(hidden=(16,), rate=0.01, target_every=20, priorities=priorities), seed)
    return learner, lambda steps: learner.train(Recall(), steps, SCHEDULE)


def ddpg(seed, priorities=None):
    settings = DDPGSettings(hidden=(32, 32), critic_rate=0.01, tau=0.05, priorities=priorities)
    learner = DDPG(2, [1], [5], settings, seed)
    return learner, lambda steps: learner.train(Steer(), steps, SCHEDULE)


def a2c(seed, policy=Feedforward, hides=False):
    learner = A2C(partial(policy, 2, 3, (16,)), A2CSettings(rate=0.01), seed)
    return learner, lambda steps: learner.train(SyncVectorEnv([partial(Recall, hides)] * 8), steps)


def final_return(made, steps):
    return np.mean([each.total for each in made[1](steps)][-50:])


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (dqn, 700),
        (partial(dqn, priorities=None), 700),
        (ddpg, 900),
        (partial(ddpg, priorities=Priorities()), 900),
        (a2c, 2000),
    ],
)
def test_each_learns_an_action_whose_reward_comes_later(make, steps):
    assert final_return(make(0), steps) > 0.85


def test_only_a_recurrent_policy_learns_to_act_on_what_it_no_longer_sees():
    learner, _ = made = a2c(0, Recurrent, hides=True)
    assert final_return(made, 3000) > 0.9
    assert final_return(a2c(0, Feedforward, hides=True), 3000) < 0.7
    env = Recall(hides=True)
    for seed in range(6):
        (observation, info), memory = env.reset(seed), None
        for _ in range(3):
            action, memory = learner.act(observation, memory, info["action_mask"])
            observation, reward, *_, info = env.step(action)
        assert reward == 1


@pytest.mark.parametrize("make", [dqn, ddpg, a2c, partial(a2c, policy=Recurrent)])
def test_the_same_seed_gives_the_same_learner_and_saving_changes_nothing(make):
    before, runs = torch.get_rng_state(), [make(seed) for seed in (1, 1, 2)]
    for _, train in runs:
        list(train(80))
    (first, train_first), (second, _), (other, train_other) = runs
    assert first.dump() == second.dump() != other.dump()
    other.load(first.dump())
    assert list(train_first(200)) == list(train_other(200))
    assert first.dump() == other.dump()
    assert torch.equal(torch.get_rng_state(), before)
    with pytest.raises(InputError, match="damaged"):
        first.load(second.dump()[:-9])


def test_one_learner_refuses_the_dump_of_another():
    with pytest.raises(InputError, match="not a saved DDPG"):
        ddpg(0)[0].load(dqn(0)[0].dump())


def test_random_actions_do_not_bury_a_bad_action_for_good():
    learner = A2C(partial(Feedforward, 2, 3, ()), A2CSettings(rate=0.1, entropy_weight=0.1), 0)
    learner.explore = 0.5
    list(learner.train(SyncVectorEnv([Recall] * 2), 3000))
    first, second, _ = learner.policy(torch.tensor([[1.0, 0.0]]), None).logits[0].tolist()
    assert 1 < abs(first - second) < 15


def test_the_actor_critic_values_the_future_of_an_episode_that_was_cut_off():
    def endless():
        env = gymnasium.wrappers.TransformReward(Recall(), lambda reward: 1.0)
        return gymnasium.wrappers.TimeLimit(env, 2)

    learner = A2C(partial(Feedforward, 2, 3, ()), A2CSettings(discount=0.5, rate=0.05), 0)
    learner.explore = 0.5
    list(learner.train(SyncVectorEnv([endless] * 2), 2000))
    assert learner.policy(torch.tensor([[1.0, 0.0]]), None).value.item() == pytest.approx(2, abs=0.1)
    with pytest.raises(ValueError, match="reset"):
        next(learner.train(SyncVectorEnv([endless], autoreset_mode=AutoresetMode.SAME_STEP), 9999))
