import pytest
import yaml

from cmape.apps.slicing.terms import Throughput
from cmape.errors import InputError
from tests.apps.networks import check_bookings, cut, network
from tests.apps.slicing.requests import ask, flows, slices, small
from tests.rig import Rig

TEMPLATES = yaml.safe_load("""
chain:
  sst: 4
  tariff: standard
  users: 10
  throughput: 10M
  functions:
    - {name: control, tier: core, cpu: 2, fixed: true}
    - {name: firewall, tier: edge, cpu: 4}
    - {name: cache, tier: edge, cpu: 6}
  links:
    - {source: control, target: firewall, rate: 10M, max_delay: 4ms}
    - {source: firewall, target: cache, rate: 20M}
pair:
  sst: 5
  tariff: standard
  functions: [{name: a, tier: edge, cpu: 1, apart: ""}, {name: b, tier: edge, cpu: 1, apart: ""}]
  links: [{source: a, target: b, rate: 10M}]
sturdy:
  sst: 3
  tariff: standard
  availability: 99.99%
  areas: [north, south]
  functions: [{name: a, tier: core, cpu: 25}, {name: b, tier: edge, cpu: 25}]
""")


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, small(), config={"objects": {"Template": TEMPLATES}})


def test_the_profile_sizes_all_but_the_fixed_functions_and_the_list_price(rig):
    slice = ask(rig, sst=4, maxNumberofUEs=30)
    assert [function["cpu"] for function in slice["functions"]] == [2, 12, 18]
    assert [flow["delivered"] for flow in flows(rig).values()] == [30e6, 60e6]
    assert slice["profit"] == pytest.approx((2 + 3 * 30) + (37.5 - 5) * 90 / 200)
    check_bookings(rig.loop.facts)


def test_throughput_for_each_user_counts_the_active_ones_and_an_uplink_runs_the_other_way(rig):
    each, uplink = Throughput(guaThpt=4000, maxThpt=9000), Throughput(maxThpt=5000)
    ask(rig, sst=4, maxNumberofUEs=10, activityFactor=50, dLThptPerUE=each, uLThptPerSlice=uplink)
    down, _, up, _ = found = list(flows(rig).values())
    assert [flow["rate"] for flow in found] == [20e6, 40e6, 5e6, 10e6]
    assert (up["source"], up["target"]) == (down["target"], down["source"])


def test_a_latency_is_shared_out_along_a_chain_and_never_loosens_the_bound_of_a_link(rig):
    ask(rig, sst=4, dLLatency=10)
    assert [flow["max_delay"] for flow in flows(rig).values()] == [0.004, 0.005]
    assert "latency" in ask(rig, "hasty", sst=4, uLLatency=1)["reason"]


def test_functions_that_need_not_be_apart_share_a_host_and_have_no_flow(rig):
    assert (len(set(ask(rig, sst=5)["hosts"])), flows(rig)) == (1, {})
    assert rig.run(10).story() == [(0, "done", "admit")]


def test_the_cheapest_template_that_keeps_the_profile_is_chosen(rig):
    assert ask(rig, "plain", sst=3)["template"] == "MIoT"
    assert ask(rig, "sure", sst=3, availability=99.99, coverageAreas=("north",))["template"] == "sturdy"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (
            {"sst": 3, "availability": 99.999, "coverageAreas": ("south",)},
            "availability: the template sturdy promises 99.99%",
        ),
        ({"sst": 3, "dLLatency": 5}, "cannot honour dLLatency: the template MIoT has no virtual links"),
        ({"sst": 5, "maxNumberofUEs": 5}, "cannot honour maxNumberofUEs"),
        ({"sst": 1, "dLThptPerUE": Throughput(5)}, "only together with maxNumberofUEs"),
        ({"sst": 1, "jitter": 1, "uEMobilityLevel": "NOMADIC"}, "promises none; cannot honour uEMobilityLevel"),
    ],
)
def test_what_no_template_can_keep_is_refused_by_name(rig, fields, reason):
    refused = ask(rig, **fields)
    assert (refused["status"], refused["demand"]) == ("refused", None)
    assert reason in refused["reason"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"links": [{"source": "C", "target": "e", "rate": "1M"}]}, "a link to 'e', which is not one of its functions"),
        ({"functions": [{"name": "C", "tier": "core", "cpu": 1}] * 2}, "two functions of one name"),
        ({"functions": []}, "1 to 64 functions"),
    ],
)
def test_a_template_that_can_never_be_placed_is_refused_when_the_files_are_read(tmp_path, edit, words):
    with pytest.raises(InputError, match=f"the template eMBB .*{words}"):
        Rig(tmp_path, small(), config={"objects": {"Template": {"eMBB": edit}}})


def test_a_virtual_link_is_never_rerouted_beyond_its_bound_and_the_slice_moves_in_its_place(tmp_path):
    nodes = [{"name": "C", "tier": "core"}, {"name": "X", "cpu": 0}, {"name": "F", "cpu": 0}]
    grown = {"at": 2, "node": "F", "set": {"cpu": 100}}
    links = "C-E:1000:1 C-X:1000:5 X-E:1000:5 C-F:1000:2"
    rig = Rig(tmp_path, network(links, "", grown, cut("C-E"), nodes=nodes))
    assert ask(rig, dLLatency=3)["hosts"] == ["C", "E"]
    assert slices(rig.run(10))["s"]["hosts"] == ["C", "F"]
    assert [change.intent for change in rig.changes()] == ["slices-decided", "slices-connected"]
    assert (flows(rig)["s/1"]["delivered"], flows(rig)["s/1"]["max_delay"]) == (1e8, 0.003)


def test_a_slice_moves_when_a_link_becomes_too_slow_for_it(tmp_path):
    rig = Rig(tmp_path, small({"at": 5, "link": "C-E", "set": {"delay": "9ms"}}))
    ask(rig, dLLatency=3)
    assert [flows(rig.run(at))["s/1"]["paths"][0]["links"] == ["C-E"] for at in (4, 10)] == [True, False]
