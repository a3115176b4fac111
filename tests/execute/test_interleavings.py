"""What happens when changes, guards, waits, restarts and late facts meet."""

import pytest

from cmape.contracts import Observation
from cmape.execute import waits
from cmape.knowledge.errors import Unavailable
from cmape.language.writes import Write
from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, fails, merged, never_works, wants

GENTLY = merged(HEALTHY, "{by: heal_gently(service)}")
NEVER = {"wait": "dial.wanted == 99", "within": 100}


def task(domain, type, *steps):
    method = {"params": {type.lower(): type}, "methods": {"only": {"do": list(steps)}}}
    return merged(domain, {"tasks": {"custom": method}})


def event(at, type, name, **values):
    variable = type.lower()
    return {"at": at, "for": {variable: type}, "where": f'{variable}.name == "{name}"', "set": values}


def count_plans(rig):
    offers, offer = [], rig.loop.planner.offer

    def counted(violation):
        offers.append(violation.subject)
        yield from offer(violation)

    rig.loop.planner.offer = counted
    return offers


@pytest.mark.parametrize("fault", [{"kind": "slow-step", "delay": 5}, {"kind": "refused-step", "delay": 5}])
def test_a_change_does_not_count_on_another_that_has_not_landed_to_keep_an_invariant(tmp_path, fault):
    scenario = {
        "objects": {"Service": {"a": {"drained": True}, "b": {}}},
        "events": [event(10, "Service", "a", load=1), event(10, "Service", "b", load=1)],
        "faults": [{**fault, "action": "undrain"}],
    }
    each = {"for": {"service": "Service"}}
    intents = {
        "back": {
            **each,
            "where": 'service.name == "a" and service.load > 0',
            "ensure": "not service.drained",
            "by": "undrain(service)",
            "priority": 1,
        },
        "away": {
            **each,
            "where": 'service.name == "b" and service.load > 0',
            "ensure": "service.drained",
            "by": "drain(service)",
        },
    }
    guards = {"one-serves": {"never": "all(service.drained for service in Service)"}}
    rig = Rig(tmp_path, scenario, SERVICES, intents, guards).run(12)
    assert not (rig.true("Service", "a", "drained") and rig.true("Service", "b", "drained"))


@pytest.mark.parametrize(
    "guard",
    [
        {"for": {"service": "Service"}, "protect": 'service.name == "db"'},
        {"for": {"service": "Service"}, "approve_when": 'service.name == "db"'},
        {"at_most": {"objects": 1}},
    ],
    ids=["protect", "approve_when", "at_most"],
)
def test_the_steps_of_an_else_pass_the_guards(tmp_path, guard):
    wait = {"wait": "service.healthy", "within": 20, "else": ["drain(service)", 'drain(Service["db"])']}
    scenario = fails("web", "db", hidden=[never_works("restart")])
    scenario["events"][0]["where"] = 'service.name == "web"'
    intents = {"healthy": merged(HEALTHY, "{by: custom(service), attempts: 1}")}
    rig = Rig(tmp_path, scenario, task(SERVICES, "Service", "restart(service)", wait), intents, {"guard": guard})
    assert rig.run(100).waves(1)[0] == ["restart"]
    assert not rig.true("Service", "db", "drained")


def test_an_else_leaves_alone_what_another_change_owns(tmp_path):
    wait = {"wait": "dial.wanted == 99", "within": 5, "else": ['turn(Dial["b"], 7)']}
    domain = task(DIALS, "Dial", "turn(dial, 1)", wait)
    domain["tasks"]["slow"] = {"params": {"dial": "Dial"}, "methods": {"only": {"do": ["turn(dial, 1)", NEVER]}}}
    intents = {
        "one": merged(FOLLOW, {"where": 'dial.name == "a"', "by": "custom(dial)"}),
        "other": merged(FOLLOW, {"where": 'dial.name == "b"', "by": "slow(dial)"}),
    }
    rig = Rig(tmp_path, wants("a", "b"), domain, intents).run(20)
    assert rig.loop.executor.working_on("Dial", "b").intent == "other"
    assert rig.true("Dial", "b", "value") == 1


def test_deleting_an_object_in_the_middle_of_its_change_does_not_stop_the_intent(tmp_path):
    scenario = fails("web", "mail", hidden=[never_works("restart")])
    scenario["events"][0]["where"] = 'service.name == "web"'
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": GENTLY}).run(15)
    rig.ask(lambda loop: loop.facts.delete("Service", loop.facts["Service"].id("web")))
    assert rig.run(100).loop.executor.brakes.stopped == {}


def test_a_violation_that_had_no_plan_on_a_prediction_is_looked_at_when_that_fails(tmp_path):
    take = {
        "params": {"service": "Service"},
        "when": 'not Service["spare"].drained',
        "set": {"service.healthy": True, 'Service["spare"].drained': True},
    }
    scenario = fails("a", "b", "spare", faults=[{"kind": "refused-step", "delay": 1, "until": 10.5}])
    scenario["events"][0]["where"] = 'service.name != "spare"'
    intents = {"healthy": merged(HEALTHY, "{by: take(service), attempts: 1}")}
    rig = Rig(tmp_path, scenario, merged(SERVICES, {"actions": {"take": take}}), intents).run(3600)
    assert rig.story(subject="a") == [(10, "undone", "take")]
    assert rig.true("Service", "b", "healthy")


def pre_emption(tmp_path, names=("a",), guards=None, faults=(), events=None):
    domain = task(DIALS, "Dial", "turn(dial, dial.wanted)", {"wait": "dial.late", "within": 100})
    domain = merged(
        domain,
        {
            "types": {"Dial": {"alarm": "bool = false", "late": "bool = false"}},
            "actions": {"mark": {"params": {"dial": "Dial"}, "set": {"dial.note": '"seen"'}}},
        },
    )
    intents = {
        "slow": merged(FOLLOW, "by: custom(dial)"),
        "urgent": {
            "for": {"dial": "Dial"},
            "where": "dial.alarm",
            "ensure": 'dial.note == "seen"',
            "by": "mark(dial)",
            "priority": 9,
        },
    }
    scenario = wants(*names, faults=list(faults))
    scenario["events"] += events or [event(20, "Dial", "a", alarm=True)]
    return Rig(tmp_path, scenario, domain, intents, guards)


@pytest.mark.parametrize(
    "guard", [{"freeze": "true"}, {"for": {"dial": "Dial"}, "protect": "true"}], ids=["freeze", "protect"]
)
def test_a_change_gives_way_only_to_one_that_the_guards_allow(tmp_path, guard):
    rig = pre_emption(tmp_path, guards={"guard": {"intents": ["urgent"], **guard}}).run(100)
    assert rig.story(intent="slow") == [(10, "running", "turn")]


def test_giving_way_does_not_trip_the_breaker(tmp_path):
    names = [f"d{n}" for n in range(21)]
    alarms = [event(20 + n, "Dial", name, alarm=True) for n, name in enumerate(names)]
    rig = pre_emption(tmp_path, names, events=alarms).run(60)
    assert rig.loop.executor.brakes.paused is None


def test_an_undo_keeps_its_back_off_while_a_higher_priority_waits_for_it(tmp_path):
    rig = pre_emption(tmp_path, faults=[{"kind": "refused-step", "action": "restore_state", "from": 15, "until": 20.5}])
    rig.run(60)
    assert [wave.at for wave in rig.knowledge.change(1).waves] == [10, 20, 21]
    assert not rig.loop.executor.brakes.stopped


def test_an_approved_change_does_not_start_while_a_pause_when_holds(tmp_path):
    scenario = fails("a", "b", "c")
    scenario["events"] = [event(10, "Service", "a", healthy=False), *(event(20, "Service", n, load=1) for n in "bc")]
    guards = {"mass": {"pause_when": "sum(service.load > 0 for service in Service) >= 2"}}
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": HEALTHY}, guards, "mode: approve").run(30)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "on-call"))
    assert rig.run(35).waves(1) == []


def test_an_approved_change_does_not_start_outside_its_intents_hours(tmp_path):
    intent = merged(HEALTHY, {"mode": "approve", "during": {"from": "00:00", "to": "00:01"}})
    rig = Rig(tmp_path, fails("web"), SERVICES, {"healthy": intent}).run(90)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "on-call"))
    assert rig.run(95).waves(1) == []


def test_a_rate_limit_counts_approved_changes_after_a_restart(tmp_path):
    guards = {"slow": {"at_most": {"changes": 1, "per": 60}}}
    rig = Rig(tmp_path, wants("a", "b"), DIALS, {"follow": FOLLOW}, guards, "mode: approve").run(100)
    rig.ask(lambda loop: [loop.executor.proposals.approve(id, "on-call") for id in (1, 2)])
    rig.run(105).restart(clean=True).run(110)
    assert [change.status for change in rig.changes()] == ["done", "approved"]


def test_a_daemon_that_restarts_in_shadow_mode_sends_no_further_step(tmp_path):
    domain = task(DIALS, "Dial", "turn(dial, 1)", {"wait": "now > 50", "within": 100}, "turn(dial, 2)")
    rig = Rig(tmp_path, wants("a"), domain, {"follow": merged(FOLLOW, "by: custom(dial)")}).run(20)
    rig.restart(clean=True, config="mode: shadow").run(60)
    assert (rig.true("Dial", "a", "value"), rig.changes()[0].status) == (1, "running")
    assert rig.restart(clean=True, config="{}").run(70).changes()[0].status != "running"


def test_an_order_that_may_have_run_is_never_taken_for_one_that_did_not(tmp_path, monkeypatch):
    scenario = fails("web", faults=[{"kind": "unanswered-step", "action": "drain", "until": 11}])
    domain = merged(SERVICES, {"actions": {"drain": {"repeatable": True}}})
    rig = Rig(tmp_path, scenario, domain, {"healthy": merged(GENTLY, "attempts: 1")}).run(12)
    monkeypatch.setattr(rig.simulation.backend, "recall", lambda order: "unknown")
    rig.restart()

    def away(batch):
        raise Unavailable("away")

    with monkeypatch.context() as patch:
        patch.setattr(rig.knowledge, "save", away)
        rig.run(60)
    assert not rig.run(200).true("Service", "web", "drained")


def test_a_restart_just_after_a_change_ended_still_counts_its_attempt(tmp_path):
    scenario = wants(
        "a", faults=[{"kind": "late-observation", "delay": 5, "from": 10.5}, {"kind": "slow-step", "delay": 2}]
    )
    scenario["events"].append(event(11, "Dial", "a", wanted=2))
    intents = {"follow": merged(FOLLOW, "{by: 'turn(dial, dial.value + 10)', attempts: 1}")}
    rig = Rig(tmp_path, scenario, DIALS, intents).run(13)
    assert rig.story() == [(10, "done", "turn")]
    assert len(rig.restart(clean=True).run(100).changes()) == 1


def test_no_reward_is_kept_for_a_proposal_that_expired_just_before_a_restart(tmp_path):
    intent = merged(HEALTHY, {"mode": "approve", "strategy": "1P2L", "learn": {"reward": "-plan.cost"}})
    scenario = fails("web")
    scenario["events"].append(event(20, "Service", "web", healthy=True))
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": intent})
    rig.step_until(lambda: rig.changes(status="expired"))
    rig.restart(clean=True).run(5000)
    assert not [key for key in rig.knowledge.load().memory if key.startswith("reward/")]


def test_a_wait_that_timed_out_while_stopping_runs_its_else_after_the_restart(tmp_path):
    wait = {"wait": "dial.wanted == 5", "within": 20, "else": ["turn(dial, 7)"]}
    domain = task(DIALS, "Dial", "turn(dial, 1)", wait, "turn(dial, 5)")
    scenario = wants("a")
    scenario["events"].append(event(35, "Dial", "a", wanted=5))
    rig = Rig(tmp_path, scenario, domain, {"follow": merged(FOLLOW, "{by: custom(dial), attempts: 1}")}).run(29)
    rig.loop.stopping = True
    rig.run(31).restart(clean=True).run(100)
    assert (rig.changes()[0].status, rig.true("Dial", "a", "value")) == ("failed", 7)


def test_a_late_deletion_does_not_remove_an_object_that_was_seen_since(tmp_path, monkeypatch):
    rig = Rig(tmp_path, fails("web", at=1000), SERVICES, {"healthy": HEALTHY}).run(10)
    backend = rig.simulation.backend
    poll = backend.poll
    news = [
        Observation(9, [Write("create", "Service", "new", {"load": 0.5})]),
        Observation(8, [Write("delete", "Service", "new", {})]),
    ]
    monkeypatch.setattr(backend, "poll", lambda now: poll(now)._replace(observations=news))
    rig.loop.cycle(10)
    assert rig.loop.facts["Service"].find("new")


def test_violations_that_queue_for_one_object_are_each_planned_a_few_times(tmp_path):
    names = [f"d{n}" for n in range(60)]
    domain = merged(DIALS, {"actions": {"turn": {"set": {'Dial["d0"].note': "dial.name"}}}})
    rig = Rig(tmp_path, wants(*names), domain, {"follow": FOLLOW})
    plans = count_plans(rig)
    assert len(rig.run(20).changes(status="done")) == len(names)
    assert len(plans) <= 3 * len(names)


def test_violations_behind_a_rate_limit_are_each_planned_a_few_times(tmp_path):
    names = [f"d{n}" for n in range(60)]
    rig = Rig(tmp_path, wants(*names), DIALS, {"follow": FOLLOW}, {"slow": {"at_most": {"changes": 1, "per": 1}}})
    plans = count_plans(rig)
    assert len(rig.run(100).changes(status="done")) == len(names)
    assert len(plans) <= 3 * len(names)


def test_a_wait_is_checked_only_when_its_own_facts_change(tmp_path, monkeypatch):
    names = [f"s{n}" for n in range(60)]
    scenario = fails(*names, hidden=[never_works("restart")])
    scenario["events"] += [event(11 + n / 10, "Service", name, healthy=True) for n, name in enumerate(names)]
    checks, check = [], waits.check
    monkeypatch.setattr(waits, "check", lambda *arguments: checks.append(1) or check(*arguments))
    assert len(Rig(tmp_path, scenario, SERVICES, {"healthy": HEALTHY}).run(30).changes(status="done")) == len(names)
    assert len(checks) <= 5 * len(names)


def test_an_invariant_still_holds_when_one_of_two_changes_is_refused(tmp_path):
    scenario = {
        "objects": {"Dial": {"a": {"value": 1, "wanted": 1}, "b": {}}},
        "events": [event(10, "Dial", "a", wanted=0), event(10, "Dial", "b", wanted=1)],
        "faults": [{"kind": "refused-step", "action": "lower"}],
    }
    domain = merged(DIALS, {"actions": {"lower": {"params": {"dial": "Dial"}, "set": {"dial.value": 0}}}})
    domain["tasks"] = {
        "fix": {
            "params": {"dial": "Dial"},
            "methods": {
                "down": {"when": "dial.wanted == 0", "do": "lower(dial)"},
                "up": {"when": "dial.wanted == 1", "do": "turn(dial, 1)"},
            },
        }
    }
    rig = Rig(
        tmp_path,
        scenario,
        domain,
        {"follow": merged(FOLLOW, "by: fix(dial)")},
        {"one": {"never": "sum(dial.value for dial in Dial) > 1"}},
    ).run(1000)
    assert rig.true("Dial", "a", "value") + rig.true("Dial", "b", "value") <= 1


def test_an_answer_that_a_silent_backend_gives_late_does_not_stop_the_intent(tmp_path):
    faults = [{"kind": "slow-step", "delay": 1, "until": 11}, {"kind": "silent-backend", "from": 10.5, "until": 50}]
    rig = Rig(tmp_path, fails("web", faults=faults), SERVICES, {"healthy": HEALTHY}).run(1000)
    assert rig.loop.executor.brakes.stopped == {}


def test_a_wait_on_a_silent_object_does_not_run_its_else(tmp_path):
    wait = {"wait": "service.healthy", "within": 90, "else": ["fail_over(service)"]}
    scenario = fails(
        "web",
        faults=[{"kind": "silent-object", "at": 11, "for": {"service": "Service"}, "lasting": 500}],
        hidden=[never_works("restart"), {"action": "restart", "delay": 5, "set": {"service.healthy": True}}],
    )
    rig = Rig(
        tmp_path,
        scenario,
        task(SERVICES, "Service", "restart(service)", wait),
        {"healthy": merged(HEALTHY, "by: custom(service)")},
    ).run(300)
    assert rig.waves(1) == [["restart"]]


def test_a_hold_does_not_count_the_time_in_which_nobody_watched(tmp_path):
    domain = task(SERVICES, "Service", "restart(service)", {"wait": "service.healthy", "within": 100, "hold": 30})
    relapse = {"action": "restart", "delay": 5, "set": {"service.healthy": False}, "lasting": 30}
    rig = Rig(
        tmp_path, fails("web", hidden=[relapse]), domain, {"healthy": merged(HEALTHY, "by: custom(service)")}
    ).run(12)
    rig.restart(after=34).run(200)
    assert rig.changes()[0].ended >= 75


def test_otherwise_waits_while_a_guard_only_objects_because_of_another_change(tmp_path):
    scenario = fails("a", "b", faults=[{"kind": "slow-step", "delay": 2}])
    intents = {"healthy": merged(GENTLY, "otherwise: open_ticket(service)")}
    rig = Rig(tmp_path, scenario, SERVICES, intents, {"one": "never: all(s.drained for s in Service)"}).run(300)
    assert [(rig.true("Service", n, "healthy"), rig.true("Service", n, "tickets")) for n in "ab"] == [(True, 0)] * 2


def test_news_that_overtakes_the_creation_of_its_object_is_not_lost(tmp_path, monkeypatch):
    rig = Rig(tmp_path, fails("web", at=1000), SERVICES, {"healthy": HEALTHY}).run(10)
    poll = rig.simulation.backend.poll
    for at, op, load in ((13, "set", 2.0), (12, "create", 1.0)):
        news = [Observation(at, [Write(op, "Service", "new", {"load": load})])]
        monkeypatch.setattr(
            rig.simulation.backend, "poll", lambda now, n=news: poll(now)._replace(as_of=11, observations=n)
        )
        rig.loop.cycle(15)
    assert rig.believed("Service", "new", "load") == 2


def test_a_plan_whose_else_ran_is_tried_last_and_the_else_is_logged(tmp_path, caplog):
    caplog.set_level("INFO", "cmape")
    wait = {"wait": "service.healthy", "within": 20, "else": ["open_ticket(service)"]}
    domain = merged(SERVICES, {"tasks": {"heal": {"methods": {"by_restart": {"do": ["restart(service)", wait]}}}}})
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), domain, {"healthy": HEALTHY}).run(300)
    assert rig.story() == [(10, "failed", "restart", "open_ticket"), (31, "done", "fail_over")]
    assert "did not hold within 20 s, so: open_ticket(web)" in caplog.text
