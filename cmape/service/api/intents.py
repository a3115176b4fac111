"""Intents: which are broken, for which objects, and what each of those waits for."""

from dataclasses import asdict
from itertools import islice
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from cmape.analyze.tracker import Tracker
from cmape.errors import unknown
from cmape.explain.waiting import FOR_A_PERSON, waiting
from cmape.loop import Loop
from cmape.service.api.wire import Limit, Page, reply
from cmape.service.desk import NotReady
from cmape.service.driver import Driver
from cmape.service.metrics import Metrics

_SHOWN_IN_LISTS = 10
_MOST_WAITING = 10_000


def _trackers_of(loop: Loop, type: str) -> list[Tracker]:
    """Those of the broken intents that are each about one object of this type."""
    trackers = loop.analyzer.trackers.values()
    return [each for each in trackers if each.violations and tuple(each.intent.selection.types) == (type,)]


def check_backlog(loop: Loop, type: str) -> None:
    """In a pause or in shadow mode nothing is decided, and requests would pile up without end."""
    if any(len(tracker.violations) >= _MOST_WAITING for tracker in _trackers_of(loop, type)):
        raise NotReady(f"{_MOST_WAITING:,} {type.lower()}s are already waiting; `cmape status` says for what")


def waiting_for(loop: Loop, type: str, id: int, late: bool) -> str:
    """Why a request about an object is answered before it is carried out. Nothing while waiting may still help."""
    for tracker in _trackers_of(loop, type):
        if violation := tracker.violations.get((id,)):
            kind, why, *_ = waiting(loop, violation)
            if late or kind in FOR_A_PERSON:
                return why
    return "it is not carried out yet" if late else ""


def show_intent(loop: Loop, metrics: Metrics, tracker: Tracker, limit: int = _SHOWN_IN_LISTS) -> dict[str, Any]:
    intent = tracker.intent
    progress = metrics.learning.get(intent.name)
    return {
        "name": intent.name,
        "description": intent.description,
        "state": "broken" if tracker.violations else "held",
        "mode": loop.executor.mode_of(intent.name),
        "strategy": intent.spec.strategy,
        "priority": intent.spec.priority,
        "stopped": loop.executor.brakes.stopped.get(intent.name),
        "broken": len(tracker.violations),
        "violations": [
            {"subject": each.subject, "since": each.since, "attempts": each.attempts, "why": waiting(loop, each).why}
            for each in islice(tracker.violations.values(), limit)
        ],
        "learning": asdict(progress) if progress else None,
    }


def show_intents(loop: Loop, metrics: Metrics) -> list[dict[str, Any]]:
    return [show_intent(loop, metrics, tracker) for tracker in loop.analyzer.trackers.values()]


def tracker_of(loop: Loop, name: str) -> Tracker:
    if name not in loop.analyzer.trackers:
        raise HTTPException(404, str(unknown("intent", name, loop.analyzer.trackers)))
    return loop.analyzer.trackers[name]


def add_routes(api: APIRouter, driver: Driver) -> None:
    @api.get("/api/v1/intents", response_model=Page)
    async def list_intents() -> Response:
        return reply({"items": await driver.desk.ask(lambda loop: show_intents(loop, driver.metrics)), "next": None})

    @api.get("/api/v1/intents/{name:path}")
    async def get_intent(name: str, limit: Limit = 100) -> Response:
        """With the `limit` oldest of its violations."""
        return reply(
            await driver.desk.ask(lambda loop: show_intent(loop, driver.metrics, tracker_of(loop, name), limit))
        )
