import numpy as np
import pytest
from scipy.optimize import linprog

from cmape.apps.slicing.market import Market
from cmape.apps.slicing.traces import Trace
from cmape.experiments.studies import slice_embedding
from cmape.experiments.studies.slice_admission.agents import Sara
from cmape.experiments.studies.slice_admission.bound import bound
from cmape.experiments.studies.slice_admission.episode import DSARA, SARA, Episode
from cmape.experiments.studies.slice_admission.seeding import advice
from cmape.experiments.studies.slice_admission.setting import (
    KINDS,
    LIST_PRICES,
    Setting,
    Substrate,
    by_price,
    draw,
    paid_time,
)
from tests.cli.terminal import cmape

PAPER = Substrate.of(16)


def batch(*kinds):
    """In the first window, for ever."""
    kind = np.array(kinds)
    return Trace(KINDS, kind, np.ones(len(kind)), np.full(len(kind), 99.0), LIST_PRICES[kind], kind * 0)


@pytest.mark.parametrize(("kind", "profit"), [(0, 43.75), (1, 187.5), (2, 25)])
def test_a_lone_request_earns_the_reference_profit_under_the_ranked_embedding(kind, profit):
    assert Episode(PAPER, batch(kind), 15).constant(None) == pytest.approx(profit * 14 / (15 * 9350))


@pytest.mark.parametrize(("count", "share", "kept"), [(5, 0.5, 2), (7, 0.5, 4), (4, 0.1, 0), (4, 1, 4)])
def test_a_quota_is_rounded_with_halves_to_even(count, share, kept):
    assert Episode(PAPER, batch(*[2] * count), 2).constant((1, 1, share)) == pytest.approx(25 * kept / (2 * 9350))


def test_the_type_with_the_greater_share_goes_first():
    episode = Episode(PAPER, batch(*[2] * 80, 1), 2)
    assert episode.constant((1, 0.75, 1)) == pytest.approx(48 * 25 / (2 * 9350))
    assert episode.constant((1, 1, 0.75)) > (46 * 25 + 150) / (2 * 9350)


def test_the_planner_advises_only_where_the_first_tasks_apply():
    assert advice(1) == {20: (0.5, 1, 0.5)}
    assert advice(2) == {20: (0.5, 1, 0.5), 40: (0.75, 1, 0.5)}
    assert list(advice(4)) == [20, 40, 60, 80, 100]
    assert set(advice(4).values()) <= set(SARA) < set(DSARA)


def test_advice_gives_the_first_episode_a_lead():
    episodes, advised = [Episode(PAPER, draw(Setting(), 9, seed), 15) for seed in range(20)], advice(4)
    seeded, blank = (np.mean([Sara(0, each).play(episode) for episode in episodes]) for each in (advised, None))
    assert seeded > blank + 0.04


def test_the_bound_is_the_knapsack_of_core_cpu_where_nothing_else_counts():
    whole = draw(Setting(load=60, priced=True), 4)
    trace = Trace(KINDS, *(column[whole.kind == 2] for column in whole[1:]))
    paid, windows = paid_time(trace, 15), np.arange(1, 16)[:, None]
    running = (trace.at <= windows) & (windows < trace.at + paid)
    best = linprog(-(trace.revenue - 25) * paid, 25 * running, [1200] * 15, bounds=(0, 1))
    assert bound(trace, 15, PAPER) == pytest.approx(-best.fun / (15 * 9350))


@pytest.mark.parametrize("setting", [Setting(), Setting(load=5), Setting(nodes=32), Setting(60, priced=True)], ids=str)
def test_the_price_comes_near_the_bound_and_nothing_passes_it(setting):
    substrate, shares = Substrate.of(setting.nodes), []
    for seed in range(5):
        trace = draw(setting, 9, seed)
        most = bound(trace, setting.windows, substrate)
        shares.append(by_price(substrate, trace, setting.windows, draw(setting, 8, seed)) / most)
        assert Episode(substrate, trace, setting.windows, True).constant((0.5, 1, 0.25)) <= most + 1e-9
    assert max(shares) <= 1 + 1e-9
    assert np.mean(shares) > (0.9 if setting.priced else 0.95)


def test_on_virne_the_policy_admits_more_than_grc_rank_at_less_cost():
    case = slice_embedding.draw(0.16, 99, 150)
    ours, theirs = slice_embedding.ours(case, Market()), slice_embedding.grc_rank(case)
    for carried in (ours, theirs):
        assert all(
            each < 0 or each >= request.rates.sum() for each, request in zip(carried, case.requests, strict=True)
        )
    assert np.all(np.array(slice_embedding.scores(case, ours)) > np.array(slice_embedding.scores(case, theirs)) + 0.1)


def test_the_quick_study_sets_every_method_beside_the_bound_and_names_the_correction(tmp_path):
    found = cmape("reproduce", "slice-admission", "--quick", "--json", "--jobs", 1, "--out", tmp_path).json
    rewards = {row["method"]: row["value"] for row in found["rows"] if row["metric"] == "reward"}
    assert {"DSARA", "HTN, 1 task", "HTN, 2 tasks", "HTN, 4 tasks", "best constant action"} < rewards.keys()
    assert (
        rewards["always admit"] < rewards["SARA"] < found["headline"] == rewards["cmape"] < rewards["clairvoyant bound"]
    )
    assert "correcting the model" in found["notes"][1]
    assert (tmp_path / "reward-by-episode.png").stat().st_size
