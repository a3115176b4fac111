"""Drains: a request only sets a link's or a node's window, and the routing intents do the rest."""

import math
from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import AwareDatetime, Field

from cmape.errors import InputError
from cmape.language.types import Type
from cmape.loop import Loop
from cmape.service.api.facts import id_of, table_of
from cmape.service.api.intents import waiting_for
from cmape.service.api.wire import Answer, Body, Page, Period, reply, time_or_none, who
from cmape.service.driver import Driver

Kind = Literal["link", "node"]
_KINDS: tuple[Kind, ...] = ("link", "node")


class Window(Body):
    """It starts now unless `from` is given, and lasts for ever unless `until` or `duration` is."""

    start: AwareDatetime | None = Field(None, alias="from")
    until: AwareDatetime | None = None
    duration: Period | None = None

    def times(self, now: float) -> tuple[float, float]:
        if self.until and self.duration:
            raise InputError("give `until` or `duration`, not both")
        start = self.start.timestamp() if self.start else now
        end = self.until.timestamp() if self.until else start + (self.duration or math.inf)
        if end <= max(start, now):
            raise InputError("the window must end in the future, and after it starts")
        return start, end


def _being_left(loop: Loop, kind: Kind, name: str) -> bool:
    """Whether a running change moves a flow off it. The facts already show that flow's new paths."""
    waves = (wave for run in loop.executor.journal.runs.values() for wave in run.change.waves)
    before = (
        write.values for wave in waves for order in wave.orders for write in order.inverse if write.type == "Flow"
    )
    paths = (path for values in before for path in values.get("paths", ()))
    return any(name in (path["links"] if kind == "link" else path["nodes"][1:-1]) for path in paths)


def _show(loop: Loop, driver: Driver, kind: Kind, name: str) -> dict[str, Any]:
    facts, type = loop.facts, kind.title()
    id, table = id_of(facts, type, name), facts[type]
    start, end, drained = (table[attribute].data[id] for attribute in ("drain_from", "drain_until", "drained"))
    scope = driver.setup.domain.scope.with_variables({"it": Type("object", type)})
    if start <= facts.now < end:
        empty = drained and not _being_left(loop, kind, name) and scope.expression("it.empty").call(facts, id)
        state = "drained" if empty else "draining"
    else:
        state = "returning" if drained else "scheduled" if facts.now < start < math.inf else "in service"
    return {"kind": kind, "name": name, "state": state, "from": time_or_none(start), "until": time_or_none(end)}


def show_drains(loop: Loop, driver: Driver) -> list[dict[str, Any]]:
    drains = []
    for kind in _KINDS:
        table = loop.facts.tables.get(kind.title())
        if table and "drain_from" in table.columns:
            planned = np.isfinite(table["drain_from"].array) & (table["drain_until"].array > loop.facts.now)
            for id in np.flatnonzero(table.exists.array & (planned | table["drained"].array)).tolist():
                drains.append(_show(loop, driver, kind, table.names[id]))
    return drains


def add_routes(api: APIRouter, driver: Driver) -> None:
    waits: dict[int | str, Any] = {202: {"description": "Stored, and still `draining` or `returning`."}}

    async def set_window(kind: Kind, name: str, window: Window | None, by: str) -> Response:
        def request(loop: Loop) -> None:
            id, table = id_of(loop.facts, kind.title(), name), table_of(loop.facts, kind.title())
            start, end = window.times(loop.facts.now) if window else (math.inf, math.inf)
            table["drain_from"].write(id, start)
            table["drain_until"].write(id, end)
            times = {"from": start, "until": time_or_none(end)} if window else {}
            loop.ledger.act(by, f"{'drain' if window else 'undrain'} {kind}", name, **times)

        def settled(loop: Loop, late: bool) -> Answer | None:
            drain = _show(loop, driver, kind, name)
            if drain["state"] not in ("draining", "returning"):
                return Answer(drain)
            why = waiting_for(loop, kind.title(), id_of(loop.facts, kind.title(), name), late)
            return Answer(drain, 202) if why else None

        return reply(*await driver.desk.see_through(request, settled))

    @api.get("/api/v1/drains", response_model=Page)
    async def list_drains() -> Response:
        return reply({"items": await driver.desk.ask(lambda loop: show_drains(loop, driver)), "next": None})

    @api.get("/api/v1/drains/{kind}/{name:path}")
    async def get_drain(kind: Kind, name: str) -> Response:
        return reply(await driver.desk.ask(lambda loop: _show(loop, driver, kind, name)))

    @api.put("/api/v1/drains/{kind}/{name:path}", responses=waits)
    async def drain(kind: Kind, name: str, request: Request, window: Window | None = None) -> Response:
        return await set_window(kind, name, window or Window.model_validate({}), who(request))

    @api.delete("/api/v1/drains/{kind}/{name:path}", responses=waits)
    async def undrain(kind: Kind, name: str, request: Request) -> Response:
        """Lets traffic come back, or calls off a window."""
        return await set_window(kind, name, None, who(request))
