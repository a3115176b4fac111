"""The shipped migration, which is YAML alone."""

from dataclasses import replace

import pytest

from cmape.contracts import Option
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode
from cmape.experiments.studies import migration
from cmape.plan.htn.search import Query
from cmape.plan.strategies import Pick
from tests.cli.terminal import cmape
from tests.service.daemons import document, write


@pytest.mark.parametrize(
    ("choice", "seconds", "lost"),
    [
        ("cold", 35, 35 * 7000),
        ("hard(1)", 42, 0),
        ("hard(20)", 32.5, 20 * (2.5 * 350 - 250) + 3000),
        ("soft(10)", 39, 0),
        ("soft(20)", 35.5, 3000),
    ],
)
def test_a_plan_takes_the_time_and_loses_the_requests_that_the_twin_predicts(choice, seconds, lost):
    """The first migration has 20 switches of 350 requests a second."""

    def only(turn):
        [plan] = [p for p in turn.search(Query(top=64, label=True)) if p.choice.split()[0] == f"migrate.{choice}"]
        yield Pick(plan, Option(plan.choice, turn.predict(plan)))

    episode = Episode(migration.EXERCISE, 0, strategy=only)
    played = episode.run(1)
    [change], [experience], world = played.changes.values(), played.experience, episode.simulation.backend.world
    assert (change.status, change.ended) == ("done", pytest.approx(seconds))
    assert world["Migration"]["lost"].data[1] == pytest.approx(lost)
    assert experience.reward == pytest.approx(experience.option.predicted)
    assert {world["Switch"]["controller"].data[id] for id in world["Switch"].members} == {world["Controller"].id("new")}


@pytest.mark.parametrize(
    ("target", "capacity", "left"), [("new", 500, 0), ("new", 499, 1), ("old", 500, 1)], ids=["room", "small", "itself"]
)
def test_switches_move_only_to_another_controller_that_has_room(tmp_path, target, capacity, left):
    objects = {
        "Controller": {"old": {"capacity": 2000, "running": True}, "new": {"capacity": capacity}},
        "Migration": {"m": {"source": "old", "target": target}},
        "Switch": {"s": {"controller": "old", "load": 500}},
    }
    scenario = write(tmp_path / "s.yaml", document("Scenario", "s", uses=["migration"], duration="2m", objects=objects))
    result = cmape("simulate", scenario, "--json").json
    assert len(result["changes"]) == 1 - left
    assert {"name": "domain_gauge", "labels": {"name": "migration_switches_left"}, "value": left} in result["metrics"]


def test_the_learner_leaves_a_plan_that_loses_more_than_the_planner_believes():
    def cost(strategy):
        episode = Episode(replace(migration.EXERCISE, strategy=strategy), 0)
        mistaken.mislead(episode.simulation.loop.facts, {"Controller.cache": 10})
        return migration.migrate(18, episode)["cost"]

    assert cost("1P2L") < 0.9 * cost("plan")


def test_the_quick_study_runs_every_method_and_a_right_planner_is_the_oracle(tmp_path):
    found = cmape("reproduce", "migration", "--quick", "--jobs", 1, "--out", tmp_path, "--json").json
    costs = {(row["method"], row["setting"]): row["value"] for row in found["rows"] if row["metric"] == "cost"}
    assert len(costs) == 5 + 3 * 3
    assert costs["1P2L", "right constants"] == pytest.approx(costs["oracle", "baselines"])
    assert 0 < found["headline"] < 0.1
