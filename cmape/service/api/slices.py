"""Slices: a request is a fact that breaks an intent, and it is answered with what the loop stored about it."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import Field, StrictInt, ValidationError, model_validator

from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.loop import Loop
from cmape.service.api.facts import attributes, id_of, listing, table_of
from cmape.service.api.intents import check_backlog, waiting_for
from cmape.service.api.wire import (
    Amount,
    Answer,
    Body,
    Cursor,
    Limit,
    Name,
    Page,
    Period,
    Whole,
    reply,
    time_or_none,
    who,
)
from cmape.service.driver import Driver

_SHOWN = ("tenant", "sst", "duration", "price", "priority", "status", "reason", "profit", "hosts")
_ANSWERS = {"admitted": 201, "refused": 409, "released": 200}
# The fields of 3GPP TS 28.541's ServiceProfile that no template can promise.
_NOT_HONOURED = frozenset(
    """serviceProfileId plmnInfoList maxNumberofUEs maxNumberofPDUSessions dLLatency uLLatency jitter availability
    reliability survivalTime coverageAreas uEMobilityLevel termDensity activityFactor networkSliceSharingIndicator
    dLThptPerSlice uLThptPerSlice dLThptPerUE uLThptPerUE""".split()  # noqa: SIM905
)


class SliceRequest(Body):
    name: Name
    tenant: Name
    sst: Annotated[StrictInt, Field(ge=0, le=255, description="1 is eMBB, 2 URLLC and 3 MIoT.")]
    duration: Period
    price: Amount | None = Field(None, description="The revenue offered per minute; by default the list price.")
    priority: Whole = 0

    @model_validator(mode="before")
    @classmethod
    def _promise_nothing_false(cls, given: Any) -> Any:
        if isinstance(given, dict) and (asked := _NOT_HONOURED.intersection(given)):
            raise ValueError(f"cmape cannot honour {', '.join(sorted(asked))}; a slice gets the template of its sst")
        return given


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


def _status(loop: Loop, id: int) -> str:
    """The last status that is final. What a running change has written may yet be undone."""
    slices = loop.facts["Slice"]
    if change := loop.executor.working_on("Slice", slices.names[id]):
        for write in (write for wave in change.waves for order in wave.orders for write in order.inverse):
            if (write.type, write.name) == ("Slice", slices.names[id]) and "status" in write.values:
                return str(write.values["status"])
    return str(slices["status"].data[id])


def _show(loop: Loop, id: int) -> dict[str, Any]:
    facts = loop.facts
    slices, flows = facts["Slice"], facts["Flow"]
    return attributes(facts, "Slice", id, *_SHOWN) | {
        "status": _status(loop, id),
        "expires": time_or_none(slices["expires"].data[id]),
        "ended": time_or_none(slices["ended"].data[id]),
        "flows": sorted(flows.names[flow] for flow in flows["slice"].index("Slice").get(id, ())),
    }


def _check_type(facts: Facts, sst: int) -> None:
    """Where the domain has templates, asking for none of them is a mistake and not a decision."""
    templates = facts.tables.get("Template")
    if templates and "sst" in templates.columns:
        known = {templates["sst"].data[id] for id in templates.members}
        if sst not in known:
            raise InputError(f"sst: there is no template for {sst}; expected one of {sorted(known)}")


def _check_name(facts: Facts, name: str) -> None:
    """A slice names its virtual links SLICE/1, SLICE/2 and so on, and would take over a flow of such a name."""
    templates = facts.tables.get("Template")
    if templates and "links" in templates.columns:
        most = max((len(templates["links"].data[id]) for id in templates.members), default=0)
        for link in (f"{name}/{number}" for number in range(1, most + 1)):
            if facts["Flow"].find(link):
                raise HTTPException(409, f"there is a flow named {link!r}, and a slice {name!r} needs that name")


def _request(loop: Loop, name: str, values: dict[str, Any], by: str) -> None:
    slices = table_of(loop.facts, "Slice")
    if not (id := slices.find(name)):
        _check_type(loop.facts, values["sst"])
        _check_name(loop.facts, name)
        check_backlog(loop, "Slice")
        loop.facts.create("Slice", name, values)
        loop.ledger.act(by, "request slice", name)
    elif other := [field for field, value in values.items() if slices[field].data[id] != value]:
        raise HTTPException(409, f"there is already a slice named {name!r}, and it differs in {', '.join(other)}")


def _release(loop: Loop, name: str, by: str) -> None:
    id, slices = id_of(loop.facts, "Slice", name), loop.facts["Slice"]
    if min(slices["expires"].data[id], slices["ended"].data[id]) > loop.facts.now:
        slices["expires"].write(id, loop.facts.now)
        loop.ledger.act(by, "release slice", name)


def _outcome(loop: Loop, name: str, late: bool, answers: dict[str, int]) -> Answer | None:
    id = id_of(loop.facts, "Slice", name)
    if (status := _status(loop, id)) in answers:
        return Answer(_show(loop, id), answers[status])
    why = waiting_for(loop, "Slice", id, late)
    return Answer(_show(loop, id) | {"reason": why}, 202) if why else None


def add_routes(api: APIRouter, driver: Driver) -> None:
    desk = driver.desk
    waits: dict[int | str, Any] = {202: {"description": "Stored, and not decided yet; `reason` says why."}}
    decided: dict[int | str, Any] = {
        200: {"description": "The same request was made before, and its slice has been released."},
        409: {"description": "Refused, with a `reason`; or the name is taken, with a `detail`."},
    }

    async def request_slice(slice: SliceRequest, request: Request) -> Response:
        """Sending the same request again books nothing twice."""
        name, values, by = slice.name, slice.model_dump(exclude={"name"}), who(request)
        answer = await desk.see_through(
            lambda loop: _request(loop, name, values, by), lambda loop, late: _outcome(loop, name, late, _ANSWERS)
        )
        return reply(*answer)

    post: dict[str, Any] = {"methods": ["POST"], "status_code": 201, "responses": waits | decided}
    api.add_api_route("/api/v1/slices", request_slice, route_class_override=_Direct, **post)

    @api.get("/api/v1/slices", response_model=Page)
    async def list_slices(cursor: Cursor = None, limit: Limit = 100) -> Response:
        return reply(
            await desk.ask(lambda loop: listing(loop.facts, "Slice", cursor, limit, lambda id: _show(loop, id)))
        )

    @api.get("/api/v1/slices/{name:path}")
    async def get_slice(name: str) -> Response:
        return reply(await desk.ask(lambda loop: _show(loop, id_of(loop.facts, "Slice", name))))

    @api.delete("/api/v1/slices/{name:path}", responses=waits)
    async def release_slice(name: str, request: Request) -> Response:
        by, ended = who(request), {"released": 200, "refused": 200}
        answer = await desk.see_through(
            lambda loop: _release(loop, name, by), lambda loop, late: _outcome(loop, name, late, ended)
        )
        return reply(*answer)
