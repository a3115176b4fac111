import orjson
import pytest

from cmape.cli import explain_text
from cmape.errors import InputError
from cmape.explain.intents import explain_intent
from tests.experiments.replay.incidents import healing, replay
from tests.rig import HEALTHY, SERVICES, Rig, fails, merged, never_works

HOPELESS = fails("db", hidden=[never_works("restart"), never_works("fail_over")])


def ask(rig, subject=None, limit=10):
    answer = rig.ask(lambda loop: explain_intent(loop, loop.analyzer.trackers["healthy"], subject, limit))
    return answer, "\n".join(explain_text.intent(orjson.loads(orjson.dumps(answer))))


@pytest.mark.parametrize(
    ("files", "time", "kind", "until", "said"),
    [
        ({"intent": "{hold: 1m}"}, 30, "hold", 70, "only once it has been broken for 1"),
        ({"config": "{mode: shadow}"}, 30, "shadow", None, "The mode is shadow"),
        ({"config": "{mode: approve}"}, 30, "approval", None, "`cmape approve 1` lets it run"),
        ({"intent": "{during: {from: '01:00', to: '02:00'}}"}, 30, "hours", 3600, "outside the intent's hours"),
        ({"guards": {"ice": "{freeze: 'true'}"}}, 10, "guard", 11, "the guard ice has frozen changes"),
        (
            {"guards": {"keep": "{for: {s: Service}, protect: 'true'}"}},
            10,
            "guard",
            11,
            "the guard keep protects db: fail_over(db), score 3",
        ),
        ({"scenario": HOPELESS}, 20, "under way", None, "change 1 is under way"),
        ({"scenario": HOPELESS}, 30.5, "backing off", 31, "change 1 undone"),
        ({"scenario": HOPELESS, "intent": "{attempts: 1}"}, 99, "gave up", None, "`cmape resume healthy` tries again"),
    ],
)
def test_a_broken_intent_says_what_it_waits_for(tmp_path, files, time, kind, until, said):
    answer, text = ask(healing(tmp_path, **files).run(time))
    (violation,) = answer["violations"]
    assert (violation["kind"], violation["until"], violation["values"]) == (kind, until, {"service.healthy": False})
    assert said in text


def test_with_no_plan_each_method_says_why_not_and_asking_changes_no_decision(tmp_path):
    methods = "{by_restart: {when: service.load > 50%}, by_failing_over: {do: [undrain(service)]}}"
    rig = Rig(
        tmp_path, fails("db"), merged(SERVICES, f"{{tasks: {{heal: {{methods: {methods}}}}}}}"), {"healthy": HEALTHY}
    )
    answer, text = ask(rig.run(30))
    assert answer["reasons"] == {"no plan": 1}
    assert "by_restart:       it does not apply: `service.load > 50%` is false" in text
    assert "by_failing_over:  at undrain(db), `service.drained` is false" in text
    assert replay(rig)["same"]


def test_a_pause_a_hold_after_a_rejection_and_stale_facts_are_told_apart(tmp_path):
    rig = healing(tmp_path, scenario=fails("a", "b", "c", "d"), config="{mode: approve}").run(15)
    for id in (3, 4):
        rig.ask(lambda loop, id=id: loop.executor.proposals.approve(id, "ann", agreed=False))
    rig.ask(lambda loop: loop.facts["Service"]["last_seen"].write(4, -100.0))
    answer, text = ask(rig.run(20), limit=3)
    assert answer["reasons"] == {"approval": 2, "held back": 1, "stale": 1}
    assert [each["kind"] for each in answer["violations"]] == ["approval", "held back", "stale"]
    assert "ann took back change 3" in text
    rig.ask(lambda loop: loop.executor.brakes.pause("ann", "a storm"))
    assert "The loop is paused, by ann (a storm)" in ask(rig)[1]


def test_an_intent_that_holds_says_so_and_why_it_leaves_an_object_alone(tmp_path):
    rig = healing(tmp_path, "{where: service.load > 50%}").run(30)
    assert "healthy is broken for none of 1" in ask(rig)[1]
    assert "the intent is not for it, since `service.load > 50%` is false" in ask(rig, "db")[1]
    with pytest.raises(InputError, match="db"):
        ask(rig, "dbb")
