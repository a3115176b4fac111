"""What every request passes first: its token, its rate and the size of its body."""

import asyncio
import hashlib
import hmac
import time
from collections.abc import Sequence
from typing import NoReturn
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cmape.experiments.modelfile import MAX_BYTES
from cmape.language.documents.config import ApiSpec
from cmape.service.api.logins import LOGINS, SESSIONS, Caller, Codes, holder_of
from cmape.service.api.wire import reply
from cmape.service.metrics import Metrics
from cmape.service.settings import Token

OPEN_PATHS = ("/metrics", "/-/healthy", "/-/ready", "/")
_PAGE_FILES = "/web/"
_BODY_WITHIN = 10.0
_LONGEST_USER = 64
# Room for a model file in Base64.
_LARGEST_MODEL_BODY = MAX_BYTES * 3 // 2
# Alertmanager sends a whole group of alerts at once, and drops a notification that is refused as too large.
_LARGEST_ALERTS_BODY = 8 * 2**20


def _turn_away(why: str) -> NoReturn:
    raise HTTPException(401, why, {"WWW-Authenticate": "Bearer"})


class Door:
    """Only a known token has an allowance, so failed logins use up nobody's."""

    def __init__(self, own: Token, metrics: Metrics) -> None:
        self._own, self._metrics = own, metrics
        self.codes = Codes()

    def configure(self, tokens: Sequence[Token], limits: ApiSpec) -> None:
        # Digests are of one length, so comparing them does not even tell how long a token is.
        self._tokens = [(hashlib.sha256(token.secret).digest(), token) for token in [self._own, *tokens]]
        self._limits = limits
        self._allowances: dict[str, tuple[float, float]] = {}

    def before(self, app: ASGIApp) -> ASGIApp:
        """The app behind this door. It finds who asked in `scope["caller"]`."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
            if reads and (path in OPEN_PATHS or path.startswith(_PAGE_FILES)):
                await app(scope, receive, send)
                return

            async def counted(message: Message) -> None:
                if "status" in message:
                    self._metrics.requests.labels(message["status"]).inc()
                await send(message)

            try:
                headers = dict(scope["headers"])
                scope["caller"] = caller = self._identify(path, headers)
                self._admit(caller.token, reads or path in (LOGINS, SESSIONS))
                body = await self._body(headers, receive, self._largest_body(scope))
            except HTTPException as refusal:
                response = reply({"detail": refusal.detail}, refusal.status_code, refusal.headers)
                await response(scope, receive, counted)
                return

            async def replay() -> Message:
                return {"type": "http.request", "body": body}

            # Every body is JSON, whatever `curl -d` calls it. No browser sends a bearer token by itself.
            scope["headers"] = [*{**headers, b"content-type": b"application/json"}.items()]
            await app(scope, replay, counted)

        return guarded

    def _identify(self, path: str, headers: dict[bytes, bytes]) -> Caller:
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        secret = secret.strip() if scheme.lower() == b"bearer" else b""
        tokens = (token for _, token in self._tokens)
        if path == SESSIONS:
            return self.codes.spend(secret, tokens) or _turn_away("this link is used up or too old; see `cmape web`")
        digest = hashlib.sha256(secret).digest()
        if matches := [token for known, token in self._tokens if hmac.compare_digest(known, digest)]:
            user = unquote(headers.get(b"cmape-user", b""))
            if len(user) > _LONGEST_USER or not user.isprintable():
                raise HTTPException(422, f"Cmape-User is at most {_LONGEST_USER} printable characters")
            return Caller(matches[-1], user)
        return holder_of(secret, tokens) or _turn_away("this needs `Authorization: Bearer TOKEN`")

    def _admit(self, token: Token, harmless: bool) -> None:
        rate, now = self._limits.max_rate, time.monotonic()
        left, since = self._allowances.get(token.name, (rate, now))
        left = min(rate, left + (now - since) * rate)
        if left < 1:
            raise HTTPException(429, f"a token may make {rate} requests a second", {"Retry-After": "1"})
        self._allowances[token.name] = left - 1, now
        if not token.writes and not harmless:
            raise HTTPException(403, f"the token {token.name!r} may only read")

    def _largest_body(self, scope: Scope) -> int:
        path = scope["path"]
        if path == "/api/v1/alerts":
            return max(_LARGEST_ALERTS_BODY, self._limits.max_body)
        model = scope["method"] == "POST" and path.startswith("/api/v1/models/") and path.endswith("/versions")
        return _LARGEST_MODEL_BODY if model else self._limits.max_body

    async def _body(self, headers: dict[bytes, bytes], receive: Receive, most: int) -> bytes:
        declared = int(headers.get(b"content-length", 0))
        body, more = bytearray(), bool(declared) or b"transfer-encoding" in headers
        try:
            async with asyncio.timeout(_BODY_WITHIN if more else None):
                while more and max(declared, len(body)) <= most:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise HTTPException(400, "the body was cut short")
                    body += message.get("body", b"")
                    more = message.get("more_body", False)
        except TimeoutError:
            raise HTTPException(408, f"a body must come within {_BODY_WITHIN:g} s", {"Connection": "close"}) from None
        if max(declared, len(body)) > most:
            raise HTTPException(413, f"a body is at most {most} bytes")
        return bytes(body)
