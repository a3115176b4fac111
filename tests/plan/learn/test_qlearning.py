from random import Random

import pytest

from cmape.contracts import Experience, Option
from cmape.errors import InputError
from cmape.plan.learn import qlearning
from cmape.plan.learn.qlearning import QLearning

OPTIONS = [Option("take", 0.0), Option("pass", 0.0)]


def trained(discount, seed=0):
    """Taking pays 1 at once and starts over; passing twice, which pays nothing, leads to where taking pays 10."""
    learner, random, place = QLearning(discount=discount), Random(seed), 0
    for id in range(4000):
        option = random.choice(OPTIONS)
        reward, following = (10 if place == 2 else 1, 0) if option.choice == "take" else (0, min(place + 1, 2))
        learner.learn(Experience(id, 0, "chain", None, [place], option, reward, [following], OPTIONS))
        place = following
    return learner


def policy(learner):
    return [max(zip(learner.estimate([place], OPTIONS), OPTIONS, strict=True))[1].choice for place in range(3)]


def test_with_a_discount_it_gives_up_a_small_reward_for_a_larger_one_later():
    assert policy(trained(0.9)) == ["pass", "pass", "take"]
    assert policy(trained(0.0)) == ["take", "take", "take"]


def test_a_blank_table_gives_the_predictions_and_learning_keeps_their_differences():
    learner = QLearning()
    assert learner.estimate([], [Option("a", 4.0)])[0].value == 4
    for id in range(100):
        learner.learn(Experience(id, 0, "i", None, [], Option("a", float(id)), id - 3.0))
    assert [each.value for each in learner.estimate([], [Option("a", 10.0), Option("a", 500.0)])] == pytest.approx(
        [7, 497], abs=0.01
    )


def test_the_same_experience_gives_the_same_learner_and_it_survives_saving():
    copy = QLearning(discount=0.9)
    copy.load(trained(0.9).dump())
    assert copy.estimate([1], OPTIONS) == trained(0.9).estimate([1], OPTIONS)


def test_numbers_that_are_close_share_a_row():
    learner = QLearning()
    learner.learn(Experience(1, 0, "i", None, [0.91, 2.3e9], OPTIONS[0], 1.0))
    tries = [learner.estimate(seen, OPTIONS)[0].tries for seen in ([0.9, 2.9e9], [0.89, 2.3e9], [0.91, 3e9])]
    assert tries == [1, 0, 0]


def test_the_table_is_bounded(monkeypatch):
    monkeypatch.setattr(qlearning, "MAX_OBSERVATIONS", 10)
    learner = QLearning()
    for id in range(100):
        learner.learn(Experience(id, 0, "i", None, [id], OPTIONS[0], 1.0))
    assert [id for id in range(100) if learner.estimate([id], OPTIONS)[0].tries] == list(range(90, 100))


@pytest.mark.parametrize(
    ("options", "cause"), [({"discont": "0.9"}, "did you mean 'discount'"), ({"discount": "1"}, "below 1")]
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        QLearning(**options)


@pytest.mark.parametrize("data", [b"", b"[]", b'{"format": 99}'])
def test_a_model_that_cannot_be_read_is_refused(data):
    with pytest.raises(InputError):
        QLearning().load(data)


@pytest.mark.parametrize("table", ["[]", '{"[]": []}', '{"[]": {"a": [1, 2]}}', '{"[]": {"a": [1, -2, 3]}}'])
def test_a_table_that_could_not_be_used_is_refused_when_it_is_loaded(table):
    with pytest.raises(InputError, match="not a Q-table"):
        QLearning().load(f'{{"format": 1, "mean": 0, "count": 0, "table": {table}}}'.encode())


def test_a_prediction_counts_as_many_rewards_as_it_is_trusted():
    learner, option = QLearning(trust=4), Option("restart", 10.0)
    learner.learn(Experience(1, 0.0, "healthy", 1, [], option, 0.0))
    assert learner.estimate([], [option])[0].value == pytest.approx(8.0)
