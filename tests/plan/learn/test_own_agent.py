import re
from statistics import fmean

import pytest

from cmape import catalogue
from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise
from tests.cli.terminal import EXAMPLES, ROOT

PAGE = (ROOT / "docs/learners.md").read_text()
AGENT, ON_ARRAYS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The documented agent, as pip would leave it."""
    group, entry = re.search(r'\[project.entry-points."(.+)"\]\n(.+)', PAGE).groups()
    (tmp_path / "averages.py").write_text(AGENT)
    (about := tmp_path / "averages-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: averages\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[{group}]\n" + entry.replace('"', ""))
    monkeypatch.syspath_prepend(tmp_path)
    catalogue.installed.cache_clear()
    yield
    catalogue.installed.cache_clear()


@pytest.mark.parametrize("strategy", ["1P2L", "1L2P", "IXLP"])
def test_the_documented_agent_plugs_into_every_strategy_and_beats_the_planner(installed, strategy):
    config, learn = EXAMPLES / "services/cmape.yaml", {"agent": "averages", "options": {"window": "50"}}
    exercise = Exercise(config, "services-healthy", strategy=strategy, learn=learn)
    model = play(exercise, 0, 60).learner.dump()
    planner = play(Exercise(config, "services-healthy", strategy="plan"), 1, 60)
    assert fmean(play(exercise, 1, 60, model=model).rewards) > fmean(planner.rewards) + 0.5


def test_the_documented_run_on_arrays_works():
    exec(ON_ARRAYS, names := {})
    assert names["learner"].steps == 600 >= sum(names["returns"]) > 0
