"""Invoices. A closed one is read from the knowledge base alone, so a standby has it too."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response

from cmape.apps.billing.meter import METER, Meter
from cmape.apps.billing.statement import Statement
from cmape.knowledge.store import KnowledgeBase
from cmape.loop import Loop
from cmape.service.api.wire import LARGEST_PAGE, Body, Cursor, Limit, Name, Page, page, reply, who
from cmape.service.driver import Driver
from cmape.service.sheet import sheet

Heading = dict[str, Any]
Which = Annotated[Name | None, Query(description="A period's name, such as 2031-01; `open`; or `last`, of the closed.")]
_DOWNLOAD = {"Content-Disposition": 'attachment; filename="invoice.csv"'}


class Closing(Body):
    """With the name of the `period`, sending it again closes nothing more."""

    period: Name | None = None


def _meter(loop: Loop) -> Meter:
    meter: Meter | None = loop.facts.cache.get(METER)
    if meter is None:
        raise HTTPException(404, "this daemon meters nothing; add billing to `uses` in its Config")
    return meter


def _closed(
    knowledge: KnowledgeBase, tenant: str | None, period: str | None, before: int | None, limit: int
) -> list[Heading]:
    if period == "last":
        period = next((each["period"] for each in knowledge.invoices(tenant=tenant, limit=1)), period)
    return knowledge.invoices(tenant=tenant, period=period, before=before, limit=limit)


def _open(statement: Statement, tenant: str | None, period: str | None) -> list[Heading]:
    return statement.headings(tenant) if period in (None, "open", statement.books.period.name) else []


def _itemised(knowledge: KnowledgeBase, heading: Heading, statement: Statement | None, format: str) -> Response:
    tenant = heading["tenant"]
    entries = knowledge.usage(tenant, heading["period"], statement.books.entries if statement else None)
    entries += statement.entries[tenant] if statement else []
    invoice = heading | {part: [each for entry in entries for each in entry[part]] for part in ("lines", "advice")}
    return Response(sheet([invoice]), 200, _DOWNLOAD, "text/csv") if format == "csv" else reply(invoice)


def add_routes(api: APIRouter, driver: Driver) -> None:
    knowledge = driver.knowledge

    async def statement_for(tenant: str | None) -> Statement:
        """It is taken after a cycle, when all that it counts as entered is stored."""
        return await driver.desk.see_through(_meter, lambda loop, _: _meter(loop).statement(tenant))

    @api.get("/api/v1/invoices", response_model=Page)
    async def list_invoices(
        tenant: Name | None = None,
        period: Which = None,
        status: Literal["open", "closed"] | None = None,
        cursor: Cursor = None,
        limit: Limit = 100,
    ) -> Response:
        """Without their lines. The open ones come on top of the first page, and then the closed, newest first."""

        def closed(before: int | None = cursor) -> list[Heading]:
            return [] if status == "open" else _closed(knowledge, tenant, period, before, limit + 1)

        found, opened = await asyncio.to_thread(closed), list[Heading]()
        if status != "closed" and cursor is None and not (period == "last" or (period and found)):
            statement = await statement_for(tenant)
            opened = await asyncio.to_thread(_open, statement, tenant, period)
            # A period may have closed meanwhile, and must be listed just once.
            found = await asyncio.to_thread(closed, statement.books.invoices + 1)
        listed = page(found, limit, dict, lambda heading: heading["number"])
        return reply(listed | {"items": opened + listed["items"]})

    @api.post("/api/v1/invoices/close", response_model=Page)
    async def close_invoices(request: Request, closing: Closing | None = None) -> Response:
        """Ends the open period now, for all tenants. The answer is a page of the list of that period's invoices."""
        period, by = closing.period if closing else None, who(request)

        def close(loop: Loop) -> str:
            present, billing = _meter(loop).books.period, loop.facts["Billing"]
            opened = present.name
            if period is None or period in ("open", opened):
                # If it ends in this very cycle anyway, the next one must stay open.
                billing["_closed_at"].write(billing.members[0], min(loop.facts.now, present.end / 1000))
                loop.ledger.act(by, "close invoices", opened)
                return opened
            if not knowledge.invoices(period=period, limit=1):
                raise HTTPException(404, f"the open period is {opened}, and no invoice is for {period!r}")
            return period

        name = await driver.desk.ask(close)
        found = await asyncio.to_thread(_closed, knowledge, None, name, None, LARGEST_PAGE + 1)
        return reply(page(found, LARGEST_PAGE, dict, lambda heading: heading["number"]))

    @api.get("/api/v1/invoices/{tenant:path}")
    async def get_invoice(tenant: str, period: Which = None, format: Literal["json", "csv"] = "json") -> Response:
        """With its lines, and the advice for each slice. By default the tenant's latest, open or not."""
        if not (period and (found := await asyncio.to_thread(_closed, knowledge, tenant, period, None, 1))):
            statement = await statement_for(tenant)
            if found := await asyncio.to_thread(_open, statement, tenant, period):
                return await asyncio.to_thread(_itemised, knowledge, found[0], statement, format)
            found = await asyncio.to_thread(_closed, knowledge, tenant, period, None, 1)
        if not found:
            which = f" for the period {period!r}" if period else ", since it has held no slice"
            raise HTTPException(404, f"the tenant {tenant[:80]!r} has no invoice{which}")
        return await asyncio.to_thread(_itemised, knowledge, found[0], None, format)
