"""The loop's thread, in this process, where a backend can be made to misbehave."""

import asyncio
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from cmape import assembly
from cmape.knowledge.store import KnowledgeBase
from cmape.service.api import intents, slices
from cmape.service.desk import NotReady
from cmape.service.driver import Driver
from cmape.service.metrics import Metrics
from cmape.service.scheduler import Clock
from tests.servers import wait_for
from tests.service.daemons import configure
from tests.service.networks import CUT, ring


@pytest.fixture
def driver(tmp_path):
    setup = assembly.load(configure(tmp_path, ring(events=[{**CUT[0], "at": "1h"}])))
    setup = replace(setup, config=setup.config.model_copy(update={"lease": 1.5}))
    driver = Driver(setup, KnowledgeBase(f"sqlite:///{tmp_path}/cmape.db"), Metrics())
    driver.thread.start()
    wait_for(lambda: not driver.trouble(), 180)
    yield driver
    driver.stop()
    driver.thread.join()


def ask(driver, request):
    return asyncio.run(driver.desk.ask(request))


def priority(loop):
    return loop.facts["Flow"]["priority"].data[1]


def fail(*_):
    raise RuntimeError("a bug")


def test_a_loop_that_breaks_is_built_again_from_what_was_stored(driver, caplog):
    def write_and_break(loop):
        loop.facts["Flow"]["priority"].write(1, 9)
        loop.analyzer.analyze = fail

    ask(driver, lambda loop: loop.facts["Flow"]["priority"].write(1, 5))
    with pytest.raises(NotReady, match="the loop failed"):
        ask(driver, write_and_break)
    wait_for(lambda: not driver.trouble())
    assert ask(driver, priority) == 5
    assert b'cmape_errors_total{kind="cycle"} 1.0' in driver.metrics.text()
    assert "RuntimeError: a bug" in caplog.text


def test_readiness_shows_a_stuck_loop_while_metrics_still_answer(driver):
    release = threading.Event()
    driver.desk.inbox.ask(lambda _: release.wait(60))
    wait_for(lambda: "stuck" in driver.trouble())
    assert b"\ncmape_ready 0.0" in driver.metrics.text()
    release.set()
    wait_for(lambda: not driver.trouble())


def test_a_new_setup_whose_first_cycle_fails_gives_way_to_the_last_good_one(driver, tmp_path):
    good, bad = driver.setup, assembly.load(configure(tmp_path, ring(flows=[])))
    bad.backend.poll = fail
    with pytest.raises(RuntimeError, match="a bug"):
        driver.switch(bad).result(60)
    assert ask(driver, lambda loop: loop.facts["Flow"].find("video"))
    assert driver.setup is good


def test_the_loop_goes_on_through_a_step_of_years_forward_and_back(driver):
    step = [1e8]
    ask(driver, lambda _: setattr(driver, "clock", Clock(lambda: time.time() + step[0])))
    wait_for(lambda: driver.knowledge.changes(status="done"))
    ahead = ask(driver, lambda loop: loop.facts.now)
    step[0] = 0
    assert ask(driver, lambda loop: loop.facts.now) > ahead > time.time() + 9e7
    assert not driver.trouble()


def test_a_wrong_step_forward_costs_no_history(driver):
    step = [0]
    ask(driver, lambda loop: loop.ledger.act("someone", "something"))
    ask(driver, lambda _: setattr(driver, "clock", Clock(lambda: time.time() + step[0])))
    step[0] = 1e8
    wait_for(lambda: driver.clock.warning)
    assert ask(driver, lambda loop: loop.facts.now) < time.time() + 60
    assert [row.act.who for row in driver.knowledge.acts()] == ["someone"]


def test_requests_do_not_pile_up_without_end_in_a_pause(driver, monkeypatch):
    def request(name):
        ask(driver, lambda loop: slices._request(loop, name, {"tenant": "acme", "sst": 1, "duration": 60.0}, "test"))

    monkeypatch.setattr(intents, "_MOST_WAITING", 2)
    ask(driver, lambda loop: loop.executor.brakes.pause("test", "", None))
    for name in ("first", "second", "first"):
        request(name)
    with pytest.raises(NotReady, match="2 slices are already waiting"):
        request("third")
    assert not ask(driver, lambda loop: loop.facts["Slice"].find("third"))


def test_a_start_that_outlasts_the_lease_does_not_lose_it_to_a_standby(tmp_path, postgres):
    setup = assembly.load(configure(tmp_path, ring(), lease="3s"))
    attach, loading, release = setup.backend.attach, threading.Event(), threading.Event()
    setup.backend.attach = lambda start: (loading.set(), release.wait(60), attach(start))
    driver = Driver(setup, KnowledgeBase(postgres.url), Metrics())
    driver.thread.start()
    try:
        assert loading.wait(180)
        until = time.monotonic() + 4
        with closing(KnowledgeBase(postgres.url)) as standby:
            wait_for(lambda: standby.acquire("standby") or time.monotonic() > until)
            assert not standby.leading()
        release.set()
        wait_for(lambda: not driver.trouble())
    finally:
        release.set()
        driver.stop()
        driver.thread.join()
