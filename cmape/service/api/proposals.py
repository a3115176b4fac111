"""Approving or rejecting many proposals at once."""

from collections import Counter
from typing import Any

from fastapi import APIRouter, Request, Response

from cmape.contracts import OPEN, Change
from cmape.loop import Loop
from cmape.service.api.changes import summary
from cmape.service.api.intents import tracker_of
from cmape.service.api.wire import Body, Name, Whole, reply, who
from cmape.service.driver import Driver

_SETBACKS_SHOWN = 20


class Selection(Body):
    """All proposals, or one `intent`'s. `through` is the last change that counts, so that none is decided unseen."""

    intent: Name | None = None
    through: Whole | None = None

    def has(self, change: Change) -> bool:
        seen = self.through is None or change.id <= self.through
        return seen and change.status == "proposed" and self.intent in (None, change.intent)


def add_routes(api: APIRouter, driver: Driver) -> None:
    async def decide(asked: Selection, by: str, agreed: bool) -> Response:
        decided: list[Change] = []
        wanted = ("approved", "running", "done") if agreed else ("refused",)

        def request(loop: Loop) -> None:
            if asked.intent is not None:
                tracker_of(loop, asked.intent)
            ids = sorted(id for id, run in loop.executor.journal.runs.items() if asked.has(run.change))
            decided.extend(loop.executor.proposals.approve(id, by, agreed) for id in ids)

        def ended(loop: Loop, late: bool) -> tuple[dict[str, Any], int] | None:
            still_open = any(change.status in OPEN for change in decided)
            if still_open and not late:
                return None
            setbacks = [change for change in decided if change.status not in wanted][:_SETBACKS_SHOWN]
            counts = dict(Counter(change.status for change in decided))
            shown = [summary(change, driver.setup.domain) for change in setbacks]
            return {"changes": counts, "setbacks": shown}, 202 if still_open else 200

        return reply(*await driver.desk.see_through(request, ended))

    @api.post("/api/v1/proposals/approve")
    async def approve_proposals(request: Request, body: Selection | None = None) -> Response:
        """Each is checked again before it runs, the oldest first."""
        return await decide(body or Selection(), who(request), True)

    @api.post("/api/v1/proposals/reject")
    async def reject_proposals(request: Request, body: Selection | None = None) -> Response:
        return await decide(body or Selection(), who(request), False)
