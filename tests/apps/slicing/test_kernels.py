from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.market import Market
from cmape.apps.slicing.traces import Kind, Network, Rollout, Trace
from cmape.experiments.studies.slice_admission.setting import KINDS, LIST_PRICES, Setting, draw
from tests.apps.slicing import plain_pricing
from tests.apps.slicing.cases import PAPER, network_of, placements, plain_of, random_kind, random_network, random_trace
from tests.apps.slicing.plain_embedding import reach


def rolled(plain, trace, market=None, together=True):
    rollout = Rollout.of(network_of(plain), trace)
    rollout.decide(market or Market(), together)
    return rollout


def alone(kind):
    return Trace([kind], *(np.array([value]) for value in (0, 0.0, 1.0, 1e9, 0)))


def agree(plain, trace, market, together):
    rollout = rolled(plain, trace, market, together)
    expected = plain_pricing.decide(plain, trace, market, together)
    assert 0 < len(expected) < len(trace.at)
    assert placements(rollout) == {request: tuple(deal[:2]) for request, deal in expected.items()}
    assert rollout.book.profit[list(expected)] == pytest.approx([deal.profit for deal in expected.values()])


@pytest.mark.parametrize(("priced", "together"), [(False, True), (True, True), (True, False)])
def test_the_kernels_decide_as_the_plain_version_does_on_the_papers_network(priced, together):
    agree(plain_of(PAPER), draw(Setting(25, priced=priced), 7), Market(), together)


@pytest.mark.parametrize("seed", range(12))
def test_the_kernels_decide_as_the_plain_version_does_on_any_graphs(seed):
    random = Random(seed)
    agree(random_network(random, 10), random_trace(random, 150), Market(memory=40), True)


@pytest.mark.parametrize("seed", range(12))
def test_what_is_booked_is_what_the_live_slices_hold_and_every_placement_keeps_its_terms(seed):
    random = Random(seed)
    plain, whole = random_network(random, 30), random_trace(random, 400)
    for count in (37, 150, 400):
        trace = Trace(whole.kinds, *(column[:count] for column in whole[1:]))
        rollout, cpu, sent = rolled(plain, trace), Counter(), Counter()
        for request, (hosts, paths) in placements(rollout).items():
            kind, live = trace.kinds[trace.kind[request]], trace.at[request] + trace.duration[request] > trace.at[-1]
            at = {function.name: host for function, host in zip(kind.functions, hosts, strict=True)}
            assert all(each.tier in ("any", plain.tiers[at[each.name]]) for each in kind.functions)
            assert max(Counter((each.apart or each.name, at[each.name]) for each in kind.functions).values()) == 1
            for function in kind.functions:
                cpu[at[function.name]] += function.cpu * live
            for link, path in zip(kind.links, paths, strict=True):
                node = at[link.source]
                for number, tail in path:
                    assert tail == node
                    node = sum(plain.ends[number]) - node
                    sent[number, tail] += link.rate * live
                assert node == at[link.target]
                assert len(path) <= kind.most_hops
                assert sum(plain.delay[number] for number, _ in path) <= link.max_delay
        columns = rollout.bench.columns
        assert columns.booked_cpu[1:].tolist() == [cpu[node] for node in range(30)]
        for booked, end in ((columns.booked_ab, 0), (columns.booked_ba, 1)):
            assert booked[1:].tolist() == [sent[number, ends[end]] for number, ends in enumerate(plain.ends)]
            assert all(booked <= columns.capacity)
        assert all(columns.booked_cpu <= columns.cpu)


@pytest.mark.parametrize(("shared", "admitted"), [(True, 1), (False, 2)])
def test_both_ways_of_a_shared_link_draw_on_one_capacity(shared, admitted):
    functions = VirtualNode("a", "edge", 1.0), VirtualNode("b", "edge", 1.0)
    kind, zeros = Kind(functions, (VirtualLink("a", "b", 6.0),), 3, 0.0, 0.0), np.zeros(3, np.int64)
    trace = Trace([kind], zeros, np.arange(3.0), zeros + 9.0, zeros + 1.0, zeros)
    network = Network.build(["edge", "edge"], [9, 9], [(0, 1)], 10.0, shared)
    assert Rollout.of(network, trace).decide(Market(caution=0)).admitted.sum() == admitted


def test_no_decision_depends_on_requests_that_come_later():
    whole = draw(Setting(priced=True), 0)
    count = int((whole.at <= 9).sum())
    early = Trace(whole.kinds, *(column[:count] for column in whole[1:]))
    known, unknown = (Rollout.of(PAPER.network(), trace).decide(Market()).admitted for trace in (whole, early))
    assert 0 < unknown.sum() < count
    assert known[:count].tolist() == unknown.tolist()


def _fits(plain, kind, hosts):
    at, cpu, room = dict(zip((each.name for each in kind.functions), hosts, strict=True)), Counter(), dict(plain.room)
    for function in kind.functions:
        cpu[at[function.name]] += function.cpu
        if function.tier not in ("any", plain.tiers[at[function.name]]):
            return False
    if len({(each.apart or each.name, at[each.name]) for each in kind.functions}) < len(hosts):
        return False
    for link in kind.links:
        if (path := reach(plain, room, at[link.source], link, True, kind.most_hops).get(at[link.target])) is None:
            return False
        room.update({arc: room[arc] - link.rate for arc in path})
    return all(cpu[host] <= plain.cpu[host] for host in cpu)


def test_it_finds_nearly_every_placement_that_trying_all_hosts_finds():
    possible = missed = 0
    for seed in range(200):
        random = Random(seed)
        plain, kind = random_network(random, 6), random_kind(random, 4)
        if any(_fits(plain, kind, hosts) for hosts in product(range(6), repeat=len(kind.functions))):
            possible, missed = possible + 1, missed + (not rolled(plain, alone(kind)).book.admitted[0])
    assert possible > 100
    assert missed <= possible / 100


@pytest.mark.parametrize("kind", range(3))
def test_each_link_takes_one_hop_on_the_papers_empty_network(kind):
    _, paths = placements(rolled(plain_of(PAPER), alone(KINDS[kind])))[0]
    assert [len(path) for path in paths] == [1] * len(KINDS[kind].links)


def test_the_decisions_do_not_depend_on_the_units_of_time_or_money():
    trace = draw(Setting(40, priced=True), 3)
    kinds = [kind._replace(cpu_cost=kind.cpu_cost / 2**20, hop_cost=kind.hop_cost / 2**20) for kind in KINDS]
    other = Trace(kinds, trace.kind, trace.at * 2**16, trace.duration * 2**16, trace.revenue / 2**20, trace.priority)
    assert placements(rolled(plain_of(PAPER), trace)) == placements(rolled(plain_of(PAPER), other))


def test_a_thin_profit_is_admitted_on_an_idle_network_whatever_was_asked_before():
    rush = draw(Setting(load=200), 1)
    thin = 2, rush.at[-1] + 1, 1e6, KINDS[2].cpu_cost + 0.01, 0
    rollout = Rollout.of(PAPER.network(), Trace(KINDS, *map(np.append, rush[1:], thin)))
    assert rollout.decide(Market(), first=len(rush.at)).admitted[-1]


def test_the_price_rises_with_demand_and_falls_again_when_it_goes():
    calm, busy = draw(Setting(100, load=2), 1), draw(Setting(100, load=40), 2)
    phases = [calm, busy._replace(at=busy.at + 100), calm._replace(at=calm.at + 200)]
    trace = Trace(KINDS, *map(np.concatenate, zip(*(phase[1:] for phase in phases), strict=True)))
    admitted = rolled(plain_of(PAPER), trace).book.admitted
    cheap = (trace.revenue == LIST_PRICES[2]) & (trace.at % 100 > 50)
    before, during, after = (admitted[cheap & (trace.at // 100 == phase)].mean() for phase in range(3))
    assert min(before, after) > 0.9
    assert during < 0.2


@pytest.mark.parametrize(("duration", "revenue"), [(15, 1e12), (1e7, 50), (1e7, 1e12), (15, 25 + 1e-9)])
def test_one_outlandish_request_does_not_upset_the_price(duration, revenue):
    trace, profits = draw(Setting(30, priced=True), 6), []
    odd = np.flatnonzero((trace.at == 10) & (trace.kind == 2))[0]
    for _ in range(2):
        book = rolled(plain_of(PAPER), trace).book
        profits.append((book.profit * book.admitted * trace.duration)[trace.at > 10].sum())
        trace.duration[odd], trace.revenue[odd] = duration, revenue
    assert profits[1] > 0.93 * profits[0]
