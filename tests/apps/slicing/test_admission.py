import re

import pytest

from cmape.apps.slicing.app import APP
from cmape.language.documents.policies import STRATEGY_NAMES
from cmape.service.api import slices as api
from tests.apps.networks import check_bookings, edited
from tests.apps.slicing.requests import NO_PRICE, PRIVILEGES, ask, flows, request, slices, small, statuses, substrate
from tests.rig import Rig


@pytest.mark.parametrize(
    ("sst", "hosts", "hops", "profit"), [(1, "0 1", 2, 43.75), (2, "0 3 1 2 5 9", 14, 187.5), (3, "0", 0, 25)]
)
def test_the_ranked_embedding_gives_the_reference_placements(tmp_path, sst, hosts, hops, profit):
    config = edited(
        tmp_path, ("domains", "slicing", "        hop_aware:\n", "        hop_aware:\n          when: false\n")
    )
    rig = Rig(tmp_path, substrate(request(sst=sst)), config=config).run(2)
    assert (slices(rig)["s"]["hosts"], slices(rig)["s"]["profit"]) == (hosts.split(), pytest.approx(profit))
    assert sum(len(flow["paths"][0]["links"]) for flow in flows(rig).values()) == hops


@pytest.mark.parametrize(("sst", "profit"), [(1, 46.25), (2, 207.5)])
def test_the_hop_aware_embedding_needs_one_hop_for_each_link_of_an_empty_substrate(tmp_path, sst, profit):
    assert slices(Rig(tmp_path, substrate(request(sst=sst))).run(2))["s"]["profit"] == pytest.approx(profit)


def test_a_slice_is_held_for_its_lifetime_and_then_frees_everything(tmp_path):
    rig = Rig(tmp_path, small(request()))
    assert slices(rig.run(100.9))["s"]["status"] == "admitted"
    assert {gauge.name: gauge.read(rig.loop.facts) for gauge in APP.gauges}["slice_profit_per_minute"] == {(): 46.25}
    assert (slices(rig.run(101.1))["s"]["status"], flows(rig)) == ("released", {})
    assert rig.believed("Node", "C", "booked_cpu") == 0


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        (small(request(price=32)), "the price 32 is not above the cost, 32.5; 32.51 would have been accepted"),
        (small(request(), core=10), "core.*CPU"),
        (small(request(), capacity=50), "bandwidth"),
        (small(request(), flows="x:C-E:950:0 y:C-F:950:0"), "bandwidth"),
        (small(request(sst=9)), "no template for 9"),
        (small(request(duration="0s")), "duration must be above 0"),
    ],
)
def test_a_refusal_says_why(tmp_path, scenario, reason):
    refused = slices(Rig(tmp_path, scenario).run(2))["s"]
    assert refused["status"] == "refused"
    assert re.search(reason, refused["reason"])


def test_a_request_withdrawn_before_it_is_decided_books_nothing(tmp_path):
    assert Rig(tmp_path, small(request(expires="now"))).run(2).story() == [(1, "done", "release")]


def test_of_requests_that_wait_together_the_one_that_pays_most_gets_the_room(tmp_path):
    offers = [request(name, sst=3, price=price) for name, price in (("fair", 50), ("rich", 90), ("thin", 30))]
    rig = Rig(tmp_path, small(*offers, core=25)).run(2)
    assert statuses(rig) == {"fair": "refused", "rich": "admitted", "thin": "refused"}
    assert [change.subject for change in rig.changes()] == [["rich-1"], ["fair-1"], ["thin-1"]]


def busy(folder, **config):
    """A core node that has just had far more good offers than it can take, and has room for one more."""
    offers = {"every": 2, "until": 300, "create": {"s": "Slice"}, "set": {"sst": 3, "duration": "60s", "price": 200}}
    rig = Rig(folder, small(offers), **config).run(300)
    return rig.step_until(lambda: rig.believed("Node", "C", "booked_cpu") <= 275)


def test_a_thin_profit_is_declined_under_load_even_after_a_restart_and_the_price_that_is_named_passes(tmp_path):
    declined = ask(rig := busy(tmp_path).restart(), "thin", sst=3, duration=60.0, price=26.0)
    assert (declined["status"], "scarce" in declined["reason"]) == ("refused", True)
    assert f"{declined['asking_price']:g} would have been accepted" in declined["reason"]
    assert {gauge.name: gauge.read(rig.loop.facts) for gauge in APP.gauges}["slice_rent_per_minute"]["core",] > 0
    assert ask(rig, "again", sst=3, duration=60.0, price=declined["asking_price"])["status"] == "admitted"


@pytest.mark.parametrize(("config", "status"), [(NO_PRICE, "admitted"), (PRIVILEGES, "admitted"), ({}, "refused")])
def test_only_with_no_caution_or_an_exempt_priority_is_it_enough_to_cover_the_cost(tmp_path, config, status):
    assert ask(busy(tmp_path, config=config), sst=3, price=26.0, priority=1)["status"] == status


@pytest.mark.parametrize("strategy", STRATEGY_NAMES[1:])
def test_one_line_switches_the_strategy(tmp_path, strategy):
    config = edited(tmp_path, ("policies", "slicing", "strategy: plan", f"strategy: {strategy}"))
    offers = {"every": 10, "create": {"s": "Slice"}, "set": {"sst": 1, "duration": "20s"}}
    rig = Rig(tmp_path, small(offers), config=config).run(200)
    assert not any(news.errors for news in rig.news)
    assert max(each.reward for news in rig.news for each in news.experience) == pytest.approx(46.25, abs=3)
    check_bookings(rig.loop.facts)


@pytest.mark.parametrize("first", ["flow", "slice"])
def test_a_flow_that_has_the_name_of_a_virtual_link_is_left_alone_whichever_comes_first(tmp_path, first):
    clash = small(flows="cam/1:E-F:7:0")
    rig = Rig(tmp_path, clash if first == "flow" else small())
    assert ask(rig, "cam")["status"] == "admitted"
    rig.restart(clean=True, same_network=False, scenario=clash).run(rig.now + 1)
    found = {name: (flow["slice"], flow["delivered"]) for name, flow in flows(rig).items()}
    assert found == {"cam/1": (None, 7e6), "cam/1~2": ("cam", 1e8)}
    assert list(flows(rig.run(1100))) == ["cam/1"]


def test_slices_that_ended_over_an_hour_ago_are_deleted_unless_the_price_is_learned_from_them(tmp_path):
    events = request("early"), request("odd", sst=9), request("live", duration="3h"), request("recent", at=3000, sst=9)
    rig = Rig(tmp_path, small(*events)).run(4000)
    APP.tidy(rig.loop.facts)
    assert set(slices(rig)) == {"early", "live", "recent"}
    rig.ask(lambda loop: api._request(loop, "early-1", {"sst": 3, "duration": 60.0}, "test"))
    assert (slices(rig.run(4001).restart())["early"]["template"], statuses(rig)["early"]) == ("MIoT", "admitted")


def test_each_request_of_a_batch_is_approved_and_undone_by_itself(tmp_path):
    rig = Rig(tmp_path, small(request("a", sst=3), request("b", sst=3), request("c", sst=3)), config="mode: approve")
    first, second, _ = (change.id for change in rig.run(2).changes())
    for id in (first, second):
        rig.ask(lambda loop, id=id: loop.executor.proposals.approve(id, "noc"))
    assert statuses(rig.run(3)) == {"a": "admitted", "b": "admitted", "c": "requested"}
    rig.ask(lambda loop: loop.executor.undo(rig.knowledge.change(first), "noc"))
    assert statuses(rig.run(4)) == {"a": "requested", "b": "admitted", "c": "requested"}
    check_bookings(rig.loop.facts)
