import math
from random import Random

import orjson
import pytest

from cmape.analyze.series import Series
from cmape.language.documents.runbooks import BaselineSpec

HOUR, DAY = 3600.0, 86_400.0


def wave(time):
    """Nine times as much by day as by night."""
    return 100 - 80 * math.cos(2 * math.pi * time / DAY)


def office(time):
    return 500 if 8.2 * HOUR <= time % DAY < 17.7 * HOUR else 20


class Watched:
    def __init__(self, phase=0.3, **settings):
        self.series, self.now, self.random = (
            Series(BaselineSpec.model_construct(**settings), phase, 0.0),
            0.0,
            Random(1),
        )

    def play(self, until, shape, noise=0.05, every=120):
        """The share of the readings that were anomalous."""
        flags = []
        while self.now < until:
            self.series.read(shape(self.now) * self.random.lognormvariate(0, noise), self.now)
            flags.append(self.series.anomalous)
            self.now += every
        return sum(flags) / len(flags)


def test_a_daily_cycle_raises_no_alarm_from_the_first_day_on():
    assert Watched().play(5 * DAY, wave) == 0


def test_what_is_usual_at_noon_is_an_anomaly_at_night_and_the_other_way_round():
    watched = Watched()
    watched.play(2 * DAY, wave)
    assert watched.play(2 * DAY + HOUR, lambda _: 180) == 1
    watched.play(2.5 * DAY, wave)
    assert watched.series.usual == pytest.approx(180, rel=0.05)
    assert watched.play(2.5 * DAY + HOUR, lambda _: 20) == 1


def test_nothing_is_judged_while_it_warms_up_and_a_doubling_is_then_noticed():
    watched = Watched()
    assert watched.play(60, lambda _: 0, every=10) == watched.play(900, lambda _: 100, every=10) == 0
    assert watched.play(1800, lambda _: 250, every=10) == 1


@pytest.mark.parametrize(("start", "length"), [(5 * HOUR, 2 * HOUR), (2 * DAY, 30 * HOUR)])
def test_a_flood_is_noticed_to_its_end_and_leaves_no_trace(start, length):
    watched = Watched()
    watched.play(start, wave)
    assert watched.play(start + length, lambda time: 10 * wave(time)) == 1
    assert watched.play(start + length + 2 * DAY, wave) == 0
    assert watched.play(watched.now + HOUR, lambda time: 3 * wave(time)) == 1


def test_a_ramp_too_slow_to_show_from_one_reading_to_the_next_is_noticed():
    watched = Watched()
    watched.play(2 * DAY, lambda _: 100)
    watched.play(2.5 * DAY, lambda time: 100 + 200 * (time / DAY - 2))
    assert watched.play(3 * DAY, lambda time: 100 + 200 * (time / DAY - 2)) == 1


def test_a_lasting_change_and_a_nightly_job_become_usual_after_three_days():
    def nightly(time):
        return 1000 if 2 * HOUR <= time % DAY < 2.2 * HOUR else 100

    for shape in (lambda _: 300, nightly):
        watched = Watched()
        watched.play(DAY, lambda _: 100)
        assert watched.play(3 * DAY, shape) > 0
        watched.play(4 * DAY + HOUR, shape)
        assert watched.play(7 * DAY, shape) == 0


def test_a_lasting_change_is_one_anomaly_which_ends_for_good():
    watched = Watched()
    watched.play(2 * DAY, wave)
    assert watched.play(3.99 * DAY, lambda time: 3 * wave(time)) == 1
    assert watched.play(4.95 * DAY, lambda time: 3 * wave(time)) == 1
    watched.play(5.02 * DAY, lambda time: 3 * wave(time))
    assert watched.play(6 * DAY, lambda time: 3 * wave(time)) == 0
    assert watched.play(6 * DAY + HOUR, lambda time: 9 * wave(time)) == 1


def test_office_hours_are_an_alarm_on_the_first_morning_and_are_then_learned():
    watched = Watched()
    assert 0 < watched.play(DAY, office) <= 0.4
    watched.play(3 * DAY + HOUR, office)
    assert watched.play(6 * DAY, office) == 0


def test_heavy_noise_widens_the_spread():
    assert Watched().play(3 * DAY, lambda _: 100, noise=0.3) < 0.01


@pytest.mark.parametrize("value", [None, math.inf, math.nan, 1e300])
def test_a_value_that_is_no_measurement_teaches_nothing(value):
    watched = Watched()
    watched.play(DAY + HOUR, lambda _: 100)
    for step in range(200):
        watched.series.read(value, watched.now + 1800 * step)
    watched.now += 1800 * 200
    assert watched.play(watched.now + HOUR, lambda _: 100) == 0
    assert watched.series.usual == pytest.approx(100, rel=0.05)


def test_a_dump_goes_on_exactly_as_the_original():
    one, other = Watched(), Watched()
    one.play(1.3 * DAY, wave)
    other.series.load(orjson.loads(orjson.dumps(one.series.dump())))
    other.now = one.now
    other.random.setstate(one.random.getstate())
    for each in (one, other):
        each.play(2.5 * DAY, wave)
    assert one.series.dump() == other.series.dump()
