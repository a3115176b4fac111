import json

import numpy as np
import pytest

from cmape.experiments.studies import strategies
from cmape.experiments.studies.strategies import CASES, Method, Outcome, Setting, Size, gaps_closed, regrets
from tests.cli.terminal import cmape

CASE = {case.name: case for case in CASES}


def outcomes(**rewards):
    """Two like seeds for each strategy."""
    return {Method(name): Outcome(np.array([own, own], float), 0) for name, own in rewards.items()}


def test_regret_is_from_the_oracle_and_is_set_against_the_baselines():
    rows = regrets(Setting(CASE["database"], False), outcomes(oracle=[5, 5], learn=[0, 2], IXLP=[4, 4]))
    assert [(row.metric, row.value) for row in rows] == [("regret", 8), ("regret", 2), ("regret / learn's", 0.25)]


def test_the_gap_is_measured_in_the_last_third_of_each_phase():
    found = outcomes(oracle=[9] * 6, plan=[1] * 6, IXLP=[0, 0, 7, 0, 0, 3])
    rows = gaps_closed(Setting(CASE["shift"], True), found, Size(2, 0, 0, 0, 3))
    closed = {row.metric: row.value for row in rows if row.metric.startswith("gap")}
    assert closed == {"gap closed": 0.75, "gap closed after the change": 0.25}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_scenario_keeps_deciding_and_takes_no_unsafe_step(case):
    rewards, unsafe = strategies._run(Setting(case, True).exercise(Method("IXLP")), 0, 10)
    assert (len(rewards), unsafe) == (10, 0)


def test_a_small_study_shows_the_head_start_and_the_lead_over_the_planner(tmp_path, monkeypatch):
    monkeypatch.setattr(strategies, "CASES", [CASE["database"]])
    monkeypatch.setattr(strategies, "QUICK", Size(seeds=2, tuning_seeds=1, distilling_seeds=2, right=15, wrong=60))
    monkeypatch.setattr(strategies, "_EXPLORE", [0.0])
    monkeypatch.setattr(strategies, "find_spec", lambda name: None)
    found = cmape("reproduce", "strategies", "--quick", "--jobs", 1, "--out", tmp_path, "--json").json

    def figures(metric):
        return {row["method"]: row["value"] for row in found["rows"] if row["metric"] == metric}

    shares, closed = figures("regret / learn's"), figures("gap closed")
    assert found["headline"] == max(shares["1P2L q-learning"], shares["IXLP q-learning"]) < 0.2
    assert all(closed[f"{strategy} q-learning"] > 0.5 for strategy in strategies.COMBINED)
    assert figures("invalid or guard-breaking steps") == {"all": 0}
    assert figures("share of the teacher's return")["distilled 1P2L q-learning"] > 0.9
    assert json.loads((tmp_path / "results.json").read_text())["rows"] == found["rows"]
    assert {"right-model.png", "wrong-model.png", "database-q-learning.yaml"} <= {f.name for f in tmp_path.iterdir()}
