from concurrent.futures import Future

import pytest

from cmape.contracts import Option
from cmape.language.facts import Facts
from cmape.plan import decision
from cmape.plan.htn.search import search
from tests.rig import HEALTHY, SERVICES, Rig, fails, merged, never_works

COMBINED = ["1P2L", "1L2P", "IXLP"]
LEARN = {"observe": ["service.load > 70%"], "reward": "(10 if service.healthy else 0) - plan.cost"}


def outages(**hidden):
    """web fails each 100 seconds, and mail 50 seconds later."""
    events = [
        {"every": 100, "from": start, "for": {"s": f"[Service['{name}']]"}, "set": {"healthy": False}}
        for name, start in (("web", 0), ("mail", 50))
    ]
    effect = {**never_works("restart"), "when": "service.load > 70%", **hidden}
    return {"objects": {"Service": {"web": {"load": 0.9}, "mail": {}}}, "events": events, "hidden": [effect]}


def learning(tmp_path, strategy, scenario, domain=SERVICES, **learn):
    return Rig(tmp_path, scenario, domain, {"h": merged(HEALTHY, {"strategy": strategy, "learn": LEARN | learn})})


def first_tries(rig, name, since=0):
    return [c.plan.steps[0].action for c in rig.changes(subject=name, since=since) if c.at % 50 == 0]


def experience(rig):
    return [each for news in rig.news for each in news.experience]


def test_plan_follows_the_costs_and_never_learns(tmp_path):
    rig = learning(tmp_path, "plan", outages()).run(3000)
    assert set(first_tries(rig, "web")) == {"restart"}
    assert experience(rig) == []


@pytest.mark.parametrize("strategy", [*COMBINED, "learn"])
def test_a_learner_finds_what_the_model_gets_wrong(tmp_path, strategy):
    rig = learning(tmp_path, strategy, outages(chance=0.9)).run(20_000)
    web, mail = first_tries(rig, "web", 5000), first_tries(rig, "mail", 5000)
    assert web.count("fail_over") > 0.85 * len(web)
    assert mail.count("restart") > 0.85 * len(mail)


@pytest.mark.parametrize("strategy", ["1P2L", "1L2P"])
def test_a_learner_starts_from_the_planner_and_never_strays_where_the_twin_is_right(tmp_path, strategy):
    rig = learning(tmp_path, strategy, outages()).run(10_000)
    assert first_tries(rig, "web")[0] == "restart"
    assert set(first_tries(rig, "mail")) == {"restart"}


@pytest.mark.parametrize("strategy", COMBINED)
def test_a_learner_goes_back_to_the_planner_when_the_evidence_turns(tmp_path, strategy):
    rig = learning(tmp_path, strategy, outages(until=3000)).run(30_000)
    assert first_tries(rig, "web")[20] == "fail_over"
    late = first_tries(rig, "web", 20_000)
    assert late.count("restart") > 0.85 * len(late)


def test_failed_changes_are_rewarded_too(tmp_path):
    rewards = experience(learning(tmp_path, "1P2L", outages()).run(149))
    assert [(each.option, each.reward) for each in rewards] == [
        (("heal.by_restart", 9), -1),
        (("heal.by_failing_over", 7), 7),
    ]


def test_a_reward_is_read_after_its_delay_against_the_old_values_even_across_a_restart(tmp_path):
    scenario = fails("web", hidden=[{"action": "restart", "delay": 20, "set": {"service.load": 5}}])
    scenario["objects"]["Service"]["web"] = {"load": 2}
    rig = learning(tmp_path, "1P2L", scenario, reward="service.load - old(service.load)", after=30)
    (only,) = experience(rig.run(15).restart().run(100))
    assert (only.at, only.reward) == (40, 3)


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize("discount", [0, 0.5])
@pytest.mark.parametrize("strategy", COMBINED)
def test_a_restart_keeps_what_was_learned(tmp_path, strategy, clean, discount):
    rig = learning(tmp_path, strategy, outages(), options={"discount": discount}).run(1025)
    learned = rig.loop.planner.learners["h"].dump()
    assert b"by_failing_over" in learned
    options = [Option("heal.by_restart", 9), Option("heal.by_failing_over", 7)]
    before = rig.loop.planner.learners["h"].estimate([True], options)
    learner = rig.restart(clean=clean).loop.planner.learners["h"]
    assert learner.estimate([True], options) == [pytest.approx(each, abs=0.5) for each in before]
    # A crash loses only what was simulated since the last save.
    assert learner.dump() == learned or (strategy, clean) == ("IXLP", False)


def test_adding_a_method_keeps_what_was_learned_about_the_others(tmp_path):
    rig = learning(tmp_path, "1P2L", outages(), explore=0).run(1075)
    domain = merged(SERVICES)
    dear = {"do": ["fail_over(service)", "open_ticket(service)"]}
    domain["tasks"]["heal"]["methods"] = {"dear": dear, **domain["tasks"]["heal"]["methods"]}
    rig.restart(domain=domain).run(1120)
    assert rig.changes()[-1].plan.choice == "heal.by_failing_over"
    assert rig.changes()[-1].at == 1100


def test_a_model_for_other_observations_is_set_aside_and_comes_back_with_them(tmp_path, caplog):
    rig = learning(tmp_path, "1P2L", outages()).run(1075)
    learned, intents = rig.loop.planner.learners["h"].dump(), rig.files["intents"]
    rig.restart(clean=True, intents={"h": merged(intents["h"], {"learn": {"observe": ["service.tickets"]}})})
    assert b"by_restart" not in rig.loop.planner.learners["h"].dump()
    assert "set aside" in caplog.text
    assert rig.run(1200).restart(clean=True, intents=intents).loop.planner.learners["h"].dump() == learned


def test_a_network_of_another_width_is_set_aside_and_comes_back_with_that_width(tmp_path, caplog):
    rig = learning(tmp_path, "1P2L", outages(), agent="dqn", options={"hidden": 4}).run(475)
    learned, intents = rig.loop.planner.learners["h"].dump(), rig.files["intents"]
    rig.restart(clean=True, intents={"h": merged(intents["h"], {"learn": {"options": {"hidden": 8}}})})
    assert "other sizes" in caplog.text
    assert rig.run(600).restart(clean=True, intents=intents).loop.planner.learners["h"].dump() == learned


def test_learn_wastes_a_turn_on_a_choice_with_no_plan(tmp_path):
    domain = merged(SERVICES, {"actions": {"restart": {"when": False}}})
    rig = learning(tmp_path, "learn", outages(), domain).run(2000)
    wasted = [each for each in experience(rig) if each.change is None]
    assert {(each.option.choice, each.reward) for each in wasted} == {("heal.by_restart", 0)}
    assert {change.plan.steps[0].action for change in rig.changes()} == {"fail_over"}


def test_a_long_search_runs_elsewhere_and_its_plan_is_checked_again(tmp_path, monkeypatch):
    slow = {"for": {"n": list(range(100))}, "do": [{"wait": True, "within": 1}]}
    methods = {"by_restart": {"when": "service.load == 0", "do": [slow, "restart(service)"]}}
    methods["by_failing_over"] = {"do": [slow, "fail_over(service)"]}
    scenario = fails("web")
    scenario["events"].append({"at": 12, "for": {"s": "Service"}, "set": {"load": 1}})
    rig = Rig(tmp_path, scenario, merged(SERVICES, {"tasks": {"heal": {"methods": methods}}}), {"h": HEALTHY})
    jobs = []

    def worker(intent, snapshot, binding, query):
        facts = Facts.from_snapshot(rig.loop.facts.schema, snapshot)
        jobs.append((Future(), search(facts, rig.loop.analyzer.trackers[intent].intent.by, binding, query)))
        return jobs[-1][0]

    monkeypatch.setattr(decision, "INLINE_SECONDS", 0)
    monkeypatch.setattr(rig.loop.planner, "_worker", worker)
    for until in (15, 20):
        assert rig.run(until).changes() == []
        jobs[-1][0].set_result(jobs[-1][1])
        rig.simulation.wake()
    assert [story[1:] for story in rig.run(25).story()] == [("done", "fail_over")]


def test_1l2p_expands_only_the_method_that_it_picks(tmp_path):
    expansions = {}
    for strategy in ("1P2L", "1L2P"):
        rig = learning(tmp_path, strategy, outages(chance=0)).run(1025)
        assert {change.plan.steps[0].action for change in rig.changes()} == {"restart"}
        expansions[strategy] = [change.decision["expansions"] for change in rig.changes(subject="web")]
    assert expansions["1L2P"][0] == expansions["1P2L"][0]
    assert set(expansions["1L2P"][1:]) == {expansions["1P2L"][0] // 2}


def test_1l2p_takes_the_next_method_when_its_pick_has_no_plan(tmp_path):
    domain = merged(SERVICES, {"actions": {"restart": {"when": "now < 500"}}})
    rig = learning(tmp_path, "1L2P", outages(chance=0), domain).run(1025)
    assert all(each.change is not None for each in experience(rig))
    assert [change.plan.steps[0].action == "restart" for change in rig.changes()] == [
        change.at < 500 for change in rig.changes()
    ]


SPARES = {
    "types": {"Spare": {"price": "float"}, "Service": {"spare": "Spare | None"}},
    "actions": {
        "use": {
            "params": {"service": "Service", "spare": "Spare"},
            "set": {"service.healthy": True, "service.spare": "spare"},
            "cost": "spare.price",
        }
    },
    "tasks": {"swap": {"params": {"service": "Service"}, "methods": {}}},
}
SPARES["tasks"]["swap"]["methods"] = {
    "spare": {"choose": {"spare": "Spare"}, "do": ["use(service, spare)"]},
    "fail_over": {"do": ["fail_over(service)"]},
}


@pytest.mark.parametrize("agent", ["q-learning", "dqn"])
@pytest.mark.parametrize("strategy", COMBINED)
def test_a_plan_that_a_guard_excludes_gives_way_to_the_next_best(tmp_path, strategy, agent):
    scenario = merged(outages(), {"objects": {"Spare": {"banned": {"price": 1}, "good": {"price": 2}}}})
    intent = merged(HEALTHY, {"by": "swap(service)", "strategy": strategy, "learn": LEARN | {"agent": agent}})
    guard = {"for": {"service": "Service"}, "never": "service.spare == Spare['banned']"}
    rig = Rig(tmp_path, scenario, merged(SERVICES, SPARES), {"h": intent}, {"g": guard}).run(1025)
    assert {change.plan.steps[0].args[-1] for change in rig.changes()} == {"good"}


def test_ixlp_carries_what_it_learns_over_to_situations_that_it_has_not_met(tmp_path):
    names = [f"s{number}" for number in range(12)]
    events = [
        {"at": 100 * i + 100, "for": {"s": f"[Service['{n}']]"}, "set": {"healthy": False}} for i, n in enumerate(names)
    ]
    scenario = {"objects": {"Service": {name: {} for name in names}}, "events": events}
    scenario["hidden"] = [never_works("restart")]
    restarts = {}
    for strategy, simulate in (("1P2L", 8), ("IXLP", 0), ("IXLP", 8)):
        rig = learning(tmp_path, strategy, scenario, observe=["service"], explore=0, simulate=simulate).run(1300)
        restarts[strategy, simulate] = sum(change.plan.steps[0].action == "restart" for change in rig.changes())
    assert restarts["1P2L", 8] == restarts["IXLP", 0] == len(names)
    assert restarts["IXLP", 8] <= 3
