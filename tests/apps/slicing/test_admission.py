import pytest

from cmape.apps.slicing.app import APP
from tests.apps.networks import check_bookings, cut, edited, network, rows
from tests.rig import Rig

LINKS = (
    "0-2 0-8 0-10 0-12 1-2 1-3 1-5 1-6 1-11 1-13 1-14 2-3 2-4 2-7 2-12 2-15 3-4 3-15 4-5 5-6 5-7 5-9 6-8 7-11 8-9 8-14 "
    "9-10 9-13"
)


def substrate(*events, **more):
    """The 16 nodes of the SARA paper."""
    nodes = [{"name": str(n), "tier": "core" if n in (0, 3, 8, 13) else "edge"} for n in range(16)]
    return network(" ".join(f"{link}:10000:1" for link in LINKS.split()), "", *events, nodes=nodes, **more)


def small(*events, capacity=1000, core=300, **more):
    nodes = [{"name": "C", "tier": "core", "cpu": core}]
    return network(f"C-E:{capacity}:1 C-F:{capacity}:1 E-F:{capacity}:1", "", *events, nodes=nodes, **more)


def request(name="s", at=1, **values):
    return {"at": at, "create": {name: "Slice"}, "set": {"sst": 1, "duration": "100s", **values}}


def slices(rig):
    return {name.removesuffix("-1"): slice for name, slice in rows(rig.loop.facts, "Slice").items()}


@pytest.mark.parametrize(
    ("sst", "hosts", "hops", "profit"), [(1, "0 1", 2, 43.75), (2, "0 3 1 2 5 9", 14, 187.5), (3, "0", 0, 25)]
)
def test_the_ranked_embedding_gives_the_reference_placements(tmp_path, sst, hosts, hops, profit):
    config = edited(
        tmp_path, ("domains", "slicing", "        hop_aware:\n", "        hop_aware:\n          when: false\n")
    )
    rig = Rig(tmp_path, substrate(request(sst=sst)), config=config).run(2)
    assert (slices(rig)["s"]["hosts"], slices(rig)["s"]["profit"]) == (hosts.split(), pytest.approx(profit))
    assert sum(len(flow["paths"][0]["links"]) for flow in rows(rig.loop.facts, "Flow").values()) == hops


@pytest.mark.parametrize(("sst", "profit"), [(1, 46.25), (2, 207.5)])
def test_the_hop_aware_embedding_needs_one_hop_for_each_link_of_an_empty_substrate(tmp_path, sst, profit):
    assert slices(Rig(tmp_path, substrate(request(sst=sst))).run(2))["s"]["profit"] == pytest.approx(profit)


def test_a_slice_is_held_for_its_lifetime_and_then_frees_everything(tmp_path):
    rig = Rig(tmp_path, small(request()))
    assert slices(rig.run(100.9))["s"]["status"] == "admitted"
    assert {gauge.name: gauge.read(rig.loop.facts) for gauge in APP.gauges}["slice_profit_per_minute"] == {(): 46.25}
    assert (slices(rig.run(101.1))["s"]["status"], rows(rig.loop.facts, "Flow")) == ("released", {})
    assert rig.believed("Node", "C", "booked_cpu") == 0


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        (small(request(price=32)), "the price 32 is not above the cost, 32.5"),
        (small(request(), core=10), "not enough core CPU"),
        (small(request(sst=2), core=30), "not enough core CPU"),
        (small(request(), capacity=50), "not enough bandwidth"),
        (small(request(sst=9)), "no template for sst 9"),
        (small(request(duration="0s")), "duration must be above 0"),
    ],
)
def test_a_refusal_says_why(tmp_path, scenario, reason):
    refused = slices(Rig(tmp_path, scenario).run(2))["s"]
    assert refused["status"] == "refused"
    assert reason in refused["reason"]


def test_a_request_withdrawn_before_it_is_decided_books_nothing(tmp_path):
    assert Rig(tmp_path, small(request(expires="now"))).run(2).story() == [(1, "done", "release")]


def test_a_thin_profit_is_declined_only_when_cpu_is_scarce(tmp_path):
    requests = [request(f"s{n}", at=n, sst=3, price=26) for n in range(1, 12)]
    decided = slices(Rig(tmp_path, small(*requests, request("rich", at=12, sst=3, price=500))).run(13))
    assert [name for name, slice in decided.items() if slice["status"] == "refused"] == ["s11"]
    assert "scarce" in decided["s11"]["reason"]


@pytest.mark.parametrize("trouble", [{"up": False}, {"drain_from": "now"}])
def test_a_slice_leaves_a_failed_or_drained_host_and_keeps_its_other_hosts(tmp_path, trouble):
    hit = {"at": 5, "for": {"node": "[slice.hosts[-1] for slice in Slice]"}, "set": trouble}
    rig = Rig(tmp_path, substrate(request(sst=2), hit))
    before, after = slices(rig.run(4))["s"]["hosts"], slices(rig.run(6))["s"]["hosts"]
    assert after[:-1] == before[:-1]
    assert after[-1] != before[-1]
    assert [flow["delivered"] for flow in rig.simulation.result().flows.values()] == [1e8] * 6
    check_bookings(rig.loop.facts)


def test_a_slice_whose_host_is_cut_off_is_placed_again(tmp_path):
    rig = Rig(tmp_path, small(request(), cut("C-E"), cut("E-F")))
    assert slices(rig.run(4))["s"]["hosts"] == ["C", "E"]
    assert slices(rig.run(7))["s"]["hosts"] == ["C", "F"]


def test_the_higher_priority_is_healed_first_and_the_other_when_room_returns(tmp_path):
    failure = {"at": 5, "node": "C", "set": {"up": False}}
    grown = [{"at": at, "node": "E", "set": {"cpu": cpu}} for at, cpu in ((4, 25), (20, 50))]
    scenario = small(request("low", sst=3), request("high", sst=3, priority=1), failure, *grown)
    scenario["nodes"].append({"name": "E", "tier": "core", "cpu": 0})
    rig = Rig(tmp_path, scenario)
    assert {name: slice["hosts"] for name, slice in slices(rig.run(19)).items()} == {"low": ["C"], "high": ["E"]}
    assert slices(rig.run(30))["low"]["hosts"] == ["E"]


def test_slices_that_ended_over_an_hour_ago_are_deleted(tmp_path):
    rig = Rig(tmp_path, small(request("early"), request("live", duration="3h"), request("recent", at=3000))).run(4000)
    APP.tidy(rig.loop.facts)
    assert set(slices(rig)) == {"live", "recent"}
