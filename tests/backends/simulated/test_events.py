import logging
import math
from itertools import pairwise
from statistics import mean, stdev

import pytest

from cmape.backends.simulated.agenda import MAX_CATCH_UP
from tests.backends.simulated.rig import RING

WEB = """for: {s: '[Service["web"]]'}"""
BUSY = """
events:
  - {every: 20s, random: true, choose: {s: Service}, set: {healthy: false}, lasting: exponential(40s)}
  - {every: 7s, chance: 50%, create: {job: Job}, set: {size: "integer(1, 99)"}, lasting: "uniform(10s, 1m)"}
  - {at: 0s, for: {s: Service}, set: {tickets: s.tickets + 1}}
  - {at: 100s, for: {s: Service}, set: {tickets: s.tickets + 10}}
"""


def test_a_periodic_event_first_comes_one_period_after_from_and_last_at_until(rig):
    net = rig(f"events: [{{every: 10s, from: 5s, until: 35s, {WEB}, set: {{tickets: s.tickets + 1}}}}]").run(100)
    assert net.history("tickets", "web") == [(15, 1), (25, 2), (35, 3)]
    assert net.backend.due() == math.inf


def test_an_event_that_sets_a_negative_rate_is_an_error_and_changes_nothing(rig):
    net = rig(RING + "events: [{at: 1s, link: A-B, set: {capacity: 0 - 5M}}]").run(2)
    assert [error.cause for error in net.backend.errors] == ["this event sets the capacity of A-B below 0"]
    assert net.backend.world["Link"]["capacity"].array.min() == 0


def test_random_arrivals_are_poisson_and_chance_thins_them(rig):
    net = rig(f"events: [{{every: 5s, random: true, chance: 50%, {WEB}, set: {{load: 1}}}}]").run(20_000)
    gaps = [b - a for (a, _), (b, _) in pairwise(net.history("load", "web"))]
    assert mean(gaps) == pytest.approx(10, rel=0.1)
    assert stdev(gaps) == pytest.approx(10, rel=0.15)


def test_choose_takes_one_evenly_and_for_takes_all_that_meet_where(rig):
    net = rig("""
        events:
          - {every: 1s, choose: {s: Service}, where: s.name != "db", set: {tickets: s.tickets + 1}}
          - {at: 1s, for: {s: Service}, where: s.name != "web", set: {load: 80%}}
    """).run(1000)
    assert net.known("web", "tickets") + net.known("mail", "tickets") == 1000
    assert 440 < net.known("web", "tickets") < 560
    assert [net.known(name, "load") for name in ("web", "mail", "db")] == [0, 0.8, 0.8]


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        ("uniform(2, 4)", 3),
        ("exponential(3)", 3),
        ("lognormal(3, 0.5)", 3),
        ("normal(3, 1)", 3),
        ("pick([1, 1, 7])", 3),
        ("integer(2, 4)", 3),
        ("12 if chance(25%) else 0", 3),
        ("elapsed()", 1000.5),
    ],
)
def test_a_function_has_the_mean_that_it_is_given(rig, draw, expected):
    net = rig(f"events: [{{every: 1s, {WEB}, set: {{load: '{draw}'}}}}]").run(2000)
    assert mean(value for _, value in net.history("load", "web")) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ("lasting: 30s", [(10, 1), (20, 2), (50, 0)]),
        ("lasting: 5s", [(10, 1), (20, 2), (25, 1), (40, 0)]),
        ("", [(10, 1), (20, 2)]),
    ],
)
def test_overlapping_events_end_with_the_first_value_unless_one_is_for_good(rig, second, expected):
    net = rig(f"""
        events:
          - {{at: 10s, {WEB}, set: {{load: 1}}, lasting: 30s}}
          - {{at: 20s, {WEB}, set: {{load: 2}}, {second}}}
    """).run(100)
    assert net.history("load", "web") == expected
    assert net.memory.keys() == {"time"}


def test_a_link_that_fails_twice_is_down_until_both_failures_end(rig):
    events = """
        events:
          - {at: 10s, link: A-B, set: {up: false}, lasting: 20s}
          - {at: 20s, link: A-B, set: {link.up: false}, lasting: 20s}
          - {at: 50s, flow: video, set: {rate: 20 Mbit/s}}
          - {at: 60s, node: A, set: {up: false}}
    """
    net = rig(events, base=RING)
    delivered = [net.run(time).known("video", "delivered", "Flow") for time in (5, 15, 35, 45, 55, 65)]
    assert delivered == pytest.approx([4e6, 0, 0, 4e6, 10e6, 0])


def test_created_objects_have_names_of_their_own_and_can_be_deleted(rig):
    net = rig("""
        events:
          - {every: 1s, until: 3s, create: {job: Job}, set: {size: 5}}
          - {at: 2s, create: {job: Job}, set: {size: 6, state: "urgent"}}
          - {at: 5s, for: {job: Job}, where: job.size == 5, delete: job}
    """).run(4)
    assert sorted(net.facts["Job"].ids) == ["job-1", "job-2", "job-3", "job-4"]
    assert list(net.run(5).facts["Job"].ids) == ["job-3"]
    assert net.known("job-3", "state", "Job") == "urgent"


def test_a_created_flow_carries_traffic_for_as_long_as_it_lasts(rig):
    created = "{at: 1s, create: {burst: Flow}, set: {source: '\"A\"', target: 'Node[\"C\"]', rate: 1M}, lasting: 5s}"
    net = rig(f"events: [{created}]", base=RING).run(2)
    assert net.known("burst-1", "delivered", "Flow") == pytest.approx(1e6)
    assert not net.run(6).facts["Flow"].find("burst-1")
    assert net.agrees()


def test_the_daily_cycle_swings_the_chosen_flows_and_a_surge_leaves_no_trace(rig):
    scenario = """
        daily: {swing: 50%, period: 240s, peak: 6h, steps: 24, where: flow.priority > 0}
        events: [{at: 65s, flow: video, set: {rate: flow.rate * 2}, lasting: 1m}]
    """
    net = rig(scenario, base=RING)
    rates = [net.run(time).known("video", "rate", "Flow") for time in (0, 60, 120, 180)]
    net.restart()
    rates.append(net.run(300).known("video", "rate", "Flow"))
    assert rates == pytest.approx([4e6, 6e6, 8e6, 2e6, 6e6])
    assert net.known("backup", "rate", "Flow") == 2e6


def test_the_seed_decides_the_run_and_another_event_does_not_shift_it(rig):
    first = rig(BUSY, seed=1).run(500).history("healthy")
    other = BUSY.replace("events:", "events:\n  - {every: 3s, choose: {s: Service}, set: {load: 'uniform(0, 1)'}}")
    assert rig(other, seed=1).run(500).history("healthy") == first
    assert rig(BUSY, seed=2).run(500).history("healthy") != first


def test_restarts_go_on_with_the_same_events_and_repairs(rig):
    whole, broken = rig(BUSY).run(399), rig(BUSY)
    for time in (0, 14, 35, 100, 252, 399):
        broken.run(time).restart()
    assert sorted(broken.heard, key=repr) == sorted(whole.heard, key=repr)


def test_scenario_time_stands_still_while_the_daemon_is_away(rig):
    net = rig(f"events: [{{at: 30s, {WEB}, set: {{healthy: false}}}}]").run(20)
    net.restart(now=1.8e9)
    assert net.run(1.9e9).history("healthy", "web") == [(1.8e9 + 10, False)]


def test_an_edit_keeps_pending_repairs_and_replays_nothing(rig):
    net = rig(f"events: [{{at: 10s, {WEB}, set: {{healthy: false}}, lasting: 1m}}]").run(30)
    net.restart(f"events: [{{at: 20s, {WEB}, set: {{load: 1}}}}, {{every: 25s, {WEB}, set: {{load: 2}}}}]")
    assert net.run(70).history("healthy", "web") == [(10, False), (70, True)]
    assert net.history("load", "web") == [(50, 2)]


def test_a_clock_step_plays_a_bounded_number_of_events_at_their_own_times(rig):
    net = rig(f"events: [{{every: 1s, {WEB}, set: {{tickets: s.tickets + 1}}}}]")
    net.poll(1e9)
    assert net.history("tickets", "web") == [(n, n) for n in range(1, MAX_CATCH_UP + 1)]
    assert net.backend.due() == 1e9 + 1
    net.poll(50)
    assert net.backend.due() == 51


def test_memory_stays_small_and_an_idle_poll_sends_nothing(rig):
    net = rig(BUSY).run(20_000)
    assert len(net.memory) < 25
    assert net.poll(20_000)[1:] == ([], [], {}, False)


def test_an_expression_with_no_value_is_logged_once_and_skipped(rig, caplog):
    with caplog.at_level(logging.WARNING):
        net = rig("events: [{every: 1s, for: {s: Service}, set: {load: 1 / (len(s.name) - 2)}}]").run(5)
    assert [net.known(name, "load") for name in ("web", "mail", "db")] == [1, 0.5, 0]
    assert len(caplog.records) == len(net.backend.errors) == 1
    assert "scenario.yaml:6:" in caplog.text
