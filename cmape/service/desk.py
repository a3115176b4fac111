"""Where requests wait for the loop: first to be served and stored, and then, if they wish, for what comes of it."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from cmape.loop import Loop
from cmape.monitor.inbox import Inbox, Overloaded

T = TypeVar("T")
# Gives the answer, or None to be asked again after the next cycle. It must answer once it is told that it is late.
Outcome = Callable[[Loop, bool], T | None]

WAIT_FOR_OUTCOME = 3.0
_WAIT_FOR_LOOP = 10.0


class NotReady(Exception):
    """The loop cannot answer now. A write that ends so may or may not take effect, and can be sent again."""


class _Watch(NamedTuple):
    outcome: Outcome[Any]
    answer: asyncio.Future[Any]
    deadline: float


# An answer, and its result or its exception.
_Ready = tuple[asyncio.Future[Any], Any]


def _settle(ready: Sequence[_Ready]) -> None:
    for answer, result in ready:
        if not answer.done():
            (answer.set_exception if isinstance(result, BaseException) else answer.set_result)(result)


def _hand_over(ready: Sequence[_Ready]) -> None:
    """Wakes the event loop once for them all: each waking takes the interpreter from the loop's thread."""
    for events in {answer.get_loop() for answer, _ in ready}:
        # One that has closed has nobody left to answer.
        with suppress(RuntimeError):
            events.call_soon_threadsafe(_settle, [pair for pair in ready if pair[0].get_loop() is events])


class Desk:
    """`ask` and `see_through` are for the event loop's thread, and the rest for the loop's."""

    def __init__(self, wake: Callable[[], None], trouble: Callable[[], str]) -> None:
        self.inbox = Inbox(wake)
        self._trouble = trouble
        self._watches: list[_Watch] = []

    async def ask(self, request: Callable[[Loop], T]) -> T:
        """What a function gives in the loop's thread, once all that it wrote or saw is stored."""
        return await self._await(asyncio.wrap_future(self._queue(request)))

    async def see_through(self, request: Callable[[Loop], object], outcome: Outcome[T]) -> T:
        """Runs a request, and gives the first answer of `outcome`, which sees only stored facts."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def serve(loop: Loop) -> None:
            if not answer.cancelled():
                request(loop)
                self._watches.append(_Watch(outcome, answer, time.monotonic() + WAIT_FOR_OUTCOME))

        def pass_on_failure(queued: Future[None]) -> None:
            if error := queued.exception():
                _hand_over([(answer, error)])

        self._queue(serve).add_done_callback(pass_on_failure)
        return await self._await(answer)

    def _queue(self, request: Callable[[Loop], T]) -> Future[T]:
        if trouble := self._trouble():
            raise NotReady(trouble)
        try:
            return self.inbox.ask(request)
        except Overloaded as error:
            raise NotReady(str(error)) from None

    async def _await(self, answer: asyncio.Future[T]) -> T:
        try:
            async with asyncio.timeout(_WAIT_FOR_LOOP):
                return await answer
        except TimeoutError:
            raise NotReady(self._trouble() or "the loop did not answer in time") from None

    def answer(self, loop: Loop, last: bool = False) -> float:
        """Answers whom it can after a stored cycle, or all after the `last`. Gives the seconds until one is late."""
        now, watches, self._watches = time.monotonic(), self._watches, []
        ready: list[_Ready] = []
        for watch in watches:
            try:
                result = watch.outcome(loop, last or now >= watch.deadline)
            except Exception as error:
                result = error
            if result is None:
                self._watches.append(watch)
            else:
                ready.append((watch.answer, result))
        _hand_over(ready)
        return self._watches[0].deadline - now if self._watches else math.inf

    def turn_away(self, why: str) -> None:
        """Answers everyone who waits, since nothing will be stored for now."""
        watches, self._watches = self._watches, []
        _hand_over([(watch.answer, NotReady(why)) for watch in watches])
        self.inbox.fail(NotReady(why))
