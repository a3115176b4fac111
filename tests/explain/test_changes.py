import shutil
from contextlib import closing
from pathlib import Path

import orjson
import pytest

from cmape.cli import explain_text
from cmape.experiments.replay.jobs import explained
from cmape.knowledge.store import KnowledgeBase
from cmape.service.api.changes import summary
from tests.cli.terminal import cmape
from tests.experiments.replay.incidents import explain, healing, learning, replay
from tests.rig import HEALTHY, SERVICES, Rig, fails, merged, never_works

NO_RESTARTS = "{approve_when: 'false', for: {service: Service}, never: service.tickets > 0}"


def words(answer):
    return "\n".join(explain_text.change(orjson.loads(orjson.dumps(answer))))


def test_a_change_says_what_broke_what_else_could_have_run_and_what_came_of_it(tmp_path):
    answer = explain(healing(tmp_path, guards={"calm": "{at_most: {objects: 5}}"}).run(30), 1)
    assert [(each["since"], each["values"]) for each in answer["broken"]] == [(10, {"service.healthy": False})]
    assert [each["words"] for each in answer["trigger"]] == ["Service db: healthy went from true to false"]
    assert [(each["method"], each["why"]) for each in answer["methods"]] == [
        ("by_restart", "it was used"),
        ("by_failing_over", "its best plan scores 2 more"),
    ]
    assert answer["guards"] == [{"name": "calm", "verdict": "allowed", "reason": ""}]
    (fact,) = answer["outcome"]["facts"]
    assert (fact["before"], fact["predicted"], fact["observed"], answer["outcome"]["restored"]) == (
        False,
        True,
        True,
        True,
    )
    assert "was false from 1970-01-01T00:00:10Z\n    at the decision: service.healthy = false" in words(answer)
    assert "Allowed by calm." in words(answer)


def test_a_remedy_that_did_not_work_shows_and_the_next_attempt_says_why_it_was_passed_over(tmp_path):
    rig = healing(tmp_path, scenario=fails("db", hidden=[never_works("restart")])).run(90)
    first, second = explain(rig, 1), explain(rig, 2, quick=True)
    assert [(each["predicted"], each["observed"]) for each in first["outcome"]["facts"]] == [(True, False)]
    assert first["outcome"]["restored"] is False
    assert [(each["choice"], each["why"]) for each in second["plans"][1:]] == [
        ("heal.by_restart", "it failed on an earlier attempt")
    ]
    assert (second["methods"], second["broken"][0]["attempts"]) == (None, 1)


def test_a_method_that_does_not_apply_gives_its_false_condition(tmp_path):
    domain = merged(SERVICES, "{tasks: {heal: {methods: {by_restart: {when: service.load > 50%}}}}}")
    rig = Rig(tmp_path, fails("db"), domain, {"healthy": HEALTHY}).run(30)
    assert "it does not apply: `service.load > 50%` is false, with service.load = 0% (" in words(explain(rig, 1))


def test_times_rates_and_shares_are_shown_as_such(tmp_path):
    more = """
    types: {Service: {traffic: rate = 2G, until: float = 0}}
    actions: {fail_over: {set: {service.load: '0', service.until: now + 1m}}}
    tasks: {heal: {goal: null, methods: {by_restart: {when: service.traffic < 1G}}}}
    """
    scenario = fails("db") | {"events": [{"at": 10, "for": {"service": "Service"}, "set": {"load": 0.95}}]}
    intent = merged(HEALTHY, "{ensure: service.load < 90% or service.drained, hold: 3s}")
    late = merged(HEALTHY, "{ensure: now < service.until, where: service.until > 0, by: 'restart(service)'}")
    rig = Rig(tmp_path, scenario, merged(SERVICES, more), {"healthy": intent, "late": late})
    rig.restart(same_network=False, after=1.8e9).run(1.8e9 + 74)
    first, second = words(explain(rig, 1)), words(explain(rig, 2))
    for said in ("from 0% to 95%", "the decision, 3 s later:", "service.traffic = 2 Gbit/s", "2027-01-15T08:01:13Z"):
        assert said in first
    assert "service.until = 2027-01-15T08:01:13Z, now = 2027-01-15T08:01:13Z" in second


@pytest.mark.parametrize("ensure", ["service.load < 50% * 300", "service.load < 300 * 50%"])
def test_a_percentage_that_is_a_factor_makes_no_share_of_a_number(tmp_path, ensure):
    scenario = fails("db") | {"events": [{"at": 10, "for": {"service": "Service"}, "set": {"load": 200}}]}
    rig = healing(tmp_path, {"ensure": ensure, "by": "restart(service)"}, scenario).run(30)
    assert explain(rig, 1, quick=True)["broken"][0]["words"] == "service.load = 200"


def test_the_steps_of_a_change_have_their_units(tmp_path, tmp_path_factory):
    more = """
    actions: {throttle: {params: {service: Service, to: rate}, set: {service.healthy: 'true'}}}
    tasks: {heal: {methods: {by_restart: {do: 'throttle(service, 2G)'}}}}
    """
    rig = Rig(tmp_path, fails("db"), merged(SERVICES, more), {"healthy": HEALTHY}).run(30)
    assert words(explain(rig, 1)).splitlines()[0].endswith("throttle(db, 2 Gbit/s)")
    change = rig.knowledge.change(1)
    assert summary(change, rig.loop.planner.domain)["summary"] == "throttle(db, 2 Gbit/s)"
    without_it = healing(tmp_path_factory.mktemp("edited")).loop.planner.domain
    assert summary(change, without_it)["summary"] == "throttle(db, 2000000000)"


def test_what_an_app_keeps_to_itself_is_no_trigger(tmp_path):
    repair = {"k": 1, "m": 1, "requester": "A", "survivors": ["B"]}
    scenario = {"uses": ["erasure-repair"], "topology": {"links": [{"between": ["A", "B"], "capacity": "1G"}]}}
    rig = Rig(tmp_path, scenario | {"objects": {"Repair": {"disk": repair}}}).run(5)
    turned = [each["attribute"] for each in explain(rig, 1)["trigger"]]
    assert turned == ["began"]


def test_what_a_long_plan_sets_again_and_again_is_predicted_by_its_last_step(tmp_path):
    steps = ["open_ticket(service)"] * 10 + ["restart(service)"]
    domain = merged(SERVICES, {"tasks": {"nag": {"params": {"service": "Service"}, "methods": {"so": {"do": steps}}}}})
    rig = Rig(tmp_path, fails("db"), domain, {"healthy": merged(HEALTHY, "{by: nag(service)}")}).run(30)
    tickets = explain(rig, 1, quick=True)["outcome"]["facts"][-1]
    assert (tickets["what"], tickets["predicted"], tickets["observed"]) == ("tickets of Service db", 10, 10)


def test_an_object_that_the_change_took_out_of_the_intent_is_not_said_to_hold(tmp_path):
    rig = healing(tmp_path, "{where: not service.drained, by: 'drain(service)'}").run(30)
    assert "no longer applied afterwards, since `not service.drained` was false" in words(explain(rig, 1, quick=True))


def test_the_guard_that_turned_a_plan_down_is_named(tmp_path):
    domain = merged(SERVICES, "{actions: {restart: {set: {service.tickets: '1'}}}}")
    guards = {"no-tickets": NO_RESTARTS, "ask": "{approve_when: plan.cost > 2}"}
    answer = explain(Rig(tmp_path, fails("db"), domain, {"healthy": HEALTHY}, guards).run(30), 1)
    assert [(each["summary"], each["why"]) for each in answer["plans"]] == [
        ("fail_over(db)", "the best plan of those left by the domain's costs"),
        ("restart(db)", "the guard no-tickets forbids it for db"),
    ]
    assert [each["verdict"] for each in answer["guards"]] == ["allowed", "asked for approval"]
    assert answer["guards"][0]["reason"] == "it refused 1 other plan"


def test_a_refused_change_has_the_verdict_on_each_plan(tmp_path):
    answer = explain(healing(tmp_path, guards={"keep": "{for: {service: Service}, protect: 'true'}"}).run(11), 1)
    assert answer["guards"] == [{"name": "keep", "verdict": "refused", "reason": "the guard keep protects db"}]
    assert [each["summary"] for each in answer["plans"]] == ["restart(db)", "fail_over(db)"]
    assert all("keep protects" in each["why"] for each in answer["plans"])
    assert answer["outcome"]["steps"] == {"not run": 1}


@pytest.mark.parametrize("strategy", ["learn", "1P2L", "1L2P", "IXLP"])
def test_each_strategy_gives_its_values_its_trials_and_the_reward(tmp_path, strategy):
    rig = learning(tmp_path, strategy).run(950)
    rewards = {each.change: each.reward for news in rig.news for each in news.experience}
    answers = [explain(rig, id, quick=True) for id in rewards]
    for answer in answers:
        chosen, other = answer["plans"]
        assert answer["outcome"]["reward"]["observed"] == rewards[answer["change"]["id"]]
        assert list(answer["observation"]) == ["service.load > 50%"]
        assert {chosen["predicted"], other["predicted"]} == ({None} if strategy == "learn" else {7, 9})
        assert other["why"].endswith(("less", "for it", "attempt")) or other["learned"] >= chosen["learned"]
        assert "LEARNED" in words(answer)
    whys = {each["why"] for answer in answers for each in answer["plans"]}
    assert {"a trial, to learn what it is worth", "the highest value"} <= whys
    assert not any("could be offered" in why for why in whys)


def test_a_change_for_a_thousand_is_explained_replayed_and_exported_in_bounds(tmp_path):
    ends = {"from": "A", "to": "B", "rate": "1M"}
    links = [{"between": [a, b], "capacity": "10G"} for a, b in ("AB", "AC", "CB")]
    flows = [{"name": f"f{number}", **ends} for number in range(1000)]
    events = [{"at": 10, "link": "A-B", "set": {"up": False}}]
    rig = Rig(tmp_path, {"topology": {"links": links}, "flows": flows, "events": events}).run(11)
    answer = explain(rig, 1)
    assert (answer["change"]["subjects"], answer["outcome"]["still_broken"]) == (1000, 0)
    assert len(orjson.dumps(rig.knowledge.change(1).decision)) < 1000
    assert len(words(answer)) < 2500
    assert "and so for 997 more" in words(answer)
    assert "Link A-B: up went from true to false" in words(answer)
    again = replay(rig, 1, test=True)
    assert again["same"]
    assert "reroute(f0, [A>C>B])" in again["test"]
    (tmp_path / "incident.yaml").write_text(again["test"])
    assert [each["failure"] for each in cmape("check", tmp_path / "incident.yaml", "--json").json["tests"]] == [None]


def test_a_change_of_an_earlier_release_says_what_was_not_recorded(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "releases" / "0.2.0" / "cmape.db", tmp_path)
    with closing(KnowledgeBase(f"sqlite:///{tmp_path}/cmape.db")) as knowledge:
        knowledge.acquire("test")
        answers = [explained(knowledge, knowledge.change(c.id), lambda job: job.run()) for c in knowledge.changes()]
    assert any(len(answer["plans"]) > 1 and answer["outcome"]["reward"]["observed"] for answer in answers)
    assert all("An earlier release made this change" in words(answer) for answer in answers)
