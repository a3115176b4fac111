import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.clock import Agenda, Watch

CONDITIONS = [
    lambda now, a: now < a,
    lambda now, a: a <= now,
    lambda now, a: now - 3 > a,
    lambda now, a: a - now >= 2,
    lambda now, a: a <= now < a + 5,
    lambda now, a: abs(now - a) < 4,
    lambda now, a: max(0.0, now - a) * 2 > 7,
    lambda now, a: now / 4 + now == a,
    lambda now, a: now // 7 == a // 7,
]


@settings(max_examples=300, derandomize=True)
@given(st.sampled_from(CONDITIONS), st.integers(0, 40), st.integers(0, 40))
def test_a_condition_on_the_time_keeps_its_value_until_the_watch_says_to_look(condition, now, a):
    watch = Watch(float(now))
    value = condition(watch.moment(), float(a))
    assert value == condition(now, a)
    assert watch.turns > now
    assert all(condition(now + n / 8, a) == value for n in range(400) if now + n / 8 < watch.turns)


@pytest.mark.parametrize(("now", "turns"), [(3.0, 10.0), (10.0, math.inf), (11.0, math.inf)])
def test_a_deadline_is_looked_at_exactly_once(now, turns):
    watch = Watch(now)
    assert (watch.moment() < 10) == (now < 10)
    assert watch.turns == turns


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([*range(30), math.inf])), max_size=300))
def test_an_agenda_gives_each_key_once_at_its_latest_setting(settings):
    agenda = Agenda()
    for key, at in settings:
        agenda.set(key, at)
    times = {key: at for key, at in dict(settings).items() if at <= 20}
    assert [times[key] for key in agenda.take(20)] == sorted(times.values())
    assert agenda.first() > 20
