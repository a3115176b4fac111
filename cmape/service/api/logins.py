"""How a browser logs in without holding a token: a link has a code, which buys a session once.

A session is signed with its token. So it outlives a restart, is good at a standby, and ends when the token is replaced.
"""

import hashlib
import hmac
import secrets
import time
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote, unquote

from fastapi import APIRouter, HTTPException, Request, Response

from cmape.service.api.wire import reply
from cmape.service.settings import Token

LOGINS, SESSIONS = "/api/v1/logins", "/api/v1/sessions"
CODE_SECONDS = 600
_WRITER_SECONDS, _READER_SECONDS = 12 * 3600, 30 * 86400
_CODES_PER_TOKEN = 100
_SECRET = {"Cache-Control": "no-store"}


class Caller(NamedTuple):
    """`user` is whom the client claims to act for. A `browser` has only a session of the token."""

    token: Token
    user: str = ""
    browser: bool = False

    @property
    def name(self) -> str:
        return f"{self.token.name} ({self.user})" if self.user else self.token.name


class Codes:
    """Each token has its own, so that one which asks for many pushes out nobody else's."""

    def __init__(self) -> None:
        self._open: dict[Token, dict[bytes, tuple[str, float]]] = {}

    def make(self, caller: Caller) -> str:
        code, own = secrets.token_urlsafe(16), self._open.setdefault(caller.token, {})
        own[hashlib.sha256(code.encode()).digest()] = caller.user, time.time() + CODE_SECONDS
        if len(own) > _CODES_PER_TOKEN:
            del own[next(iter(own))]
        return code

    def spend(self, code: bytes, tokens: Iterable[Token]) -> Caller | None:
        digest = hashlib.sha256(code).digest()
        for token in tokens:
            user, expires = self._open.get(token, {}).pop(digest, ("", 0.0))
            if time.time() < expires:
                return Caller(token, user, browser=True)
        return None


def _signature(token: Token, claim: bytes) -> bytes:
    return hmac.new(token.secret, b"cmape session " + claim, "sha256").hexdigest().encode()


def session_for(caller: Caller) -> str:
    expires = int(time.time()) + (_WRITER_SECONDS if caller.token.writes else _READER_SECONDS)
    claim = f"{expires}.{quote(caller.user, safe='')}"
    return f"{claim}.{_signature(caller.token, claim.encode()).decode()}"


def holder_of(session: bytes, tokens: Iterable[Token]) -> Caller | None:
    claim, _, signature = session.rpartition(b".")
    for token in tokens:
        if hmac.compare_digest(_signature(token, claim), signature):
            expires, _, user = claim.partition(b".")
            if expires.isdigit() and time.time() < float(expires):
                return Caller(token, unquote(user), browser=True)
    return None


def add_routes(api: APIRouter, codes: Codes) -> None:
    @api.post(LOGINS, status_code=201)
    async def make_login(request: Request) -> Response:
        """A code for the link `/#login=CODE`, with the rights of the token that asks."""
        caller: Caller = request.scope["caller"]
        if caller.browser:
            raise HTTPException(403, "a session cannot prolong itself; this needs a token")
        return reply({"code": codes.make(caller), "lasts": CODE_SECONDS}, 201, _SECRET)

    @api.post(SESSIONS, status_code=201)
    async def open_session(request: Request) -> Response:
        """Takes a code in place of a token, once. The session is then sent as a token is."""
        return reply({"session": session_for(request.scope["caller"])}, 201, _SECRET)
