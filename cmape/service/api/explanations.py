"""Why a change was made, why none is, and what a replay makes of the past."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import Field, StrictBool, StrictInt

from cmape.experiments.replay.jobs import Replay, explained, incident_asked
from cmape.explain.intents import explain_intent
from cmape.service.api.intents import tracker_of
from cmape.service.api.wire import Body, Name, reply
from cmape.service.driver import Driver
from cmape.service.replayer import Replayer

Time = Annotated[float, Field(allow_inf_nan=False)]


class Asked(Body):
    """A `change`, or a span. With `recorded`, the files of that time apply, and not those on disk."""

    change: StrictInt | None = None
    since: Annotated[Time | None, Field(alias="from")] = None
    until: Time | None = None
    recorded: StrictBool = False
    test: StrictBool = False


def _config_of(driver: Driver) -> Path | None:
    """What the daemon was started with: a Config, a lone Scenario or nothing."""
    spec = driver.setup.config
    named = spec.place.file if spec.place else spec.backend.get("scenario")
    return Path(named) if named else None


def add_routes(api: APIRouter, driver: Driver) -> None:
    replayer = Replayer()

    @api.get("/api/v1/changes/{id}/explanation")
    def explain_a_change(request: Request, id: int, replay: bool = False) -> Response:
        """With `replay`, which takes seconds, also what had just changed and what each method would have done."""
        if (change := driver.knowledge.change(id)) is None:
            raise HTTPException(404, "there is no such change; `cmape history` lists them")
        with replayer.place(reader=not request.scope["caller"].token.writes) if replay else nullcontext() as run:
            return reply(explained(driver.knowledge, change, run))

    @api.get("/api/v1/explanations/{name:path}")
    async def explain_an_intent(
        name: str, subject: Name | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 10
    ) -> Response:
        """Why nothing is being done for an intent, or for one of its objects."""
        return reply(await driver.desk.ask(lambda loop: explain_intent(loop, tracker_of(loop, name), subject, limit)))

    @api.post("/api/v1/replays")
    def replay(body: Asked) -> Response:
        """Runs an incident again in another process. Neither the network nor the knowledge base is touched."""
        with replayer.place() as run:
            incident = incident_asked(driver.knowledge, body.change, body.since, body.until, body.test)
            return reply(run(Replay(incident, _config_of(driver), body.recorded, body.test)))
