import pytest
import yaml

from cmape.analyze.series import Series
from cmape.errors import InputError
from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise
from tests.cli.terminal import cmape
from tests.rig import Rig, document, merged

HOUR, DAY = 3600, 86_400
QUEUES = """
types:
  Queue:
    depth: int = 100
    paged: {type: bool, kind: desired, default: false}
    twice: {type: float, derived: 2 * self.depth}
    owner: str = ops
baselines:
  Queue.depth: {}
actions:
  page: {params: {queue: Queue, paged: bool}, set: {queue.paged: paged}}
"""
PAGE = {"for": {"queue": "Queue"}, "ensure": "queue.paged == (abs(queue.depth_anomaly) > 4)"}
INTENTS = {"calm": PAGE | {"by": "page(queue, not queue.paged)"}}
CALM = "{reconcile_every: 1w}"


def depths(*events, names=("jobs",)):
    events = [{"at": at, "for": {"queue": f"[Queue['{names[0]}']]"}, "set": {"depth": depth}} for at, depth in events]
    return {"objects": {"Queue": {name: {} for name in names}}, "events": events}


def pages(rig):
    return [(change.at, change.plan.steps[0].args[1]) for change in rig.changes(intent="calm")]


def test_an_intent_acts_on_an_anomaly_of_any_number_for_as_long_as_it_lasts(tmp_path):
    scenario = depths((1000, 110), (2000, 900), (2000 + 3 * HOUR, 100))
    rig = Rig(tmp_path, scenario, QUEUES, INTENTS, config=CALM).run(6 * HOUR)
    assert pages(rig) == [(2000, True), (2000 + 3 * HOUR, False)]


def test_a_derived_attribute_can_have_a_baseline(tmp_path):
    domain = merged(QUEUES, {"baselines": {"Queue.twice": {"warm_up": "1m"}}})
    rig = Rig(tmp_path, depths(), domain, INTENTS, config=CALM).run(120)
    assert rig.believed("Queue", "jobs", "twice_usual") == 200


def test_a_value_that_fails_to_rise_with_the_day_is_an_anomaly_though_nothing_was_reported(tmp_path):
    day = [(hour * HOUR, 100 + 20 * min(hour, 24 - hour)) for hour in range(1, 25)]
    rig = Rig(tmp_path, depths(*day), QUEUES, INTENTS, config=CALM).run(DAY + 10 * HOUR)
    ((at, paged),) = pages(rig)
    assert paged
    assert DAY + 3 * HOUR < at < DAY + 8 * HOUR


@pytest.mark.parametrize("at", [2 * HOUR, 2 * DAY])
def test_a_crash_before_or_during_an_anomaly_changes_nothing(tmp_path, at):
    rig = Rig(tmp_path, depths((at + 10, 900), (at + 600, 100)), QUEUES, INTENTS, config=CALM).run(at)
    rig.restart().run(at + 300).restart(after=30).run(at + 900)
    assert pages(rig) == [(at + 10, True), (at + 600, False)]


def test_only_what_changes_is_looked_at_once_the_day_is_known(tmp_path, monkeypatch):
    scenario = depths((2 * DAY, 101), (2 * DAY + 60, 102), names=[f"q{i}" for i in range(5)])
    rig, reads = Rig(tmp_path, scenario, QUEUES, INTENTS, config=CALM).run(DAY + HOUR), []
    read = Series.read
    monkeypatch.setattr(Series, "read", lambda self, value, now: reads.append(value) or read(self, value, now))
    rig.run(4 * DAY)
    assert reads == [101, 102]


def test_a_small_lasting_change_of_a_flat_value_is_learned_and_does_not_dull_the_baseline(tmp_path):
    domain = merged(QUEUES, {"baselines": {"Queue.depth": {"slots": 4}}})
    rig = Rig(tmp_path, depths((2 * DAY, 135), (20 * DAY, 200)), domain, INTENTS, config=CALM).run(20 * DAY + 1)
    assert rig.believed("Queue", "jobs", "depth_usual") == pytest.approx(135, rel=0.05)
    assert pages(rig) == [(20 * DAY, True)]


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "silent-backend", "from": 2 * HOUR, "until": 10 * HOUR},
        {"kind": "silent-object", "at": 2 * HOUR, "for": {"queue": "Queue"}, "lasting": 8 * HOUR},
    ],
)
def test_a_gap_in_the_first_day_raises_no_alarm_then_or_on_the_next(tmp_path, fault):
    days = [(hour * HOUR, 100 + 30 * min(hour % 24, -hour % 24)) for hour in range(1, 36)]
    rig = Rig(tmp_path, depths(*days) | {"faults": [fault]}, QUEUES, INTENTS, config=CALM).run(36 * HOUR)
    assert pages(rig) == []
    assert rig.believed("Queue", "jobs", "depth_spread") > 0


def test_the_simulated_network_runs_an_action_on_the_past_that_the_loop_knows(tmp_path):
    flush = {"params": {"queue": "Queue"}, "when": "queue.depth_anomaly > 4 and queue.steps == 1"}
    domain = merged(
        remembering(steps={"type": "int", "default": 0, "after": "self.depth", "update": "self.steps + 1"}),
        {"actions": {"flush": flush | {"set": {"queue.depth": "0 if queue.depth_usual < 50 else 90"}}}},
    )
    intent = {"for": {"queue": "Queue"}, "ensure": "queue.depth_anomaly < 4", "by": "flush(queue)"}
    rig = Rig(tmp_path, depths((1000, 900)), domain, {"short": intent}, config=CALM).run(1100)
    assert (rig.story(), rig.true("Queue", "jobs", "depth")) == ([(1000, "done", "flush")], 90)


def test_the_audit_judges_a_guard_on_the_baselines_that_the_loop_had(tmp_path):
    guard = {"for": {"queue": "Queue"}, "never": "queue.paged and queue.depth_usual < 50"}
    Rig(tmp_path, depths((1000, 900)) | {"duration": 1100}, QUEUES, INTENTS, {"busy-only": guard}, config=CALM)
    played = play(Exercise(tmp_path / "all.yaml", "calm", learn={"reward": "0"}), 0)
    assert (len(played.changes), played.mishaps.guard_breaking) == (1, 0)


def test_a_problem_may_say_what_is_usual_and_a_scenario_may_not(tmp_path):
    objects = {"objects": {"Queue": {"jobs": {"depth": 900, "depth_usual": 100, "depth_spread": 10}}}}
    problem = document("Problem", "deep", objects | {"tasks": ["page(jobs, jobs.depth_anomaly == 80)"]})
    (tmp_path / "domain.yaml").write_text(yaml.safe_dump(document("Domain", "queues", QUEUES), sort_keys=False))
    (tmp_path / "problem.yaml").write_text(yaml.safe_dump(problem))
    found = cmape("plan", tmp_path / "domain.yaml", tmp_path / "problem.yaml", "--json").json
    assert found["plans"][0]["steps"] == [{"action": "page", "args": ["jobs", True]}]
    with pytest.raises(InputError, match="cannot be set"):
        Rig(tmp_path, objects, QUEUES, INTENTS)


def test_what_is_stored_goes_with_its_object_or_its_baseline(tmp_path):
    def stored():
        return [key for key in rig.knowledge.load().memory if key.startswith("baseline/")]

    scenario = depths(names=["a", "b"]) | {"events": [{"at": 1000, "delete": "Queue['a']"}]}
    rig = Rig(tmp_path, scenario, QUEUES, INTENTS, config=CALM).run(900)
    assert (len(stored()), rig.run(1100) and len(stored())) == (2, 1)
    rig.restart(domain=merged(QUEUES, {"baselines": None}), intents={}).run(1200)
    assert stored() == []


@pytest.mark.parametrize(
    ("baselines", "cause"),
    [
        ({"Queue.dept": {}}, "depth"),
        ({"Qeue.depth": {}}, "Queue"),
        ({"depth": {}}, "Type.attribute"),
        ({"Queue.owner": {}}, "needs a number"),
        ({"Queue.twice": {"slots": 0}}, "at least 1"),
    ],
)
def test_a_baseline_that_cannot_work_is_refused_with_its_place(tmp_path, baselines, cause):
    with pytest.raises(InputError, match=cause) as raised:
        Rig(tmp_path, depths(), merged(QUEUES, {"baselines": baselines}), INTENTS)
    assert raised.value.place


def remembering(**attributes):
    return merged(QUEUES, {"types": {"Queue": attributes}})


def test_updates_run_in_written_order_once_for_each_change_and_outlive_a_restart(tmp_path):
    domain = remembering(
        rises={"type": "int", "default": 0, "after": "self.depth", "update": "self.rises + (self.depth > self.last)"},
        last={"type": "int", "default": 100, "after": "self.depth", "update": "self.depth"},
        crossed={"type": "float", "default": 0, "after": "self.depth > 150", "update": "now"},
    )
    rig = Rig(tmp_path, depths((1, 120), (2, 110), (3, 200), (11, 210)), domain, INTENTS).run(5)
    rig.restart().run(8).restart(same_network=False).run(20)
    assert [rig.believed("Queue", "jobs", name) for name in ("rises", "last", "crossed")] == [3, 210, 3]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"update": "1"}, "go together"),
        ({"update": "self.count + 1", "after": "self.count"}, "cannot depend"),
        ({"update": "1", "after": "now > 5"}, "cannot depend"),
        ({"update": "1", "after": "self.depth", "kind": "desired"}, "nor desired"),
    ],
)
def test_an_update_that_could_never_run_or_never_rest_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        Rig(tmp_path, depths(), remembering(count={"type": "int", "default": 0, **keys}), INTENTS)
