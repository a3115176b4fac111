"""Each folder here was written by a release, and is never edited."""

import json
from pathlib import Path

import pytest

from cmape import assembly
from cmape.experiments.simulate import Simulation
from cmape.knowledge.backup import restore
from cmape.knowledge.store import KnowledgeBase
from cmape.plan.learn.qlearning import QLearning
from tests.releases.summary import summary, values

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
    # A later release may add attributes.
    for name, attributes in expected["facts"].items():
        assert attributes.items() <= found["facts"][name].items(), name
    assert found | {"facts": None} == expected | {"facts": None}

    runs = simulation.loop.executor.journal.runs
    still_open = list(runs)
    assert {run.change.status for run in runs.values()} == {"running", "proposed"}
    assert not any(cycle.errors for cycle in simulation.run(expected["time"] + 1200))
    assert all(knowledge.change(id).ended for id in still_open)
    assert not simulation.loop.facts["Node"]["booked_cpu"].array.any()
    knowledge.close()


@each_release
def test_the_model_of_each_release_gives_the_same_values(folder):
    learner = QLearning()
    learner.load((folder / "services.q-learning.json").read_bytes())
    assert values(learner) == json.loads((folder / "expected.json").read_text())["values"]
