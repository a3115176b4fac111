"""Numbered UDP packets between the hosts, and what became of them. Rates are real bit/s of Ethernet frames."""

import heapq
import math
import select
import socket
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from cmape.lab.cabling import Cabling, Site

_HEADERS, _SMALLEST, _LARGEST = 42, 64, 1400
# A flow's packets are as small as it takes to send this many a second.
_PACKETS_A_SECOND = 100
# After a pause of the machine, no more than this much of the missed traffic is made up for, in seconds.
_CATCH_UP = 0.1
_TICK, _IDLE_TICK = 0.001, 0.02
# A packet that has not arrived after this long is lost.
PATIENCE = 1.0
# An outage is at least this many losses in a row, over at least this long. Less is what congestion does too.
_OUTAGE_PACKETS, _OUTAGE_SECONDS = 4, 0.02
_IP_PKTINFO = 8
_STAMP = struct.Struct("!QQ")


class Tally(NamedTuple):
    """The fate of the packets that were sent in some time. `offered` and `delivered` are rates."""

    sent: int
    lost: int
    offered: float
    delivered: float
    longest_outage: float


@dataclass(eq=False, slots=True)
class _Packet:
    at: float
    size: int
    arrived: bool = False


@dataclass(eq=False)
class Stream:
    """The traffic of one flow. Its totals cover the packets that have had the time to arrive."""

    id: int
    source: Site
    target: Site
    port: int
    rate: float = 0.0
    size: int = _LARGEST
    sent: int = 0
    lost: int = 0
    ended_outages: float = 0.0
    # The packets from number `first` on, which are those of the last `Traffic.memory` seconds.
    packets: deque[_Packet] = field(default_factory=deque)
    first: int = 0
    unsettled: dict[int, _Packet] = field(default_factory=dict)
    settled_at: float = 0.0
    # How many of the latest are lost in a row.
    missing: int = 0
    missing_since: float = 0.0
    scheduled: bool = False

    def outage_until(self, end: float) -> float:
        """The length of the present outage, if there is one."""
        length = end - self.missing_since
        return length if self.missing >= _OUTAGE_PACKETS and length >= _OUTAGE_SECONDS else 0.0

    @property
    def outage(self) -> float:
        return self.ended_outages + self.outage_until(self.settled_at)


class Traffic:
    """One thread sends and receives for all flows. Times are `time.monotonic`."""

    def __init__(self, cabling: Cabling, memory: float = 120.0) -> None:
        self.streams: dict[str, Stream] = {}
        self._cabling, self._memory = cabling, memory
        self._by_id: dict[int, Stream] = {}
        self._senders: dict[Site, socket.socket] = {}
        self._receivers: dict[tuple[Site, int], socket.socket] = {}
        self._by_descriptor: dict[int, socket.socket] = {}
        self._due: list[tuple[float, int]] = []
        self._ids, self._poll, self._lock, self._stopping = count(), select.epoll(), threading.Lock(), False
        self._thread = threading.Thread(target=self._run, name="traffic", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._thread.join()
        for each in (*self._senders.values(), *self._receivers.values()):
            each.close()
        self._poll.close()

    def send(self, name: str, source: str, target: str, port: int, rate: float, size: int | None = None) -> None:
        """Starts a flow, or changes it. `size` is that of its frames."""
        start, end, sandbox = self._cabling.sites[source], self._cabling.sites[target], self._cabling.sandbox
        if start not in self._senders:
            self._senders[start] = sandbox.socket(socket.SOCK_DGRAM, start.host)
        if (end, port) not in self._receivers:
            receiver = self._receivers[end, port] = sandbox.socket(socket.SOCK_DGRAM, end.host)
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**20)
            receiver.bind((end.address, port))
            self._by_descriptor[receiver.fileno()] = receiver
            self._poll.register(receiver, select.EPOLLIN)
        with self._lock:
            stream = self.streams.get(name) or Stream(next(self._ids), start, end, port)
            self.streams[name] = self._by_id[stream.id] = stream
            stream.source, stream.target, stream.port, stream.rate = start, end, port, rate
            stream.size = size or min(_LARGEST, max(_SMALLEST, round(rate / 8 / _PACKETS_A_SECOND)))
            if not stream.scheduled:
                stream.scheduled = True
                heapq.heappush(self._due, (time.monotonic(), stream.id))

    def forget(self, name: str) -> None:
        self.streams.pop(name).rate = 0.0

    def reset(self) -> None:
        """Starts the totals again, from the next packet."""
        with self._lock:
            for stream in self.streams.values():
                stream.sent = stream.lost = stream.missing = 0
                stream.ended_outages, stream.unsettled = 0.0, {}

    def flowing(self, name: str, since: float) -> bool:
        """Whether a packet that was sent after this time has arrived."""
        with self._lock:
            for packet in reversed(self.streams[name].packets):
                if packet.arrived or packet.at < since:
                    return packet.at >= since
        return False

    def tally(self, name: str, since: float, until: float, patience: float = PATIENCE) -> Tally:
        """Waits until the packets of that time have arrived, or for `patience` beyond it."""
        time.sleep(max(0.0, until - time.monotonic()))
        with self._lock:
            packets = [packet for packet in self.streams[name].packets if since <= packet.at < until]
        while time.monotonic() < until + patience and not all(packet.arrived for packet in packets):
            time.sleep(0.01)
        longest, began = 0.0, math.inf
        for packet in [*packets, _Packet(until, 0, True)]:
            longest, began = max(longest, packet.at - began), math.inf if packet.arrived else min(began, packet.at)
        arrived = [packet for packet in packets if packet.arrived]
        offered, delivered = (8 * sum(each.size for each in some) / (until - since) for some in (packets, arrived))
        return Tally(len(packets), len(packets) - len(arrived), offered, delivered, longest)

    def _run(self) -> None:
        settled = time.monotonic()
        while not self._stopping:
            time.sleep(min(_IDLE_TICK, max(_TICK, self._due[0][0] - time.monotonic())) if self._due else _IDLE_TICK)
            with self._lock:
                now = time.monotonic()
                self._receive()
                if now > settled + 0.1:
                    settled = now
                    for stream in self.streams.values():
                        self._settle(stream, now)
                self._emit(now)

    def _emit(self, now: float) -> None:
        due = self._due
        while due and due[0][0] <= now:
            at, id = heapq.heappop(due)
            stream = self._by_id[id]
            if (rate := stream.rate) <= 0:
                stream.scheduled = False
                continue
            number = stream.first + len(stream.packets)
            stream.packets.append(packet := _Packet(now, stream.size))
            stream.unsettled[number] = packet
            # Neighbouring packets come from addresses far apart, as the connections of a real flow would.
            sender = struct.pack("i4s4x", 0, socket.inet_aton(stream.source.user(number * 1237)))
            payload = _STAMP.pack(id, number).ljust(stream.size - _HEADERS, b"\0")
            with suppress(OSError):
                ancillary, to = [(socket.IPPROTO_IP, _IP_PKTINFO, sender)], (stream.target.address, stream.port)
                self._senders[stream.source].sendmsg([payload], ancillary, socket.MSG_DONTWAIT, to)
            heapq.heappush(due, (max(at, now - _CATCH_UP) + min(PATIENCE, 8 * stream.size / rate), id))

    def _receive(self) -> None:
        for descriptor, _ in self._poll.poll(0):
            with suppress(BlockingIOError):
                while data := self._by_descriptor[descriptor].recv(_STAMP.size, socket.MSG_DONTWAIT):
                    id, number = _STAMP.unpack(data)
                    if number >= (stream := self._by_id[id]).first:
                        stream.packets[number - stream.first].arrived = True

    def _settle(self, stream: Stream, now: float) -> None:
        for number, packet in list(stream.unsettled.items()):
            if not packet.arrived and packet.at > now - PATIENCE:
                break
            del stream.unsettled[number]
            stream.sent, stream.lost = stream.sent + 1, stream.lost + (not packet.arrived)
            if packet.arrived:
                stream.ended_outages += stream.outage_until(packet.at)
            elif not stream.missing:
                stream.missing_since = packet.at
            stream.missing, stream.settled_at = 0 if packet.arrived else stream.missing + 1, packet.at
        while stream.packets and stream.packets[0].at < now - self._memory:
            stream.packets.popleft()
            stream.first += 1
