import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import cmape.experiments.environment  # noqa: F401
from cmape.apps.erasure_repair import dqn_ec, schemes
from cmape.apps.erasure_repair.streams import Job
from cmape.errors import InputError
from cmape.experiments.runner import Runner
from cmape.experiments.studies import erasure_repair as study
from cmape.experiments.studies.erasure_repair.baselines import seconds
from cmape.experiments.studies.erasure_repair.bench import Bench, Case
from cmape.experiments.study import Trial
from tests.apps.erasure_repair.fabrics import fabric_over
from tests.apps.erasure_repair.test_loop import diamond, down, file_of


def test_the_environment_passes_gymnasiums_checker():
    check_env(gymnasium.make("cmape/ErasureRepair-v0").unwrapped)


def test_on_a_users_network_a_dead_switch_ends_the_walk_and_arriving_pays(tmp_path):
    env = gymnasium.make("cmape/ErasureRepair-v0", scenario=file_of(tmp_path, diamond([down("left", 0)])), helper="a")
    for ports, rewards, last in (([0, 3], [-0.02, -1], "far"), ([0, 4, 1], [-0.02, -0.02, 1], "r")):
        env.reset()
        steps = [env.step(port) for port in ports]
        assert [step[1] for step in steps] == rewards
        assert steps[-1][2]
        assert steps[-1][4]["node"] == last
        assert np.flatnonzero(steps[0][4]["action_mask"]).tolist() == [3, 4]
    with pytest.raises(InputError, match=r"does not say `uses: \[erasure-repair\]`"):
        gymnasium.make("cmape/ErasureRepair-v0", scenario="demo")


def test_the_agent_learns_to_keep_off_dead_switches():
    ends = [(0, 1), (0, 2), (0, 3), (0, 4), (1, 5), (2, 5), (3, 5), (4, 5)]
    fabric = fabric_over(ends, 6, np.random.default_rng(0), dead=[1, 2, 4])
    lesson = dqn_ec.learn(fabric, Job(5, (0,), 1, 1, 1), 0, 100)
    assert lesson.path.nodes == (0, 3, 5)
    assert lesson.greedy > 0
    assert np.mean(lesson.returns[:20]) < 0 < np.mean(lesson.returns[-20:])


def test_the_loop_and_the_studys_arrays_agree_on_the_baselines():
    bench = Bench()
    fabric = bench.lay_out(Case(0, 0.1, 2))
    for name in ("ospf", "ecmp"):
        expected = seconds(getattr(schemes, name), fabric, bench.jobs(9))
        assert bench.play(9, {"scheme": name}) == pytest.approx(expected)


def test_the_quick_study_meets_its_targets_and_nothing_beats_its_bound(tmp_path):
    findings = study.run(Trial(True, Runner(1), tmp_path))
    times = {(row.setting, row.method): row.value for row in findings.rows if row.metric == "seconds"}
    assert findings.headline == times[study.ONE, "striped"] <= 1.2
    assert times[study.ONE, "joint (6)"] <= 1.04 * times[study.ONE, "bound (6)"]
    assert times[study.TRAINED, "DQN-EC (9)"] < times[study.TRAINED, "OSPF (9)"]
    for (setting, method), value in times.items():
        assert value >= times[setting, "bound " + (method[-3:] if method.endswith(")") else "(1)")] - 1e-6
    assert all(plot.stat().st_size for plot in findings.plots)
