from random import Random

from cmape.contracts import Experience, Option
from cmape.experiments.hindsight import judge
from cmape.plan.learn.qlearning import QLearning

CHEAP, DEAR = Option("cheap", 9.0), Option("dear", 7.0)
NOTES = {"planner": CHEAP, "options": [CHEAP, DEAR]}


def stored(count, dear_share, cheap_fails, seed=0):
    """The dear choice always earns 7. The cheap one earns 9, or -1 when it fails."""
    random, found = Random(seed), []
    for id in range(count):
        option = DEAR if random.random() < dear_share else CHEAP
        reward = -1 if option is CHEAP and random.random() < cheap_fails else option.predicted
        found.append((Experience(id, 0, "i", id, [], option, reward), NOTES))
    return found


def prefers_dear(**options):
    learner = QLearning(**options)
    for experience, _ in stored(50, 0, 1):
        learner.learn(experience)
    return learner


def test_a_better_choice_is_recognised_with_its_true_lead():
    found = judge(prefers_dear(), QLearning(), stored(400, 0.2, 0.9))
    assert not found.objection
    assert found.over_planner.low < 7 < found.over_planner.high


def test_a_choice_that_was_never_tried_earns_nothing_however_good_it_would_be():
    assert judge(prefers_dear(), QLearning(), stored(400, 0, 0.9)).objection


def test_an_equally_good_model_is_seldom_promoted_by_luck():
    candidate = prefers_dear()
    promoted = sum(not judge(candidate, QLearning(), stored(100, 0.7, 0.2, seed)).objection for seed in range(200))
    assert promoted <= 10


def test_beating_the_incumbent_is_not_enough_if_the_planner_is_better():
    worst = Option("worst", 0.0)
    lessons = [(each, {**NOTES, "options": [CHEAP, DEAR, worst]}) for each, _ in stored(200, 0.5, 0)]
    lessons += [(each._replace(option=worst, reward=0), notes) for each, notes in lessons[:20]]
    incumbent = QLearning()
    for _ in range(50):
        incumbent.learn(Experience(0, 0, "i", 0, [], worst, 100))
    assert "planner" in judge(prefers_dear(), incumbent, lessons).objection


def test_little_experience_or_a_discount_is_no_evidence():
    assert "too few" in judge(prefers_dear(), QLearning(), stored(10, 0.5, 1)).objection
    assert "discount" in judge(prefers_dear(discount=0.5), QLearning(), stored(400, 0.5, 1)).objection
