from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from cmape.errors import InputError
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode
from cmape.experiments.runner import Runner
from cmape.experiments.studies import probing
from cmape.experiments.studies.probing import fixed, ipro
from tests.cli.terminal import cmape
from tests.rig import Rig

RING = """
uses: [routing, probing]
topology:
  links:
    - {name: A-B, between: [A, B], capacity: 10M}
    - {name: B-C, between: [B, C], capacity: 10M}
    - {name: C-A, between: [C, A], capacity: 10M}
flows:
  - {name: video, from: A, to: B, rate: 2M}
  - {name: backup, from: B, to: C, rate: 2M}
"""
WILD = {"every": 1, "flow": "video", "set": {"rate": "uniform(1M, 3M)"}}


def ring(folder, *events, **channel):
    return Rig(folder, RING + f"events: {list(events)}\nobjects: {{Channel: {{control: {channel}}}}}")


def test_the_switch_whose_flows_move_is_polled_most_often(tmp_path):
    rig = ring(tmp_path, WILD, budget="1 kbit/s").run(60)
    assert [rig.believed("Probe", name, "entries") for name in "ABC"] == [1, 1, 0]
    assert rig.believed("Probe", "A", "interval") == 1
    assert rig.believed("Probe", "B", "interval") == 5
    assert rig.believed("Probe", "B", "volatility") == 0 < rig.believed("Probe", "A", "volatility")


def test_a_rate_waits_for_a_poll_and_a_failure_does_not(tmp_path):
    events = {"at": 101, "flow": "backup", "set": {"rate": "4M"}}, {"at": 102, "link": "A-B", "set": {"up": False}}
    rig = ring(tmp_path, *events, intervals=[100]).run(199)
    assert rig.story(intent="flows-connected")[0][:2] == (102, "done")
    assert rig.believed("Flow", "backup", "rate") == 2e6
    assert rig.run(200).believed("Flow", "backup", "rate") == pytest.approx(3.98e6)


def test_polling_goes_on_after_a_restart_with_a_new_budget(tmp_path):
    rig = ring(tmp_path, WILD, budget="1 kbit/s").run(30)
    rig.restart(same_network=False, config="objects: {Channel: {control: {budget: 400}}}").run(90)
    assert rig.believed("Probe", "A", "interval") == 3
    assert 0 < rig.believed("Channel", "control", "used") <= 400


def test_the_polls_before_a_restart_count_against_the_budget_after_it(tmp_path):
    rig = ring(tmp_path, WILD, budget=200, intervals=[1]).run(31)
    assert rig.believed("Channel", "control", "used") == 160
    rate = rig.believed("Flow", "video", "rate")
    rig.restart(same_network=False)
    # A counter tells a rate from its second reading, which without the old polls would come a window sooner.
    assert rig.run(49).believed("Flow", "video", "rate") == rate
    assert rig.run(65).believed("Flow", "video", "rate") != rate


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("objects: {Channel: {control: {budget: 0}}}", "budget must be above 0"),
        ("objects: {Channel: {control: {intervals: [100ms, 1s]}}}", "intervals of at least 0.5 s"),
        ("objects: {Channel: {control: {intervals: []}}}", "intervals of at least 0.5 s"),
        ("objects: {Channel: {second: {budget: 1M}}}", "one Channel, but the files have control, second"),
        ("faults: [{kind: counters}]", "probes read the counters of Flow.rate"),
    ],
)
def test_what_cannot_be_polled_is_refused(tmp_path, more, cause):
    with pytest.raises(InputError, match=cause):
        Rig(tmp_path, RING + more)


def test_the_fixed_baselines_are_what_the_monitor_reads_at_that_interval():
    trace = fixed.record(Episode(probing.IPRO, 1, strategy=lambda turn: iter(())), 40)
    computed = fixed.polled_every(trace, 5, staggered=False)
    assert np.allclose(computed.believed, trace.believed)
    assert np.allclose(computed.used, trace.used)


def test_ipro_learns_to_keep_to_the_budget_of_steady_tables():
    ones = np.ones((20_000, 1))
    late = ipro.intervals(fixed.Trace(ones, ones, 6.5 * ones, ones, budget=1), seed=0)[10_000:]
    assert np.median(late) in (7, 8)
    assert np.mean(late < 7) < 0.1


def test_the_learner_takes_up_the_budget_that_a_misled_planner_leaves():
    methods = {"alone": replace(probing.OURS, strategy="plan"), "together": probing.OURS}
    found = mistaken.measured(Runner(1), methods, [0], partial(probing.measure, 600), {"Channel.entry_bits": 1.3})
    assert found["together"][fixed.LOAD] > found["alone"][fixed.LOAD] + 0.05
    assert found["together"][fixed.ERROR] < found["alone"][fixed.ERROR]


def test_the_study_beats_the_best_safe_interval_and_is_never_over_budget(tmp_path):
    found = cmape("reproduce", "probing", "--quick", "--json", "--jobs", 1, "--out", tmp_path).json
    errors = {row["method"]: row["value"] for row in found["rows"] if row["metric"] == fixed.ERROR}
    safe = next(error for method, error in errors.items() if method.startswith("best safe"))
    assert errors["bound: every 1 s"] < found["headline"] < safe
    over = [row["value"] for row in found["rows"] if (row["method"], row["metric"]) == ("1P2L", fixed.OVER)]
    assert over == [0, 0, 0]
