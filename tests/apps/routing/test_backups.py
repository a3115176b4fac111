from tests.apps.networks import cut, delivered, network, ways
from tests.rig import Rig

LINKS = "A-B:10:1 A-C:10:1 C-B:10:1 A-D:10:2 D-B:10:2 A-E:10:3 E-B:10:3"
DUCT = {"A-B": {"risks": ["duct"]}, "C-B": {"risks": ["duct"]}}


def protected(folder, *events, links=LINKS, flows="f:A-B:2:0", **objects):
    scenario = network(links, flows, *events, objects={"Node": {"A": {"fails_over": True}}, **objects})
    return Rig(folder, scenario)


def backup(rig, flow="f"):
    return ["".join(path["nodes"]) for path in rig.true("Flow", flow, "backup")]


def test_only_a_flow_that_asks_or_whose_source_fails_over_gets_a_backup(tmp_path):
    rig = protected(tmp_path, flows="f:A-B:1:0 g:B-A:1:0 h:B-A:1:0", Flow={"h": {"protect": True}}).run(2)
    assert [backup(rig, name) for name in "fgh"] == [["ACB"], [], ["BCA"]]


def test_a_backup_shares_no_risk_is_used_on_failure_and_is_then_renewed(tmp_path):
    rig = protected(tmp_path, cut("A-B"), Link=DUCT).run(4)
    assert backup(rig) == ["ADB"]
    rig.run(7)
    assert rig.changes(intent="flows-connected")[0].plan.tree[0].method == "fail_over"
    assert (ways(rig, "f"), backup(rig)) == ({"ADB": 1}, ["ACB"])


def test_many_flows_get_their_backups_together_and_fall_back_on_them_together(tmp_path):
    flows = " ".join(f"f{n}:A-B:0.5:0" for n in range(10))
    rig = protected(tmp_path, cut("A-B"), flows=flows, Link=DUCT).run(5)
    assert [len(change.subject) for change in rig.changes()] == [10, 10]
    assert all(ways(rig, f"f{n}") == {"ADB": 1} for n in range(10))


def test_a_backup_that_dies_or_is_drained_is_replaced(tmp_path):
    rig = protected(tmp_path, cut("A-C"), Link={"D-B": {"drain_from": 10}})
    assert [backup(rig.run(until)) for until in (4, 9, 15)] == [["ACB"], ["ADB"], ["AEB"]]


def test_a_backup_shares_only_what_it_must_and_is_dropped_when_there_is_no_other_way(tmp_path):
    rig = protected(tmp_path, cut("S-C", lasting=10), links="A-S:10:1 S-B:10:1 S-C:10:1 C-B:10:1")
    assert [backup(rig.run(until)) for until in (4, 9, 20)] == [["ASCB"], [], ["ASCB"]]
    assert not any(tracker.violations for tracker in rig.loop.analyzer.trackers.values())


def test_a_backup_that_has_filled_up_is_passed_over(tmp_path):
    fills = {"at": 3, "flow": "g", "set": {"rate": "7M"}}
    rig = protected(tmp_path, fills, cut("A-B"), flows="f:A-B:5:0 g:C-B:1:0").run(5)
    assert (ways(rig, "f"), delivered(rig)) == ({"ADB": 1}, {"f": 5, "g": 7})
