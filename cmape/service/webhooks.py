"""Notifications of approvals, failed changes and the breaker. The loop only queues; the server's thread sends."""

import asyncio
import html
from collections import deque
from collections.abc import Iterator
from typing import Any

import orjson

from cmape.backends.external.answers import Failure
from cmape.backends.external.servers import Request, Servers, headers_of, trust_of, url_of
from cmape.contracts import Change
from cmape.knowledge.ledger import log
from cmape.language.documents.config import ConfigSpec
from cmape.loop import Cycle, Loop
from cmape.service.api.changes import summary
from cmape.service.driver import Driver

Event = dict[str, Any]
MOST_WAITING, MOST_AT_ONCE = 1000, 50
RETRY_AFTER: tuple[float, ...] = (1, 5, 30, 120, 600)
# Chat services take about one message a second.
REST = 1.0
_ANSWER_WITHIN, _CLOSE_WITHIN = 10.0, 2.0
_LINES_SHOWN, _SUBJECTS_SHOWN = 5, 20
_WORTH_RETRYING = (408, 429)


def check(config: ConfigSpec) -> None:
    """Raises `InputError` for a webhook that could never be called."""
    for spec in config.webhooks.values():
        url_of(spec)
        headers_of(spec)
        trust_of(spec)


def _events(loop: Loop, cycle: Cycle) -> Iterator[Event]:
    for change in cycle.news.changes.values():
        if change.status == "proposed":
            yield _about(change, "approval", f"awaits approval: `cmape approve {change.id}`")
        elif change.status == "failed" or (change.status == "undone" and change.attempted):
            how = "failed" if change.status == "failed" else "failed and was undone"
            yield _about(change, "failure", f"{how}: `cmape explain {change.id}`")
    for what, intent in cycle.news.events:
        if what == "breaker" and (pause := loop.executor.brakes.paused):
            text = f"The breaker has paused the loop, since {pause['reason']}. `cmape resume` goes on."
            yield {"id": f"breaker-{pause['at']}", "event": what, "at": pause["at"], "intent": intent, "text": text}


def _about(change: Change, event: str, words: str) -> Event:
    """The text names no object: tenants choose some of those names, and a chat service would obey `@everyone`."""
    return {
        "id": f"{event}-{change.id}",
        "event": event,
        "at": change.ended or change.at,
        "intent": change.intent,
        "text": f"Change {change.id} of {change.intent} {words}",
        "change": summary(change) | {"subject": list(change.subject[:_SUBJECTS_SHOWN])},
    }


def _body(events: list[Event]) -> bytes:
    lines = [event["text"] for event in events[:_LINES_SHOWN]]
    lines += [f"And {len(events) - len(lines)} more."] * (len(events) > len(lines))
    return orjson.dumps({"text": html.escape("\n".join(lines), quote=False), "events": events}, default=str)


class Webhooks:
    """Made in the server's thread. Each webhook has its own queue, so that one that is away delays no other."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._server = driver, asyncio.get_running_loop()
        self._waiting: dict[str, deque[Event]] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}
        driver.on_cycle.append(self._hear)

    def _hear(self, loop: Loop, cycle: Cycle) -> None:
        if self._driver.setup.config.webhooks and (events := list(_events(loop, cycle))):
            self._server.call_soon_threadsafe(self._queue, events)

    def _queue(self, events: list[Event]) -> None:
        for name, spec in self._driver.setup.config.webhooks.items():
            waiting = self._waiting.setdefault(name, deque(maxlen=MOST_WAITING))
            wanted = [event for event in events if event["event"] in spec.events]
            self._count(name, "lost", max(0, len(waiting) + len(wanted) - MOST_WAITING))
            waiting.extend(wanted)
            if waiting and (name not in self._senders or self._senders[name].done()):
                self._senders[name] = asyncio.create_task(self._empty(name, waiting))

    async def _empty(self, name: str, waiting: deque[Event]) -> None:
        while waiting:
            events = [waiting.popleft() for _ in range(min(len(waiting), MOST_AT_ONCE))]
            self._count(name, "sent" if await self._send(name, _body(events)) else "lost", len(events))
            await asyncio.sleep(REST)

    async def _send(self, name: str, body: bytes) -> bool:
        for pause in (*RETRY_AFTER, None):
            specs = self._driver.setup.config.webhooks
            if name not in specs:
                break
            try:
                await Servers(specs).send(Request(name, "POST", "/", _ANSWER_WITHIN, body=body))
                return True
            except Failure as failure:
                if pause is None or (300 <= failure.status < 500 and failure.status not in _WORTH_RETRYING):
                    log.error("the webhook %s; its message is lost", failure)
                    break
                log.warning("the webhook %s; it is tried again in %g s", failure, pause)
                await asyncio.sleep(pause)
        return False

    def _count(self, name: str, result: str, events: int) -> None:
        self._driver.metrics.notices.labels(name, result).inc(events)

    async def close(self) -> None:
        """Gives what is waiting a moment to go out."""
        if self._senders:
            await asyncio.wait(self._senders.values(), timeout=_CLOSE_WITHIN)
