"""Carrying out an order's steps: each is done and read back, and after a failure they are undone."""

import asyncio
import math
import time
from collections.abc import Sequence

from cmape.backends.external import commands, prometheus
from cmape.backends.external.answers import Failure, json_of
from cmape.backends.external.commands import Command
from cmape.backends.external.servers import Servers
from cmape.backends.external.steps import Call, Check, Step
from cmape.backends.external.templates import as_text, dig
from cmape.contracts import Result

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


class Caller:
    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    async def _make(self, call: Call) -> bytes:
        return await (commands.run(call) if isinstance(call, Command) else self._servers.send(call))

    async def passes(self, check: Check) -> bool:
        """Raises `Failure` if the answer says neither yes nor no."""
        try:
            answer = await self._make(check.call)
        except Failure as failure:
            said_no = failure.fate == "refused" and failure.status in (0, 404, 410)
            if said_no and check.equals is None and not check.promql:
                return False
            raise
        if check.promql:
            if not any(math.isfinite(sample.value) for sample in prometheus.samples_in(answer)):
                raise Failure("its query has no result")
            return True
        if check.field is None:
            return check.equals in (None, answer.decode(errors="replace").strip())
        try:
            return as_text(dig(json_of(answer), check.field)) == check.equals
        except LookupError:
            raise Failure(f"the answer has no field {'.'.join(check.field)[:200]!r}") from None

    async def _confirm(self, check: Check, within: float) -> Failure | None:
        """Why a check did not pass in time, if it did not."""
        deadline, pause = time.monotonic() + within, _FIRST_PAUSE
        while True:
            try:
                if await self.passes(check):
                    return None
                wanted = "" if check.equals is None else f" as {check.equals[:80]!r}"
                failure = Failure(f"it was not read back{wanted}", "refused")
            except Failure as error:
                failure = Failure(f"it could not be read back: {error}")
            if (left := deadline - time.monotonic()) <= 0:
                return failure
            await asyncio.sleep(min(pause, left))
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def carry_out(self, steps: Sequence[Step], deadline: float) -> tuple[Result, str]:
        """No step begins after the deadline, by `time.monotonic`, since the loop has given up on it by then."""
        begun: list[Step] = []
        for step in steps:
            if step.keeps and step.check and not await self._confirm(step.check, 0.0):
                continue
            if time.monotonic() >= deadline:
                return await self._take_back(begun, Failure("its time ran out", "unsent"))
            if failure := await self._attempt(step):
                # A server that says no has done nothing, but a program may have got half way.
                traces = failure.fate != "unsent" and not (failure.fate == "refused" and failure.status)
                if traces and (step.undo or step.keeps):
                    begun.append(step)
                return await self._take_back(begun, failure)
            begun.append(step)
        return "done", ""

    async def _attempt(self, step: Step) -> Failure | None:
        try:
            await self._make(step.do)
        except Failure as failure:
            # What got no clear answer may have been done all the same.
            if failure.fate != "doubtful" or not step.check or await self._confirm(step.check, step.check.within):
                return failure
            return None
        unread = await self._confirm(step.check, step.check.within) if step.check else None
        # The call was accepted, so unless it is undone it may only be slow to show.
        return Failure(str(unread)) if unread and not step.undo else unread

    async def _take_back(self, begun: Sequence[Step], failure: Failure) -> tuple[Result, str]:
        """Desired state is left for the loop to restore, which it does after an `unknown`."""
        clean, error = failure.fate != "doubtful", str(failure)
        for step in reversed(begun):
            clean = clean and step.undo is not None
            try:
                if step.undo:
                    await self._make(step.undo)
            except Failure as second:
                return "unknown", f"{error}; then its undo failed: {second}"
        return "failed" if clean else "unknown", error
