import math
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.monitor.pacing import WINDOW, Pacer, Volatility, Wish

WISHES = st.dictionaries(
    st.sampled_from("abcde"), st.builds(Wish, st.integers(1, 10), st.integers(1, 1000)), min_size=1
)


def polls(pacer, start, end):
    now, found = start, []
    while now < end:
        found += [(now, name, pacer.wishes[name].bits) for name in pacer.take(now)]
        due = pacer.due(now)
        assert due > now
        now = due
    return found


def paced(budget, **wishes):
    pacer = Pacer()
    pacer.budget, pacer.wishes = budget, wishes
    return pacer


def test_with_room_each_source_is_polled_at_its_own_interval():
    found = polls(paced(math.inf, a=Wish(2, 100), b=Wish(5, 100)), 0, 11)
    assert [at for at, name, _ in found if name == "a"] == [0, 2, 4, 6, 8, 10]
    assert [at for at, name, _ in found if name == "b"] == [0, 5, 10]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(WISHES, WISHES, st.integers(100, 1000))
def test_whatever_is_wished_no_window_is_over_budget_and_no_source_starves(first, second, budget):
    pacer = paced(budget, **first)
    found = polls(pacer, 0, 33)
    pacer.wishes = second
    found += polls(pacer, 33, 150)
    for end, *_ in found:
        assert sum(bits for at, _, bits in found if end - WINDOW < at <= end) <= budget * WINDOW
    assert {name for at, name, _ in found if at > 70} == second.keys()


def test_a_poll_too_large_for_a_window_goes_alone_and_is_paid_off_with_one_warning(caplog):
    found = polls(paced(100, large=Wish(1, 3000), small=Wish(1, 100)), 0, 80)
    assert [(at, name) for at, name, _ in found] == [(0, "large"), (30, "small"), (40, "large"), (70, "small")]
    assert [record.getMessage() for record in caplog.records] == [
        "one poll of large takes more than 10 s of the Channel's budget; raise that to 300 bit/s or more"
    ]


@pytest.mark.parametrize(("used", "times"), [(0, [0, 1, 10, 11]), (50, [0, 10, 11]), (5000, [10, 11])])
def test_what_an_earlier_run_used_counts_for_one_window(used, times):
    pacer = paced(100, a=Wish(1, 500))
    pacer.resume(0, used)
    assert [at for at, *_ in polls(pacer, 0, 15)] == times


def test_polling_stops_with_no_budget_and_goes_on_when_it_is_back():
    pacer = paced(0, a=Wish(1, 1000))
    assert len(polls(pacer, 0, 50)) == 1
    pacer.budget = 1000
    assert len(polls(pacer, 50, 100)) == 50


def test_volatility_is_per_second_however_often_a_random_walk_is_read():
    random, rate, often, seldom, seen = Random(1), 1.0, Volatility(), Volatility(), []
    for second in range(4000):
        rate *= math.exp(random.gauss(0, 0.02))
        often.read(second, {"": rate})
        if second % 8 == 0:
            seldom.read(second, {"": rate})
            seen.append((often.value, seldom.value))
    assert [sum(each) / len(each) for each in zip(*seen[1:], strict=True)] == pytest.approx([0.02, 0.02], rel=0.15)


def test_counters_that_move_against_each_other_are_volatile_and_idle_ones_are_not():
    crossing, idle = Volatility(), Volatility()
    for now, rates in enumerate([{"a": 1, "b": 3}, {"a": 3, "b": 1}]):
        crossing.read(now, rates)
        idle.read(now, {"a": 0})
    assert (crossing.value, idle.value) == (1, 0)
