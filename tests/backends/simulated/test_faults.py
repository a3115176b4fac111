import math
from random import Random

import pytest

from cmape.language.writes import Write

FLAP = """
events:
  - {at: 10s, for: {s: '[Service["web"]]'}, set: {load: 1}}
  - {at: 12s, for: {s: '[Service["web"]]'}, set: {load: 2}}
"""


@pytest.mark.parametrize("kind", ["refused-step", "lost-step"])
def test_a_step_that_does_not_land_fails_within_its_window_and_for_its_action(rig, kind):
    net = rig(f"faults: [{{kind: {kind}, action: scale, from: 10s, until: 20s}}]")
    orders = [net.run(5).scale("web", 2), net.run(10).scale("web", 3), net.order("restart", "web")]
    orders.append(net.run(20).scale("db", 4))
    assert [net.run(20).outcomes[order].result for order in orders] == ["done", "failed", "done", "done"]
    assert net.backend.drift(net.facts) == [Write("set", "Service", "web", {"replicas": 3})]


def test_a_fault_strikes_by_its_chance(rig):
    net = rig("faults: [{kind: refused-step, chance: 20%}]")
    orders = [net.scale("web", n) for n in range(5000)]
    net.run(0)
    assert 900 < sum(net.outcomes[order].result == "failed" for order in orders) < 1100


def test_a_slow_step_lands_late_and_drift_finds_it_if_it_was_given_up(rig):
    net = rig("faults: [{kind: slow-step, action: scale, delay: 45s}]")
    order = net.scale("web", 3)
    assert (net.run(30).outcomes, net.backend.recall(order), net.backend.drift(net.facts)) == ({}, "unknown", [])
    undo = [Write("set", "Service", "web", {"replicas": 1})]
    net.order("restore_state", writes=undo)
    assert net.run(45).outcomes[order].result == "done"
    assert net.backend.drift(net.facts) == undo


def test_an_unanswered_step_lands_and_can_be_recalled_by_a_new_process(rig):
    net = rig("faults: [{kind: unanswered-step}]")
    order = net.order("open_ticket", "web")
    assert (net.run(100).outcomes, net.known("web", "tickets")) == ({}, 1)
    net.restart()
    assert net.backend.recall(order) == "done"
    net.run(10_000).order("open_ticket", "web")
    assert f"untold/{order}" not in net.run(10_000).memory


def test_a_step_that_half_lands_is_unknown(rig):
    net = rig("faults: [{kind: partial-step}]")
    order = net.order("restore_state", writes=[Write("set", "Service", "web", {"replicas": 2, "zone": 2})])
    assert net.run(0).outcomes[order].result == "unknown"
    assert net.backend.drift(net.facts) == [Write("set", "Service", "web", {"zone": 2})]


def test_a_lost_observation_holds_as_of_back_until_the_full_poll(rig):
    net = rig(FLAP + "faults: [{kind: lost-observation}]").run(29)
    assert (net.heard, net.report.as_of < 10) == ([], True)
    assert (net.run(30).known("web", "load"), net.report.as_of) == (2, 30)


def test_a_repair_that_was_not_heard_is_not_lost_in_a_restart(rig):
    net = rig("""
        events: [{at: 1s, for: {s: Service}, set: {healthy: false}, lasting: 10s}]
        faults: [{kind: lost-observation, from: 5s}]
    """).run(20)
    net.restart()
    assert net.run(30).known("web", "healthy")


@pytest.mark.parametrize(
    ("kind", "order"), [("late-observation", [(10, 1), (12, 2)]), ("reordered-observation", [(12, 2), (10, 1)])]
)
def test_a_delayed_observation_keeps_its_own_time(rig, kind, order):
    net = rig(FLAP + f"faults: [{{kind: {kind}, delay: 5s, until: 11s}}]").run(14)
    assert net.report.as_of < 10
    assert (net.run(15).history("load", "web"), net.report.as_of) == (order, 15)


def test_a_silent_backend_says_nothing_until_its_window_ends(rig):
    net = rig(FLAP + "faults: [{kind: silent-backend, from: 5s, until: 100s}]").run(20)
    order = net.scale("web", 2)
    assert (net.run(99).heard, net.outcomes, net.report.as_of) == ([], {}, 5)
    assert (net.run(100).agrees(), net.outcomes[order].result, net.report.as_of) == (True, "done", 100)


def test_a_silent_object_is_stale_and_catches_up_when_it_speaks_again(rig):
    net = rig(FLAP + "faults: [{kind: silent-object, at: 5s, for: {s: Service}, lasting: 1m}]").run(60)
    assert (net.known("web", "last_seen"), net.known("web", "load"), net.report.as_of) == (5, 0, 60)
    net.restart()
    assert (net.run(64).known("web", "load"), net.true("web", "load")) == (0, 2)
    assert (net.run(65).known("web", "last_seen"), net.known("web", "load")) == ("inf", 2)


def test_drift_repairs_our_state_and_leaves_foreign_objects_alone(rig):
    net = rig("""
        faults:
          - {kind: tampering, at: 1s, for: {s: '[Service["web"]]'}, set: {replicas: 9}}
          - {kind: tampering, at: 1s, delete: 'Service["db"]'}
          - {kind: tampering, at: 1s, create: {theirs: Job}, set: {size: 1}, lasting: 1m}
    """).run(2)
    drift = net.backend.drift(net.facts)
    assert (net.heard, [(write.op, write.name) for write in drift]) == ([], [("create", "db"), ("set", "web")])
    net.order("restore_state", writes=drift)
    net.attach()
    assert (net.run(3).backend.drift(net.facts), net.true("theirs-1", "size", "Job")) == ([], 1)
    assert net.run(61).agrees()
    assert all(write.type != "Job" for _, write in net.heard)


def test_counters_that_wrap_and_reset_never_give_a_wrong_rate(rig):
    net = rig("""
        events:
          - {at: 0s, for: {s: Service}, set: {traffic: 1G}}
          - {at: 505s, for: {s: Service}, set: {traffic: 2G}}
        faults: [{kind: counters, attribute: Service.traffic, bits: 32, chance: 20%}]
    """).run(1000)
    readings = net.history("traffic", "web")
    assert 65 < len(readings) < 95
    assert all(rate == (1e9 if at < 510 else 1.5e9 if at == 510 else 2e9) for at, rate in readings)


@pytest.mark.parametrize("seed", range(25))
def test_after_any_faults_and_restarts_the_loop_comes_to_know_the_world(rig, seed):
    scenario = """
        events:
          - {every: 3s, until: 300s, choose: {s: Service}, set: {healthy: false}, lasting: "integer(0, 9)"}
          - {every: 4s, until: 300s, create: {job: Job}, set: {size: 1}, lasting: "pick([1s, 9s, 1h])"}
          - {every: 2s, until: 300s, choose: {job: Job}, set: {weight: "uniform(0, 1)"}}
        faults:
          - {kind: lost-observation, chance: 10%}
          - {kind: late-observation, chance: 10%, delay: exponential(5s)}
          - {kind: reordered-observation, chance: 30%, delay: exponential(5s)}
          - {kind: silent-object, every: 20s, until: 300s, choose: {s: Service}, lasting: exponential(15s)}
          - {kind: silent-backend, from: 100s, until: 130s}
          - {kind: slow-step, chance: 30%, delay: 3s}
    """
    net, random, as_of = rig(scenario, seed=seed), Random(seed), -math.inf
    for time in range(300):
        told = len(net.heard)
        net.run(time).order(random.choice(["restart", "open_ticket"]), random.choice(["web", "db"]))
        assert all(at >= as_of for at, _ in net.heard[told:])
        assert net.backend.drift(net.facts) == []
        as_of = net.run(time).report.as_of
        if random.random() < 0.03:
            random.choice([net.restart, net.attach])()
    assert net.run(1000).agrees()
    assert net.report.as_of == 1000
