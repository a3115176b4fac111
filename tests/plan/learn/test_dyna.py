from random import Random

import pytest

from cmape.contracts import Experience, Option
from cmape.errors import InputError
from cmape.plan.learn.dyna import Dyna
from cmape.plan.learn.qlearning import QLearning


class Counting(QLearning):
    simulated = 0

    def learn(self, experience):
        self.simulated += experience.simulated
        super().learn(experience)


def real(observation, option, reward, *after):
    return Experience(0, 0.0, "i", None, observation, option, reward, *after)


def test_a_miss_on_one_path_lowers_the_other_paths_over_that_link_most():
    dyna = Dyna(QLearning(), 8)
    for _ in range(20):
        dyna.learn(real([], Option("route.via([a, lossy])", 10), 0))
        dyna.learn(real([], Option("route.via([a, b])", 10), 10))
    untried = [Option("route.via([c, lossy])", 10), Option("route.via([c, b])", 10)]
    dyna.simulate([], untried)
    over_it, beside_it = dyna.estimate([], untried)
    assert over_it.value < beside_it.value - 3
    assert (over_it.tries, beside_it.tries) == (0, 0)


def test_nothing_is_simulated_while_the_twin_is_right_and_never_more_than_the_budget():
    dyna, options = Dyna(Counting(), 3), [Option(f"t.m({number})", 1) for number in range(50)]
    dyna.learn(real([0], options[0], 1))
    dyna.simulate([0], options)
    assert dyna.learner.simulated == 0
    for step in range(20):
        before = dyna.learner.simulated
        dyna.learn(real([step], options[step], 100 * step))
        dyna.simulate([step], options)
        assert dyna.learner.simulated - before <= 2 * 3
    assert dyna.learner.simulated > 2 * 3


def test_with_a_discount_simulation_carries_a_late_reward_back_along_the_observed_outcomes():
    go, values = Option("t.go", 0), {}
    for budget in (0, 8):
        dyna = Dyna(QLearning(discount=0.9), budget)
        for _ in range(3):
            for place in range(5):
                dyna.learn(real([place], go, 10 * (place == 4), [place + 1], [go]))
            for _ in range(20):
                dyna.learn(real([9], go, 0, [9], [go]))
        values[budget] = dyna.estimate([0], [go])[0].value - dyna.estimate([9], [go])[0].value
    truth = 10 * 0.9**4
    assert abs(values[8] - truth) < abs(values[0] - truth) / 2


@pytest.mark.parametrize("data", [b"", b"[]\n", b'{"dyna": 2}\n', b'{"dyna": 1}\n', QLearning().dump()])
def test_what_is_not_a_whole_dump_is_refused(data):
    with pytest.raises(InputError):
        Dyna(QLearning(), 8).load(data)


def test_rehearsed_experience_is_no_evidence_for_the_model():
    dyna, untried = Dyna(QLearning(), 8), [Option("route.via([c, lossy])", 10)]
    for _ in range(20):
        dyna.learn(real([], Option("route.via([a, lossy])", 10), 0)._replace(simulated=True))
    dyna.simulate([], untried)
    assert dyna.estimate([], untried)[0].value == 10


def test_mere_noise_is_seldom_simulated():
    dyna, options, random = Dyna(Counting(), 8), [Option(f"t.m({number})", 0) for number in range(3)], Random(0)
    for step in range(200):
        dyna.simulate([step % 3], options)
        dyna.learn(real([step % 3], options[0], random.gauss(0, 1)))
    assert dyna.learner.simulated < 20
