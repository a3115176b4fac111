from pathlib import Path

from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise

SERVICES = Path(__file__).parents[2] / "examples/services/cmape.yaml"


def choices(**changes):
    played = play(Exercise(SERVICES, "services-healthy", strategy="oracle", **changes), 1, 30)
    return {(each.observation[0], *each.option) for each in played.experience}


def test_the_oracle_avoids_what_a_hidden_effect_spoils_and_is_the_planner_without_one():
    assert choices() == {(True, "heal.by_failing_over", 7), (False, "heal.by_restart", 9)}
    assert choices(hidden=False) == {(True, "heal.by_restart", 9), (False, "heal.by_restart", 9)}
