import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import cmape.experiments.environment  # noqa: F401
from cmape.errors import InputError
from cmape.experiments.environment.navigation import NavigationEnv
from cmape.experiments.studies.navigation import tasks
from tests.apps.navigation.test_steering import DIAMOND, SEND
from tests.rig import merged
from tests.service.daemons import document, write


@pytest.fixture
def env():
    return NavigationEnv(tasks.course(tasks.EVADE))


def travel(env, departure, route):
    """Each step's result."""
    env.reset(options={"departure": departure})
    switches = [env.course.facts["Node"].id(name) for name in route.split()]
    return [env.step(port) for port in map(env.course.port, switches, switches[1:])]


def own(folder, *specs):
    return write(folder / "own.yaml", document("Scenario", "own", **merged(DIAMOND, {"duration": 5}, *specs)))


def test_a_users_scenario_passes_the_checker_and_masks_a_dead_port(tmp_path):
    cut = {"at": 2.5, "link": "A-B", "set": {"up": False}}
    env = gymnasium.make("cmape/Navigation-v0", scenario=own(tmp_path, {"events": [SEND, cut]})).unwrapped
    check_env(env)
    assert env.reset(options={"departure": 4})[1]["action_mask"].tolist() == [False, True]
    assert env.step(0)[1:3] == (0.0, True)


def test_the_reward_is_the_ideal_time_over_the_flows_own(env):
    *hops, (_, reward, ended, _, info) = travel(env, 1, tasks.TASKS[tasks.EVADE].routes[1])
    assert [hop[1:3] for hop in hops] == [(0.0, False)] * 6
    assert (reward, ended, info["completion"]) == (pytest.approx(10 * 31.105 / 42.535), True, pytest.approx(0.042535))


def test_congestion_shows_only_at_its_own_switch_and_a_return_is_flagged(env):
    seen = [step[0] for step in travel(env, 1, "NYC CHI IND CHI")]
    assert [each[env.parts.bands].sum() for each in seen] == [0, 1, 0]
    assert [each[env.parts.visited].item() for each in seen] == [0, 0, 1]


def test_a_flow_that_loops_is_dropped_after_thirty_hops(env):
    assert travel(env, 0, "NYC" + " CHI NYC" * 15)[-1][1:3] == (0.0, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_what_cannot_be_played_is_refused(env, tmp_path):
    env.reset()
    with pytest.raises(InputError, match="from 0 to 3"):
        env.step(4)
    with pytest.raises(InputError, match="no flow sets out"):
        NavigationEnv(own(tmp_path))
    with pytest.raises(InputError, match=r"uses: \[navigation\]"):
        NavigationEnv("demo")
