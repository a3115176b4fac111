import pytest

from cmape.cli import explain_text
from cmape.errors import InputError
from tests.cli.terminal import cmape
from tests.experiments.replay.incidents import LEARN, healing, learning, replay
from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, fails, merged, never_works, wants

DEAR = merged(SERVICES, "{actions: {restart: {cost: 9}}}")


def only(answer):
    (row,) = answer["changes"]
    return row["differs"], *(row[side] and (row[side]["at"], row[side]["status"]) for side in ("recorded", "replayed"))


def test_a_dearer_action_gives_other_steps(tmp_path):
    answer = replay(healing(tmp_path).run(30), 1, domain=DEAR)
    (row,) = answer["changes"]
    assert (row["differs"], row["replayed"]["summary"], row["replayed"]["status"]) == (
        ["steps"],
        "fail_over(db)",
        "done",
    )
    assert (answer["same"], answer["assumed"], answer["edited"]) == (False, 1, [str(tmp_path / "all.yaml")])


def test_an_edit_that_does_not_matter_changes_no_decision_even_with_new_attributes(tmp_path):
    rig = learning(tmp_path, "IXLP").run(600)
    answer = replay(rig, since=250, domain=merged(SERVICES, "{types: {Service: {owner: str = nobody}}}"))
    assert answer["edited"]
    assert (answer["same"], answer["assumed"]) == (True, 0)
    assert answer["recorded"] > 10


def test_where_only_a_choice_that_lost_is_valued_otherwise_that_one_is_named(tmp_path):
    rig = healing(tmp_path, {"strategy": "1P2L", "learn": LEARN | {"explore": 0}}).run(30)
    answer = replay(rig, 1, domain=merged(SERVICES, "{actions: {fail_over: {cost: 5}}}"))
    assert "  heal.by_failing_over: 7 on record, 5 in the replay" in explain_text.replay(answer)


def test_a_shorter_hold_acts_at_a_time_when_no_cycle_was_recorded(tmp_path):
    rig = healing(tmp_path, "{hold: 8s}").run(30)
    answer = replay(rig, 1, intents={"healthy": merged(HEALTHY, "{hold: 3s}")})
    assert only(answer) == (["time"], (18, "done"), (13, "done"))


def test_a_new_guard_asks_for_approval_and_the_recorded_cure_is_withheld(tmp_path):
    answer = replay(healing(tmp_path).run(30), 1, guards={"ask": "{approve_when: 'true'}"})
    assert only(answer) == (["status"], (10, "done"), (10, "proposed"))


def test_a_proposal_that_a_recorded_restart_brings_back_does_not_count_as_replayed(tmp_path):
    rig = healing(tmp_path, config="{mode: approve}").run(20).restart(clean=True).run(30)
    assert replay(rig, 1)["same"]
    answer = replay(rig, 1, intents={"healthy": merged(HEALTHY, "{hold: 1h}")})
    assert only(answer) == (["missing"], (10, "proposed"), None)


def test_shadow_mode_is_replayed_as_if_it_had_been_auto(tmp_path):
    answer = replay(healing(tmp_path, config="{mode: shadow}").run(30), 1, config="{mode: auto}")
    assert only(answer)[:2] == (["status"], (10, "shadowed"))
    assert "mode" in answer["edited"]


def test_a_lower_threshold_makes_a_change_that_never_was(tmp_path):
    scenario = {
        "objects": {"Service": {"db": {}}},
        "events": [{"at": 5, "for": {"s": "Service"}, "set": {"load": 0.7}}],
    }
    intent = "{ensure: service.load < 90% or service.drained, by: drain(service)}"
    rig = healing(tmp_path, intent, scenario).run(20)
    rig.simulation.close()
    answer = replay(rig, intents={"healthy": merged(HEALTHY, intent.replace("90", "60"))})
    assert only(answer) == (["new"], None, (5, "done"))


def test_an_approval_holds_only_for_the_steps_that_were_approved(tmp_path):
    rig = healing(tmp_path, config="{mode: approve}").run(15)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "ann"))
    assert only(replay(rig.run(30), 1, domain=DEAR)) == (["steps", "status"], (10, "done"), (10, "proposed"))


def test_another_reward_starts_from_a_blank_learner(tmp_path):
    rig = learning(tmp_path, "1P2L").run(700)
    intent = merged(HEALTHY, {"strategy": "1P2L", "learn": LEARN | {"reward": "0 - plan.cost"}})
    first = replay(rig, since=650, intents={"healthy": intent})["changes"][0]
    assert "values" in first["differs"]
    assert first["replayed"]["learned"] == first["replayed"]["predicted"] == -1


def check(tmp_path, test):
    (tmp_path / "incident.yaml").write_text(test)
    return cmape("check", tmp_path / "incident.yaml", "--json").json


def test_an_exported_incident_passes_and_fails_once_the_domain_decides_otherwise(tmp_path):
    rig = healing(tmp_path, scenario=fails('no: "db"')).run(30)
    test = replay(rig, 1, test=True)["test"]
    assert [each["failure"] for each in check(tmp_path, test)["tests"]] == [None]
    replay(rig, 1, domain=DEAR)
    assert "+ fail_over" in check(tmp_path, test)["tests"][0]["failure"]["cause"]


def test_a_plan_that_was_not_the_cheapest_is_exported_with_its_method(tmp_path):
    rig = healing(tmp_path, scenario=fails("db", hidden=[never_works("restart")])).run(90)
    test = replay(rig, 2, test=True)["test"]
    assert "method: by_failing_over" in test
    assert check(tmp_path, test)["ok"]
    assert "by_restart" in check(tmp_path, test.replace("by_failing_over", "by_restar"))["errors"][0]["cause"]


def test_an_exported_incident_keeps_its_time_and_its_scoring(tmp_path):
    intent = merged(FOLLOW, {"by": "turn(dial, dial.wanted if now > 5 else 7)", "minimize": "cost + dial.value"})
    test = replay(Rig(tmp_path, wants("dial"), DIALS, {"follow": intent}).run(30), 1, test=True)["test"]
    assert "turn(dial, 1)" in test
    assert check(tmp_path, test)["ok"]


def test_a_span_makes_no_test(tmp_path):
    with pytest.raises(InputError, match="one change"):
        replay(healing(tmp_path).run(30), test=True)
