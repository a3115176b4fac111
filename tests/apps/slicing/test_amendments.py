import shutil
from pathlib import Path

import pytest

from cmape import assembly
from cmape.apps.slicing.terms import Throughput
from cmape.experiments.simulate import Simulation
from cmape.knowledge.store import KnowledgeBase
from tests.apps.networks import check_bookings
from tests.apps.slicing.requests import PRIVILEGES, amend, ask, flows, slices, small, substrate
from tests.apps.slicing.test_admission import busy
from tests.rig import Rig


def untouched(slice):
    return slice | {"reason": "", "asking_price": None}


@pytest.mark.parametrize("size", [0.5, 2])
def test_a_resize_keeps_the_hosts_and_the_end_and_changes_what_is_booked(tmp_path, size):
    before = ask(rig := Rig(tmp_path, substrate()), sst=2)
    after = amend(rig, maxNumberofUEs=int(1000 * size))
    assert (after["hosts"], after["expires"], after["wanted"]) == (before["hosts"], before["expires"], None)
    assert after["profit"] == pytest.approx(size * before["profit"])
    assert [flow["delivered"] for flow in flows(rig).values()] == [size * 1e8] * 6
    check_bookings(rig.loop.facts)


def test_a_slice_can_grow_into_all_the_room_that_it_and_nobody_else_holds(tmp_path):
    ask(rig := Rig(tmp_path, small(capacity=200, core=30)))
    assert amend(rig, maxNumberofUEs=20_000)["reason"] == ""
    assert (rig.believed("Node", "C", "booked_cpu"), [flow["rate"] for flow in flows(rig).values()]) == (30, [2e8])


def test_an_uplink_can_be_added_and_taken_away(tmp_path):
    ask(rig := Rig(tmp_path, small()))
    amend(rig, uLThptPerSlice=Throughput(1000))
    assert {name: flow["rate"] for name, flow in flows(rig).items()} == {"s/1": 1e8, "s/2": 1e6}
    amend(rig, uLThptPerSlice=None)
    assert list(flows(rig)) == ["s/1"]


def test_an_extension_moves_only_the_end(tmp_path):
    before = ask(rig := Rig(tmp_path, small()), duration=100.0)
    assert amend(rig, duration=250.0) == before | {"duration": 250, "expires": 250}
    assert rig.story()[-1][1:] == ("done", "agree")
    assert [slices(rig.run(at))["s"]["status"] for at in (249, 251)] == ["admitted", "released"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [({"maxNumberofUEs": 10**6}, "CPU"), ({"price": 5.0}, "32.51 would have been"), ({"jitter": 1}, "jitter")],
)
def test_a_refused_amendment_says_why_and_leaves_the_slice_as_it_was(tmp_path, changes, reason):
    before, wires = ask(rig := Rig(tmp_path, small())), flows(rig)
    after = amend(rig, **changes)
    assert reason in after["reason"]
    assert (untouched(after), flows(rig)) == (before, wires)


@pytest.mark.parametrize("step", ["replace", "agree"])
def test_a_resize_that_the_network_fails_is_undone(tmp_path, step):
    rig = Rig(tmp_path, substrate(faults=[{"kind": "refused-step", "action": step}]))
    before, wires = ask(rig, sst=2), flows(rig)
    after = amend(rig, seconds=60, maxNumberofUEs=2000)
    assert (after["reason"], untouched(after), flows(rig)) == ("it could not be carried out", before, wires)
    check_bookings(rig.loop.facts)


def test_under_load_a_slice_may_shrink_but_must_pay_the_price_to_stay_longer(tmp_path):
    ask(rig := busy(tmp_path, config=PRIVILEGES), sst=3, price=26.0, priority=1)
    rig.ask(lambda loop: loop.facts["Slice"]["priority"].write(loop.facts["Slice"].id("s"), 0))
    assert amend(rig, maxNumberofUEs=99_000)["reason"] == ""
    refused = amend(rig, duration=2000.0)
    assert ("scarce" in refused["reason"], refused["duration"]) == (True, 1000)
    assert amend(rig, duration=2000.0, price=refused["asking_price"])["duration"] == 2000


def test_a_slice_that_an_earlier_release_stored_can_be_extended_and_resized(tmp_path):
    folder = Path(__file__).parents[2] / "releases" / "0.1.0"
    knowledge = KnowledgeBase(f"sqlite:///{shutil.copy(folder / 'cmape.db', tmp_path)}")
    assert knowledge.acquire("test", lease=3600)
    rig = Rig(tmp_path, small())
    rig.simulation = Simulation(assembly.load(folder / "cmape.yaml"), knowledge, 410.0)
    longer = amend(rig, "slice-1", seconds=20, duration=900.0)
    assert (longer["expires"], longer["profit"]) == (960, 46.25)
    amend(rig, "slice-1", seconds=20, maxNumberofUEs=20_000)
    assert flows(rig)["slice-1/1~2"]["delivered"] == 2e8
    knowledge.close()
