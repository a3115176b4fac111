import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from cmape.contracts import Experience, Option
from cmape.errors import InputError
from cmape.plan.learn import dqn
from cmape.plan.learn.dqn import DQN

RESTART, FAIL_OVER = OPTIONS = [Option("heal.by_restart", 9.0), Option("heal.by_failing_over", 7.0)]


def teach(learner, observation, option, reward, **more):
    learner.learn(Experience(0, 0, "i", None, observation, option, reward, **more))


def best(learner, observation, options=OPTIONS):
    return max(zip(learner.estimate(observation, options), options, strict=True))[1]


def chain(learner, steps, seed=0):
    """Taking pays 1 at once and starts over; passing twice, which pays nothing, leads to where taking pays 10."""
    random, place, options = Random(seed), 0, [Option("take", 0.0), Option("pass", 0.0)]
    for _ in range(steps):
        option = random.choice(options)
        reward, following = (10, 0) if place == 2 else (1, 0)
        if option.choice == "pass":
            reward, following = 0, min(place + 1, 2)
        teach(learner, [place], option, reward, next_observation=[following], next_options=options)
        place = following
    return [best(learner, [place], options).choice for place in range(3)]


def test_it_starts_as_the_planner_and_stays_so_while_the_predictions_hold():
    learner = DQN()
    assert learner.estimate([1], OPTIONS) == [(9, 0, 0), (7, 0, 0)]
    for i in range(20):
        teach(learner, [i % 2], RESTART, 9.0)
    assert learner.estimate([1], OPTIONS) == [(9, 10, 0), (7, 0, 0)]


@pytest.mark.parametrize("unit", [1e-6, 1e12])
@pytest.mark.parametrize(("calm", "busy"), [(False, True), (1e9, 1e10), ("web", None), ([1, "a"], [1, "b", {"x": 2}])])
def test_a_few_rewards_of_any_scale_teach_it_where_a_choice_fails(calm, busy, unit):
    learner, options = DQN(), [Option(choice, value * unit) for choice, value in OPTIONS]
    for _ in range(8):
        teach(learner, [calm], options[0], 9 * unit)
        teach(learner, [busy], options[0], -unit)
    assert [best(learner, [seen], options) for seen in (calm, busy)] == options
    assert learner.estimate([busy], options)[0].tries == 8


def test_it_generalises_to_observations_that_it_has_never_seen():
    learner, random = DQN(), Random(1)
    for i in range(200):
        load = random.random()
        teach(learner, [load, f"service-{i % 30}"], RESTART, -1.0 if load > 0.5 else 9.0)
    assert [best(learner, [load, "new"]) for load in (0.1, 0.9)] == OPTIONS
    assert learner.estimate([0.9, "new"], OPTIONS)[0].tries == 0


def test_its_error_is_the_size_of_its_real_mistakes():
    learner, random, scores = DQN(), Random(2), []
    for i in range(400):
        teach(learner, [random.random()], RESTART, random.gauss(5, 2))
        if i > 50:
            estimate = learner.estimate([random.random()], OPTIONS)[0]
            scores.append((estimate.value - 5) / estimate.error)
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.5


def test_it_follows_a_truth_that_changes_and_keeps_what_did_not():
    learner = DQN()
    for reward, times in [(-1.0, 100), (9.0, 25)]:
        if reward < 0:
            for _ in range(10):
                teach(learner, ["rare"], RESTART, 0.0)
        for _ in range(times):
            teach(learner, ["usual"], RESTART, reward)
    assert [best(learner, [seen]) for seen in ("usual", "rare")] == OPTIONS


def test_with_a_discount_it_gives_up_a_small_reward_for_a_larger_one_later():
    assert chain(DQN(discount=0.9), 300) == ["pass", "pass", "take"]
    assert chain(DQN(), 100) == ["take", "take", "take"]


def test_simulated_experience_moves_values_but_is_no_evidence_and_pushes_none_out():
    learner = DQN()
    teach(learner, [], FAIL_OVER, 7.0)
    for _ in range(300):
        teach(learner, [], RESTART, 2.0, simulated=True)
    restart, fail_over = learner.estimate([], OPTIONS)
    assert (restart.value, restart.tries, fail_over.tries) == (pytest.approx(2, abs=0.1), 0, 1)


def test_new_choices_take_the_place_of_those_used_longest_ago():
    learner, options = DQN(), [Option(f"move.via({i})", 0.0) for i in range(300)]
    for i, option in enumerate(options):
        teach(learner, [f"link-{i}"], option, 1.0)
    tries = [learner.estimate([f"link-{i}"], [option])[0].tries for i, option in enumerate(options)]
    assert tries == [0] * 45 + [1] * 255


def test_a_restart_changes_nothing_of_what_it_goes_on_to_learn():
    before = torch.get_rng_state()
    straight, stopped, restarted = DQN(discount=0.9), DQN(discount=0.9), DQN(discount=0.9)
    chain(straight, 30)
    chain(stopped, 30)
    restarted.load(stopped.dump())
    chain(straight, 30, seed=1)
    chain(restarted, 30, seed=1)
    assert restarted.dump() == straight.dump() != stopped.dump()
    assert torch.equal(torch.get_rng_state(), before)


def test_a_damaged_model_is_refused_and_the_learner_keeps_what_it_knew():
    learner = DQN()
    teach(learner, [1], RESTART, 0.0)
    whole = learner.dump()
    arrays = load(whole)
    damaged = [b"", b"{}", whole[:-1], whole[:100], save({"x": np.zeros(1)})]
    damaged += [save({name: array for name, array in arrays.items() if name != gone}) for gone in arrays]
    for name, value in [("unit", np.nan), ("output", 9999), ("weight", -1), ("rows", 10**9), ("notes", 0)]:
        damaged.append(save(arrays | {name: np.full_like(arrays[name], value)}))
    for data in damaged:
        with pytest.raises(InputError):
            learner.load(data)
    with pytest.raises(InputError, match="newer release"):
        learner.load(whole.replace(b'"format": 1', b'"format": 2'))
    with pytest.raises(InputError, match="other sizes"):
        DQN(hidden=8).load(whole)
    assert learner.dump() == whole


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"hiden": "9"}, "did you mean 'hidden'"), ({"discount": 1}, "below 1"), ({"batch": "1.5"}, "whole number")],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        DQN(**options)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(dqn, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install -e '\.\[deep\]'"):
        DQN()


def test_checking_its_options_imports_no_heavy_library():
    code = "import sys, cmape.plan.learn.dqn as m; m.DQN(batch='8'); print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_it_reads_the_first_format():
    learner = DQN(hidden=2, discount=0.5)
    learner.load(Path(__file__).with_name("dqn-format-1.safetensors").read_bytes())
    assert learner.estimate([2e9, "web"], OPTIONS)[0] == pytest.approx((2.287, 10, 0.845), abs=0.01)


def test_one_trial_of_a_choice_that_was_long_passed_over_counts_for_much():
    learner = DQN()
    for option, reward, times in [(RESTART, -1.0, 20), (FAIL_OVER, 7.0, 120), (RESTART, 9.0, 1)]:
        for _ in range(times):
            teach(learner, ["web"], option, reward)
    estimate = learner.estimate(["web"], OPTIONS)[0]
    assert (estimate.value > 2, estimate.tries, estimate.error > 2) == (True, 2, True)
