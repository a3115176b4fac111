"""Quotas, pre-emption and healing."""

import pytest
import yaml

from tests.apps.networks import check_bookings, cut, edited
from tests.apps.slicing.requests import NO_PRICE, PRIVILEGES, amend, ask, request, slices, small, statuses, substrate
from tests.rig import Rig, document, merged


def with_quotas(folder, scenario, **quotas):
    return Rig(folder, scenario, config=merged(NO_PRICE, {"objects": {"Quota": quotas}}))


@pytest.mark.parametrize(
    ("quota", "words"),
    [({"slices": 2}, "2 of 2"), ({"cpu": 50}, "40 of 50"), ({"bandwidth": "250M"}, "200 Mbit/s of 250 Mbit/s")],
)
def test_a_tenant_is_held_to_its_quota_even_by_requests_that_come_at_once(tmp_path, quota, words):
    events = [request(name, tenant="'acme'") for name in "abc"]
    rig = with_quotas(tmp_path, small(*events), acme=quota).run(2)
    assert list(statuses(rig).values()) == ["admitted", "admitted", "refused"]
    assert words in slices(rig)["c"]["reason"]
    assert ask(rig, "other", tenant="globex")["status"] == "admitted"
    assert ask(rig.run(102), "later")["status"] == "admitted"


def test_the_quota_named_with_a_star_holds_for_each_tenant_that_has_none(tmp_path):
    rig = with_quotas(tmp_path, small(), acme={}, **{"*": {"priority": 0, "cpu": 30}})
    assert ask(rig, "own", priority=9)["status"] == "admitted"
    assert "a priority of at most 0" in ask(rig, "pushy", tenant="globex", priority=1)["reason"]
    assert [ask(rig, name, tenant=name)["status"] for name in ("globex", "initech")] == ["admitted"] * 2
    assert "over quota for cpu" in amend(rig, "globex", maxNumberofUEs=20_000)["reason"]


def full(folder, config="{}", **more):
    """A core node that is filled by four slices."""
    rig = Rig(folder, small(core=100, **more), config=merged(NO_PRICE, PRIVILEGES, config))
    for name, priority, price in (("gold", 2, 30.0), ("rich", 0, 90.0), ("poor", 0, 40.0), ("silver", 1, 30.0)):
        ask(rig, name, sst=3, priority=priority, price=price)
    return rig


def ended(rig):
    return [name for name, status in statuses(rig).items() if status == "released"]


@pytest.mark.parametrize(
    ("users", "victims"), [(100_000, ["poor"]), (200_000, ["rich", "poor"]), (300_000, ["rich", "poor", "silver"])]
)
def test_the_lowest_priorities_and_then_the_least_profitable_are_pre_empted(tmp_path, users, victims):
    rig = full(tmp_path)
    assert ask(rig, sst=3, priority=2, maxNumberofUEs=users)["status"] == "admitted"
    assert ended(rig) == victims
    assert "pre-empted" in slices(rig)["poor"]["reason"]
    check_bookings(rig.loop.facts)


@pytest.mark.parametrize(
    "values", [{"priority": 0}, {"priority": 2, "maxNumberofUEs": 400_000}, {"priority": 2, "price": 1.0}]
)
def test_nobody_is_pre_empted_for_a_request_that_is_refused(tmp_path, values):
    assert (ask(rig := full(tmp_path), sst=3, **values)["status"], ended(rig)) == ("refused", [])


def test_a_priority_ends_no_other_slice_unless_the_operator_allows_it(tmp_path):
    rig = Rig(tmp_path, small(core=25))
    ask(rig, "first", sst=3)
    refused = ask(rig, sst=3, priority=1000, price=1e6)
    assert (refused["status"], "not enough core CPU" in refused["reason"], ended(rig)) == ("refused", True, [])


def test_only_the_priorities_that_are_allowed_pre_empt(tmp_path):
    rig = full(tmp_path, {"objects": {"Pricing": {"learned": {"preempt_priority": 5}}}})
    assert (ask(rig, "under", sst=3, priority=4)["status"], ended(rig)) == ("refused", [])
    assert (ask(rig, sst=3, priority=5)["status"], ended(rig)) == ("admitted", ["poor"])


def test_those_who_gave_way_come_back_if_the_admission_fails(tmp_path):
    rig = full(tmp_path, faults=[{"kind": "refused-step", "action": "admit", "from": 5}]).run(6)
    ask(rig, sst=3, priority=2)
    assert (slices(rig.run(60))["s"]["status"], ended(rig)) == ("refused", [])
    check_bookings(rig.loop.facts)


def test_a_guard_can_send_pre_emptions_to_a_person(tmp_path):
    guard = document("Guard", "ask-first", {"approve_when": "any(step.action == 'evict' for step in plan.steps)"})
    config = edited(tmp_path, ("policies", "slicing", "---\n", f"---\n{yaml.safe_dump(guard)}---\n"))
    rig = full(tmp_path, config)
    assert (ask(rig, sst=3, priority=2)["status"], ended(rig)) == ("requested", [])
    rig.ask(lambda loop: loop.executor.proposals.approve(rig.changes(status="proposed")[0].id, "noc"))
    assert (statuses(rig.run(5))["s"], ended(rig)) == ("admitted", ["poor"])


def test_only_a_slice_that_holds_what_is_short_is_pre_empted(tmp_path):
    rig = Rig(tmp_path, small(capacity=100), config=merged(NO_PRICE, PRIVILEGES))
    ask(rig, "no links", sst=3, price=26.0)
    for name, price in (("cheap", 50.0), ("dear", 60.0)):
        ask(rig, name, price=price)
    assert (ask(rig, priority=1)["status"], ended(rig)) == ("admitted", ["cheap"])


def test_a_resize_may_pre_empt(tmp_path):
    assert (amend(rig := full(tmp_path), "gold", maxNumberofUEs=200_000, price=99.0)["price"], ended(rig)) == (
        99,
        ["poor"],
    )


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


def two_cores(*events):
    scenario = small(*events, {"at": 5, "node": "C", "set": {"up": False}})
    scenario["nodes"].append({"name": "E", "tier": "core", "cpu": 0})
    return scenario


def test_the_higher_priority_is_healed_first_and_the_other_when_room_returns(tmp_path):
    grown = [{"at": at, "node": "E", "set": {"cpu": cpu}} for at, cpu in ((4, 25), (20, 50))]
    rig = Rig(tmp_path, two_cores(request("low", sst=3), request("high", sst=3, priority=1), *grown))
    assert {name: slice["hosts"] for name, slice in slices(rig.run(19)).items()} == {"low": ["C"], "high": ["E"]}
    assert slices(rig.run(30))["low"]["hosts"] == ["E"]


@pytest.mark.parametrize(("config", "outcome"), [(PRIVILEGES, (["E"], ["low"])), ({}, (["C"], []))])
def test_a_slice_that_is_down_takes_the_place_of_a_lower_priority_if_it_may(tmp_path, config, outcome):
    moved = [{"at": 2, "node": name, "set": {"cpu": 25}} for name in "CE"]
    scenario = two_cores(request("high", sst=3, priority=1), *moved, request("low", at=3, sst=3))
    rig = Rig(tmp_path, scenario, config=config)
    assert (slices(rig.run(6))["high"]["hosts"], ended(rig)) == outcome
