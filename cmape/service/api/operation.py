"""The daemon itself: metrics, health, status, reload, pause and resume."""

import time
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from cmape.contracts import OPEN
from cmape.execute.reconciler import RECONCILE
from cmape.loop import Loop
from cmape.service.api.changes import summary
from cmape.service.api.drains import show_drains
from cmape.service.api.intents import show_intents, tracker_of
from cmape.service.api.wire import Body, Name, Remark, reply, who
from cmape.service.desk import NotReady
from cmape.service.driver import Driver
from cmape.service.reload import Reloader

_PROPOSALS_SHOWN = 20


class Resume(Body):
    """With no `intent`, the whole loop."""

    intent: Name | None = None


class Pause(Resume):
    reason: Remark = ""


def _brakes(loop: Loop) -> dict[str, Any]:
    return {"paused": loop.executor.brakes.paused, "stopped": dict(loop.executor.brakes.stopped)}


def _check_intent(loop: Loop, name: str | None) -> None:
    if name not in (None, RECONCILE, *loop.executor.brakes.stopped):
        tracker_of(loop, str(name))


def _overview(loop: Loop, driver: Driver) -> dict[str, Any]:
    changes = [run.change for run in loop.executor.journal.runs.values()]
    proposals = [change for change in changes if change.status == "proposed"]
    return _brakes(loop) | {
        "blind": loop.blind,
        "changes": {status: sum(change.status == status for change in changes) for status in OPEN},
        "proposals": [*map(summary, proposals[:_PROPOSALS_SHOWN])],
        "last_proposal": max((change.id for change in proposals), default=None),
        "drains": show_drains(loop, driver),
        "intents": show_intents(loop, driver.metrics),
    }


def add_probes(api: APIRouter, driver: Driver) -> None:
    """None of these needs a token or waits for the loop."""
    anyone: dict[str, Any] = {"response_class": PlainTextResponse, "openapi_extra": {"security": []}}

    async def metrics() -> Response:
        return Response(driver.metrics.text(), media_type="text/plain; version=0.0.4; charset=utf-8")

    async def healthy() -> Response:
        return PlainTextResponse("cmape is healthy.\n")

    async def ready() -> Response:
        if trouble := driver.trouble():
            return PlainTextResponse(f"cmape is not ready: {trouble}\n", 503)
        return PlainTextResponse("cmape is ready.\n")

    for path, probe in {"/metrics": metrics, "/-/healthy": healthy, "/-/ready": ready}.items():
        api.get(path, **anyone)(probe)
        api.head(path, include_in_schema=False)(probe)


def add_routes(api: APIRouter, driver: Driver, reloader: Reloader) -> None:
    started, release = time.time(), version("cmape")

    @api.get("/api/v1/status")
    async def status() -> Response:
        """Always answers. What only the loop knows is left out while the daemon is not `ready`."""
        try:
            overview, trouble = await driver.desk.ask(lambda loop: _overview(loop, driver)), ""
        except NotReady as error:
            overview, trouble = {}, str(error)
        daemon = {"version": release, "started": started, "phase": driver.phase, "ready": not trouble}
        files = {"mode": driver.setup.mode, "database": driver.knowledge.label, "reload_error": reloader.error}
        return reply(daemon | {"trouble": trouble, "clock_warning": driver.clock.warning} | files | overview)

    @api.post("/-/reload")
    async def reload(request: Request) -> Response:
        """Reads the files again. With 422 and the cause, the last good configuration stays."""
        return reply({"reloaded": True, "needs_restart": await reloader.reload(who(request))})

    @api.post("/api/v1/pause")
    async def pause(request: Request, body: Pause | None = None) -> Response:
        """No new change starts. A running one is finished, or ended where that is safe."""
        asked = body or Pause()

        def act(loop: Loop) -> dict[str, Any]:
            _check_intent(loop, asked.intent)
            loop.executor.brakes.pause(who(request), asked.reason, asked.intent)
            return _brakes(loop)

        return reply(await driver.desk.ask(act))

    @api.post("/api/v1/resume")
    async def resume(request: Request, body: Resume | None = None) -> Response:
        """Also lets what was given up or held back be tried again at once."""
        intent = body.intent if body else None

        def act(loop: Loop) -> dict[str, Any]:
            _check_intent(loop, intent)
            loop.resume(who(request), intent)
            return _brakes(loop)

        return reply(await driver.desk.ask(act))
