"""What the page polls. No answer's size grows with the flows or the slices."""

from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from cmape.contracts import Status
from cmape.loop import Loop
from cmape.service.api.facts import attributes, table_of
from cmape.service.api.wire import Cursor, Limit, Page, page, reply
from cmape.service.driver import Driver
from cmape.service.web import network
from cmape.service.web.feed import PROFIT, Feed, brief, gauges

_SLICES_SHOWN = 50


def _best_slices(loop: Loop) -> list[dict[str, Any]]:
    slices = table_of(loop.facts, "Slice")
    held = np.flatnonzero(slices.exists.array & np.isfinite(slices["expires"].array) & np.isinf(slices["ended"].array))
    best = held[np.argsort(-slices["profit"].array[held], kind="stable")[:_SLICES_SHOWN]]
    return [attributes(loop.facts, "Slice", id, "tenant", "template", "profit", "expires") for id in best.tolist()]


def add_routes(api: APIRouter, driver: Driver) -> None:
    feed = Feed(driver)
    driver.on_cycle.append(feed.note)

    @api.get("/api/v1/web/caller")
    async def get_caller(request: Request) -> Response:
        """Who is asking, and whether they may write."""
        caller = request.scope["caller"]
        return reply({"name": caller.name, "writes": caller.token.writes})

    @api.get("/api/v1/web/overview")
    async def get_overview(mark: int | None = None) -> Response:
        """The network's condition, the apps' gauges, and the changes that moved since the `mark` of the last answer."""

        def read(loop: Loop) -> dict[str, Any]:
            return feed.since(mark) | {
                "now": loop.facts.now,
                "simulated": driver.setup.backend.simulated,
                "gauges": gauges(loop, driver, "traffic_bps", "flows", "slices", PROFIT),
                "network": network.condition(loop.facts) if network.has_network(driver) else None,
            }

        return reply(await driver.desk.ask(read))

    @api.get("/api/v1/web/timeline", response_model=Page)
    def list_briefs(
        intent: str | None = None, status: Status | None = None, cursor: Cursor = None, limit: Limit = 30
    ) -> Response:
        """Changes without their steps, newest first."""
        found = driver.knowledge.changes(intent=intent, status=status, before=cursor, limit=limit + 1)
        return reply(page(found, limit, lambda change: brief(change, driver.setup.domain), lambda change: change.id))

    @api.get("/api/v1/web/profit")
    async def get_profit() -> Response:
        """The most profitable slices, and the profit per minute over the last half hour."""
        return reply(await driver.desk.ask(lambda loop: {"slices": _best_slices(loop), "history": list(feed.profit)}))
