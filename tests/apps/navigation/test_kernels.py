import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.apps.navigation.chart import Hop, charted
from cmape.apps.navigation.loads import DEAD
from cmape.apps.navigation.routes import routes
from cmape.experiments.studies.navigation.planned import chart_for
from cmape.experiments.studies.navigation.tasks import draw, least_mean, mean_of
from tests.apps.navigation.courses import compiled_times, plain_times, random_course

SEEDS, SWITCHES = st.integers(0, 2**31), st.integers(3, 9)


def quickly(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None)


@quickly(12)
@given(SEEDS, SWITCHES, st.sampled_from([0.0, 0.1]))
def test_the_kernels_send_each_flow_as_plain_python_does(seed, switches, failing):
    course = random_course(seed, switches, failing=failing)
    cases = draw(course, seed, 10)
    assert compiled_times(course, cases)[0].tolist() == pytest.approx(plain_times(course, cases))


@quickly(30)
@given(SEEDS, SWITCHES)
def test_no_table_makes_a_flow_loop_or_cross_a_dead_switch(seed, switches):
    course = random_course(seed, switches, failing=0.2)
    chart = chart_for(course, course.departures[0].sender)
    table = np.random.default_rng(seed).random(chart.table().shape)
    for number, departure in enumerate(course.departures):
        steps, seconds = chart.walk(table, departure.load, departure.bits)
        arcs = chart.tree.arc[steps[1:]].tolist()
        assert len(set(course.names(number, arcs))) == len(arcs) + 1
        assert DEAD not in departure.load.band[arcs]
        assert [course.head[arc ^ 1] for arc in arcs] == [chart.heads[step] for step in steps[:-1]]
        assert seconds == pytest.approx(course.completion(number, arcs))


@quickly(20)
@given(SEEDS, SWITCHES)
def test_what_is_learned_never_beats_the_bounds(seed, switches):
    course = random_course(seed, switches)
    chart, (_, table) = chart_for(course, course.departures[0].sender), compiled_times(course, draw(course, seed, 100))
    trails = [chart.tree.arc[chart.walk(table, each.load, each.bits)[0][1:]].tolist() for each in course.departures]
    means = [
        course.chances @ course.ideals,
        least_mean(course, False),
        least_mean(course, True),
        mean_of(course, trails),
    ]
    assert (np.diff(means) > -1e-12).all()
    assert means[-1] < math.inf


@quickly(15)
@given(SEEDS, SWITCHES)
def test_with_breadth_to_spare_the_routes_are_all_the_loop_free_paths(seed, switches):
    course = random_course(seed, switches, cases=1)
    (sender, source, target, *_), links = course.departures[0], course.facts["Link"]
    graph = nx.MultiGraph([(links["a"].data[link], links["b"].data[link], link) for link in links.members])
    expected = [tuple(key for *_, key in path) for path in nx.all_simple_edge_paths(graph, source, target)]
    assert sorted(path.links for path in routes(course.facts, sender, 256, False)) == sorted(expected)


def test_the_header_has_sixteen_bits_however_many_routes_and_speeds_there_are():
    many = [
        tuple(Hop(2 * (100 * route + hop), hop, hop + 1, 1.0, 1e9 + route) for hop in range(1, 41))
        for route in range(80)
    ]
    chart = charted(tuple(many))
    steps, grades = chart.table().shape
    assert (steps - 1).bit_length() + (grades - 1).bit_length() == 16
    assert chart.tree.grade.max() == grades - 1
