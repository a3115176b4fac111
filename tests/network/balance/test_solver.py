import numpy as np
import pytest

from cmape.network.balance.solver import balance, solve
from cmape.network.balance.undo import moved_share
from cmape.network.problem import Flows, Routing
from tests.network import oracle
from tests.network.generated import dense, mesh, network

# From 0 to 1: directly (arc 0), or over node 2 (arcs 2 and 4) with ten times the delay.
TRIANGLE = [(0, 1, 10, 1), (0, 2, 10, 5), (2, 1, 10, 5)]
DIRECT, DETOUR = (0,), (2, 4)


def sent(flows, solution):
    return np.minimum(flows.rate, solution.limit)


@pytest.mark.parametrize("seed", range(12))
def test_the_installable_routing_is_within_the_gap_of_the_exact_optimum_and_the_prices_prove_it(seed):
    net, flows = mesh(seed, nodes=20, chords=12)
    solution, best = balance(net, flows), oracle.least_mlu(net, flows)
    assert oracle.peak_of(net, flows, solution.routing) == pytest.approx(solution.mlu)
    assert oracle.bound_of(net, flows, solution.prices) == pytest.approx(solution.lower_bound)
    assert solution.lower_bound <= best * (1 + 1e-6)
    assert solution.mlu <= 1.01 * best


@pytest.mark.parametrize("seed", range(12))
def test_drains_reserved_load_and_delay_bounds_are_honoured_from_a_warm_start(seed):
    net, flows = mesh(seed, nodes=16, chords=30)
    before = balance(net, flows)
    net = net.without([1])._replace(reserved=0.02 * net.without([1]).capacity)
    net.usable[8:10], net.transit[9] = False, False
    free = balance(net, flows, before.routing, prices=before.prices)
    assert oracle.peak_of(net, flows, free.routing) == pytest.approx(free.mlu)
    assert free.lower_bound <= oracle.least_mlu(net, flows) * (1 + 1e-6) <= 1.03 * free.lower_bound

    quickest = balance(net._replace(weight=net.delay), flows, rounds=0).routing
    least = np.add.reduceat(net.delay[quickest.arcs], quickest.start[:-1])
    bounded = flows._replace(max_delay=np.where(np.arange(len(least)) % 3, 1.3 * least, np.inf))
    tight = balance(net, bounded, free.routing)
    assert oracle.peak_of(net, bounded, tight.routing) == pytest.approx(tight.mlu)
    assert free.lower_bound <= tight.mlu <= 1.03 * tight.lower_bound
    assert not tight.late.any()


def test_a_delay_bound_is_part_of_the_proof_and_one_that_cannot_be_met_is_reported():
    solution = balance(network(TRIANGLE), Flows.build([0, 0], [1, 1], [6, 2], max_delay=[2, 0.5]))
    assert [solution.routing.paths(flow) for flow in (0, 1)] == [[(DIRECT, 1)], [(DIRECT, 1)]]
    assert solution.late.tolist() == [False, True]
    assert solution.lower_bound == pytest.approx(0.8, rel=0.01)


def test_a_pinned_flow_stays_even_on_a_drained_link_until_its_path_dies():
    net, flows = network(TRIANGLE), Flows.build([0, 0], [1, 1], [8, 4], pinned=[True, False])
    installed = Routing.build([[(DIRECT, 1.0)]] * 2)
    drained = network(TRIANGLE, usable=[False] * 2 + [True] * 4)
    for each in (net, drained):
        solution = balance(each, flows, installed)
        assert [solution.routing.paths(flow) for flow in (0, 1)] == [[(DIRECT, 1)], [(DETOUR, 1)]]
        assert solution.changed.tolist() == [False, True]
    assert balance(net.without([0]), flows, installed).routing.paths(0) == [(DETOUR, 1)]


def test_unreachable_flows_are_reported_and_the_rest_are_routed():
    net = network([(0, 1, 10), (2, 3, 10), (1, 4, 10)], usable=[True] * 4 + [False] * 2)
    flows = Flows.build([0, 0, 2, 1], [1, 3, 3, 4], [5, 99, 0, 1])
    solution = solve(net, flows, Routing.build([[], [], [], [((4,), 1.0)]]))
    assert solution.unreachable.tolist() == [False, True, False, True]
    assert [solution.routing.paths(flow) for flow in range(4)] == [[((0,), 1)], [], [((2,), 1)], [((4,), 1)]]
    assert (solution.mlu, solution.lower_bound) == pytest.approx((0.5, 0.5), rel=0.01)


@pytest.mark.parametrize("flows", [Flows.build([], [], []), Flows.build([0], [1], [0]), Flows.build([0], [0], [5])])
def test_no_traffic_and_no_live_link_are_no_errors(flows):
    for net in (network(TRIANGLE), network(TRIANGLE).without([0, 1, 2])):
        assert solve(net, flows).mlu == 0


def test_installed_paths_that_are_no_paths_are_replaced():
    flows = Flows.build([0] * 4, [1] * 4, [1] * 4)
    installed = Routing.build([[((99,), 1.0)], [((2,), 1.0)], [(DIRECT, 0.5)], [((4, 2), 1.0)]])
    solution = balance(network(TRIANGLE), flows, installed)
    assert solution.changed.all()
    assert oracle.peak_of(network(TRIANGLE), flows, solution.routing) == pytest.approx(0.2, rel=0.01)


def test_the_same_input_gives_the_same_routing_and_a_good_one_is_left_alone():
    net, flows = mesh(0, nodes=20)
    first, second = balance(net, flows), balance(net, flows)
    assert all(map(np.array_equal, first.routing, second.routing))
    assert not balance(net, flows, first.routing, prices=first.prices).changed.any()


def test_more_rounds_never_give_a_worse_routing_than_the_start():
    net, flows = mesh(3, nodes=20)
    solutions = [balance(net, flows, rounds=rounds) for rounds in (0, 1, 3)]
    assert [each.rounds for each in solutions[:2]] == [0, 1]
    assert solutions[0].mlu >= max(oracle.peak_of(net, flows, each.routing) for each in solutions[1:])


def test_only_as_much_moves_as_it_takes_to_be_good_enough():
    flows, installed = Flows.build([0] * 9, [1] * 9, [1] * 9), Routing.build([[(DIRECT, 1.0)]] * 9)
    solution = balance(network(TRIANGLE), flows, installed, enough=0.81)
    assert solution.mlu <= 0.81
    assert moved_share(installed, solution.routing).sum() <= 1


def test_after_a_failure_little_more_moves_than_had_to():
    ratios = []
    for seed in range(9):
        net, flows = mesh(seed, nodes=20, chords=20)
        before = balance(net, flows)
        link = before.load.argmax() >> 1
        after = balance(net.without([link]), flows, before.routing, prices=before.prices)
        moved = oracle.moved_traffic(flows, before.routing, after.routing)
        assert moved == pytest.approx(flows.rate @ moved_share(before.routing, after.routing))
        ratios.append(moved / before.load[2 * link : 2 * link + 2].sum())
    assert 1 <= np.median(ratios) <= 2


def test_what_cannot_fit_is_proven_and_the_lowest_priority_is_limited_fairly():
    flows = Flows.build([0] * 5, [1] * 5, [4, 9, 9, 1, 3], priority=[2, 1, 1, 1, 0])
    solution = solve(network([(0, 1, 10)]), flows)
    assert solution.lower_bound == pytest.approx(2.6)
    assert solution.limit.tolist() == pytest.approx([np.inf, 2.5, 2.5, np.inf, 0])


@pytest.mark.parametrize("seed", range(8))
def test_a_priority_that_fits_alone_is_never_limited_for_a_lower_one(seed):
    net, flows = mesh(seed)
    high = np.arange(len(flows.rate)) % 3 == 0
    scale = 0.9 / oracle.least_mlu(net, flows._replace(rate=flows.rate * high))
    flows = flows._replace(rate=flows.rate * scale * np.where(high, 1, 3), priority=high.astype(np.int64))
    solution = solve(net, flows)
    assert solution.lower_bound > 1
    assert np.isinf(solution.limit[high]).all()
    assert oracle.peak_of(net, flows, solution.routing, sent(flows, solution)) == pytest.approx(1)


@pytest.mark.parametrize("floor", [None, 0.8])
@pytest.mark.parametrize("seed", [85, 110, 165, 167, 169, 229, 239])
def test_a_few_huge_flows_that_only_just_fit_alone_lose_nothing_to_lower_priorities(seed, floor):
    net, flows = dense(seed)
    priority = np.random.default_rng(seed).integers(0, 3, len(flows.rate))
    high = priority == priority.max()
    scale = 0.999 / balance(net, Flows._make(column[high] for column in flows)).mlu
    flows = flows._replace(rate=flows.rate * scale * np.where(high, 1, 3), priority=priority)
    solution = solve(net, flows, floor=floor)
    assert np.isinf(solution.limit[high]).all()
    assert oracle.peak_of(net, flows, solution.routing, sent(flows, solution)) == pytest.approx(1)


@pytest.mark.parametrize("seed", [11, 19, 21, 27, 28])
def test_a_few_huge_flows_end_near_the_optimum_where_four_paths_in_sixteenths_allow_it(seed):
    net, flows = dense(seed, most_nodes=6)
    assert oracle.peak_of(net, flows, balance(net, flows).routing) <= 1.015 * oracle.least_mlu(net, flows)


@pytest.mark.parametrize("floor", [0.0, 0.8])
def test_splitting_and_limits_deliver_nearly_all_that_the_throughput_lp_does(floor):
    ratios = []
    for seed in range(5):
        net, flows = mesh(seed, peak=900)
        solution = solve(net, flows, floor=floor)
        assert oracle.peak_of(net, flows, solution.routing, sent(flows, solution)) <= 1 + 1e-9
        assert (sent(flows, solution) / flows.rate).min() >= 0.95 * floor / oracle.least_mlu(net, flows)
        ratios.append(sent(flows, solution).sum() / oracle.most_throughput(net, flows, floor))
    assert np.mean(ratios) >= 0.995
