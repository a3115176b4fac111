import logging

import pytest

from cmape.errors import InputError
from cmape.knowledge.errors import Unavailable
from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, fails, merged, never_works, wants

GENTLY = merged(HEALTHY, "{by: heal_gently(service), attempts: 1}")


def heal_with(*steps):
    method = {"params": {"service": "Service"}, "methods": {"only": {"do": list(steps)}}}
    return merged(SERVICES, {"tasks": {"custom": method}}), {
        "healthy": merged(HEALTHY, "{by: custom(service), attempts: 1}")
    }


def test_each_decision_is_one_log_line_after_its_cause(tmp_path, caplog):
    caplog.set_level(logging.INFO, "cmape")
    Rig(tmp_path, fails("web"), SERVICES, {"healthy": HEALTHY}).run(60)
    assert caplog.messages == [
        "Service web: not healthy",
        "#1 healthy(web) by_restart: restart(web)",
        "Service web: healthy",
    ]


def test_an_order_is_stored_before_the_backend_gets_it(tmp_path):
    rig = Rig(tmp_path, fails("web"), SERVICES, {"healthy": GENTLY})
    backend, seen = rig.simulation.backend, []
    apply = backend.apply

    def checked(orders, now):
        stored = [order.id for wave in rig.knowledge.change(1).waves for order in wave.orders]
        seen.extend(order.id in stored for order in orders)
        apply(orders, now)

    backend.apply = checked
    rig.run(60)
    assert seen == [True] * 3


def test_a_prediction_is_never_taken_for_a_fact(tmp_path):
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), SERVICES, {"healthy": HEALTHY}).run(15)
    assert rig.believed("Service", "web", "healthy") is False
    assert [row.write.values["healthy"] for row in rig.knowledge.history("Service", "web")] == [False, True]


def test_a_wait_that_times_out_undoes_the_earlier_steps_in_reverse(tmp_path):
    domain, intents = heal_with(
        "drain(service)", 'drain(Service["mail"])', "restart(service)", {"wait": "service.healthy", "within": 20}
    )
    domain = merged(domain, {"actions": {"drain": {"when": 'service.name == "web" or Service["web"].drained'}}})
    scenario = fails("web", "mail", hidden=[never_works("restart")])
    scenario["events"][0]["where"] = 'service.name == "web"'
    rig = Rig(tmp_path, scenario, domain, intents).run(100)
    change = rig.knowledge.change(1)
    steps = [(order.action, *order.args) for wave in change.waves for order in wave.orders]
    assert steps == [("drain", "web"), ("drain", "mail"), ("restart", "web"), ("undrain", "mail"), ("undrain", "web")]
    assert (change.status, change.ended, change.reason) == ("undone", 30, "`service.healthy` did not hold within 20 s")


def test_a_wait_with_else_keeps_the_earlier_steps_and_skips_the_later(tmp_path):
    wait = {"wait": "service.healthy", "within": 20, "else": ["open_ticket(service)"]}
    domain, intents = heal_with("drain(service)", "restart(service)", wait, "undrain(service)")
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), domain, intents).run(100)
    assert rig.story() == [(10, "failed", "drain", "restart", "open_ticket")]
    assert (rig.true("Service", "web", "drained"), rig.true("Service", "web", "tickets")) == (True, 1)


def test_a_wait_with_hold_needs_its_condition_to_last(tmp_path):
    domain, intents = heal_with(
        "restart(service)", {"wait": "service.healthy", "within": 20, "hold": 8}, "drain(service)"
    )
    relapse = {"action": "restart", "delay": 5, "set": {"service.healthy": False}, "lasting": 2}
    rig = Rig(tmp_path, fails("web", hidden=[relapse]), domain, intents).run(100)
    assert [(change.status, change.ended) for change in rig.changes()] == [("done", 25)]


def test_a_wait_compares_with_the_value_before_the_change(tmp_path):
    domain, intents = heal_with(
        "open_ticket(service)", {"wait": "service.tickets == old(service.tickets) + 1", "within": 5}
    )
    assert Rig(tmp_path, fails("web"), domain, intents).run(100).story() == [(10, "done", "open_ticket")]


def test_a_wait_is_not_judged_on_facts_that_are_late(tmp_path):
    scenario = fails("web", faults=[{"kind": "late-observation", "delay": 25, "from": 10.5}])
    scenario["faults"].append({"kind": "slow-step", "delay": 1})
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": HEALTHY}).run(200)
    assert rig.story() == [(10, "done", "restart")]


def test_one_of_fifty_fails_alone_and_is_retried(tmp_path):
    names = [f"d{n}" for n in range(50)]
    domain = merged(DIALS, {"actions": {"force": {"params": {"dial": "Dial"}, "set": {"dial.value": 1}}}})
    methods = {
        "odd": {"when": 'dial.name == "d7"', "do": "force(dial)"},
        "usual": {"when": 'dial.name != "d7"', "do": "turn(dial, 1)"},
    }
    domain["tasks"] = {"fix": {"params": {"dial": "Dial"}, "methods": methods}}
    scenario = wants(*names, faults=[{"kind": "refused-step", "action": "force", "until": 12}])
    rig = Rig(tmp_path, scenario, domain, {"follow": merged(FOLLOW, "by: fix(dial)")}).run(10)
    assert [name for name in names if rig.believed("Dial", name, "value") == 0] == ["d7"]
    assert rig.run(60).story(subject="d7") == [(10, "undone", "force"), (11, "undone", "force"), (13, "done", "force")]
    assert len(rig.changes(status="done")) == 50


def test_a_step_that_never_answers_times_out_and_is_restored(tmp_path):
    scenario = wants("a", faults=[{"kind": "unanswered-step", "action": "turn"}])
    rig = Rig(tmp_path, scenario, DIALS, {"follow": merged(FOLLOW, "attempts: 1")}).run(50)
    assert (rig.changes()[0].status, rig.changes()[0].ended) == ("undone", 40)
    assert rig.waves(1) == [["turn"], ["restore_state"]]
    assert rig.true("Dial", "a", "value") == 0


def test_an_unknown_outcome_of_a_step_that_cannot_be_repeated_stops_its_intent(tmp_path):
    scenario = fails("web", faults=[{"kind": "unanswered-step"}], hidden=[never_works("restart")])
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": HEALTHY}).run(600).restart().run(1200)
    assert rig.story() == [(10, "failed", "restart")]
    assert "not known whether it ran" in rig.loop.executor.brakes.stopped["healthy"]["reason"]


def test_an_undo_that_keeps_failing_stops_its_intent_and_says_so(tmp_path):
    scenario = fails("web", hidden=[never_works("restart")], faults=[{"kind": "refused-step", "action": "undrain"}])
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": GENTLY}).run(600)
    (change,) = rig.changes()
    assert change.status == "failed"
    assert "its undo undrain(web) failed" in change.reason
    assert ("stopped", "healthy") in rig.events()


def test_an_undo_that_fails_once_is_tried_again(tmp_path):
    refusal = {"kind": "refused-step", "action": "undrain", "until": 30.5}
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")], faults=[refusal]), SERVICES, {"healthy": GENTLY})
    assert rig.run(600).changes()[0].status == "undone"
    assert rig.true("Service", "web", "drained") is False


def test_later_steps_are_checked_against_new_facts(tmp_path):
    domain, intents = heal_with("drain(service)", "restart(service)")
    domain = merged(domain, {"actions": {"restart": {"when": "service.load == 0"}}})
    rig = Rig(tmp_path, fails("web", hidden=[{"action": "drain", "set": {"service.load": 1}}]), domain, intents).run(60)
    assert rig.waves(1) == [["drain"], ["undrain"]]
    assert "the precondition of restart(web) no longer holds" in rig.changes()[0].reason


@pytest.mark.parametrize("same_network", [True, False])
@pytest.mark.parametrize("sent", [True, False])
@pytest.mark.parametrize("cycles", range(1, 6))
def test_a_crash_at_any_point_finishes_the_change_and_repeats_nothing(tmp_path, cycles, sent, same_network):
    domain, intents = heal_with("drain(service)", "open_ticket(service)", "restart(service)", "undrain(service)")
    rig = Rig(tmp_path, fails("web"), domain, intents).run(9)
    for cycle in range(cycles):
        if cycle == cycles - 1 and not sent:
            rig.loop.executor.journal.dispatch = lambda now: None
        rig.simulation.step()
    rig.restart(same_network=same_network).run(100)
    assert [change.status for change in rig.changes()] == ["done"]
    assert [rig.true("Service", "web", name) for name in ("healthy", "tickets", "drained")] == [True, 1, False]


def test_a_step_that_was_never_sent_is_not_sent_after_a_long_stop(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": FOLLOW}).run(9)
    rig.loop.executor.journal.dispatch = lambda now: None
    rig.step_until(rig.changes).restart(after=3600).run(4000)
    assert [change.status for change in rig.changes()] == ["undone", "done"]


def test_nothing_runs_and_nobody_is_answered_while_the_database_is_away(tmp_path, monkeypatch):
    def away(batch):
        raise Unavailable("the database is away")

    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": FOLLOW}).run(9)
    with monkeypatch.context() as patch:
        patch.setattr(rig.knowledge, "save", away)
        answer = rig.loop.monitor.inbox.ask(lambda loop: loop.facts.create("Dial", "b"))
        rig.run(20)
        assert (rig.true("Dial", "a", "value"), answer.done(), rig.loop.ledger.trouble) == (
            0,
            False,
            "the database is away",
        )
    rig.run(30)
    assert (rig.true("Dial", "a", "value"), rig.true("Dial", "b", "value"), answer.done()) == (1, 0, True)


def test_our_state_is_repaired_and_other_peoples_is_left_alone(tmp_path):
    ours = {"kind": "tampering", "at": 70, "for": {"d": "Dial"}, "set": {"value": 9}}
    theirs = {"kind": "tampering", "at": 80, "create": {"other": "Dial"}, "set": {"value": 5}}
    rig = Rig(tmp_path, wants("a", faults=[ours, theirs]), DIALS, {"follow": FOLLOW}).run(600)
    assert rig.story(intent="reconcile") == [(120, "done", "restore_state")]
    assert (rig.true("Dial", "a", "value"), rig.true("Dial", "other-1", "value")) == (1, 5)


def test_a_restart_with_nothing_changed_writes_no_history(tmp_path):
    rig = Rig(tmp_path, wants("a", "b"), DIALS, {"follow": FOLLOW}).run(100)
    before = rig.knowledge.sizes()
    after = rig.restart(clean=True).run(200).knowledge.sizes()
    own = ("memory", "checkpoints", "cycles")
    assert {table: size for table, size in after.items() if table not in own}.items() <= before.items()


def test_a_finished_change_can_be_undone_by_hand_and_is_not_made_again_at_once(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": FOLLOW}).run(20)
    rig.ask(lambda loop: loop.executor.undo(rig.knowledge.change(1), "night-shift"))
    rig.run(1000)
    assert [(change.status, change.by) for change in rig.changes()] == [("undone", "night-shift")]
    assert rig.true("Dial", "a", "value") == 0
    rig.ask(lambda loop: loop.analyzer.forgive("follow"))
    assert rig.run(1010).true("Dial", "a", "value") == 1


def test_a_change_cannot_be_undone_once_its_work_was_overwritten(tmp_path):
    scenario = wants("a")
    scenario["events"].append({"at": 20, "for": {"d": "Dial"}, "set": {"wanted": 2}})
    rig = Rig(tmp_path, scenario, DIALS, {"follow": FOLLOW}).run(30)
    with pytest.raises(InputError, match="has changed since"):
        rig.ask(lambda loop: loop.executor.undo(rig.knowledge.change(1), "night-shift"))
    assert rig.run(40).true("Dial", "a", "value") == 2


def test_a_waiting_change_gives_way_to_a_higher_priority(tmp_path):
    steps = ["turn(dial, 5)", {"wait": "dial.wanted == 99", "within": "1h"}]
    domain = merged(DIALS, {"tasks": {"idle": {"params": {"dial": "Dial"}, "methods": {"slowly": {"do": steps}}}}})
    intents = {
        "slow": "{for: {dial: Dial}, ensure: dial.value != 0, by: idle(dial)}",
        "follow": merged(FOLLOW, "{where: dial.wanted == 1, priority: 9}"),
    }
    rig = Rig(tmp_path, wants("a"), domain, intents).run(20)
    assert [(c.intent, c.status, c.ended) for c in rig.changes()] == [("slow", "undone", 10), ("follow", "done", 10)]
