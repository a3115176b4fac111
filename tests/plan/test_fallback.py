import pytest

from cmape.contracts import Estimate
from cmape.experiments.episode import Episode, quietly
from tests.experiments.services import INTENT, exercise


class Stubborn:
    """Fails over whatever happens, which is right only where restarts fail."""

    def __init__(self, discount=0.0):
        self.discount = discount

    def estimate(self, observation, options):
        return [Estimate(100.0 * ("failing_over" in option.choice), 1000, 0.0) for option in options]

    def learn(self, experience):
        pass


def watched(tmp_path, decisions, learner=None, automatic=True, explore=0.0, before=lambda watch: None, **how):
    """The episode, and whether the intent had fallen back at each reward."""
    episode = Episode(exercise(tmp_path, 400, learn={"explore": explore}, **how), 0, learner=learner)
    planner, fallen = episode.simulation.loop.planner, []
    planner.rewards.models.supervise(planner.strategies, automatic)
    watch = planner.rewards.models.watches[INTENT]
    with quietly():
        before(watch)
        return episode.run(decisions, lambda _: fallen.append(bool(watch.record.fallen))), fallen


@pytest.mark.parametrize("strategy", ["1P2L", "1L2P", "learn"])
def test_a_worse_learner_gives_way_to_the_planner_for_ever_longer(tmp_path, strategy):
    played, fallen = watched(tmp_path, 350, Stubborn(), strategy=strategy, hidden=False)
    assert (fallen.index(True), fallen.index(False, 20), fallen.index(True, 120)) == (19, 119, 139)
    assert fallen.index(False, 140) == 339
    assert played.rewards.count(7) == 30
    assert played.changes[played.experience[50].change].decision["strategy"] == "plan"


def test_a_learner_that_is_right_where_the_twin_is_wrong_is_checked_but_not_dropped(tmp_path):
    played, fallen = watched(tmp_path, 300, explore=0.1)
    assert not any(fallen)
    assert played.mishaps.failed < 25


def test_it_comes_back_early_once_the_planner_does_no_better(tmp_path):
    def restarts_begin_to_fail(watch):
        watch.record.learner, watch.record.planner, watch.record.left = [-2.0] * 40, [0.0] * 10, 6400
        watch.fall_back("cmape", "it did worse")

    _, fallen = watched(tmp_path, 60, Stubborn(), before=restarts_begin_to_fail)
    assert (fallen[0], fallen[-1]) == (True, False)


def test_with_a_discount_the_two_are_compared_in_blocks(tmp_path):
    played, fallen = watched(tmp_path, 210, Stubborn(0.9), hidden=False)
    assert played.rewards[:200] == [7] * 100 + [9] * 100
    assert (fallen[190], fallen[205]) == (False, True)


def test_only_a_person_ends_a_fall_back_that_a_person_asked_for(tmp_path):
    played, fallen = watched(tmp_path, 150, before=lambda watch: watch.fall_back("ana", ""))
    assert all(fallen)
    assert {change.decision["strategy"] for change in played.changes.values()} == {"plan"}
    assert b"by_restart" in played.learner.dump()


def test_switched_off_it_never_steps_in(tmp_path):
    played, _ = watched(tmp_path, 50, Stubborn(), automatic=False, hidden=False)
    assert set(played.rewards) == {7}
