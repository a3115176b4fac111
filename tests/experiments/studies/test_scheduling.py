from cmape.experiments.studies import scheduling
from cmape.experiments.studies.scheduling import setting
from cmape.experiments.studies.scheduling.dqn import train
from tests.cli.terminal import cmape


def test_the_quick_study_runs_every_method_and_none_beats_the_bound(tmp_path):
    found = cmape("reproduce", "scheduling", "--quick", "--jobs", 1, "--out", tmp_path, "--json").json
    rows = {(row["setting"], row["method"], row["metric"]): row["value"] for row in found["rows"]}
    assert len({method for _, method, _ in rows}) == 11
    assert min(value for (*_, metric), value in rows.items() if metric == scheduling.ABOVE) == 0
    assert [rows[name, scheduling.PLANNER, setting.LATENCY] for name in setting.FIXED] == [5, 8, 8]
    assert found["headline"] == rows[setting.GRID, scheduling.LOOP, setting.LATENCY] < 9.8
    assert sorted(file.name for file in tmp_path.glob("*.png")) == ["grid.png", "learning.png"]


def test_the_papers_learner_learns_not_to_waste_slots():
    course = setting.Course((32, 32), 300, 0.99, 1, 1, 50, 50)
    trained = train(setting.FIXED[setting.TREE], False, course, 0, 1)
    assert trained.held_out.latency[0] <= 10 < trained.curve[0]
