import threading
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from apscheduler.schedulers import base

from cmape.service import scheduler
from cmape.service.scheduler import Alarm, Clock


@pytest.mark.parametrize(("step", "followed"), [(30, True), (3600, False), (1e9, False)])
def test_a_long_step_forward_is_not_followed_and_leaves_no_trace_once_it_is_put_right(step, followed, caplog):
    times = {"wall": 1000.0, "steady": 0.0}
    clock = Clock(lambda: times["wall"], lambda: times["steady"])
    times.update(wall=1010 + step, steady=10)
    assert [clock.now(), clock.now()] == [times["wall"] if followed else 1010.5] * 2
    assert caplog.text.count("restart the daemon") == bool(clock.warning) == (not followed)
    times.update(wall=2000, steady=1000)
    assert (clock.now(), clock.warning) == (2000, "")


def test_after_a_step_back_time_runs_on_until_the_wall_clock_has_caught_up():
    times = {"wall": 1000.0, "steady": 0.0}
    clock, readings = Clock(lambda: times["wall"], lambda: times["steady"]), []
    for second in range(400):
        times["wall"] += -9 if second == 5 else 1
        times["steady"] += 1
        readings.append(clock.now())
    assert all(0.9 < later - earlier <= 1 for earlier, later in pairwise(readings))
    assert (readings[-1], clock.ahead) == (times["wall"], 0)


@pytest.mark.parametrize("years", [-30, 30])
def test_the_alarm_goes_on_ringing_after_the_wall_clock_steps(monkeypatch, years):
    class Stepped(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(days=365 * years)

    monkeypatch.setattr(scheduler, "TICK", 0.02)
    rings = threading.Semaphore(0)
    monkeypatch.setattr(Alarm, "_fire", lambda self, fire=Alarm._fire: (fire(self), rings.release()))
    with closing(Alarm()) as alarm:
        alarm.start()
        alarm.sleep(0.01)
        for module in (base, scheduler):
            monkeypatch.setattr(module, "datetime", Stepped)
        while rings.acquire(blocking=False):
            pass
        for _ in range(5):
            alarm.sleep(0.01)
        assert all(rings.acquire(timeout=30) for _ in range(3))
