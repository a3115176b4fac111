"""How commands find a running daemon and talk to it."""

import getpass
import json
import os
import ssl
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection, InvalidURL
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from cmape.errors import InputError
from cmape.service import state

_BAD_INPUT = (400, 401, 403, 404, 405, 413, 422)
# What may stand in a path (RFC 3986). A proxy may tell these from their escapes.
_AS_TYPED = "/%:@!$&'()*+,;="


class Declined(Exception):
    """The daemon said no, or is not there: a negative answer."""


class Client:
    """A state folder's token goes only to its own daemon, unless the folder was named too."""

    # How many seconds an answer may take.
    patience = 30.0
    root = "/api/v1"

    def __init__(self, url: str | None, given: Path | None) -> None:
        token = os.environ.get("CMAPE_TOKEN", "").strip()
        url = url and _whole(url.strip())
        folder = None if url and token and not given else state.find_folder(given)
        card = state.read_card(folder) if folder else state.Card()
        if folder and not (url or card.url):
            raise Declined(f"no daemon is running with its state in {folder}; `cmape run` starts one")
        self.url = url or card.url or f"http://{state.DEFAULT_LISTEN}"
        if not token and folder and (given or self.url == card.url):
            token = state.read_token(folder) or ""
        if not token and not (url or folder):
            raise Declined("no daemon's state is in this folder; start one with `cmape run`, or give --state-dir")
        if not token:
            raise InputError(f"there is no token for {self.url}; set CMAPE_TOKEN, or give --state-dir")
        self._headers = {"Authorization": f"Bearer {state.check_token(token, 'the token')}"}
        self._headers["Content-Type"] = "application/json"
        with suppress(KeyError, OSError):
            self._headers["Cmape-User"] = quote(getpass.getuser()[:64], errors="replace")
        self._trust = _trust(self.url, card.certificate if self.url == card.url else None)

    def call(self, method: str, *path: str, body: Any = None, **query: Any) -> Any:
        """The JSON of an answer from under `root`. What is None in the body or the query is left out."""
        return self.exchange(method, *path, body=body and _given(body), **query)[1]

    def exchange(self, method: str, *path: str, body: Any = None, **query: Any) -> tuple[int, Any]:
        """The status too. The body goes as it is, and a refusal that has no `detail` is an answer like any other."""
        # A dot is escaped too, so that a name such as `..` is not taken for a step in the path.
        parts = "/".join(quote(part, safe="", errors="replace").replace(".", "%2E") for part in path)
        try:
            target = f"{self.root}/{parts}?{urlencode(_given(query))}".removesuffix("?")
            status, content = self._send(method, target, body)
            answer = json.loads(content)
            if not isinstance(answer, dict) or (status >= 300 and status != 409 and "detail" not in answer):
                raise ValueError
        except UnicodeEncodeError:
            raise InputError("an argument is not valid UTF-8") from None
        except (OSError, HTTPException) as error:
            raise Declined(f"no daemon answers at {self.url}: {error}") from None
        except ValueError:
            raise Declined(f"what answers at {self.url} is not a cmape daemon") from None
        if status == 401:
            raise InputError(f"the daemon at {self.url} does not know this token; set CMAPE_TOKEN to one of its own")
        if status >= 300 and (status != 409 or "detail" in answer):
            raise (InputError if status in _BAD_INPUT else Declined)(answer["detail"])
        return status, answer

    def _send(self, method: str, target: str, body: Any) -> tuple[int, bytes]:
        """By the standard library, since httpx takes longer to import than all else that such a command does."""
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        secure = partial(HTTPSConnection, context=self._trust)
        kinds: dict[str, Callable[..., HTTPConnection]] = {"http": HTTPConnection, "https": secure}
        try:
            url = urlsplit(self.url)
            connection = kinds[url.scheme](url.netloc, timeout=self.patience)
            if not url.hostname or url.port == 0 or url.query or url.fragment:
                raise ValueError
        except (KeyError, ValueError, InvalidURL):
            raise InputError(f"{self.url!r} is not a URL such as http://{state.DEFAULT_LISTEN}") from None
        with closing(connection):
            connection.connect()
            # A daemon that refuses a body as too large may hang up before all of it is sent.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, quote(url.path, _AS_TYPED) + target, content, self._headers)
            response = connection.getresponse()
            return response.status, response.read()


def _whole(url: str) -> str:
    url = url if "://" in url else f"http://{url}"
    if "@" in url.split("/")[2]:
        raise InputError("a daemon's URL takes no user or password; set CMAPE_TOKEN, or give --state-dir")
    return url.rstrip("/")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _trust(url: str, pinned: str | None) -> ssl.SSLContext:
    """The certificate on a daemon's own card is trusted under any name, since it is reached by its address."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if pinned:
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=pinned)
    elif url.lower().startswith("https:"):
        context.load_default_certs()
    return context
