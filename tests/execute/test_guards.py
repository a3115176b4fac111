from itertools import combinations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cmape.errors import InputError
from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, fails, merged, never_works, wants

INTENTS = {"follow": FOLLOW}


def sweep(steps):
    """A domain and an intent that run these steps once."""
    domain = merged(DIALS, {"tasks": {"sweep": {"methods": {"only": {"do": steps}}}}})
    return domain, {"once": "{ensure: now < 10, by: sweep(), attempts: 1}"}


def test_a_change_that_makes_a_never_true_is_refused_and_recorded_once(tmp_path):
    guard = "{for: {dial: Dial}, where: dial.name == 'a', never: dial.value > old(dial.value)}"
    rig = Rig(tmp_path, wants("a", "b"), DIALS, INTENTS, {"no-rise": guard}).run(600)
    assert [(*c.subject, c.status, c.reason) for c in rig.changes()] == [
        ("a", "refused", "the guard no-rise forbids it for a"),
        ("b", "done", ""),
    ]


def test_a_never_that_was_already_true_blocks_nothing(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, INTENTS, {"g": "{for: {dial: Dial}, never: dial.value < 5}"}).run(60)
    assert rig.story() == [(10, "done", "turn")]


def test_the_best_plan_that_the_guards_allow_is_used(tmp_path):
    guard = "{for: {s: Service}, never: s.drained}"
    domain = merged(SERVICES, {"actions": {"restart": {"set": {"service.drained": True}}}})
    assert Rig(tmp_path, fails("web"), domain, {"h": HEALTHY}, {"g": guard}).run(60).story() == [
        (10, "done", "fail_over")
    ]


def test_no_guard_blocks_an_undo(tmp_path):
    guard = "{for: {s: Service}, never: old(s.drained) and not s.drained}"
    domain = merged(
        SERVICES,
        {
            "tasks": {
                "heal": {
                    "methods": {
                        "by_restart": {
                            "do": ["drain(service)", "restart(service)", {"wait": "service.healthy", "within": 5}]
                        }
                    }
                }
            }
        },
    )
    intents = {"h": merged(HEALTHY, "attempts: 1")}
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), domain, intents, {"g": guard}).run(60)
    assert rig.waves(1) == [["drain"], ["restart"], ["undrain"]]


def test_changes_that_start_together_are_guarded_together(tmp_path):
    guard = "never: sum(s.drained for s in Service) > 1"
    scenario = fails("a", "b", "c", faults=[{"kind": "slow-step", "delay": 2}])
    rig = Rig(
        tmp_path, scenario, SERVICES, {"h": merged(HEALTHY, "by: heal_gently(service)")}, {"one-at-a-time": guard}
    )
    for _ in rig.simulation.run(300):
        assert sum(rig.true("Service", name, "drained") for name in "abc") <= 1
    assert all(rig.true("Service", name, "healthy") for name in "abc")


def test_independent_steps_share_a_wave(tmp_path):
    domain, intents = sweep([{"for": {"dial": "Dial"}, "do": ["turn(dial, 1)"]}, "turn(Dial['a'], 2)"])
    assert Rig(tmp_path, wants(*"abc"), domain, intents).run(60).waves(1) == [["turn"] * 3, ["turn"]]


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 3)), min_size=1, max_size=6), st.integers(2, 5))
def test_an_invariant_holds_in_whatever_order_a_wave_lands(tmp_path, turns, most):
    domain, intents = sweep([f"turn(Dial['{name}'], {to})" for name, to in turns])
    guard = f"never: Dial['a'].value + Dial['b'].value + Dial['c'].value > {most}"
    change = Rig(tmp_path, wants(*"abcd"), domain, intents, {"sum": guard}).run(11).knowledge.change(1)

    def breaks(values):
        return sum(values.get(name, 0) for name in "abc") > most

    assert (change.status == "refused") == any(breaks(dict(turns[: n + 1])) for n in range(len(turns)))
    values = {}
    for wave in change.waves:
        steps = [tuple(order.args) for order in wave.orders]
        assert len(dict(steps)) == len(steps)
        assert not any(breaks(values | dict(part)) for n in range(len(steps)) for part in combinations(steps, n + 1))
        values |= dict(steps)


def test_a_rate_limit_spreads_changes_out_and_outlives_a_restart(tmp_path):
    rig = Rig(tmp_path, wants(*"abcde"), DIALS, INTENTS, {"slow": "at_most: {changes: 2, per: 1m}"})
    rig.run(20).restart().run(600)
    assert [change.at for change in rig.changes(status="done")] == [10, 10, 70, 70, 130]


def test_a_change_that_touches_too_many_objects_is_refused(tmp_path):
    domain, intents = sweep([{"for": {"dial": "Dial"}, "do": ["turn(dial, 1)"]}])
    (change,) = Rig(tmp_path, wants(*"abc"), domain, intents, {"small": "at_most: {objects: 2}"}).run(600).changes()
    assert (change.status, change.reason) == ("refused", "it touches 3 objects, and the guard small allows 2")


def test_a_protected_object_is_never_touched(tmp_path):
    guard = "{for: {s: Service}, protect: s.name == 'core'}"
    rig = Rig(tmp_path, fails("core", "edge"), SERVICES, {"h": HEALTHY}, {"hands-off": guard}).run(600)
    assert [rig.true("Service", name, "healthy") for name in ("core", "edge")] == [False, True]


def test_a_freeze_postpones_changes_to_its_end(tmp_path):
    guard = {"freeze": True, "during": {"from": "23:00", "to": "01:00"}}
    rig = Rig(tmp_path, wants("a"), DIALS, INTENTS, {"night": guard}).run(7200)
    assert rig.story() == [(10, "refused", "turn"), (3600, "done", "turn")]


def test_shadow_mode_records_a_plan_once_and_touches_nothing(tmp_path):
    intents = {"follow": merged(FOLLOW, "mode: auto")}
    rig = Rig(tmp_path, wants("a"), DIALS, intents, config="mode: shadow").run(3600)
    assert rig.story() == [(10, "shadowed", "turn")]
    assert (rig.true("Dial", "a", "value"), rig.believed("Dial", "a", "value")) == (0, 0)


def test_an_intent_has_a_mode_of_its_own(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": merged(FOLLOW, "mode: shadow")}).run(60)
    assert rig.story() == [(10, "shadowed", "turn")]


@pytest.mark.parametrize(("config", "guards"), [("mode: approve", {}), ("{}", {"ask": "approve_when: plan.cost >= 1"})])
def test_a_change_waits_for_approval_across_a_restart(tmp_path, config, guards):
    rig = Rig(tmp_path, wants("a"), DIALS, INTENTS, guards, config).run(100).restart().run(200)
    assert (rig.story(), rig.true("Dial", "a", "value")) == ([(10, "proposed", "turn")], 0)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "on-call"))
    assert (rig.run(201).story(), rig.true("Dial", "a", "value")) == ([(10, "done", "turn")], 1)
    assert rig.knowledge.acts()[0].act[1:4] == ("on-call", "approve", "1")


def test_a_proposal_expires_in_time_or_when_its_intent_holds_again(tmp_path):
    scenario = wants("a")
    scenario["events"].append({"at": 100, "for": {"d": "Dial"}, "set": {"wanted": 0}})
    rig = Rig(tmp_path, scenario, DIALS, INTENTS, config="{mode: approve, approve_within: 1m}").run(600)
    assert [(change.status, change.ended) for change in rig.changes()] == [("expired", 70), ("expired", 100)]
    with pytest.raises(InputError, match="not waiting"):
        rig.ask(lambda loop: loop.executor.proposals.approve(2, "on-call"))


def test_an_approval_after_the_facts_changed_expires_the_plan(tmp_path):
    domain = merged(SERVICES, {"tasks": {"heal": {"methods": {"by_restart": {"when": "service.load == 0"}}}}})
    scenario = fails("web")
    scenario["events"].append({"at": 20, "for": {"s": "Service"}, "set": {"load": 1}})
    rig = Rig(tmp_path, scenario, domain, {"h": HEALTHY}, config="mode: approve").run(30)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "on-call"))
    assert [story[1:] for story in rig.run(60).story()] == [("expired", "restart"), ("proposed", "fail_over")]


def test_in_auto_mode_a_proposal_is_planned_afresh_unless_a_guard_asked_for_it(tmp_path):
    guards = {"ask": "{for: {dial: Dial}, approve_when: \"dial.name == 'b'\"}"}
    rig = Rig(tmp_path, wants("a", "b"), DIALS, INTENTS, guards, config="mode: approve").run(20)
    rig.restart(clean=True, config="mode: auto").run(30)
    stories = [(change.subject[0], change.status) for change in sorted(rig.changes(), key=lambda change: change.id)]
    assert stories == [("a", "expired"), ("b", "proposed"), ("a", "done")]


def test_a_rejected_change_is_not_proposed_again_at_once(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, INTENTS, config="mode: approve").run(20)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "on-call", agreed=False))
    assert rig.run(3000).story() == [(10, "refused", "turn")]


def test_the_breaker_pauses_after_repeated_failure_and_the_pause_outlives_a_restart(tmp_path):
    scenario = wants(*"abcdefghij", faults=[{"kind": "refused-step", "until": 100}])
    rig = Rig(tmp_path, scenario, DIALS, INTENTS).run(200).restart().run(400)
    assert rig.loop.executor.brakes.paused["by"] == "the breaker"
    assert {change.at for change in rig.changes()} == {10, 11, 13, 17, 25, 41, 73}
    rig.ask(lambda loop: loop.executor.brakes.resume("on-call"))
    assert len(rig.run(500).changes(status="done")) == 10


def test_a_mass_failure_pauses_the_loop_until_a_person_resumes(tmp_path):
    guard = "pause_when: sum(not s.healthy for s in Service) >= len(Service) / 2"
    rig = Rig(tmp_path, fails(*"abcd"), SERVICES, {"h": HEALTHY}, {"mass": guard}).run(100).restart().run(200)
    assert rig.changes() == []
    rig.ask(lambda loop: loop.executor.brakes.resume("on-call"))
    assert len(rig.run(300).changes(status="done")) == 4
