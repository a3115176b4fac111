"""Alertmanager's webhook."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Response
from pydantic import AwareDatetime, BaseModel, Field

from cmape.backends.external.alerts import Alert, TakesAlerts
from cmape.knowledge.ledger import log
from cmape.loop import Loop
from cmape.service.api.wire import reply
from cmape.service.desk import NotReady
from cmape.service.driver import Driver

# With a limit, pydantic also refuses lone surrogates, which could not be stored.
Label = Annotated[str, Field(max_length=65_536)]


class NotifiedAlert(BaseModel):
    status: Literal["firing", "resolved"]
    labels: dict[Label, Label]
    began: Annotated[AwareDatetime, Field(alias="startsAt")]


class Notification(BaseModel):
    """Version 4 of Alertmanager's message. Its other fields are ignored."""

    alerts: list[NotifiedAlert]
    truncated: Annotated[int, Field(alias="truncatedAlerts")] = 0


def add_routes(api: APIRouter, driver: Driver) -> None:
    @api.post("/api/v1/alerts")
    async def take_alerts(body: Notification) -> Response:
        """Answers once the alerts are stored, with how many of them the Config has a use for."""
        alerts = [Alert(each.labels, each.status == "firing", each.began.timestamp()) for each in body.alerts]

        def hand_over(loop: Loop) -> tuple[Loop, int]:
            if not isinstance(backend := driver.setup.backend, TakesAlerts):
                raise HTTPException(404, "this daemon's backend takes no alerts")
            return loop, backend.take_alerts(alerts, loop.facts.now)

        loop, taken = await driver.desk.ask(hand_over)
        # The backend reports them in the next cycle, and whatever is asked in that cycle is answered after its commit.
        if not await driver.desk.ask(lambda later: later is loop):
            raise NotReady("the loop was started again meanwhile")
        if body.truncated:
            log.warning("Alertmanager left %d alerts out of a notification; set its max_alerts to 0", body.truncated)
        return reply({"taken": taken})
