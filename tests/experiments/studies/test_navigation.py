import math

import pytest
import torch

from cmape.experiments.environment.navigation import NavigationEnv
from cmape.experiments.studies.navigation import COMPLETION, LOCAL, MEDIAN, METHODS, OURS, comnav, tasks
from cmape.experiments.studies.navigation.tasks import DIFFERENTIATE, EVADE, ONE_LINK
from tests.cli.terminal import cmape


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return cmape(
        "reproduce", "navigation", "--quick", "--jobs", 1, "--json", "--out", tmp_path_factory.mktemp("out")
    ).json


@pytest.fixture(scope="module")
def figure(found):
    return {(row["method"], row["setting"], row["metric"]): row["value"] for row in found["rows"]}


def test_ours_learns_the_published_routes_in_a_few_flows(found, figure):
    assert found["headline"] == figure[OURS, EVADE, MEDIAN] <= 6
    assert figure[OURS, DIFFERENTIATE, MEDIAN] <= 3
    sureness = [value for key, value in figure.items() if key[0] == OURS and "published route" in key[2]]
    assert sureness == [1.0] * 4


def test_every_method_runs_and_none_beats_the_bound(figure):
    for task in (EVADE, ONE_LINK, DIFFERENTIATE):
        for method in METHODS:
            assert (figure[method, task, COMPLETION] or math.inf) >= figure[LOCAL, task, COMPLETION] - 1e-12


def test_the_published_routes_are_the_best_that_local_sight_allows(figure):
    # By hand: 5 us a kilometre, and 8 ms to send 10 MB.
    assert figure[LOCAL, EVADE, COMPLETION] == pytest.approx(5e-6 * (4621 + 6907) / 2 + 0.008)
    for task in (EVADE, DIFFERENTIATE):
        assert tasks.mean_by_published_routes(task) == pytest.approx(figure[LOCAL, task, COMPLETION])


def test_comnav_learns_to_keep_large_flows_off_the_loaded_link():
    lesson = comnav.train(DIFFERENTIATE, 0, 3000)
    assert lesson.means[0] > 0.4 > 0.1 > lesson.means.min()


def test_comnav_carries_sixteen_bits_and_is_not_shown_where_it_has_been():
    env = NavigationEnv(tasks.course(EVADE))
    policy, seen = comnav.Comnav(env.parts, 4), torch.tensor(env.reset(seed=0)[0]).repeat(2, 1)
    seen[1, env.parts.visited] = 1
    verdict = policy(seen, torch.zeros(2, policy.memory))
    assert verdict.memory.shape == (2, 16)
    assert set(verdict.memory.flatten().tolist()) <= {0.0, 1.0}
    assert torch.allclose(*verdict.logits)
    assert verdict.loss[0] != verdict.loss[1]
