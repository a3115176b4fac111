import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.apps.scheduling.bursts import Bursts
from cmape.apps.scheduling.schedulers import FEATURES, Scheduler
from cmape.apps.scheduling.stepping import LENGTH, Stepper
from cmape.apps.scheduling.tuning import tune
from cmape.apps.scheduling.wiring import Fabric, Route
from cmape.experiments.studies.scheduling import setting
from tests.apps.scheduling.fabrics import GRID, PLANNER, RULES, TREE, ports_of
from tests.apps.scheduling.plain import Network

quickly = settings(max_examples=40, derandomize=True, deadline=None)


@st.composite
def fabrics(draw):
    """Ports of any number of queues and any width, with shared inputs, and fractions and crowds of packets."""
    ways = st.lists(st.integers(0, 3), min_size=1, max_size=4, unique=True).map(ports_of)
    packets, numbers = st.sampled_from([0.0, 0.4, 1.0, 2.5, 7.0]), st.integers(0, 3)
    routes = draw(st.lists(st.builds(Route, ways, numbers, packets, numbers, st.integers(1, 5), numbers), max_size=7))
    widths = st.sampled_from([1.0, 1.0, 0.5, 2.5, float("inf")])
    return Fabric.of(routes, {port: draw(widths) for port in Fabric.of(routes).ports})


@quickly
@given(fabrics())
def test_each_rule_gives_what_plain_python_does(fabric):
    bursts, network = Bursts.draw(fabric, 3, 0), Network(fabric)
    for name, scheduler in RULES.items():
        found = bursts.play(scheduler)
        plain = map(network.figures, bursts.arrivals.tolist(), [name] * 3, bursts.salts.tolist())
        assert np.allclose([found.latency, found.jain_all, found.jain_max, found.delivered], np.transpose([*plain]))


@quickly
@given(fabrics(), st.tuples(*[st.floats(-2, 2)] * len(FEATURES)))
def test_every_scheduler_delivers_each_packet_once_and_none_beats_the_bound(fabric, weights):
    bursts = Bursts.draw(fabric, 4, 1)
    for scheduler in (*RULES.values(), PLANNER, Scheduler(weights), Scheduler(weights, 3, 10.0, 5.0)):
        found = bursts.play(scheduler)
        assert np.array_equal(found.delivered, bursts.arrivals.sum(axis=(1, 2)))
        assert (found.latency >= bursts.bound()).all()


@quickly
@given(fabrics())
def test_random_choices_lose_no_packet_and_never_beat_the_bound(fabric):
    bursts, random = Bursts.draw(fabric, 4, 2), np.random.default_rng(0)
    stepper = Stepper(bursts)
    while stepper.running:
        inside, entered = (
            stepper.observe()[:, :, 2].sum(axis=1),
            bursts.arrivals[:, : stepper.slot + 1].sum(axis=(1, 2)),
        )
        assert np.array_equal(inside + stepper.outcomes().delivered, entered)
        stepper.step(random.integers(stepper.sizes, size=(4, len(stepper.sizes))))
    assert (stepper.outcomes().latency >= bursts.bound()).all()


def test_packets_enter_in_distinct_slots_at_their_rate_and_within_their_span():
    way = ports_of("0")
    fabric = Fabric.of([Route(way, 0, 10.0, 0, 20), Route(way, 1, 0.3, 5, 4), Route(way, 2, 7.0, 2, 3)])
    some, rare, many = Bursts.draw(fabric, 4000, 0).arrivals.transpose(2, 0, 1)
    assert (some.max(), set(some.sum(axis=1))) == (1, {10})
    assert some.mean(axis=0) == pytest.approx(0.5, abs=0.03)
    assert rare.sum(axis=1).mean() == rare[:, 5:9].sum(axis=1).mean() == pytest.approx(0.3, abs=0.03)
    assert (set(many.sum(axis=1)), set(many[:, 2:5].flat)) == ({7}, {2, 3})


def test_more_bursts_of_a_seed_begin_with_the_same_ones():
    few, many = (Bursts.draw(GRID, count, 3).play(RULES["fifo"]) for count in (5, 50))
    assert np.array_equal(few.jain_all, many.jain_all[:5])


@pytest.mark.parametrize("name", [*setting.FIXED, *setting.RANDOM])
def test_the_four_baselines_match_the_paper(name):
    bursts = Bursts.draw((setting.FIXED | {setting.GRID: GRID, setting.RANDOM_TREE: TREE})[name], 10_000, 0)
    for method, rule in setting.BASELINES.items():
        found = bursts.play(RULES[rule])
        assert found.latency.mean() == pytest.approx(setting.published(name, setting.LATENCY, method), abs=0.05)
        for metric, values in ((setting.JAIN_ALL, found.jain_all), (setting.JAIN_MAX, found.jain_max)):
            if name in setting.RANDOM:
                assert values.mean() == pytest.approx(setting.published(name, metric, method), abs=0.003)


def test_the_planner_meets_the_bound_on_each_timetable():
    for fabric, best in zip(setting.FIXED.values(), (5, 8, 8), strict=True):
        bursts = Bursts.draw(fabric, 50, 0)
        assert set(bursts.play(PLANNER).latency) == set(bursts.bound()) == {best}


def test_the_planner_cannot_see_a_packet_that_the_timetable_does_not_announce():
    bursts = Bursts.draw(setting.FIXED[setting.SWITCH], 10, 0)
    unannounced = bursts._replace(wiring=bursts.wiring._replace(packets=np.array([1.0, 0.0, 1.0])))
    assert set(unannounced.play(PLANNER).latency) == {9}


def test_learning_improves_on_its_start_and_moves_only_weights_in_reach():
    start, bursts = RULES["nat-ha"], Bursts.draw(GRID, 500, 9)
    weights = tune(GRID, start.weights, 0, 4, 60, [0])
    assert bursts.play(Scheduler(weights)).latency.mean() < bursts.play(start).latency.mean() - 0.4
    assert not any(weight for weight, (needs, _) in zip(weights, FEATURES.values(), strict=True) if needs != "port")


def test_rewards_are_the_papers():
    stepper = Stepper(Bursts.draw(setting.FIXED[setting.SWITCH], 2, 0))
    assert stepper.observe()[0].tolist() == [[1, 1, 1, 2], [1, 3, 1, 4]]
    assert stepper.step(np.array([[0], [1]])).tolist() == [[2 - 4], [4 - 2]]
    assert stepper.observe()[1].tolist() == [[1, 2, 2, 9], [0, 0, 0, 0]]
    assert stepper.step(np.array([[0], [1]])).tolist() == [[8 - 5], [-81]]


def test_ports_with_one_queue_earn_too_so_holding_the_far_packet_back_does_not_pay():
    stepper, earned = Stepper(Bursts.draw(setting.FIXED[setting.CHAIN], 2, 0)), 0.0
    while stepper.running:
        far, near = stepper.observe()[:, [list(own) for own in stepper.queues], LENGTH].transpose(2, 0, 1) > 0
        earned += 0.99**stepper.slot * stepper.step(np.array([~far[0], near[1]], int)).sum(axis=1)
    assert stepper.outcomes().latency.tolist() == [5, 6]
    assert earned[0] > earned[1]
