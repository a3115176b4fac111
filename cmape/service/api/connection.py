"""Limits on what comes before a token can be checked. Uvicorn has none on a request's headers, in size or in time."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LARGEST_HEAD = 65_536
_HEAD_WITHIN = 10.0


class Connection(HttpToolsProtocol):
    """Hangs up on a client whose headers do not end, so that it can use up neither memory nor descriptors."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head = 0
        self._timer = self.loop.call_later(_HEAD_WITHIN, self._check, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head += len(data)
        super().data_received(data)
        if self._head > _LARGEST_HEAD:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._head = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()

    def _check(self, answered: object) -> None:
        """`answered` is the last request, if it had its answer at the check before. A timer each would cost more."""
        if self.cycle is answered:
            self.transport.abort()
        else:
            answered = self.cycle if self.cycle.response_complete else None
            self._timer = self.loop.call_later(_HEAD_WITHIN, self._check, answered)
