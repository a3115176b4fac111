"""Each folder here was written by a release, and is never edited."""

import json
import shutil
from pathlib import Path

import pytest

from cmape import assembly
from cmape.experiments.replay.incident import incident_of
from cmape.experiments.replay.jobs import explained
from cmape.experiments.simulate import Simulation
from cmape.knowledge.backup import restore
from cmape.knowledge.store import KnowledgeBase
from cmape.plan.learn.qlearning import QLearning
from tests.releases.summary import invoices, summary, values

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/cmape.db"))
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


@each_release
@pytest.mark.parametrize("way", ["in place", "restored"])
def test_the_knowledge_base_of_each_release_opens_whole_and_goes_on(folder, way, tmp_path, request):
    expected, copy = json.loads((folder / "expected.json").read_text()), tmp_path / "cmape.db"
    copy.write_bytes((folder / "cmape.db").read_bytes())
    url = f"sqlite:///{copy}" if way == "in place" else request.getfixturevalue("postgres").url
    if way == "restored":
        restore(copy, url)
    knowledge = KnowledgeBase(url)
    assert knowledge.acquire("test", lease=3600)
    simulation = Simulation(assembly.load(folder / "cmape.yaml"), knowledge, expected["time"])
    found = summary(simulation.loop)
    # A later release may add attributes, and parts to the summary.
    for name, attributes in expected["facts"].items():
        assert attributes.items() <= found["facts"][name].items(), name
    assert {part: found[part] for part in expected} | {"facts": None} == expected | {"facts": None}

    runs = simulation.loop.executor.journal.runs
    still_open = list(runs)
    assert {run.change.status for run in runs.values()} == {"running", "proposed"}
    assert not any(cycle.errors for cycle in simulation.run(expected["time"] + 1200))
    assert all(knowledge.change(id).ended for id in still_open)
    assert not simulation.loop.facts["Node"]["booked_cpu"].array.any()
    knowledge.close()


@pytest.fixture
def resumed(tmp_path):
    """Release 0.3.0, the first with invoices, baselines and a recording."""
    folder = Path(__file__).with_name("0.3.0")
    expected = json.loads((folder / "expected.json").read_text())
    knowledge = KnowledgeBase(f"sqlite:///{shutil.copy(folder / 'cmape.db', tmp_path)}")
    assert knowledge.acquire("test", lease=3600)
    yield Simulation(assembly.load(folder / "cmape.yaml"), knowledge, expected["time"]), knowledge, expected
    knowledge.close()


def test_a_closed_invoice_of_a_release_stays_and_its_meter_and_baselines_go_on(resumed):
    simulation, knowledge, expected = resumed
    # One that began afresh would be warming up, with no spread.
    assert simulation.loop.facts["Service"]["load_spread"].array.max() > 0
    list(simulation.run(1000))
    first, *later = invoices(knowledge)
    assert [first] == expected["invoices"]
    lines = [line for each in (first, *later) for entry in each["entries"] for line in entry["lines"]]
    # The slice is held from 60 s to 660 s, at 100 Mbit/s.
    assert [line["quantity"] for line in lines] == ["4", "6.666667", "5", "8.333333", "1", "1.666667"]


def test_each_change_of_a_release_is_explained_and_has_its_recording(resumed):
    _, knowledge, expected = resumed
    changes = [knowledge.change(change.id) for change in knowledge.changes(limit=1000)]
    assert len(changes) == len(expected["changes"])
    for change in changes:
        answer = explained(knowledge, change, None)
        assert answer["broken"][0]["subject"] == list(change.subject)
        assert incident_of(knowledge, change).takes[0].at <= change.at


@each_release
def test_the_model_of_each_release_gives_the_same_values(folder):
    learner = QLearning()
    learner.load((folder / "services.q-learning.json").read_bytes())
    assert values(learner) == json.loads((folder / "expected.json").read_text())["values"]
