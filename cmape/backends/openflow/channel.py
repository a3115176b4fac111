"""One switch's connection: every request gets its answer or its error, or else the connection ends."""

import asyncio
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import cast

from os_ken.ofproto import ofproto_v1_3 as ofp

from cmape.backends.openflow import replies, wire
from cmape.backends.openflow.replies import Malformed
from cmape.backends.openflow.wire import HEADER, Message

MAX_REPLY_BYTES = 256 * 2**20
# A long batch has a barrier this often, so that a slow switch can be told from a stalled one.
_BARRIER_EVERY = 1000
# Silence is counted in ticks, so a pause of our own is not held against the switch.
_TICKS = 5
_HELLO = struct.pack("!HHI", ofp.OFPHET_VERSIONBITMAP, 8, 1 << ofp.OFP_VERSION)
_UNASKED = (ofp.OFPT_PORT_STATUS, ofp.OFPT_PACKET_IN)


class Lost(Exception):
    """The connection ended before the answer came."""


class Refused(Exception):
    """The switch answered with an error."""


@dataclass
class _Request:
    """An answer of None means that the connection ended."""

    answer: asyncio.Future[bytes | Refused | None]
    data: bytearray = field(default_factory=bytearray)


class Channel(asyncio.Protocol):
    """`listener` is given the type and body of each port status and packet. `ended` gives the reason for the end."""

    def __init__(self, timeout: float, opened: Callable[["Channel"], None]) -> None:
        self.listener: Callable[[int, bytes], None] = lambda type, body: None
        self._events = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._events.create_future()
        self._timeout, self._opened = timeout, opened
        self._buffer = bytearray()
        self._xids = count(1)
        self._requests: dict[int, _Request] = {}
        # For each unconfirmed write, its batch's errors and its place in the batch.
        self._writes: dict[int, tuple[dict[int, str], int]] = {}
        self._silent = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.peer = str((transport.get_extra_info("peername") or ["?"])[0])
        self.send((ofp.OFPT_HELLO, _HELLO))
        self._tick()
        self._opened(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end("the connection was closed")

    def end(self, why: str) -> None:
        if not self.ended.done():
            self.ended.set_result(why)
            self._transport.abort()
            for xid in list(self._requests):
                self._answer(xid, None)

    def _tick(self) -> None:
        if self._silent >= _TICKS:
            self.end(f"it did not answer within {self._timeout:g} s")
        if not self.ended.done():
            if not self._requests:
                self._transport.write(self._request((ofp.OFPT_ECHO_REQUEST, b""))[0])
            self._silent += 1
            self._events.call_later(self._timeout / _TICKS, self._tick)

    def send(self, message: Message) -> None:
        """For a message whose fate does not matter."""
        if not self.ended.done():
            self._transport.write(_framed(message, 0))

    def _xid(self) -> int:
        return next(self._xids) % 0xFFFFFFFF + 1

    def _request(self, message: Message) -> tuple[bytes, asyncio.Future[bytes | Refused | None]]:
        request = self._requests[xid := self._xid()] = _Request(self._events.create_future())
        return _framed(message, xid), request.answer

    async def ask(self, message: Message) -> bytes:
        """The body of the reply, or of all its parts. Raises `Refused` or `Lost`."""
        if self.ended.done():
            raise Lost(self.ended.result())
        data, answer = self._request(message)
        self._transport.write(data)
        return self._body(await answer)

    def _body(self, answer: bytes | Refused | None) -> bytes:
        if not isinstance(answer, bytes):
            raise answer or Lost(self.ended.result())
        return answer

    def write(self, messages: Sequence[Message]) -> asyncio.Future[dict[int, str] | None]:
        """Sends at once, and gives the errors by their place in the batch, or None if it was never confirmed.

        A switch may reorder the messages of one batch only where no barrier is among them.
        """
        errors: dict[int, str] = {}
        confirmed: asyncio.Future[dict[int, str] | None] = self._events.create_future()
        if self.ended.done():
            confirmed.set_result(None)
            return confirmed
        xids = [self._xid() for _ in messages]
        self._writes.update((xid, (errors, place)) for place, xid in enumerate(xids))
        for start in range(0, max(1, len(messages)), _BARRIER_EVERY):
            barrier, answer = self._request(wire.BARRIER)
            part = slice(start, start + _BARRIER_EVERY)
            self._transport.write(b"".join([*map(_framed, messages[part], xids[part]), barrier]))

        def confirm(last: asyncio.Future[bytes | Refused | None]) -> None:
            for xid in xids:
                del self._writes[xid]
            if not confirmed.done():
                confirmed.set_result(errors if isinstance(last.result(), bytes) else None)

        answer.add_done_callback(confirm)
        return confirmed

    def data_received(self, data: bytes) -> None:
        buffer, at = self._buffer, 0
        buffer += data
        try:
            while len(buffer) - at >= HEADER.size and not self.ended.done():
                version, type, size, xid = HEADER.unpack_from(buffer, at)
                if size < HEADER.size or (version != ofp.OFP_VERSION and type != ofp.OFPT_HELLO):
                    raise Malformed("it does not speak OpenFlow 1.3")
                if at + size > len(buffer):
                    break
                self._take(type, xid, bytes(buffer[at + HEADER.size : at + size]))
                at += size
        except Malformed as error:
            self.end(str(error))
        del buffer[:at]

    def _take(self, type: int, xid: int, body: bytes) -> None:
        if type == ofp.OFPT_ECHO_REQUEST:
            if self._transport.get_write_buffer_size() < MAX_REPLY_BYTES:
                self._transport.write(_framed((ofp.OFPT_ECHO_REPLY, body), xid))
        elif type in _UNASKED:
            self.listener(type, body)
        elif type == ofp.OFPT_ERROR and xid in self._writes:
            errors, place = self._writes[xid]
            errors[place] = replies.error(body)
        elif type != ofp.OFPT_HELLO and (request := self._requests.get(xid)):
            # Only the oldest request shows progress: a switch may answer echoes and never a barrier.
            if xid == next(iter(self._requests)):
                self._silent = 0
            if type != ofp.OFPT_MULTIPART_REPLY:
                self._answer(xid, Refused(replies.error(body)) if type == ofp.OFPT_ERROR else body)
                return
            _, flags = replies.unpack(ofp.OFP_MULTIPART_REPLY_PACK_STR, body)
            request.data += body[8:]
            if len(request.data) > MAX_REPLY_BYTES:
                raise Malformed(f"a reply is larger than {MAX_REPLY_BYTES // 2**20} MiB")
            if not flags & ofp.OFPMPF_REPLY_MORE:
                self._answer(xid, bytes(request.data))

    def _answer(self, xid: int, answer: bytes | Refused | None) -> None:
        if not (future := self._requests.pop(xid).answer).done():
            future.set_result(answer)


def _framed(message: Message, xid: int) -> bytes:
    type, body = message
    return HEADER.pack(ofp.OFP_VERSION, type, HEADER.size + len(body), xid) + body
