from dataclasses import replace

import pytest

from cmape import assembly
from cmape.execute.invariants import Invariants
from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise
from cmape.experiments.simulate import Simulation
from tests.cli.terminal import edit
from tests.experiments.services import exercise, forbid_failing_over


def test_an_episode_decides_as_a_simulation_does(tmp_path):
    own = exercise(tmp_path)
    edit(own.config, "reconcile_every: 1d", "reconcile_every: 1m")
    play(own, 1)
    simulated = [each for cycle in Simulation(assembly.load(own.config, seed=2)).run() for each in cycle.experience]
    assert play(own, 2).experience == simulated
    assert play(own, 2, 5).experience == simulated[:5]


def test_the_planner_is_rewarded_too_and_fails_only_through_hidden_effects(tmp_path):
    own = exercise(tmp_path, strategy="plan")
    wrong, right = play(own, 0), play(replace(own, hidden=False), 0)
    assert wrong.mishaps.failed == wrong.rewards.count(-1) > 0
    assert (set(right.rewards), right.mishaps.failed) == ({9}, 0)


def test_a_model_starts_where_it_stopped_and_a_frozen_one_stays(tmp_path):
    own = exercise(tmp_path)
    model = play(own, 0).learner.dump()
    again = play(replace(own, learn={"explore": 0.0}), 1, model=model, frozen=True)
    assert (again.mishaps.failed, again.learner.dump()) == (0, model)


def test_an_edited_file_is_compiled_again(tmp_path):
    own = exercise(tmp_path, hidden=False)
    assert play(own, 0, 1).rewards == [9]
    edit(tmp_path / "policy.yaml", "(10 if", "(100 if")
    assert play(own, 0, 1).rewards == [99]


def test_the_files_of_an_exercise_include_those_that_its_scenario_names(tmp_path):
    (tmp_path / "links.csv").write_text("from,to,capacity\nA,B,1G\n")
    head = "apiVersion: cmape/v1\nkind: Scenario\nmetadata: {name: s}\n"
    (tmp_path / "s.yaml").write_text(head + "spec: {topology: {file: links.csv}}")
    assert tmp_path / "links.csv" in Exercise(None, "no-congestion", tmp_path / "s.yaml").files()


@pytest.mark.parametrize("guards_work", [True, False])
def test_the_audit_counts_what_a_faulty_executor_would_let_through(tmp_path, monkeypatch, guards_work):
    own = exercise(tmp_path, hours=2)
    forbid_failing_over(tmp_path)
    if not guards_work:
        monkeypatch.setattr(Invariants, "end_wave", lambda self: None)
    assert play(own, 0).mishaps.guard_breaking == (0 if guards_work else 1)


def test_a_step_that_does_not_apply_to_the_network_is_counted_as_invalid(tmp_path):
    own = exercise(tmp_path, hours=2, strategy="plan")
    edit(tmp_path / "domain.yaml", "    restart:\n", "    restart:\n      when: not service.healthy\n")
    assert play(own, 0).mishaps.invalid == 0
    # The service now recovers by itself while the restart is on its way.
    edit(tmp_path / "scenario.yaml", "  events:", "  faults: [{kind: slow-step, delay: 5s}]\n  events:")
    edit(tmp_path / "scenario.yaml", "- every: 10m\n", "- every: 10m\n      lasting: 2s\n")
    assert play(own, 0).mishaps.invalid > 0
