"""The routes, and the answer to each kind of error."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from cmape.errors import InputError
from cmape.knowledge.errors import Unavailable
from cmape.service.api import (
    alerts,
    changes,
    drains,
    explanations,
    facts,
    flows,
    intents,
    invoices,
    logins,
    models,
    operation,
    proposals,
    slices,
)
from cmape.service.api.wire import Problem, reply
from cmape.service.desk import NotReady
from cmape.service.driver import Driver
from cmape.service.reload import Reloader
from cmape.service.web import page

_CAUSES = {"extra_forbidden": "there is no such field", "json_invalid": "this is not JSON", "missing": "it is missing"}


def create_app(driver: Driver, reloader: Reloader, codes: logins.Codes) -> FastAPI:
    app = FastAPI(
        title="cmape",
        version=version("cmape"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={422: {"model": Problem}, 503: {"model": Problem, "description": "Not ready; send it again."}},
        exception_handlers={
            400: _unreadable,
            RequestValidationError: _malformed,
            InputError: _refused,
            NotReady: _not_ready,
            Unavailable: _not_ready,
        },
    )
    operation.add_probes(app.router, driver)
    for resource in (slices, invoices, flows, intents, changes, proposals, explanations, facts, drains, models, alerts):
        resource.add_routes(app.router, driver)
    operation.add_routes(app.router, driver, reloader)
    logins.add_routes(app.router, codes)
    page.add_routes(app.router, driver)
    generate = app.openapi

    def with_security() -> dict[str, Any]:
        document = generate()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document | {"security": [{"token": []}]}

    app.openapi = with_security  # type: ignore[method-assign]
    return app


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    """Names the fields without repeating their values, which JSON may be unable to hold."""
    causes = []
    for each in error.errors()[:5]:
        where = ".".join(ascii(part)[1:-1][:80] for part in each["loc"][1:] if isinstance(part, str))
        cause = _CAUSES.get(each["type"], each["msg"].removeprefix("Value error, "))
        causes.append(f"{where or each['loc'][0]}: {cause}")
    return reply({"detail": "; ".join(causes)}, 422)


async def _unreadable(_: Request, __: Exception) -> Response:
    """FastAPI's own 400, for a body that is not UTF-8, is nested too deeply or has a number of thousands of digits."""
    return reply({"detail": f"body: {_CAUSES['json_invalid']}"}, 422)


async def _refused(_: Request, error: InputError) -> Response:
    return reply({"detail": str(error)}, 422)


async def _not_ready(_: Request, error: Exception) -> Response:
    return reply({"detail": str(error)}, 503, {"Retry-After": "1"})
