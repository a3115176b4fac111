import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import cmape.experiments.environment  # noqa: F401
from cmape.errors import InputError


@pytest.fixture(scope="module")
def env():
    return gymnasium.make("cmape/Scheduling-v0").unwrapped


def episode(env, choose):
    (_, info), ended, cut_off, steps = env.reset(seed=1), False, False, 0
    while not (ended or cut_off):
        _, reward, ended, cut_off, info = env.step(choose(info["action_mask"].reshape(-1, 2)))
        assert len(info["rewards"]) == 14
        assert reward >= info["rewards"].sum()
        steps += 1
    return steps, ended, info


def test_it_passes_the_checker_and_asks_only_contested_ports(env):
    check_env(env, skip_render_check=True)
    assert (env.action_space.nvec.tolist(), env.observation_space.shape) == ([2] * 14, (14 * 2 * 4,))
    assert len(set(env.switches)) == 9


def test_masked_choices_deliver_everything_no_sooner_than_the_bound(env):
    steps, ended, info = episode(env, lambda masks: masks.argmax(axis=1))
    assert ended
    assert steps < 50
    assert info["max_latency"] >= info["bound"] >= 5


def test_starving_a_queue_is_cut_off_at_slot_100(env):
    assert episode(env, lambda masks: np.zeros(len(masks), int))[:2] == (100, False)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())


def test_a_queue_that_does_not_exist_and_a_scenario_of_another_app_are_refused(env):
    env.reset(seed=0)
    with pytest.raises(InputError, match="an action has"):
        env.step(np.full(14, 2))
    with pytest.raises(InputError, match=r"does not say `uses: \[scheduling\]`"):
        gymnasium.make("cmape/Scheduling-v0", scenario="demo")
