"""Slices: a request is a fact that breaks an intent, and it is answered with what the loop stored about it."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from cmape.apps.slicing.retention import KEPT_SECONDS
from cmape.apps.slicing.terms import Terms, agreed
from cmape.loop import Loop
from cmape.service.api.facts import id_of, table_of
from cmape.service.api.feasibility import check_terms, feasibility
from cmape.service.api.intents import check_backlog, waiting_for
from cmape.service.api.slice_bodies import Amendment, Enquiry, SliceRequest
from cmape.service.api.slice_views import Status, listed, settled, show
from cmape.service.api.wire import Answer, Cursor, Limit, Name, Page, reply, who
from cmape.service.driver import Driver

_ANSWERS = {"admitted": 201, "refused": 409, "released": 200}


class _Direct(APIRoute):
    """Hands a valid request straight to its endpoint, past FastAPI's costly dependency solver."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                slice = SliceRequest.model_validate_json(await request.body())
            except ValidationError:
                return await usual(request)
            response: Response = await self.endpoint(slice, request)
            return response

        return handle


def _request(loop: Loop, name: str, values: dict[str, Any], by: str) -> None:
    slices = table_of(loop.facts, "Slice")
    if (id := slices.find(name)) and slices["ended"].data[id] < loop.facts.now - KEPT_SECONDS:
        # Only the price still remembers it, which must not keep its name taken.
        loop.facts.delete("Slice", id)
    if not slices.find(name):
        check_backlog(loop, "Slice")
        check_terms(loop, loop.facts.create("Slice", name, values))
        loop.ledger.act(by, "request slice", name)
        return
    present = {field: slices[field].data[id] for field in values}
    first = present | (slices["first"].data[id] or agreed(loop.facts, id))._asdict()
    if values != first and (other := [field for field, value in values.items() if present[field] != value]):
        raise HTTPException(409, f"there is already a slice named {name!r}, and it differs in {', '.join(other)}")


def _release(loop: Loop, name: str, by: str) -> None:
    id, slices = id_of(loop.facts, "Slice", name), loop.facts["Slice"]
    if min(slices["expires"].data[id], slices["ended"].data[id]) > loop.facts.now:
        slices["expires"].write(id, loop.facts.now)
        loop.ledger.act(by, "release slice", name)


def _outcome(loop: Loop, name: str, late: bool, answers: dict[str, int]) -> Answer | None:
    id = id_of(loop.facts, "Slice", name)
    if (status := settled(loop, id, "status")) in answers:
        return Answer(show(loop, id), answers[status])
    return _still_waits(loop, id, late)


def _still_waits(loop: Loop, id: int, late: bool) -> Answer | None:
    why = waiting_for(loop, "Slice", id, late)
    return Answer(show(loop, id) | {"reason": why}, 202) if why else None


class _Amending:
    """One request for other terms. A later one takes its place for as long as no change for it has begun."""

    def __init__(self, name: str, amendment: Amendment, by: str) -> None:
        self._name, self._amendment, self._by = name, amendment, by
        self._wanted: Terms | None = None

    def ask(self, loop: Loop) -> None:
        facts, id = loop.facts, id_of(loop.facts, "Slice", self._name)
        slices, status = facts["Slice"], settled(loop, id, "status")
        if status != "admitted" or slices["expires"].data[id] <= facts.now:
            state = "being released" if status == "admitted" else status
            raise HTTPException(409, f"the slice {self._name!r} is {state}; only an admitted one can be amended")
        terms = agreed(facts, id)
        self._wanted = wanted = self._amendment.applied_to(terms)
        if wanted == (slices["wanted"].data[id] or terms):
            return
        if change := loop.executor.working_on("Slice", self._name):
            raise HTTPException(409, f"change {change.id} is working on the slice {self._name!r}; send this again")
        slices["first"].write(id, slices["first"].data[id] or terms)
        slices["wanted"].write(id, None if wanted == terms else wanted)
        check_terms(loop, id)
        loop.ledger.act(self._by, "amend slice", self._name)

    def outcome(self, loop: Loop, late: bool) -> Answer | None:
        facts, id = loop.facts, id_of(loop.facts, "Slice", self._name)
        if settled(loop, id, "status") != "admitted":
            raise HTTPException(409, f"the slice {self._name!r} was released before it could be amended")
        waiting = facts["Slice"]["wanted"].data[id]
        if waiting not in (None, self._wanted):
            raise HTTPException(409, f"a later request to amend the slice {self._name!r} has taken this one's place")
        if waiting or settled(loop, id, "wanted"):
            return _still_waits(loop, id, late)
        return Answer(show(loop, id), 200 if agreed(facts, id) == self._wanted else 409)


def add_routes(api: APIRouter, driver: Driver) -> None:
    desk = driver.desk
    waits: dict[int | str, Any] = {202: {"description": "Stored, and not decided yet; `reason` says why."}}
    refused: dict[int | str, Any] = {409: {"description": "Refused, with a `reason`; or a conflict, with a `detail`."}}
    over: dict[int | str, Any] = {200: {"description": "The same request was made before, and its slice has ended."}}

    async def request_slice(slice: SliceRequest, request: Request) -> Response:
        """Sending the same request again books nothing twice."""
        name, values, by = slice.name, slice.attributes(), who(request)
        answer = await desk.see_through(
            lambda loop: _request(loop, name, values, by), lambda loop, late: _outcome(loop, name, late, _ANSWERS)
        )
        return reply(*answer)

    post: dict[str, Any] = {"methods": ["POST"], "status_code": 201, "responses": waits | refused | over}
    api.add_api_route("/api/v1/slices", request_slice, route_class_override=_Direct, **post)

    @api.post("/api/v1/feasibility")
    async def check_feasibility(slice: Enquiry) -> Response:
        """What the same body would get from `POST /api/v1/slices` now. Nothing is booked or stored."""
        return reply(await desk.ask(lambda loop: feasibility(loop, driver.setup.domain, slice.attributes())))

    @api.get("/api/v1/slices", response_model=Page)
    async def list_slices(
        tenant: Name | None = None, status: Status | None = None, cursor: Cursor = None, limit: Limit = 100
    ) -> Response:
        return reply(await desk.ask(lambda loop: listed(loop, tenant, status, cursor, limit)))

    @api.get("/api/v1/slices/{name:path}")
    async def get_slice(name: str) -> Response:
        return reply(await desk.ask(lambda loop: show(loop, id_of(loop.facts, "Slice", name))))

    @api.patch("/api/v1/slices/{name:path}", responses=waits | refused)
    async def amend_slice(name: str, amendment: Amendment, request: Request) -> Response:
        """Resizes, extends or reprices a slice. If that is refused or fails, the slice stays as it was."""
        amending = _Amending(name, amendment, who(request))
        return reply(*await desk.see_through(amending.ask, amending.outcome))

    @api.delete("/api/v1/slices/{name:path}", responses=waits)
    async def release_slice(name: str, request: Request) -> Response:
        by, ended = who(request), {"released": 200, "refused": 200}
        answer = await desk.see_through(
            lambda loop: _release(loop, name, by), lambda loop, late: _outcome(loop, name, late, ended)
        )
        return reply(*answer)
