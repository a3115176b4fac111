"""What every request passes first: its token, its rate and the size of its body."""

import asyncio
import hashlib
import hmac
import time
from collections.abc import Sequence
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cmape.experiments.modelfile import MAX_BYTES
from cmape.language.documents.config import ApiSpec
from cmape.service.api.wire import reply
from cmape.service.metrics import Metrics
from cmape.service.settings import Token

OPEN_PATHS = ("/metrics", "/-/healthy", "/-/ready")
_BODY_WITHIN = 10.0
_LONGEST_USER = 64
# Room for a model file in Base64.
_LARGEST_MODEL_BODY = MAX_BYTES * 3 // 2
# Alertmanager sends a whole group of alerts at once, and drops a notification that is refused as too large.
_LARGEST_ALERTS_BODY = 8 * 2**20


class Door:
    """Only a known token has an allowance, so failed logins use up nobody's."""

    def __init__(self, own: Token, metrics: Metrics) -> None:
        self._own, self._metrics = own, metrics

    def configure(self, tokens: Sequence[Token], limits: ApiSpec) -> None:
        # Digests are of one length, so comparing them does not even tell how long a token is.
        self._tokens = [(hashlib.sha256(token.secret).digest(), token) for token in [self._own, *tokens]]
        self._limits = limits
        self._allowances: dict[str, tuple[float, float]] = {}

    def before(self, app: ASGIApp) -> ASGIApp:
        """The app behind this door. It finds who asked in `scope["who"]`."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["path"] in OPEN_PATHS and scope["method"] in ("GET", "HEAD"):
                await app(scope, receive, send)
                return

            async def counted(message: Message) -> None:
                if "status" in message:
                    self._metrics.requests.labels(message["status"]).inc()
                await send(message)

            try:
                headers = dict(scope["headers"])
                scope["who"] = self._admit(scope["method"], headers)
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

    def _admit(self, method: str, headers: dict[bytes, bytes]) -> str:
        scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
        digest = hashlib.sha256(secret.strip()).digest()
        matches = [token for known, token in self._tokens if hmac.compare_digest(known, digest)]
        if not matches or scheme.lower() != b"bearer":
            raise HTTPException(401, "this needs `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})
        token, rate, now = matches[-1], self._limits.max_rate, time.monotonic()
        left, since = self._allowances.get(token.name, (rate, now))
        left = min(rate, left + (now - since) * rate)
        if left < 1:
            raise HTTPException(429, f"a token may make {rate} requests a second", {"Retry-After": "1"})
        self._allowances[token.name] = left - 1, now
        if not token.writes and method not in ("GET", "HEAD"):
            raise HTTPException(403, f"the token {token.name!r} may only read")
        user = unquote(headers.get(b"cmape-user", b""))
        if len(user) > _LONGEST_USER or not user.isprintable():
            raise HTTPException(422, f"Cmape-User is at most {_LONGEST_USER} printable characters")
        return f"{token.name} ({user})" if user else token.name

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
