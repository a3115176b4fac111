"""HTTP requests, which go only to the servers that the Config names. No redirect is followed."""

import asyncio
import base64
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import httpx

from cmape.backends.external.answers import MOST_BYTES, Failure
from cmape.errors import InputError, Place, unknown
from cmape.language.documents.files import beside
from cmape.language.documents.secrets import read_secret
from cmape.language.documents.servers import Secret, ServerSpec
from cmape.language.documents.text import place_of
from cmape.network.sockets import reason_of


class Request(NamedTuple):
    """`target` is a path and query. It follows the server's own path unless it is `rooted`."""

    server: str
    method: str
    target: str
    timeout: float
    headers: Mapping[str, str] = {}
    body: bytes | None = None
    rooted: bool = False


def reveal(setting: str | Secret) -> str:
    """A secret is read at each use, so that one in a file can be replaced while the daemon runs."""
    return str(setting) if isinstance(setting, str) else setting.prefix + read_secret(setting)


def check_known(server: str, servers: Mapping[str, ServerSpec], place: Place | None) -> None:
    if server not in servers:
        raise unknown("server", server, servers, place_of(server) or place)


def url_of(spec: ServerSpec) -> httpx.URL:
    text = reveal(spec.url)
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.userinfo:
            raise InputError("a URL must hold no user or password; give `user` and `password`", spec.place)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536:
            return url
    raise InputError("a server's url starts with http:// or https:// and a host", spec.place)


def headers_of(spec: ServerSpec) -> dict[str, str]:
    headers = {name.lower(): reveal(value) for name, value in spec.headers.items()}
    if spec.password:
        pair = f"{spec.user}:{read_secret(spec.password)}"
        headers["authorization"] = f"Basic {base64.b64encode(pair.encode(errors='surrogateescape')).decode()}"
    if not all(value.isprintable() for value in headers.values()):
        raise InputError("a header must be one line of text", spec.place)
    return headers


def trust_of(spec: ServerSpec) -> ssl.SSLContext:
    if not spec.ca and url_of(spec).scheme == "http":
        # Loading the system's authorities takes a while. This context trusts nobody.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=beside(spec.ca) if spec.ca else None)
    except OSError:
        raise InputError(f"{spec.ca} cannot be read as PEM certificates", place_of(spec.ca)) from None


class Servers:
    """It uses httpx's transport without its client, which would log URLs and keep cookies."""

    def __init__(self, specs: Mapping[str, ServerSpec]) -> None:
        self._specs = specs
        self._transports: dict[str, httpx.AsyncHTTPTransport] = {}

    async def send(self, request: Request) -> bytes:
        """The body of a successful answer. Raises `Failure`."""
        name, sent = request.server, False

        async def trace(event: str, _: object) -> None:
            nonlocal sent
            sent = sent or "send_request" in event

        try:
            message = self._build(request)
            message.extensions["trace"] = trace
            async with asyncio.timeout(request.timeout):
                return await _read(name, await self._transports[name].handle_async_request(message))
        except InputError as error:
            raise Failure(f"{name}: {error}", "unsent") from None
        except TimeoutError:
            cause = f"did not answer within {request.timeout:g} s"
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            cause = f"{'broke off' if sent else 'cannot be reached'}: {_cause(error)}"
        raise Failure(f"{name} {cause}", "doubtful" if sent else "unsent")

    def _build(self, request: Request) -> httpx.Request:
        spec = self._specs[request.server]
        if request.server not in self._transports:
            # A kept connection that the server has just closed would leave it in doubt whether an action ran.
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            self._transports[request.server] = httpx.AsyncHTTPTransport(trust_of(spec), limits=limits)
        url, (path, _, query) = url_of(spec), request.target.partition("?")
        own_path, _, own_query = url.raw_path.decode().partition("?")
        if not request.rooted:
            path = own_path if path == "/" else own_path.rstrip("/") + path
            query = "&".join(filter(None, [own_query, query]))
        headers = {"accept": "application/json", "user-agent": "cmape"}
        headers |= {} if request.body is None else {"content-type": "application/json"}
        headers |= {name.lower(): value for name, value in request.headers.items()} | headers_of(spec)
        url = url.copy_with(raw_path=(f"{path}?{query}" if query else path).encode())
        encoded = [(name.encode(), value.strip().encode()) for name, value in headers.items()]
        return httpx.Request(request.method, url, headers=encoded, content=request.body)


async def _read(name: str, response: httpx.Response) -> bytes:
    try:
        if not response.is_success:
            # A 303 points to the result of what was done. Otherwise only a server's own errors leave it open.
            status = response.status_code
            refused = status != 303 and (status < 500 or status in (501, 503))
            cause = f"{name} answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
            raise Failure(cause, "refused" if refused else "doubtful", status)
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > MOST_BYTES:
                raise Failure(f"{name} answered with more than {MOST_BYTES // 2**20} MiB")
        return bytes(body)
    finally:
        await response.aclose()


def _cause(error: BaseException) -> str:
    """The system's words for it. A library's own may quote a header or a URL."""
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, ssl.SSLError):
            return "its certificate is not trusted" if isinstance(inner, ssl.SSLCertVerificationError) else "TLS failed"
        if isinstance(inner, OSError) and inner.errno:
            return reason_of(inner)
        inner = inner.__cause__ or inner.__context__
    return type(error).__name__
