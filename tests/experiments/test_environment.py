import gc
import threading

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from cmape.errors import InputError
from cmape.experiments.environment.intent import IntentEnv
from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise
from tests.cli.terminal import edit
from tests.experiments.services import INTENT, forbid_failing_over, services
from tests.servers import wait_for


def episode(env, policy, seed=0):
    """Each step's reward, and the last info."""
    (observation, info), rewards, over = env.reset(seed=seed), [], False
    while not over:
        observation, reward, _, over, info = env.step(policy(observation, info["action_mask"]))
        rewards.append(reward)
    return rewards, info


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_passes_both_checkers_and_stable_baselines_learns_on_it(tmp_path):
    from stable_baselines3 import DQN
    from stable_baselines3.common import env_checker

    env = gymnasium.make("cmape/Intent-v0", config=services(tmp_path), intent=INTENT)
    check_env(env.unwrapped)
    env_checker.check_env(env)
    agent = DQN("MlpPolicy", env, 0.01, gamma=0, train_freq=1, exploration_fraction=1, seed=0).learn(400)
    rewards, _ = episode(env, lambda observation, _: agent.predict(observation, deterministic=True)[0])
    assert set(rewards) == {7, 9}


def test_a_shipped_intent_with_names_and_lists_to_observe_passes_the_checker():
    env = IntentEnv(intent="slices-decided", observe=["slice.tenant", "[n.name for n in Node]", "slice.sst"], plans=2)
    check_env(env, skip_render_check=True)


def test_choosing_as_the_planner_does_gives_the_planners_own_rewards(tmp_path):
    config = services(tmp_path)
    rewards, _ = episode(IntentEnv(config, INTENT), lambda _, mask: mask.argmax(), seed=3)
    # The scenario ends before the last decision is rewarded.
    assert rewards == [*play(Exercise(config, INTENT, strategy="plan"), 3).rewards, 0]


def test_the_plan_that_has_just_failed_is_masked(tmp_path):
    env = IntentEnv(services(tmp_path), INTENT)
    env.reset(seed=0)
    while env.step(0)[1] != -1:
        assert env.action_masks().tolist() == [True, True]
    assert env.action_masks().tolist() == [False, True]


def test_an_agent_cannot_get_past_a_guard(tmp_path):
    config = services(tmp_path, hours=2)
    forbid_failing_over(tmp_path)
    rewards, info = episode(IntentEnv(config, INTENT), lambda *_: 1)
    assert 9 in rewards
    assert 7 not in rewards
    assert info["mishaps"]["guard_breaking"] == 0


def test_an_intent_with_no_reward_and_no_task_is_an_environment_too(tmp_path):
    config, policy = services(tmp_path), tmp_path / "policy.yaml"
    policy.write_text(policy.read_text().partition("  attempts")[0])
    edit(policy, "heal(service)", "fail_over(service)")
    env = IntentEnv(config, INTENT)
    assert env.action_names == ["fail_over(service)"]
    assert set(episode(env, lambda *_: 0)[0]) == {1}


def test_a_scenario_that_never_breaks_the_intent_says_so(tmp_path):
    with pytest.raises(InputError, match="the scenario must break it"):
        IntentEnv(services(tmp_path, hours=0.1), INTENT).reset()


def test_an_abandoned_episode_leaves_no_thread(tmp_path):
    env = IntentEnv(services(tmp_path), INTENT)
    env.reset()
    env.reset()
    del env
    gc.collect()
    wait_for(lambda: "episode" not in [thread.name for thread in threading.enumerate()])
