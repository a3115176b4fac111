import pytest

from tests.apps.networks import cut, delivered, edited, network, rows
from tests.rig import Rig

TRIANGLE = "A-B:10:1 A-C:10:1 C-B:10:1"


def routers(*args):
    scenario = network(*args)
    scenario["topology"]["forwarding"] = "igp"
    return scenario


def utilisation(rig):
    return {name: link["utilisation"] for name, link in rig.simulation.result().links.items()}


def test_routers_split_equally_and_go_round_a_failure_with_no_change(tmp_path):
    rig = Rig(tmp_path, routers("A-C:10:1 C-B:10:1 A-D:10:5 D-B:10:5", "f:A-B:8:0", cut("A-C"), cut("A-D", at=10)))
    assert set(utilisation(rig.run(4)).values()) == {0.4}
    assert (utilisation(rig.run(9))["D-B"], delivered(rig)) == (0.8, {"f": 8})
    assert (delivered(rig.run(20)), rig.changes()) == ({"f": 0}, [])


def test_new_weights_make_routers_share_what_one_link_drops(tmp_path):
    rig = Rig(tmp_path, routers(TRIANGLE, "f:A-B:14:0"))
    assert delivered(rig.run(29)) == {"f": pytest.approx(10, abs=0.01)}
    assert [(change.at, change.intent) for change in rig.run(600).changes()] == [(30, "weights-balanced")]
    assert (delivered(rig), set(utilisation(rig).values())) == ({"f": 14}, {0.7})


def test_no_more_weights_change_than_the_runbook_allows_and_one_at_a_time(tmp_path):
    topology = {"name": "sndlib/nobel-us", "capacity": "10G", "forwarding": "igp"}
    config = edited(tmp_path, ("domains", "routing", "reweightings(5,", "reweightings(2,"))
    rig = Rig(tmp_path, {"topology": topology, "flows": {"gravity": 100, "total": "56G"}}, config=config).run(29)
    before = max(utilisation(rig).values())
    (change,) = rig.run(200).changes()
    assert rig.waves(change.id) == [["set_weight"]] * len(change.plan.steps)
    assert 1 <= sum(link["weight"] != 1 for link in rows(rig.loop.facts, "Link").values()) <= 2
    assert max(utilisation(rig).values()) < before - 0.03


def test_under_overload_each_change_of_weights_delivers_more(tmp_path):
    topology = {"name": "sndlib/nobel-us", "capacity": "10G", "forwarding": "igp"}
    rig = Rig(tmp_path, {"topology": topology, "flows": {"gravity": 100, "total": "210G"}})
    first, second, third = (sum(delivered(rig.run(until)).values()) for until in (29, 300, 900))
    assert 1.02 * first < second <= third
    assert {action for _, _, *actions in rig.story() for action in actions} == {"trade_weight"}
