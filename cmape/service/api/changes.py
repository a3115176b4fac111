"""Changes and the audit trail. They are read from the knowledge base, so a standby has them too."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response

from cmape.contracts import Change, Order, Status
from cmape.errors import InputError
from cmape.execute.narration import call_in_words, steps_in_words
from cmape.language.domain import Domain
from cmape.loop import Loop
from cmape.service.api.wire import Cursor, Limit, Name, Page, Problem, page, reply, who
from cmape.service.driver import Driver


def summary(change: Change, domain: Domain | None = None) -> dict[str, Any]:
    return {
        "id": change.id,
        "at": change.at,
        "ended": change.ended,
        "intent": change.intent,
        "subject": change.subject,
        "status": change.status,
        "reason": change.reason,
        "by": change.by,
        "summary": steps_in_words(change.plan, domain),
    }


def _with_steps(change: Change, domain: Domain) -> dict[str, Any]:
    steps = [{"action": step.action, "args": step.args} for step in change.plan.actions]
    return summary(change, domain) | {"cost": change.plan.cost, "steps": steps}


def _whole(change: Change, domain: Domain) -> dict[str, Any]:
    tree = [each._asdict() | {"summary": call_in_words(each.name, each.args, domain)} for each in change.plan.tree]
    return _with_steps(change, domain) | {
        "tree": tree,
        "decision": change.decision,
        "waves": [
            {"number": wave.number, "at": wave.at, "undoes": wave.undoes, "orders": [*map(_order, wave.orders)]}
            for wave in change.waves
        ],
    }


def _order(order: Order) -> dict[str, Any]:
    shown = {name: getattr(order, name) for name in ("id", "action", "args", "result", "error")}
    return shown | {"writes": [write._asdict() for write in order.writes]}


def add_routes(api: APIRouter, driver: Driver) -> None:
    refusals: dict[int | str, Any] = {409: {"model": Problem, "description": "Not in the state that the change is in."}}

    def stored(id: int) -> Change:
        if change := driver.knowledge.change(id):
            return change
        raise HTTPException(404, "there is no such change; `cmape history` lists them")

    async def move(id: int, act: Callable[[Loop, Change], object]) -> Response:
        """Acts, and waits a little for the change to end."""

        def request(loop: Loop) -> None:
            run = loop.executor.journal.runs.get(id)
            change = run.change if run else loop.ledger.batch.changes.get(id) or stored(id)
            try:
                act(loop, change)
            except InputError as error:
                raise HTTPException(409, str(error)) from None

        def ended(loop: Loop, late: bool) -> int | None:
            return 200 if id not in loop.executor.journal.runs else 202 if late else None

        status = await driver.desk.see_through(request, ended)
        return reply(_whole(await asyncio.to_thread(stored, id), driver.setup.domain), status)

    @api.get("/api/v1/changes", response_model=Page)
    def list_changes(
        intent: Name | None = None,
        status: Status | None = None,
        subject: Name | None = None,
        since: Annotated[float | None, Query(allow_inf_nan=False)] = None,
        cursor: Cursor = None,
        limit: Limit = 100,
    ) -> Response:
        """Newest first."""
        found = driver.knowledge.changes(
            intent=intent, status=status, subject=subject, since=since, before=cursor, limit=limit + 1
        )
        return reply(page(found, limit, partial(_with_steps, domain=driver.setup.domain), lambda change: change.id))

    @api.get("/api/v1/changes/{id}")
    def get_change(id: int) -> Response:
        """With its decomposition tree, the plans that were weighed, and its waves."""
        return reply(_whole(stored(id), driver.setup.domain))

    @api.post("/api/v1/changes/{id}/approve", responses=refusals)
    async def approve_change(id: int, request: Request) -> Response:
        return await move(id, lambda loop, _: loop.executor.proposals.approve(id, who(request)))

    @api.post("/api/v1/changes/{id}/reject", responses=refusals)
    async def reject_change(id: int, request: Request) -> Response:
        return await move(id, lambda loop, _: loop.executor.proposals.approve(id, who(request), agreed=False))

    @api.post("/api/v1/changes/{id}/undo", responses=refusals)
    async def undo_change(id: int, request: Request) -> Response:
        return await move(id, lambda loop, change: loop.executor.undo(change, who(request)))

    @api.get("/api/v1/acts", response_model=Page)
    def list_acts(cursor: Cursor = None, limit: Limit = 100) -> Response:
        """Who asked for what, newest first."""
        rows = driver.knowledge.acts(before=cursor, limit=limit + 1)
        return reply(page(rows, limit, lambda row: row.act._asdict(), lambda row: row.id))
