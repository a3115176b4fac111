import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cmape import assembly
from cmape.errors import InputError
from cmape.experiments import simulate as driver
from cmape.experiments.simulate import Simulation, simulate
from cmape.knowledge.store import KnowledgeBase
from cmape.language import codec
from tests.backends.simulated.rig import RING, document

EXAMPLES = Path(__file__).parents[2] / "examples"
FAILURE = "objects: {Service: {web: {load: 0}}}\nevents: [{%s, for: {s: Service}, set: {healthy: false}}]\n"
FAULTS = """
  faults:
    - {kind: refused-step, chance: 5%}
    - {kind: slow-step, chance: 10%, delay: "uniform(1s, 15s)"}
    - {kind: lost-observation, chance: 5%}
    - {kind: reordered-observation, chance: 10%, delay: exponential(3s)}
"""


@pytest.fixture
def services(tmp_path):
    """Loads the services example, with another strategy or scenario if one is given."""
    folder = Path(shutil.copytree(EXAMPLES / "services", tmp_path / "services"))

    def load(strategy="1P2L", scenario=None, seed=None):
        policy = (EXAMPLES / "services/policy.yaml").read_text()
        (folder / "policy.yaml").write_text(policy.replace("1P2L", strategy))
        if scenario:
            document(folder / "scenario.yaml", "Scenario", scenario)
        return assembly.load(folder / "cmape.yaml", seed=seed)

    return load


def first_remedies(result):
    """For each service, the first action taken at each of its failures."""
    firsts = {"web": [], "mail": []}
    for change in result.changes:
        if change["at"] % 600 == 0:
            firsts[change["subject"][0]].append(change["steps"][0]["action"])
    return firsts


def test_the_planner_alone_restarts_first_every_time(services):
    result = simulate(services("plan"))
    firsts = first_remedies(result)
    assert firsts["web"] + firsts["mail"] == ["restart"] * 144
    assert (result.flows, result.links, result.summary["seconds"]) == ({}, {}, 86_400)


@pytest.mark.parametrize("seed", range(3))
def test_a_learner_comes_to_fail_web_over_and_to_restart_mail(services, seed):
    firsts = first_remedies(simulate(services(seed=seed)))
    assert firsts["web"][0] == "restart"
    assert firsts["web"][-30:].count("fail_over") >= 27
    assert firsts["mail"][-30:].count("restart") >= 27


def test_different_strategies_meet_the_same_failures(services):
    def failures(strategy):
        changes = simulate(services(strategy), until=20_000).changes
        return [(change["at"], change["subject"]) for change in changes if change["at"] % 600 == 0]

    assert failures("plan") == failures("1P2L") != []


def test_the_same_seed_gives_the_same_simulation_in_any_process(tmp_path):
    scenario = tmp_path / "faulty.yaml"
    scenario.write_text((EXAMPLES / "services/scenario.yaml").read_text() + FAULTS)
    program = (
        "import json, sys, pathlib; from cmape import assembly; from cmape.experiments.simulate import simulate;"
        "print(json.dumps(simulate(assembly.load(*map(pathlib.Path, sys.argv[1:]), seed=3)).json()))"
    )
    config = EXAMPLES / "services/cmape.yaml"
    here = simulate(assembly.load(config, scenario, seed=3)).json()
    for hash_seed in "12":
        command = [sys.executable, "-c", program, config, scenario]
        assert json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed})) == here
    assert simulate(assembly.load(config, scenario, seed=4)).changes != here["changes"]


def test_a_restart_goes_on_where_it_stopped(services, tmp_path):
    def played(now, until):
        with closing(KnowledgeBase(f"sqlite:///{tmp_path / 'knowledge.db'}")) as knowledge:
            assert knowledge.acquire("test")
            simulation = Simulation(services("plan"), knowledge, now)
            list(simulation.run(until))
            simulation.close()
            return simulation.result().changes

    assert played(0, 3300) + played(3300, 9300) == simulate(services("plan"), until=9300).changes


def test_with_no_duration_it_ends_when_the_last_event_has_settled(services):
    result = simulate(services(scenario=FAILURE % "at: 2h"))
    assert result.objects == {"Service": {"web": {"healthy": True, "load": 0, "tickets": 0}}}
    assert (result.summary["seconds"], result.summary["changes"]) == (7200 + driver.QUIET_SECONDS, {"done": 1})


def test_events_that_repeat_for_ever_need_a_duration(services):
    with pytest.raises(InputError, match=r"scenario.yaml:6:12: this repeats for ever"):
        simulate(services(scenario=FAILURE % "every: 1m"))


def test_an_expression_with_no_value_stops_a_simulation(services):
    with pytest.raises(InputError, match=r"scenario.yaml:6:\d+: cannot evaluate `1 / s.load > 0`"):
        simulate(services(scenario=FAILURE % "at: 1m, where: 1 / s.load > 0"))


def test_a_loop_that_never_rests_is_stopped(services, monkeypatch):
    monkeypatch.setattr(driver, "MAX_CYCLES_AT_ONCE", 50)
    simulation = Simulation(services())
    with pytest.raises(InputError, match="never rests at 0s"):
        [simulation.wake() for _ in simulation.run()]


def test_an_outage_is_the_time_that_an_offering_flow_is_cut_off(tmp_path):
    events = """
duration: 100s
events:
  - {at: 10s, node: B, set: {up: false}, lasting: 30s}
  - {at: 15s, flow: backup, set: {rate: 0}}
"""
    result = simulate(assembly.load(None, document(tmp_path / "scenario.yaml", "Scenario", RING + events)))
    assert {name: flow["outage_seconds"] for name, flow in result.flows.items()} == {"video": 30, "backup": 5}
    assert result.flows["video"]["paths"] == [{"nodes": ["A", "B"], "links": ["A-B"], "share": 1}]
    assert result.links["A-B"] == {"up": True, "utilisation": pytest.approx(0.4)}
    assert json.loads(json.dumps(result.json(), allow_nan=False)) == result.json()


@pytest.mark.parametrize("seed", range(3))
def test_after_every_kind_of_fault_the_loop_and_the_world_agree_and_all_traffic_arrives(tmp_path, seed):
    storm = """
duration: 1h
events:
  - {every: 2m, until: 20m, random: true, choose: {link: Link}, set: {up: false}, lasting: "uniform(5s, 2m)"}
faults:
  - {kind: refused-step, chance: 10%, until: 20m}
  - {kind: slow-step, chance: 10%, delay: "uniform(1s, 50s)", until: 20m}
  - {kind: unanswered-step, chance: 10%, until: 20m}
  - {kind: lost-step, chance: 10%, until: 20m}
  - {kind: partial-step, chance: 10%, until: 20m}
  - {kind: lost-observation, chance: 10%}
  - {kind: reordered-observation, chance: 10%, delay: exponential(3s)}
  - {kind: silent-backend, from: 5m, until: 8m}
  - {kind: silent-object, every: 7m, until: 20m, choose: {link: Link}, lasting: 2m}
  - {kind: tampering, every: 6m, until: 30m, choose: {flow: Flow}, set: {paths: []}}
  - {kind: counters, bits: 24, chance: 5%}
"""
    simulation = Simulation(assembly.load(None, document(tmp_path / "storm.yaml", "Scenario", RING + storm), seed))
    list(simulation.run())
    assert codec.dump(simulation.loop.facts) == codec.dump(simulation.backend.world)
    assert simulation.result().summary["delivered"] == 1
    assert "reconcile" in {change.intent for change in simulation.changes.values()}


def test_an_event_may_name_a_node_called_none_and_via_may_be_one_link(tmp_path):
    spec = """
    topology:
      links: [{name: short, between: [A, None]}, {name: long, between: [A, None], delay: 9ms}]
    flows: [{name: f, from: A, to: None, rate: 1M, via: long}]
    duration: 30s
    events: [{at: 10s, node: None, set: {up: false}}]
    """
    flow = simulate(assembly.load(None, document(tmp_path / "scenario.yaml", "Scenario", spec))).flows["f"]
    assert (flow["outage_seconds"], flow["paths"][0]["links"]) == (20, ["long"])


@pytest.mark.parametrize(("rate", "delivered"), [("inf", 0), ("0", 1)])
def test_the_share_delivered_stays_a_share_whatever_rate_an_event_sets(tmp_path, rate, delivered):
    spec = f"""
    topology: {{links: [{{between: [A, B]}}]}}
    flows: [{{name: f, from: A, to: B, rate: 1M}}, {{name: back, from: B, to: A, rate: 2M}}]
    events: [{{at: 1s, flow: f, set: {{rate: {rate}}}}}]
    """
    result = simulate(assembly.load(None, document(tmp_path / "scenario.yaml", "Scenario", spec)))
    assert result.summary["delivered"] == delivered


def test_a_flow_that_is_connected_but_delivers_nothing_is_in_outage(tmp_path):
    spec = """
    duration: 30s
    topology: {links: [{between: [A, B], capacity: 10M}]}
    flows: [{name: low, from: A, to: B, rate: 1M}, {name: high, from: A, to: B, rate: 1M, priority: 1}]
    events: [{at: 10s, flow: high, set: {rate: 10M}, lasting: 5s}]
    """
    flows = simulate(assembly.load(None, document(tmp_path / "scenario.yaml", "Scenario", spec))).flows
    assert (flows["low"]["outage_seconds"], flows["high"]["outage_seconds"]) == (5, 0)


def test_a_flow_is_moved_off_a_link_that_has_lost_all_its_capacity(tmp_path):
    spec = """
    duration: 30s
    topology: {links: [{name: short, between: [A, B]}, {name: long, between: [A, B], delay: 9ms}]}
    flows: [{name: f, from: A, to: B, rate: 1M}]
    events: [{at: 10s, link: short, set: {capacity: 0}}]
    """
    flow = simulate(assembly.load(None, document(tmp_path / "scenario.yaml", "Scenario", spec))).flows["f"]
    assert (flow["delivered"], flow["outage_seconds"], flow["paths"][0]["links"]) == (1e6, 3, ["long"])
