"""The one thread that owns the loop: it leads or stands by, cycles, reloads, and builds the loop again if it breaks."""

import gc
import logging
import math
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Literal

from cmape import assembly, warming
from cmape.assembly import Setup
from cmape.errors import InputError
from cmape.knowledge.errors import Fenced, Unavailable
from cmape.knowledge.ledger import log
from cmape.knowledge.store import KnowledgeBase
from cmape.loop import Cycle, Loop
from cmape.service.desk import Desk, NotReady
from cmape.service.metrics import Metrics
from cmape.service.scheduler import TICK, Alarm, Clock
from cmape.service.trainer import Trainer
from cmape.service.worker import SearchWorker

Phase = Literal["starting", "leading", "standby", "recovering", "stopping"]

TURN_SECONDS = 0.05
_LAND_WITHIN = 2.0
_SLOW_WARM, _LONGEST_START = 4.0, 600.0
_ASK_FOR_LEASE_EVERY = 0.5
_FIRST_BACK_OFF, _LONGEST_BACK_OFF = 0.25, 30.0


def warm(setup: Setup) -> None:
    notice = threading.Timer(_SLOW_WARM, log.info, ["compiling the numeric kernels, once after installing"])
    notice.start()
    try:
        warming.warm(setup.apps)
    finally:
        notice.cancel()


@contextmanager
def _keeping_lease(knowledge: KnowledgeBase, lease: float) -> Iterator[None]:
    """A large network may outlast the lease while it loads, and then two daemons would depose each other for ever."""
    done, until = threading.Event(), time.monotonic() + _LONGEST_START

    def renew() -> None:
        while not done.wait(lease / 4) and time.monotonic() < until:
            with suppress(Unavailable, Fenced):
                knowledge.renew()

    thread = threading.Thread(target=renew, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Driver:
    """Other threads may call `trouble`, `switch` and `stop`, read `phase` and `setup`, and go to the `desk`.

    `on_lead`, `on_cycle` and `on_fenced` are called in its thread. `beat` is when that last showed that it is alive.
    """

    def __init__(self, setup: Setup, knowledge: KnowledgeBase, metrics: Metrics) -> None:
        self.setup, self.knowledge, self.metrics = setup, knowledge, metrics
        self.phase: Phase = "starting"
        self.clock = Clock()
        self.on_lead: Callable[[], None] = lambda: None
        self.on_cycle: list[Callable[[Loop, Cycle], None]] = []
        self.on_fenced: Callable[[], None] = lambda: None
        self.thread = threading.Thread(target=self._run, name="loop", daemon=True)
        self._alarm = Alarm()
        self.desk = Desk(self._alarm.ring, self.trouble)
        self.trainer = Trainer(lambda: self.setup, knowledge, self.desk.inbox, metrics)
        self._lease = setup.config.lease
        self._loop: Loop | None = None
        self._worker = SearchWorker(setup, wake=self._alarm.ring)
        self._switches: queue.SimpleQueue[tuple[Setup, Future[None]]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._trouble = "the daemon is starting"
        self.beat = time.monotonic()
        self._high_water = -math.inf
        metrics.ready.set_function(lambda: not self.trouble())
        metrics.leader.set_function(knowledge.leading)
        metrics.clock_ahead.set_function(lambda: self.clock.ahead)
        metrics.searches.set_function(lambda: self._worker.searches)

    def trouble(self) -> str:
        """Why the daemon is not ready, or nothing."""
        silent = time.monotonic() - self.beat
        return self._trouble or (f"the loop has been stuck for {silent:.0f} s" if silent > self._lease else "")

    def acquire(self) -> bool:
        return self.knowledge.acquire(f"{socket.gethostname()}:{os.getpid()}", self._lease)

    def switch(self, setup: Setup) -> Future[None]:
        """Puts a Setup in force between two cycles. If that fails, the last one stays."""
        future: Future[None] = Future()
        self._switches.put((setup, future))
        self._alarm.ring()
        return future

    def stop(self) -> None:
        self._stopping.set()
        self._alarm.ring()

    def _run(self) -> None:
        self._alarm.start()
        back_off = _FIRST_BACK_OFF
        while not self._stopping.is_set():
            self.beat = began = time.monotonic()
            pause = _ASK_FOR_LEASE_EVERY
            try:
                self._take_turn()
            except Fenced as error:
                self.metrics.errors.labels("fenced").inc()
                self._give_up("standby", f"standing by: {error}")
                self.on_fenced()
            except Unavailable as error:
                self._give_up("recovering", str(error))
            except Exception as error:
                self.metrics.errors.labels("cycle").inc()
                pause = _FIRST_BACK_OFF if time.monotonic() - began > _LONGEST_BACK_OFF else back_off
                back_off = min(2 * pause, _LONGEST_BACK_OFF)
                cause = str(error) if isinstance(error, InputError) else type(error).__name__
                log.error("the loop is built again in %g s", pause, exc_info=not isinstance(error, InputError))
                self._give_up("recovering", f"the loop failed: {cause}")
            self._idle(pause)
        self._give_up("stopping", "the daemon is stopping", logging.DEBUG)
        self._alarm.close()
        self.knowledge.close()

    def _idle(self, seconds: float) -> None:
        """Waits without a loop. A new Setup is only kept for the next one, which is then tried at once."""
        until = time.monotonic() + seconds
        while not self._stopping.is_set() and (left := until - time.monotonic()) > 0:
            if not self._switches.empty():
                setup, future = self._switches.get()
                if future.set_running_or_notify_cancel():
                    self.setup = setup
                    future.set_result(None)
                    return
            self._alarm.sleep(left)

    def _take_turn(self) -> None:
        """Leads until the daemon stops, if nobody else does."""
        warm(self.setup)
        if self.phase == "starting":
            # The libraries' own objects would otherwise be walked by every full collection, with all threads held.
            gc.freeze()
        if self._stopping.is_set():
            return
        if not self.acquire():
            self._give_up("standby", f"standing by: another daemon leads {self.knowledge.label}")
            return
        rest = self._start(self.setup)
        self.on_lead()
        if self.phase != "starting":
            log.warning("this daemon now leads %s", self.knowledge.label)
        self.phase = "leading"
        while not self._stopping.is_set():
            self._alarm.sleep(rest)
            rest = self._cycle() if self._switches.empty() else self._switch(*self._switches.get())
        self._land()

    def _start(self, setup: Setup) -> float:
        self._loop = None
        self._worker.close()
        self.setup.backend.close()
        self.setup, self._worker = setup, SearchWorker(setup, wake=self._alarm.ring)
        with _keeping_lease(self.knowledge, self._lease):
            loop = assembly.start(setup, self.clock.now(), self.knowledge, self.desk.inbox, self._worker)
            loop.turn_seconds = TURN_SECONDS
            self.trainer.follow(loop)
            self.clock.reach(loop.ledger.now)
            self.metrics.follow(setup)
            self._loop, self._high_water = loop, -math.inf
            return self._cycle()

    def _cycle(self) -> float:
        """Runs one, and gives the seconds until the next."""
        loop, now = self._loop, self.clock.now()
        assert loop is not None
        if now >= self._high_water:
            # This write also renews the lease, and shows within a tick that the database is away.
            self._high_water = now + TICK
            loop.ledger.remember(assembly.HIGH_WATER, self._high_water)
        cycle = loop.cycle(now)
        self.beat = time.monotonic()
        self.metrics.count(cycle)
        for listener in self.on_cycle:
            listener(loop, cycle)
        if trouble := loop.ledger.trouble:
            if not self._trouble:
                self.metrics.errors.labels("database").inc()
            self._trouble = trouble
            self.desk.turn_away(trouble)
            return cycle.due - now
        if not loop.stopping:
            self._trouble = ""
        self.trainer.tick(loop)
        self.metrics.read(loop, self.setup)
        return min(self.desk.answer(loop), min(cycle.due, self._high_water) - self.clock.now())

    def _close(self) -> bool:
        assert self._loop is not None
        self._high_water = self.clock.now()
        self._loop.ledger.remember(assembly.HIGH_WATER, self._high_water)
        return self._loop.close(self._high_water)

    def _switch(self, setup: Setup, future: Future[None]) -> float:
        if not future.set_running_or_notify_cancel():
            return 0.0
        last, closed = self.setup, False
        try:
            if not (closed := self._close()):
                future.set_exception(NotReady("the knowledge base is away"))
                return 0.0
            rest = self._start(setup)
        except Exception as error:
            setup.backend.close()
            self.setup = last
            future.set_exception(NotReady(str(error)) if isinstance(error, Fenced | Unavailable) else error)
            if not closed or isinstance(error, Fenced):
                raise
            self.desk.turn_away("a reload failed")
            return self._start(last)
        future.set_result(None)
        return rest

    def _land(self) -> None:
        """Begins nothing more, and gives the waves in flight a moment. The next start takes up what is still open."""
        loop, until = self._loop, time.monotonic() + _LAND_WITHIN
        assert loop is not None
        self.phase, self._trouble, loop.stopping = "stopping", "the daemon is stopping", True
        rest = self._cycle()
        while (left := until - time.monotonic()) > 0 and any(run.flight for run in loop.executor.journal.runs.values()):
            self._alarm.sleep(min(rest, left))
            rest = self._cycle()
        if self._close():
            self.desk.answer(loop, last=True)
        else:
            log.warning("what happened since the knowledge base went away is not stored")

    def _give_up(self, phase: Phase, why: str, level: int = logging.WARNING) -> None:
        """Forgets the loop, whose memory may be ahead of the knowledge base or behind it."""
        if why != self._trouble:
            log.log(level, "%s", why)
        self.phase, self._trouble, self._loop = phase, why, None
        self.desk.turn_away(why)
        self.metrics.forget()
        self.trainer.close()
        self._worker.close()
        self.setup.backend.close()
