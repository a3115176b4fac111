"""Flows: a new one has no paths, which breaks an intent, and the loop gives it some."""

import re
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.loop import Loop
from cmape.service.api.facts import attributes, id_of, listing, table_of
from cmape.service.api.intents import check_backlog, waiting_for
from cmape.service.api.wire import Answer, Body, Cursor, Limit, Name, Page, Problem, Rate, Whole, reply, who
from cmape.service.driver import Driver

_SHOWN = ("source", "target", "rate", "delivered", "priority", "limit", "connected", "withdrawn", "paths")
_RENAMED = {"source": "from", "target": "to"}


class FlowRequest(Body):
    name: Name
    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    rate: Rate
    priority: Whole = 0


def _show(facts: Facts, id: int) -> dict[str, Any]:
    return {_RENAMED.get(name, name): value for name, value in attributes(facts, "Flow", id, *_SHOWN).items()}


def _owner(facts: Facts, id: int) -> str | None:
    """The slice whose virtual link this flow is."""
    slice = "Slice" in facts.tables and "slice" in facts["Flow"].columns and facts["Flow"]["slice"].data[id]
    return facts["Slice"].names[slice] if slice else None


def _check_name(facts: Facts, name: str) -> None:
    """A slice names its virtual links SLICE/1, SLICE/2 and so on, or SLICE/1~2 where such a name is taken."""
    link = re.fullmatch("(.+)/[1-9][0-9]*(?:~[0-9]+)?", name)
    if link and "Slice" in facts.tables and facts["Slice"].find(link[1]):
        raise HTTPException(409, f"the name {name!r} is kept for a virtual link of the slice {link[1]!r}")


def _add(loop: Loop, flow: FlowRequest, by: str) -> None:
    flows, nodes = table_of(loop.facts, "Flow"), table_of(loop.facts, "Node")
    if flow.source == flow.target:
        raise InputError(f"the flow starts and ends at {flow.source!r}")
    ends = {"source": nodes.id(flow.source), "target": nodes.id(flow.target)}
    values = {**ends, "rate": flow.rate, "priority": flow.priority, "withdrawn": False}
    id = flows.find(flow.name)
    if not id or _owner(loop.facts, id):
        _check_name(loop.facts, flow.name)
    if not id:
        check_backlog(loop, "Flow")
        loop.facts.create("Flow", flow.name, {**values, "_asked": flow.rate})
        loop.ledger.act(by, "add flow", flow.name)
        return
    known = {name: flows[name].data[id] for name in values}
    # Measurements have replaced the rate since.
    if (asked := flows["_asked"].data[id]) is not None:
        known["rate"] = asked
    if other := [_RENAMED.get(name, name) for name, value in values.items() if known[name] != value]:
        raise HTTPException(409, f"there is already a flow named {flow.name!r}, and it differs in {', '.join(other)}")


def _routed(loop: Loop, name: str, late: bool) -> Answer | None:
    if not (id := table_of(loop.facts, "Flow").find(name)):
        raise HTTPException(409, f"the flow {name!r} was deleted before it was routed")
    if loop.facts["Flow"]["connected"].data[id] and not loop.executor.working_on("Flow", name):
        return Answer(_show(loop.facts, id), 201)
    why = waiting_for(loop, "Flow", id, late)
    return Answer({**_show(loop.facts, id), "reason": why}, 202) if why else None


def _withdraw(loop: Loop, name: str, by: str) -> None:
    id = id_of(loop.facts, "Flow", name)
    if owner := _owner(loop.facts, id):
        raise HTTPException(409, f"the flow {name!r} is a virtual link of the slice {owner!r}; delete the slice")
    loop.facts["Flow"]["withdrawn"].write(id, True)
    loop.ledger.act(by, "delete flow", name)


def _gone(loop: Loop, name: str, late: bool) -> Answer | None:
    id = table_of(loop.facts, "Flow").find(name)
    if not id and not loop.executor.working_on("Flow", name):
        return Answer(None, 204)
    why = waiting_for(loop, "Flow", id, late)
    return Answer({"name": name, "withdrawn": True, "reason": why}, 202) if why else None


def add_routes(api: APIRouter, driver: Driver) -> None:
    desk = driver.desk
    waits: dict[int | str, Any] = {202: {"description": "Stored, and not carried out yet; `reason` says why."}}

    @api.get("/api/v1/flows", response_model=Page)
    async def list_flows(cursor: Cursor = None, limit: Limit = 100) -> Response:
        return reply(
            await desk.ask(lambda loop: listing(loop.facts, "Flow", cursor, limit, lambda id: _show(loop.facts, id)))
        )

    @api.post("/api/v1/flows", status_code=201, responses=waits | {409: {"model": Problem}})
    async def add_flow(flow: FlowRequest, request: Request) -> Response:
        """Answers 201 once the flow is on live paths."""
        by = who(request)
        return reply(
            *await desk.see_through(
                lambda loop: _add(loop, flow, by), lambda loop, late: _routed(loop, flow.name, late)
            )
        )

    @api.get("/api/v1/flows/{name:path}")
    async def get_flow(name: str) -> Response:
        return reply(await desk.ask(lambda loop: _show(loop.facts, id_of(loop.facts, "Flow", name))))

    @api.delete("/api/v1/flows/{name:path}", status_code=204, responses=waits | {409: {"model": Problem}})
    async def delete_flow(name: str, request: Request) -> Response:
        by = who(request)
        return reply(
            *await desk.see_through(lambda loop: _withdraw(loop, name, by), lambda loop, late: _gone(loop, name, late))
        )
