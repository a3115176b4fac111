import pytest

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.placing import place
from cmape.experiments.studies.slice_admission.setting import KINDS, Substrate
from tests.apps.networks import M, network
from tests.apps.slicing.cases import PAPER, loop_scenario
from tests.apps.slicing.requests import ask, small
from tests.rig import Rig


def pair(cpu=5.0, rate=100 * M, delay=float("inf"), tier="edge"):
    return (VirtualNode("C", "core", 5.0), VirtualNode("E", tier, cpu)), (VirtualLink("C", "E", rate, delay),)


def named(facts, hosts):
    return [facts["Node"].names[host] for host in hosts]


@pytest.mark.parametrize(("kind", "hosts", "hops"), [(0, "0 1", 2), (1, "0 3 1 2 5 9", 14), (2, "0", 0)])
def test_the_ranked_embedding_gives_the_reference_placements(tmp_path, kind, hosts, hops):
    facts = Rig(tmp_path, loop_scenario(PAPER)).run(1).loop.facts
    fit = place(facts, *KINDS[kind][:3], ranked=True)
    assert (named(facts, fit.hosts), sum(len(path.links) for path in fit.paths)) == (hosts.split(), hops)


@pytest.mark.parametrize(
    ("graph", "most_hops", "short", "reason"),
    [
        (pair(cpu=98), 3, "cpu", "not enough edge CPU: it needs 1 edge host with 98 free"),
        (pair(cpu=101), 3, "hosts", "not enough edge CPU: it needs 1 edge host with 101 in all"),
        (pair(tier="far"), 3, "hosts", "not enough far CPU"),
        (pair(rate=950 * M), 3, "bandwidth", "not enough bandwidth"),
        (pair(rate=1001 * M), 3, "hosts", "even on empty links"),
        (pair(delay=0.0005), 3, "latency", "latency bounds"),
        (pair(), 0, "reach", "within 0 hops"),
    ],
)
def test_a_request_that_does_not_fit_is_told_what_is_short(tmp_path, graph, most_hops, short, reason):
    rig = Rig(tmp_path, small()).run(1)
    assert {ask(rig, name)["hosts"][1] for name in "ab"} == {"E", "F"}
    fit = place(rig.loop.facts, *graph, most_hops)
    assert (fit.hosts, fit.short) == ((), short)
    assert reason in fit.reason
    freed = place(rig.loop.facts, *graph, most_hops, without=[rig.loop.facts["Slice"].id("a")])
    assert (not freed.short) == (short in ("cpu", "bandwidth"))


def test_other_traffic_takes_room_only_in_its_own_direction(tmp_path):
    scenario = network("C-E:1000:1", "bulk:E-C:950:0", nodes=[{"name": "C", "tier": "core"}])
    facts, (functions, links) = Rig(tmp_path, scenario).run(1).loop.facts, pair()
    assert not place(facts, functions, links, 3).short
    assert place(facts, functions, (VirtualLink("E", "C", 100 * M),), 3).short == "bandwidth"


def test_a_bound_on_delay_is_kept_over_more_hops_if_they_are_quicker(tmp_path):
    nodes = [{"name": "C", "tier": "core"}, {"name": "X", "cpu": 0}]
    facts = Rig(tmp_path, network("C-E:1000:9 C-X:1000:1 X-E:1000:1", nodes=nodes)).run(1).loop.facts
    ways = [named(facts, place(facts, *pair(delay=delay), 3).paths[0].nodes) for delay in (0.009, 0.008)]
    assert ways == [["C", "E"], ["C", "X", "E"]]


@pytest.mark.parametrize("lost", range(6))
def test_on_a_large_network_only_the_function_that_lost_its_host_moves(tmp_path, lost):
    rig = Rig(tmp_path, loop_scenario(Substrate.of(120))).run(1)
    before, facts = ask(rig, sst=2)["hosts"], rig.loop.facts
    facts["Node"]["up"].write(facts["Node"].id(before[lost]), False)
    after = named(facts, place(facts, *KINDS[1][:2], 8, facts["Slice"].id("s")).hosts)
    assert [number for number in range(6) if before[number] != after[number]] == [lost]
