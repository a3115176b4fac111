import csv
import json

import numpy as np
import pytest
from scipy import stats

from cmape.experiments.plots import smoothed
from cmape.experiments.statistics import difference, interval, ratio
from cmape.experiments.study import Findings, Row


def test_intervals_agree_with_scipy():
    a, b = np.random.default_rng(0).normal(3, 2, (2, 12))
    assert interval(a)[1:] == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()))
    assert difference(a, b)[1:] == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval()))


def test_the_interval_of_a_ratio_holds_the_truth_about_19_times_in_20():
    random = np.random.default_rng(0)
    shared = random.normal(10, 2, (1000, 33))
    found = map(ratio, shared / 2 + random.normal(0, 1, shared.shape), shared + random.normal(0, 1, shared.shape))
    assert 930 <= sum(low <= 0.5 <= high for _, low, high in found) <= 970


def test_smoothing_looks_only_back():
    assert smoothed([[2, 4, 6, 8]], 2).tolist() == [[2, 3, 5, 7]]


def test_saved_findings_hold_no_formula_and_no_infinity(tmp_path):
    Findings([Row.of("=cmd()", "s", "m", interval([-1.5]))], float("nan")).save(tmp_path)
    (row,) = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    assert (row["method"], row["value"], row["low"]) == ("'=cmd()", "-1.5", "")
    saved = json.loads((tmp_path / "results.json").read_text())
    assert (saved["headline"], saved["rows"][0]["interval"]) == (None, None)
