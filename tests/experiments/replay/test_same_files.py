import zlib
from concurrent.futures import Future, wait
from contextlib import closing

import pytest
import yaml

from cmape import assembly
from cmape.errors import InputError
from cmape.experiments.replay.comparison import compare
from cmape.experiments.replay.incident import incident_between, incident_of
from cmape.experiments.replay.jobs import Replay
from cmape.knowledge import recording
from cmape.knowledge.errors import Unavailable
from cmape.language.facts import Facts
from cmape.plan import decision
from cmape.plan.htn.search import search
from tests.backends.external import rig as external
from tests.chaos.storm import Storm
from tests.experiments.replay.incidents import healing, learning, replay
from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, document, fails, merged, never_works, wants

IN_PYTHON = """
from pyhop import *
def fail_over(state, service): return state
declare_operators(fail_over)
declare_methods("heal", lambda state, service: [("fail_over", service)])
"""
ONE_RESTART = "{by: restart(service), attempts: 1}"


@pytest.fixture
def frequent(monkeypatch):
    """A checkpoint every few cycles."""
    monkeypatch.setattr(recording, "_LEAST_WORK", 15)
    monkeypatch.setattr(recording, "_BYTES_PER_WORK", 10**9)


def assert_same(answer, at_least=1):
    assert [row for row in answer["changes"] if row["differs"]] == []
    assert answer["recorded"] == answer["replayed"] >= at_least
    assert (answer["same"], answer["edited"], answer["assumed"]) == (True, [], 0)


@pytest.mark.parametrize(
    ("strategy", "agent"), [*((name, "q-learning") for name in ("learn", "1P2L", "1L2P", "IXLP")), ("IXLP", "dqn")]
)
def test_a_learner_explores_and_values_alike_from_any_checkpoint(tmp_path, frequent, strategy, agent):
    rig = learning(tmp_path, strategy, agent).run(900)
    rig.simulation.close()
    assert rig.knowledge.sizes()["checkpoints"] > 5
    assert any(change.decision["explores"] for change in rig.changes(since=400))
    for since in (0, 400, 615):
        assert_same(replay(rig, since=since), 8)


def test_a_replay_leaves_the_knowledge_base_and_the_network_alone(tmp_path):
    rig = healing(tmp_path).run(30)
    before = rig.knowledge.sizes(), rig.knowledge.load(), rig.simulation.backend.revision
    assert_same(replay(rig, 1))
    assert (rig.knowledge.sizes(), rig.knowledge.load(), rig.simulation.backend.revision) == before


def test_what_people_asked_for_is_asked_again(tmp_path, frequent):
    rig = Rig(tmp_path, wants("a", "b", "c"), DIALS, {"follow": FOLLOW}, config="{mode: approve}").run(5)
    rig.ask(lambda loop: loop.executor.brakes.pause("ann", "wait"))
    rig.run(20).ask(lambda loop: loop.resume("ann", None))
    rig.run(30).ask(lambda loop: loop.executor.proposals.approve(1, "ann"))
    rig.run(40).ask(lambda loop: loop.executor.proposals.approve(2, "ann", agreed=False))
    for time in range(41, 100):
        rig.run(time)
    rig.ask(lambda loop: loop.executor.undo(rig.knowledge.change(1), "ann"))
    rig.run(110).ask(lambda loop: loop.resume("ann", "follow"))
    rig.run(120)
    assert [status for _, status, *_ in rig.story()] == ["undone", "refused", "proposed", "proposed", "proposed"]
    assert_same(replay(rig), 5)
    assert_same(replay(rig, since=95), 2)


def test_a_model_that_was_put_in_service_and_a_fall_back_are_too(tmp_path):
    rig = learning(tmp_path, "1P2L")
    rig.loop.planner.rewards.models.supervise(rig.loop.planner.strategies, True)

    def promote(loop):
        loop.planner.rewards.models.replace("healthy", assembly.new_learner(loop.analyzer.trackers["healthy"].intent))
        loop.ledger.act("ann", "promote", "healthy", version=1)

    rig.run(400).ask(promote)
    rig.run(600).ask(lambda loop: loop.planner.rewards.models.watches["healthy"].fall_back("ann", ""))
    rig.run(700)
    assert rig.changes()[-1].decision["strategy"] == "plan"
    assert_same(replay(rig), 20)


def test_a_span_goes_across_a_crash_in_the_middle_of_a_change_and_across_a_reload(tmp_path):
    rig = learning(tmp_path, "1P2L").run(125).restart(after=2).run(300)
    rig.restart(clean=True, guards={"slow": "{at_most: {changes: 1, per: 50s}}"}).run(600)
    answer = replay(rig, since=305)
    assert_same(answer, 5)
    assert replay(rig)["edited"], "before the reload, the files were not those of today"
    assert_same(replay(rig, until=299, guards=None), 8)


def test_the_guards_rates_and_the_breaker_go_on_from_a_checkpoint(tmp_path, frequent):
    scenario = fails("a", "b", "c", hidden=[never_works("restart"), never_works("fail_over")])
    guards, config = {"slow": "{at_most: {changes: 2, per: 45s}}"}, "{breaker: {failures: 14, within: 10m}}"
    rig = healing(tmp_path, scenario=scenario, guards=guards, config=config).run(900)
    rig.simulation.close()
    assert ("breaker", "healthy") in rig.events()
    assert_same(replay(rig, since=200), 3)


def test_a_search_that_went_to_the_worker_is_answered_in_the_same_cycle(tmp_path, monkeypatch):
    rig, jobs = healing(tmp_path), []
    intent = rig.loop.analyzer.trackers["healthy"].intent

    def worker(name, snapshot, binding, query):
        jobs.append((Future(), search(Facts.from_snapshot(rig.loop.facts.schema, snapshot), intent.by, binding, query)))
        return jobs[-1][0]

    rig.loop.planner._worker = worker
    with monkeypatch.context() as patch:
        patch.setattr(decision, "INLINE_SECONDS", -1.0)
        patch.setattr("cmape.plan.htn.search._CHECK_EVERY", 1)
        rig.run(12).run(17)
    jobs[0][0].set_result(jobs[0][1])
    rig.run(18).run(60)
    assert rig.story() == [(18, "done", "restart")]
    assert_same(replay(rig, 1))


def test_a_plan_from_python_comes_in_the_cycle_in_which_it_came(tmp_path):
    (tmp_path / "heal.py").write_text(IN_PYTHON)
    rig = healing(tmp_path, "{python: heal.py}")
    rig.loop.planner._worker = object()
    (violation,) = rig.run(10).loop.analyzer.trackers["healthy"].violations.values()
    wait(violation.searches.values())
    rig.run(13).run(20).simulation.close()
    assert rig.story() == [(13, "done", "fail_over")]
    assert_same(replay(rig, 1))


def test_a_real_backends_failure_is_replayed_with_no_server_and_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "HUSH")
    with closing(external.Web(lambda call: 409)) as web:
        servers = f"servers: {{api: {{url: '{web.url}', headers: {{Authorization: {{env: API_TOKEN}}}}}}}}"
        backend = f"{servers}\nactions: {{restart: {{do: {{server: api, post: /restart}}}}}}"
        policy = f"---\n{yaml.safe_dump(document('Intent', 'healthy', merged(HEALTHY, ONE_RESTART)))}"
        path = external.write_config(tmp_path, backend, {"Service": {"web": {"healthy": False}}}, policy)
        with closing(external.Rig(path)) as rig:
            rig.start().until(lambda: any(change.ended for change in rig.changes.values()))
            incident = incident_of(rig.knowledge, rig.knowledge.change(1))
        assert "HUSH" in web.calls[0].headers["authorization"]
    monkeypatch.delenv("API_TOKEN")
    assert_same(answer := Replay(incident, path, False, False).run())
    assert "409" in answer["changes"][0]["replayed"]["reason"]
    assert not any(b"HUSH" in zlib.decompress(take.data) for take in incident.takes)


def test_a_flap_within_one_cycle_still_keeps_traffic_off_its_link(tmp_path):
    links = [{"between": [a, b], "capacity": "1G"} for a, b in ("AB", "AC", "CB")]
    rig = Rig(tmp_path, {"topology": {"links": links}}).run(5)

    def flap_and_add_a_flow(loop):
        for up in (False, True):
            loop.facts["Link"]["up"].write(1, up)
        loop.facts.create("Flow", "f", {"source": 1, "target": 2, "rate": 1e6})

    rig.ask(flap_and_add_a_flow)
    answer = replay(rig.run(6), 1)
    assert "A>C>B" in answer["changes"][0]["recorded"]["summary"]
    assert_same(answer)


def test_a_storm_of_faults_crashes_outages_and_operators_is_replayed_alike(monkeypatch):
    def resume(storm, _):
        storm.ask(lambda loop: [loop.resume("storm", intent) for intent in [*loop.executor.brakes.stopped, None]])

    monkeypatch.setattr(recording, "_LEAST_WORK", 150)
    monkeypatch.setattr(recording, "_BYTES_PER_WORK", 10**9)
    monkeypatch.setattr(Storm, "resume", resume)
    monkeypatch.setattr(Storm, "calm_down", lambda storm: None)
    storm = Storm(5)
    assert any(what.startswith("crash") for what in storm.run())
    assert_same(compare(incident_between(storm.knowledge, 60, storm.now)), 50)


def test_a_cycle_whose_time_ran_out_plans_for_as_many(tmp_path):
    rig = healing(tmp_path, scenario=fails("a", "b", "c"))
    rig.loop.turn_seconds = -1.0
    rig.step_until(lambda: rig.changes())
    for time in (11, 12):
        rig.loop.cycle(time)
    assert [change.at for change in rig.changes()] == [10, 11, 12]
    assert_same(replay(rig), 3)


def test_it_goes_on_after_the_knowledge_base_was_away(tmp_path, monkeypatch):
    rig = learning(tmp_path, "1P2L").run(119)

    def away(batch):
        raise Unavailable("it is away")

    with monkeypatch.context() as patch:
        patch.setattr(rig.knowledge, "save", away)
        rig.run(123)
    assert_same(replay(rig.run(400)), 10)


def test_retention_bounds_the_recording_and_what_is_left_can_be_replayed(tmp_path):
    rig = learning(tmp_path, "plan", config="{retention: 10m}").run(1300)
    early = rig.knowledge.sizes()
    late = rig.run(3100).knowledge.sizes()
    assert late["checkpoints"] + late["cycles"] < 1.5 * (early["checkpoints"] + early["cycles"])
    assert_same(replay(rig), 15)
    with pytest.raises(InputError, match="past the retention"):
        replay(rig, since=1, until=500)


def test_an_idle_loop_stores_a_row_only_for_hundreds_of_cycles(tmp_path):
    rig = healing(tmp_path, scenario=fails("db", at=10**6)).run(1)
    rows = rig.knowledge.sizes()["cycles"]
    for time in range(2, 1100):
        rig.loop.cycle(time)
    assert rig.knowledge.sizes()["cycles"] == rows + 2


def test_neither_the_config_nor_the_backends_own_state_is_recorded(tmp_path):
    rig = healing(tmp_path, config="{api: {tokens: {portal: {env: HUSH}}}}")
    poll = rig.simulation.backend.poll
    rig.simulation.backend.poll = lambda now: poll(now)._replace(memory={"session": "HUSH"})
    rig.run(30).restart(clean=True).run(60)
    takes, _ = rig.knowledge.recording(0, 60)
    assert sum(take.restart is not None for take in takes) == 2
    assert not any(b"HUSH" in zlib.decompress(take.data) for take in takes)


def test_news_that_looks_like_the_effect_of_the_step_that_it_led_to_is_not_withheld(tmp_path):
    domain = merged(SERVICES, "{actions: {restart: {when: service.load == 0, set: {service.load: '0'}}}}")
    scenario = fails("db") | {"objects": {"Service": {"db": {"load": 1}}}}
    scenario["events"][0]["set"]["load"] = 0
    rig = Rig(tmp_path, scenario, domain, {"healthy": HEALTHY}).run(30)
    assert rig.story() == [(10, "done", "restart")]
    assert_same(replay(rig, 1))
