import time
from base64 import b64encode
from contextlib import closing

import pytest

from cmape import assembly
from cmape.experiments.episode import play, quietly
from cmape.experiments.exercise import Exercise
from cmape.experiments.modelfile import ModelFile
from cmape.experiments.simulate import Simulation
from cmape.knowledge.store import KnowledgeBase
from cmape.plan.learn.qlearning import QLearning
from cmape.plan.models import signature_of
from tests.cli.terminal import cmape, edit
from tests.experiments.services import INTENT, services
from tests.service.daemons import document, write

MODEL = f"models/{INTENT}"


def model_file(config, learner):
    signature = signature_of(Exercise(config, INTENT).policy().intents[INTENT])
    return ModelFile(INTENT, "1P2L", signature, {}, learner.dump())


def live_through(config, url, hours=60):
    """Fills a knowledge base as a daemon would have by now."""
    with closing(KnowledgeBase(url)) as knowledge, quietly():
        knowledge.acquire("test", 3600)
        simulation = Simulation(assembly.load(config), knowledge, time.time() - hours * 3600)
        planner = simulation.loop.planner
        planner.rewards.models.supervise(planner.strategies, True)
        for _ in simulation.run(time.time() - 60):
            pass
        simulation.close()


def statuses(model):
    return [(each["version"], each["status"]) for each in model["versions"]]


def test_a_model_is_promoted_only_on_evidence_and_can_be_taken_back(tmp_path, daemons, monkeypatch):
    config, good = services(tmp_path, hours=4), tmp_path / "good.cmape"
    edit(config, "mode: auto", "mode: auto\n  models: {keep: 2}")
    model = model_file(config, play(Exercise(config, INTENT), 9).learner)
    good.write_bytes(model.encode())
    daemon = daemons(config)
    monkeypatch.setenv("CMAPE_STATE_DIR", str(daemon.state))
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)

    def in_service():
        (file := tmp_path / "exported").unlink(missing_ok=True)
        assert cmape("models", "export", INTENT, file).status == 0
        return file.read_bytes()

    blank, unproven = in_service(), cmape("models", "add", good)
    assert (unproven.status, in_service()) == (1, blank)
    assert "0 stored decisions are too few" in unproven.out
    assert "was rejected" in cmape("models", "rollback", INTENT, 1).err

    proven = cmape("models", "add", good, "--config", config, "--seeds", 5, "--json")
    assert (proven.status, statuses(proven.json)) == (0, [(3, "promoted"), (2, "kept"), (1, "rejected")])
    assert proven.json["versions"][0]["evaluation"]["over_planner"]["low"] > 0
    assert daemon.metric("cmape_model_candidates_total", result="promoted") == 1
    assert cmape("models", "fall-back", INTENT, "--reason", "an audit").status == 0

    daemon.kill()
    daemon.start()
    assert in_service() == good.read_bytes()
    assert (daemon.metric("cmape_model_version"), daemon.metric("cmape_model_fallback")) == (3, 1)
    assert "an audit" in cmape("models").out
    assert cmape("models", "restore", INTENT, "--json").json["fallback"] is None

    back = cmape("models", "rollback", INTENT, "--json").json
    assert (back["serving"], in_service()) == (2, blank)
    assert "no earlier version" in cmape("models", "rollback", INTENT).err
    forward = cmape("models", "rollback", INTENT, 4, "--json").json
    assert (statuses(forward), in_service()) == ([(5, "kept"), (4, "kept"), (1, "rejected")], good.read_bytes())

    def offer(file, **more):
        return daemon.post(f"{MODEL}/versions", file=b64encode(file).decode(), **more)

    assert "cut short" in offer(good.read_bytes()[:-1]).text
    assert "its agent is dqn" in offer(model._replace(signature="dqn\nFalse\n1").encode()).text
    stale = {"serving": 3, "candidate": [9.0] * 5, "incumbent": [1.0] * 5, "planner": [1.0] * 5}
    assert "no longer in service" in offer(good.read_bytes(), simulated=stale).text
    assert offer(model._replace(data=b"?" * 200_000).encode()).status_code == 202
    assert daemon.wait_for(lambda: daemon.get(MODEL)["last_candidate"]) == {"error": "it is not a Q-table"}
    assert daemon.http.get("/api/v1/models/nothing").status_code == 404


def test_a_model_that_no_longer_fits_is_set_aside_and_another_is_trained_from_stored_experience(
    tmp_path, daemons, database_url
):
    config = services(tmp_path)
    edit(config, "mode: auto", f"mode: auto\n  database: {database_url}")
    edit(tmp_path / "policy.yaml", "agent: q-learning", "agent: q-learning\n    explore: 50%")
    live_through(config, database_url)
    edit(tmp_path / "policy.yaml", "1P2L", "IXLP")
    daemon = daemons(config)
    daemon.wait_for(lambda: daemon.get(MODEL)["last_candidate"])
    assert "is set aside: it was learned under another strategy than IXLP" in daemon.log
    model = daemon.get(MODEL)
    assert statuses(model) == [(3, "promoted"), (2, "kept"), (1, "set aside")]
    evaluation = model["versions"][0]["evaluation"]
    assert evaluation["basis"] == "experience"
    assert evaluation["over_planner"]["mean"] == pytest.approx(3.5, abs=1)


def test_experience_of_other_observations_is_not_trained_on(tmp_path):
    config, url = services(tmp_path), f"sqlite:///{tmp_path}/cmape.db"
    live_through(config, url, hours=5)
    edit(tmp_path / "policy.yaml", "service.load > 70%", "service.tickets")
    with closing(KnowledgeBase(url)) as knowledge:
        knowledge.acquire("test", 3600)
        models = Simulation(assembly.load(config), knowledge).loop.planner.rewards.models
        assert models.learners[INTENT].dump() == QLearning().dump()
        assert knowledge.lessons(INTENT, 0, 100)
        assert not knowledge.lessons(INTENT, models.registries[INTENT].standing.since, 100)


def test_the_daemon_falls_back_by_itself_from_a_model_that_does_worse(tmp_path, daemons):
    config, url = services(tmp_path), f"sqlite:///{tmp_path}/cmape.db"
    edit(config, "mode: auto", f"mode: auto\n  database: {url}")
    edit(tmp_path / "policy.yaml", "agent: q-learning", "agent: q-learning\n    explore: 0")
    live_through(config, url, hours=3)
    # Restarts now work, on many busy services, and a learner that never explores cannot find that out.
    objects = {"Service": {f"s{number}": {"load": 0.9} for number in range(40)}}
    events = [{"every": 1, "for": {"service": "Service"}, "set": {"healthy": False}}]
    write(tmp_path / "scenario.yaml", document("Scenario", "many", objects=objects, events=events))
    daemon = daemons(config)
    daemon.wait_for(lambda: daemon.metric("cmape_model_fallback"))
    assert f"{INTENT} falls back to the planner: its learner earns 2 less" in daemon.log
