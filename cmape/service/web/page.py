"""The page's own files. They hold nothing of the network, so anyone may fetch them."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response

from cmape.service.driver import Driver
from cmape.service.web import curves, network, overview

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def add_routes(api: APIRouter, driver: Driver) -> None:
    # Read once, so that an upgrade under a running daemon cannot give it a page of another release.
    static = {
        file.name: (file.read_bytes(), type)
        for file in files("cmape.service.web").joinpath("static").iterdir()
        if (type := _TYPES.get(file.name.rpartition(".")[2]))
    }

    @api.api_route("/web/{name}", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_file(name: str) -> Response:
        if name not in static:
            raise HTTPException(404, "the page has no such file")
        content, type = static[name]
        return Response(content, headers=_HEADERS, media_type=type)

    @api.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_page() -> Response:
        return await get_file("index.html")

    for part in (overview, network, curves):
        part.add_routes(api, driver)
