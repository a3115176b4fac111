"""What an operator meets with the shipped runbooks under faults, after a reload, and with a late reward."""

import pytest

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.writes import Write
from tests.apps.networks import cut, delivered, network, rows
from tests.rig import DIALS, FOLLOW, HEALTHY, SERVICES, Rig, fails, merged, never_works, wants

TRIANGLE = "A-B:100:1 A-C:100:1 C-B:100:1"


def task(domain, type, *steps, name="custom"):
    return merged(domain, {"tasks": {name: {"params": {type.lower(): type}, "methods": {"only": {"do": list(steps)}}}}})


def write(rig, op, type, name, **values):
    assert not rig.ask(lambda loop: list(codec.apply(loop.facts, [Write(op, type, name, values)])))


def test_a_deletion_that_is_refused_backs_off_and_does_not_pause_the_loop(tmp_path):
    faults = [{"kind": "refused-step", "action": "remove_flow", "until": 40}]
    rig = Rig(tmp_path, network(TRIANGLE, "old:A-C:1:0 live:A-B:1:0", cut("A-B", at=60), faults=faults)).run(5)
    write(rig, "set", "Flow", "old", withdrawn=True)
    rig.run(120)
    assert (rig.loop.executor.brakes.paused, delivered(rig)) == (None, {"live": 1})
    assert [change.at for change in rig.changes(intent="flows-withdrawn")][:5] == [5, 6, 8, 12, 20]


def test_a_switch_that_refuses_for_four_seconds_does_not_pause_the_loop(tmp_path):
    flows = " ".join(f"f{n}:A-B:1:0" for n in range(7))
    faults = [{"kind": "refused-step", "from": 5, "until": 9}]
    rig = Rig(tmp_path, network(TRIANGLE, flows, cut("A-B"), faults=faults)).run(600)
    assert (rig.loop.executor.brakes.paused, set(delivered(rig).values())) == (None, {1})


def test_a_slice_whose_host_fails_is_healed_although_another_of_its_hosts_is_drained(tmp_path):
    nodes = [{"name": name, "tier": "core", "cpu": 300} for name in "CD"]
    request = {"at": 1, "create": {"s": "Slice"}, "set": {"sst": 1, "duration": "1h"}}
    failure = {"at": 20, "for": {"slice": "Slice", "node": "slice.hosts[:1]"}, "set": {"node.up": False}}
    rig = Rig(tmp_path, network("C-E:1000:1 D-E:1000:1 C-D:1000:1", "", request, failure, nodes=nodes)).run(5)
    write(rig, "set", "Node", "E", drain_from=5.0)
    assert delivered(rig.run(15)) == {"s-1/1": 100}
    assert delivered(rig.run(600)) == {"s-1/1": 100}


def test_two_changes_whose_else_needs_what_the_other_owns_both_end(tmp_path):
    wait = {"wait": "dial.wanted == 99", "within": 5, "else": ['turn(Dial["a"], 7)', 'turn(Dial["b"], 7)']}
    intents = {"follow": merged(FOLLOW, "{by: custom(dial), attempts: 1}")}
    rig = Rig(tmp_path, wants("a", "b"), task(DIALS, "Dial", "turn(dial, 1)", wait), intents).run(2000)
    assert [(c.id, c.reason) for c in rig.changes(status="running")] == []


def test_a_reload_that_removes_an_else_that_is_waiting_to_run_does_not_break_the_loop(tmp_path):
    wait = {"wait": "dial.wanted == 99", "within": 5}
    intents = {"follow": merged(FOLLOW, "{by: custom(dial), attempts: 1}")}
    domain = task(DIALS, "Dial", "turn(dial, 1)", {**wait, "else": ["turn(dial, 7)"]})
    rig = Rig(tmp_path, wants("a"), domain, intents, {"slow": {"at_most": {"changes": 1, "per": 600}}}).run(20)
    rig.restart(clean=True, domain=task(DIALS, "Dial", "turn(dial, 1)", wait)).run(30)
    assert rig.changes()[0].status in ("undone", "failed")


def test_a_late_reward_does_not_credit_a_failed_choice_with_the_repair_that_followed(tmp_path):
    learn = {"reward": "(10 if service.healthy else 0) - plan.cost", "after": 30}
    scenario = fails("web", hidden=[never_works("restart")])
    scenario["events"] = [{"every": 200, "for": {"service": "Service"}, "set": {"healthy": False}}]
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": merged(HEALTHY, {"strategy": "1P2L", "learn": learn})})
    rig.run(6190)
    assert sum(action == "restart" for _, _, action in rig.story()[-20:]) <= 3


def test_undoing_a_deletion_leaves_alone_a_new_flow_of_the_same_name(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "f:A-B:1:0")).run(5)
    write(rig, "set", "Flow", "f", withdrawn=True)
    rig.run(10)
    write(rig, "create", "Flow", "f", source="A", target="C", rate=5e6)
    before = rows(rig.run(20).loop.facts, "Flow")
    with pytest.raises(InputError, match="cannot be undone"):
        rig.ask(lambda loop: loop.executor.undo(rig.knowledge.change(1), "on-call"))
    assert rows(rig.run(30).loop.facts, "Flow") == before


def test_requests_do_not_pile_up_in_shadow_mode(tmp_path):
    nodes = [{"name": "C", "tier": "core", "cpu": 300}]
    requests = {"every": 600, "create": {"s": "Slice"}, "set": {"sst": 1, "duration": "60s"}}
    rig = Rig(tmp_path, network("C-E:1000:1", "", requests, nodes=nodes), config="mode: shadow").run(4 * 3600)
    assert [slice["status"] for slice in rows(rig.loop.facts, "Slice").values()].count("requested") <= 7
    assert len(rows(rig.loop.facts, "Slice")) <= 14


def test_reconciliation_keeps_to_a_freeze(tmp_path):
    faults = [{"kind": "tampering", "at": 20, "for": {"dial": "Dial"}, "set": {"value": 5}}]
    rig = Rig(tmp_path, wants("a", value=0, faults=faults), DIALS, {"follow": FOLLOW}, {"ice": {"freeze": "true"}})
    assert rig.run(200).changes(status="done") == []


def test_no_change_counts_on_an_undo_that_has_not_landed(tmp_path):
    faults = [{"kind": "slow-step", "action": "undrain", "delay": 25}]
    scenario = fails("a", "b", hidden=[never_works("restart")], faults=faults)
    intents = {"healthy": merged(HEALTHY, "{by: heal_gently(service), attempts: 1}")}
    rig = Rig(tmp_path, scenario, SERVICES, intents, {"one": "never: all(s.drained for s in Service)"})
    for _ in rig.simulation.run(300):
        assert not (rig.true("Service", "a", "drained") and rig.true("Service", "b", "drained"))
    assert len(rig.changes(status="undone")) == 2


@pytest.mark.parametrize(("down", "pauses"), [("H", False), ("HCDEFG", True)])
def test_a_failed_hub_is_no_mass_failure_but_most_of_the_nodes_are(tmp_path, down, pauses):
    spokes = " ".join(f"H-{node}:10:1" for node in "ABCDEFGIJ")
    failures = [{"at": 5, "node": node, "set": {"up": False}} for node in down]
    rig = Rig(tmp_path, network(f"{spokes} A-B:10:9", "f:A-B:1:0", *failures)).run(10)
    assert (rig.loop.executor.brakes.paused is not None, delivered(rig)) == (pauses, {"f": 0 if pauses else 1})
