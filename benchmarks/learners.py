"""DQN and DDPG beside Stable-Baselines3's, with the same network, batch and number of updates, on one thread.

`python -m benchmarks.learners PART` runs one part: `agent`, `speed` or `returns`.
"""

import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import ConvertCallback, EveryNTimesteps
from stable_baselines3.common.noise import NormalActionNoise

from cmape.contracts import Experience, Option
from cmape.plan.learn.ddpg import DDPG, DDPGSettings
from cmape.plan.learn.deepq import DeepQ, DeepQSettings
from cmape.plan.learn.dqn import DQN
from cmape.plan.learn.offpolicy import Schedule
from cmape.plan.learn.replay import Priorities

SEEDS, CHECKS, EPISODES = 4, 5, 10
CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"


class Setting(NamedTuple):
    """`extras` turns on what the peer lacks: prioritised replay, and for DQN double targets."""

    env: str
    width: int
    batch: int
    steps: int
    schedule: Schedule
    extras: bool = False


Policy = Callable[[Any], Any]
# Is given the greedy policy after each fifth of a run.
Check = Callable[[Policy], Any]


def ours(setting: Setting, seed: int, check: Check) -> None:
    env, hidden, priorities = gymnasium.make(setting.env), [setting.width] * 2, Priorities() if setting.extras else None
    shared = {"hidden": hidden, "batch": setting.batch, "priorities": priorities}
    if setting.env == CARTPOLE:
        every = setting.schedule.updates if setting.schedule.updates > 1 else 10
        settings = DeepQSettings(rate=2.3e-3, target_every=every, double=setting.extras, huber=1, clip=10, **shared)
        learner = DeepQ(4, 2, settings, seed)
    else:
        learner = DDPG(3, [-2], [2], DDPGSettings(discount=0.98, last_layer=None, **shared), seed)
    for part in range(1, CHECKS + 1):
        list(learner.train(env, setting.steps * part // CHECKS, setting.schedule))
        check(learner.act)


def peer(setting: Setting, seed: int, check: Check) -> None:
    schedule = setting.schedule
    shared = {
        "policy": "MlpPolicy",
        "env": setting.env,
        "policy_kwargs": {"net_arch": [setting.width] * 2},
        "buffer_size": 100_000,
        "batch_size": setting.batch,
        "learning_starts": schedule.warm_up,
        "train_freq": schedule.every,
        "gradient_steps": schedule.updates,
        "seed": seed,
        "device": "cpu",
    }
    if setting.env == CARTPOLE:
        falls = {"exploration_fraction": schedule.over / setting.steps, "exploration_final_eps": schedule.last}
        model = sb3.DQN(learning_rate=2.3e-3, target_update_interval=10, **falls, **shared)
    else:
        model = sb3.DDPG(gamma=0.98, action_noise=NormalActionNoise(np.zeros(1), np.full(1, schedule.last)), **shared)

    def pause(*_: Any) -> bool:
        check(lambda observation: model.predict(observation, deterministic=True)[0])
        return True

    model.learn(setting.steps, EveryNTimesteps(setting.steps // CHECKS, ConvertCallback(pause)))


def seconds(train: Callable[[Setting, int, Check], None], setting: Setting) -> float:
    began = time.process_time()
    train(setting, 0, lambda policy: None)
    return time.process_time() - began


def speed() -> None:
    """Whole runs with one update after each step, the environment's time included."""
    schedule = Schedule(warm_up=100, first=0.1, last=0.1, over=100)
    for name, env in [("DQN", CARTPOLE), ("DDPG", PENDULUM)]:
        for train in (ours, peer):
            seconds(train, Setting(env, 8, 8, 110, schedule, extras=True))
        for width, batch, steps in [(64, 32, 1000), (256, 256, 400)]:
            setting = Setting(env, width, batch, steps, schedule)
            runs = [(peer, setting), (ours, setting), (ours, setting._replace(extras=True))]
            rounds = [[seconds(*run) for run in runs] for _ in range(3)]
            theirs, plain, full = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(
                f"{name} {width}x{width}, batch {batch}: {plain / (steps - 100) * 1e3:.2f} ms an update, "
                f"{theirs / plain:.1f} times as fast as the peer; with the extras {theirs / full:.1f} times",
                flush=True,
            )


def agent() -> None:
    """What the `dqn` agent costs the loop, until its memory is full."""
    random, options = np.random.default_rng(0), [Option(name, 1.0) for name in "abcd"]
    seen = [[load, load > 0.7, rate * 1e10] for load, rate in random.random((1201, 2)).tolist()]
    for discount in (0.0, 0.9):
        (learner := DQN(discount=discount)).warm()
        began = time.process_time()
        for i, (observation, following) in enumerate(pairwise(seen)):
            learner.learn(Experience(i, 0, "", None, observation, options[i % 4], random.random(), following, options))
        learned = time.process_time()
        for observation in seen[:200]:
            learner.estimate(observation, options)
        learning, estimating = (learned - began) / 1200 * 1e3, (time.process_time() - learned) / 200 * 1e3
        print(f"dqn agent, discount {discount}: {learning:.2f} ms to learn, {estimating:.2f} ms to value four options")


def mean_return(name: str, policy: Policy) -> float:
    env, total = gymnasium.make(name), 0.0
    for episode in range(EPISODES):
        (observation, _), over = env.reset(seed=1000 + episode), False
        while not over:
            observation, reward, ended, cut_off, _ = env.step(policy(observation))
            total, over = total + float(reward), ended or cut_off
    return total / EPISODES


def curve(train: Callable[[Setting, int, Check], None], setting: Setting, seed: int) -> list[float]:
    returns: list[float] = []
    train(setting, seed, lambda policy: returns.append(mean_return(setting.env, policy)))
    return returns


def returns() -> None:
    """The greedy policy's return at the end of each run, and at the best of its checks."""
    cartpole = Setting(CARTPOLE, 128, 64, 38_400, Schedule(1000, 256, 128, 1.0, 0.04, 8000))
    pendulum = Setting(PENDULUM, 64, 64, 12_000, Schedule(1000, 1, 1, 0.1, 0.1, 1))
    for setting in (cartpole, pendulum):
        for name, train, extras in [("ours", ours, False), ("ours with the extras", ours, True), ("peer", peer, False)]:
            curves = [curve(train, setting._replace(extras=extras), seed) for seed in range(SEEDS)]
            last, best = [round(each[-1]) for each in curves], [round(max(each)) for each in curves]
            print(
                f"{setting.env}, {name}: last {np.mean(last):.0f} {last}, best {np.mean(best):.0f} {best}", flush=True
            )


def main(*parts: str) -> None:
    torch.set_num_threads(1)
    for part in parts or ("agent", "speed", "returns"):
        {"agent": agent, "speed": speed, "returns": returns}[part]()


if __name__ == "__main__":
    main(*sys.argv[1:])
