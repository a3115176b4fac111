"""Where requests wait for the loop: first to be served and stored, and then, if they wish, for what comes of it."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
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
    answer: Future[Any]
    deadline: float


class Desk:
    """`ask` and `see_through` are for the event loop's thread, and the rest for the loop's."""

    def __init__(self, wake: Callable[[], None], trouble: Callable[[], str]) -> None:
        self.inbox = Inbox(wake)
        self._trouble = trouble
        self._watches: list[_Watch] = []

    async def ask(self, request: Callable[[Loop], T]) -> T:
        """What a function gives in the loop's thread, once all that it wrote or saw is stored."""
        return await self._await(self._queue(request))

    async def see_through(self, request: Callable[[Loop], object], outcome: Outcome[T]) -> T:
        """Runs a request, and gives the first answer of `outcome`, which sees only stored facts."""
        answer: Future[T] = Future()

        def serve(loop: Loop) -> None:
            if answer.set_running_or_notify_cancel():
                request(loop)
                self._watches.append(_Watch(outcome, answer, time.monotonic() + WAIT_FOR_OUTCOME))

        def pass_on_failure(queued: Future[None]) -> None:
            if error := queued.exception():
                with suppress(InvalidStateError):
                    answer.set_exception(error)

        self._queue(serve).add_done_callback(pass_on_failure)
        return await self._await(answer)

    def _queue(self, request: Callable[[Loop], T]) -> Future[T]:
        if trouble := self._trouble():
            raise NotReady(trouble)
        try:
            return self.inbox.ask(request)
        except Overloaded as error:
            raise NotReady(str(error)) from None

    async def _await(self, answer: Future[T]) -> T:
        try:
            async with asyncio.timeout(_WAIT_FOR_LOOP):
                return await asyncio.wrap_future(answer)
        except TimeoutError:
            raise NotReady(self._trouble() or "the loop did not answer in time") from None

    def answer(self, loop: Loop, last: bool = False) -> float:
        """Answers whom it can after a stored cycle, or all after the `last`. Gives the seconds until one is late."""
        now, watches, self._watches = time.monotonic(), self._watches, []
        for watch in watches:
            try:
                result = watch.outcome(loop, last or now >= watch.deadline)
            except Exception as error:
                watch.answer.set_exception(error)
                continue
            if result is None:
                self._watches.append(watch)
            else:
                watch.answer.set_result(result)
        return self._watches[0].deadline - now if self._watches else math.inf

    def turn_away(self, why: str) -> None:
        """Answers everyone who waits, since nothing will be stored for now."""
        watches, self._watches = self._watches, []
        for watch in watches:
            watch.answer.set_exception(NotReady(why))
        self.inbox.fail(NotReady(why))
