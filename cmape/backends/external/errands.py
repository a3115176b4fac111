"""The thread that makes every call, so that the loop's thread never waits for one."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, NamedTuple

from cmape.backends.external import prometheus
from cmape.backends.external.answers import Failure
from cmape.backends.external.bindings import Bindings
from cmape.backends.external.inventory import Inventory, Listing
from cmape.backends.external.joins import Query
from cmape.backends.external.options import Options
from cmape.backends.external.orders import Caller
from cmape.backends.external.servers import Servers
from cmape.backends.external.steps import Step
from cmape.contracts import Outcome

log = logging.getLogger(__name__)
_STOP_WITHIN = 0.5


class Lists(NamedTuple):
    """Each list, or why there is none."""

    listings: Mapping[Inventory, Listing | str]


class Round(NamedTuple):
    """The values of each query by their labels, or why there are none. `began` is by `time.monotonic`."""

    began: float
    answers: Mapping[Query, Mapping[Any, Any] | str]


class Survey(NamedTuple):
    """The objects whose state is not as desired."""

    drifted: set[tuple[str, str]]


class Errands:
    """What they bring is put in `news`. Its methods are for the loop's thread."""

    def __init__(self, options: Options, bindings: Bindings, wake: Callable[[], None]) -> None:
        self.news: deque[Lists | Round | Survey | Outcome | BaseException] = deque()
        self._options, self._bindings, self._wake = options, bindings, wake
        self._servers = Servers(options.servers)
        self._caller = Caller(self._servers)
        # Orders do not queue behind queries or a survey.
        self._acting, self._querying = asyncio.Semaphore(options.parallel), asyncio.Semaphore(options.parallel)
        self._tasks: set[asyncio.Task[None]] = set()
        self._latest: dict[tuple[str, str], asyncio.Future[None]] = {}
        self._events, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="external", daemon=True)
        self._thread.start()
        if bindings.inventories:
            self._start(self._keep_listing)
        if bindings.queries:
            self._start(self._keep_querying)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._events) as runner:
            runner.run(self._stop.wait())

    def close(self) -> None:
        """Gives up the calls under way, and ends their programs: a daemon that no longer leads must do nothing more."""
        self._events.call_soon_threadsafe(self._stop.set)
        self._thread.join(_STOP_WITHIN)

    def _start(self, errand: Callable[..., Coroutine[Any, Any, None]], *args: Any) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._tell(error)

        def begin() -> None:
            self._tasks.add(task := asyncio.create_task(errand(*args)))
            task.add_done_callback(ended)

        self._events.call_soon_threadsafe(begin)

    def _tell(self, news: Lists | Round | Survey | Outcome | BaseException) -> None:
        self.news.append(news)
        self._wake()

    async def _keep_listing(self) -> None:
        while True:
            began, listings = time.monotonic(), dict[Inventory, Listing | str]()
            for inventory in self._bindings.inventories:
                try:
                    listings[inventory] = await inventory.fetch(self._servers)
                except Failure as failure:
                    listings[inventory] = str(failure)
            self._tell(Lists(listings))
            options, failed = self._options, any(isinstance(listing, str) for listing in listings.values())
            every = min(options.list_every, options.query_every) if failed else options.list_every
            await asyncio.sleep(began + every - time.monotonic())

    async def _keep_querying(self) -> None:
        while True:
            began, queries = time.monotonic(), self._bindings.queries
            answers = await asyncio.gather(*map(self._ask, queries))
            self._tell(Round(began, dict(zip(queries, answers, strict=True))))
            await asyncio.sleep(began + self._options.query_every - time.monotonic())

    async def _ask(self, query: Query) -> Mapping[Any, Any] | str:
        request = prometheus.request_for(query.spec.server, query.spec.query, self._options.timeout)
        try:
            async with self._querying:
                return query.index(prometheus.samples_in(await self._servers.send(request)))
        except Failure as failure:
            return str(failure)

    def order(self, id: str, steps: Sequence[Step], timeout: float) -> None:
        self._start(self._carry_out, id, steps, time.monotonic() + timeout)

    async def _carry_out(self, id: str, steps: Sequence[Step], deadline: float) -> None:
        """An order that restores an object waits for one that is still writing it after its time-out."""
        names, ended = {step.keeps for step in steps if step.keeps}, self._events.create_future()
        earlier = [self._latest[name] for name in names if name in self._latest]
        self._latest |= dict.fromkeys(names, ended)
        if earlier:
            await asyncio.wait(earlier)
        async with self._acting:
            self._tell(Outcome(id, *await self._caller.carry_out(steps, deadline)))
        ended.set_result(None)
        for name in names:
            if self._latest[name] is ended:
                del self._latest[name]

    def survey(self, steps: Sequence[Step]) -> None:
        self._start(self._survey, steps)

    async def _survey(self, steps: Sequence[Step]) -> None:
        """State that cannot be read is not known to have drifted."""
        drifted, waiting, failures = set[tuple[str, str]](), iter(steps), list[Failure]()

        async def read() -> None:
            for step in waiting:
                assert step.check
                assert step.keeps
                try:
                    if not await self._caller.passes(step.check):
                        drifted.add(step.keeps)
                except Failure as failure:
                    failures.append(failure)

        await asyncio.gather(*(read() for _ in range(self._options.parallel)))
        if failures:
            log.warning("%d of %d checks of state gave no answer: %s", len(failures), len(steps), failures[0])
        self._tell(Survey(drifted))
