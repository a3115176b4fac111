import logging

from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, fails, merged, never_works, wants

LOADS = """
types:
  Pump: {load: float = 0, until: float = 1000000, on: bool = true}
actions:
  ease: {params: {pump: Pump}, set: {pump.load: pump.load - 0.0625}}
  stop: {params: {pump: Pump}, set: {pump.on: false}}
""".replace("on:", "'on':", 1)


def pump(*loads):
    events = [{"at": at, "for": {"pump": "Pump"}, "set": {"load": load}} for at, load in loads]
    return {"objects": {"Pump": {"p": {}}}, "events": events}


def test_removing_an_intent_stops_its_changes(tmp_path):
    scenario = merged(fails("web"), {"events": [{"every": 10, "for": {"s": "Service"}, "set": {"healthy": False}}]})
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": HEALTHY}).run(25)
    assert rig.story() == [(10, "done", "restart"), (20, "done", "restart")]
    assert len(rig.restart(clean=True, intents={}).run(100).story()) == 2


def test_a_cheaper_action_changes_the_plan(tmp_path):
    domain = merged(SERVICES, {"actions": {"restart": {"cost": 4}}})
    assert Rig(tmp_path, fails("web"), domain, {"healthy": HEALTHY}).run(60).story() == [(10, "done", "fail_over")]


def test_an_intent_waits_for_its_hold_and_ignores_a_shorter_spell(tmp_path):
    intent = "{for: {pump: Pump}, ensure: pump.load < 90%, hold: 10s, by: ease(pump)}"
    rig = Rig(tmp_path, pump((5, 0.9375), (12, 0.5), (20, 0.9375)), LOADS, {"calm": intent}).run(100)
    assert rig.story() == [(30, "done", "ease")]


def test_an_intent_stays_broken_until_its_clear_holds(tmp_path):
    intent = "{for: {pump: Pump}, ensure: pump.load < 90%, clear: pump.load < 80%, by: ease(pump)}"
    rig = Rig(tmp_path, pump((5, 0.875), (10, 0.9375)), LOADS, {"calm": intent}).run(100)
    assert [at for at, *_ in rig.story()] == [10, 11, 13]
    assert rig.true("Pump", "p", "load") == 0.75
    assert [recovery for news in rig.news for recovery in news.recoveries] == [("calm", 3)]


def test_a_condition_on_the_time_wakes_the_loop_when_it_turns(tmp_path):
    intent = "{for: {pump: Pump}, where: pump.on, ensure: now - 7s < pump.until, by: stop(pump)}"
    rig = Rig(tmp_path, {"objects": {"Pump": {"p": {"until": 1234.5}}}}, LOADS, {"timer": intent}).run(5000)
    assert rig.story() == [(1241.5, "done", "stop")]
    assert rig.simulation.cycles < 100


def test_an_intent_acts_only_within_its_hours(tmp_path):
    intent = merged(HEALTHY, {"during": {"from": "08:00", "to": "20:00", "zone": "Europe/Madrid"}})
    assert Rig(tmp_path, fails("web"), SERVICES, {"healthy": intent}).run(86400).story() == [
        (7 * 3600, "done", "restart")
    ]


def test_a_plan_that_just_failed_is_tried_last_and_otherwise_runs_once(tmp_path):
    scenario = fails("web", hidden=[never_works("restart"), never_works("fail_over")])
    intent = merged(HEALTHY, "{attempts: 3, otherwise: open_ticket(service)}")
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": intent}).run(3600)
    assert [story[1:] for story in rig.story()] == [
        ("undone", "restart"),
        ("undone", "fail_over"),
        ("undone", "restart"),
        ("done", "open_ticket"),
    ]
    assert rig.restart().run(7200).true("Service", "web", "tickets") == 1


def test_otherwise_runs_when_there_is_no_plan_and_a_plan_is_still_used_once_there_is_one(tmp_path):
    domain = merged(SERVICES, {"actions": {name: {"when": "service.load > 0"} for name in ("restart", "fail_over")}})
    scenario = fails("web")
    scenario["events"].append({"at": 500, "for": {"s": "Service"}, "set": {"load": 1}})
    rig = Rig(tmp_path, scenario, domain, {"healthy": merged(HEALTHY, "otherwise: open_ticket(service)")}).run(900)
    assert rig.story() == [(10, "done", "open_ticket"), (500, "done", "restart")]


def test_failures_back_off_even_when_the_desired_state_seemed_to_hold_meanwhile(tmp_path):
    rig = Rig(tmp_path, wants("a", faults=[{"kind": "refused-step"}]), DIALS, {"follow": FOLLOW}).run(100)
    assert [at for at, *_ in rig.story()] == [10, 11, 13, 17, 25, 41, 73]


def test_a_change_that_did_not_restore_its_intent_is_noticed(tmp_path):
    intent = merged(HEALTHY, "{by: restart(service), attempts: 1}")
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), SERVICES, {"healthy": intent}).run(100)
    assert [(change.status, change.reason) for change in rig.changes()] == [("done", "its intent is still broken")]
    assert rig.events() == [("unrestored", "healthy")]


def test_the_higher_priority_goes_first_and_objects_go_in_their_order(tmp_path):
    scenario = merged(
        fails("a", "b", "c"), {"objects": {"Service": {"a": {"load": 1}, "b": {"load": 3}, "c": {"load": 2}}}}
    )
    intents = {
        "ticket": "{for: {s: Service}, ensure: s.healthy or s.tickets > 0, by: open_ticket(s), priority: 1}",
        "healthy": merged(HEALTHY, "{priority: 2, order_by: -service.load}"),
    }
    changes = Rig(tmp_path, scenario, SERVICES, intents).run(60).changes()
    assert [(change.intent, *change.subject) for change in changes] == [("healthy", name) for name in "bca"]


def test_two_intents_that_undo_each_other_are_stopped_and_priority_decides(tmp_path):
    intents = {
        name: {"for": {"d": "Dial"}, "ensure": f"d.value == {to}", "by": f"turn(d, {to})", "priority": to}
        for name, to in (("low", 1), ("high", 2))
    }
    rig = Rig(tmp_path, {"objects": {"Dial": {"a": {}}}}, DIALS, intents).run(500)
    assert ("oscillation", "low") in rig.events()
    assert rig.true("Dial", "a", "value") == 2
    assert len(rig.restart().run(86400).changes()) < 100


def test_stale_facts_are_not_acted_on_until_their_source_is_back(tmp_path):
    silence = {"kind": "silent-object", "at": 20, "for": {"s": "Service"}, "lasting": 480}
    intent = merged(HEALTHY, "hold: 100s")
    rig = Rig(tmp_path, fails("web", faults=[silence]), SERVICES, {"healthy": intent}).run(900)
    assert rig.story() == [(500, "done", "restart")]


def test_nothing_starts_while_the_whole_backend_is_silent(tmp_path):
    scenario = fails("web", faults=[{"kind": "silent-backend", "from": 20, "until": 500}])
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": merged(HEALTHY, "hold: 100s")}).run(900)
    assert rig.story() == [(500, "done", "restart")]


def test_an_intent_that_cannot_be_evaluated_is_logged_once_and_the_others_go_on(tmp_path, caplog):
    intents = {"bad": "{for: {s: Service}, ensure: 1 / s.load > 0, by: heal(s)}", "healthy": HEALTHY}
    rig = Rig(tmp_path, fails("a", "b"), SERVICES, intents).run(60)
    assert len(rig.changes(intent="healthy")) == 2
    (error,) = [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]
    assert "all.yaml:" in error
    assert "division by zero" in error


def test_an_otherwise_that_was_undone_without_a_trace_is_tried_again(tmp_path):
    faults = [{"kind": "refused-step", "action": "turn"}, {"kind": "unanswered-step", "action": "mark", "until": 20}]
    domain = merged(DIALS, {"actions": {"mark": {"params": {"dial": "Dial"}, "set": {"dial.note": "'broken'"}}}})
    intents = {"follow": merged(FOLLOW, "{attempts: 1, otherwise: mark(dial)}")}
    rig = Rig(tmp_path, wants("a", faults=faults), domain, intents).run(600)
    assert [story[1:] for story in rig.story()] == [("undone", "turn"), ("undone", "mark"), ("done", "mark")]
