"""OpenFlow 1.3 on the way in. Each function takes what follows a header, and raises `Malformed` if it cannot.

Lists are walked here, since os-ken's parser never returns from an item that gives its length as 0.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from os_ken.ofproto import ofproto_v1_3 as ofp

from cmape.backends.openflow import wire
from cmape.backends.openflow.wire import Key


class Malformed(Exception):
    """A switch sent something that is not OpenFlow 1.3."""


class Rule(NamedTuple):
    key: Key
    body: bytes
    age: float
    packets: int
    bytes: int


class Port(NamedTuple):
    number: int
    carrier: bool
    live: bool


class PortCounters(NamedTuple):
    number: int
    sent: int
    errors: int
    age: float | None


_RULE = struct.Struct(ofp.OFP_FLOW_STATS_0_PACK_STR + "HH")
_UNSUPPORTED_32, _UNSUPPORTED_64 = 2**32 - 1, 2**64 - 1


def unpack(layout: str, data: bytes) -> tuple[int, ...]:
    if len(data) < struct.calcsize(layout):
        raise Malformed("a message is too short")
    return struct.unpack_from(layout, data)


def _items(data: bytes, least: int, fixed: bool = False) -> Iterator[bytes]:
    """Unless they are `fixed` in size, items begin with their length."""
    at = 0
    while at < len(data):
        size = least if fixed else int.from_bytes(data[at : at + 2])
        if size < least or at + size > len(data):
            raise Malformed("an item of a list has a wrong length")
        yield data[at : at + size]
        at += size


def _fields(item: bytes, at: int) -> tuple[list[bytes], int]:
    """The fields of the match that begins here, in the order of their numbers, and where what follows it begins."""
    size = int.from_bytes(item[at + 2 : at + 4])
    found, end, at = [], at + size, at + 4
    while at + 4 <= end <= len(item):
        found.append(item[at : (at := at + 4 + item[at + 3])])
    if at != end:
        raise Malformed("a match has a wrong length")
    return sorted(found), end + -size % 8


def rules(data: bytes) -> list[Rule]:
    """Ours only, whatever the switch made of the request."""
    found = []
    for item in _items(data, ofp.OFP_FLOW_STATS_SIZE):
        _, table, seconds, nanoseconds, priority, _, _, _, cookie, packets, count, _, _ = _RULE.unpack_from(item)
        if cookie & wire.COOKIE_MASK == wire.COOKIE:
            match, end = _fields(item, ofp.OFP_FLOW_STATS_0_SIZE)
            key, body = (table, priority, b"".join(match)), cookie.to_bytes(8) + item[end:]
            found.append(Rule(key, body, seconds + nanoseconds / 1e9, packets, count))
    return found


def groups(data: bytes) -> dict[Key, bytes]:
    listed = {int.from_bytes(item[4:8]): item[2:3] + item[8:] for item in _items(data, ofp.OFP_GROUP_DESC_SIZE)}
    return {(wire.GROUP, id, b""): body for id, body in listed.items() if id & wire.GROUPS_MASK == wire.GROUPS}


def meters(data: bytes, ours: range) -> dict[Key, bytes]:
    listed = {int.from_bytes(item[4:8]): item[2:4] + item[8:] for item in _items(data, ofp.OFP_METER_CONFIG_SIZE)}
    return {(wire.METER, id, b""): body for id, body in listed.items() if id in ours}


def ports(data: bytes) -> list[Port]:
    listed = (struct.unpack(ofp.OFP_PORT_PACK_STR, item) for item in _items(data, ofp.OFP_PORT_SIZE, fixed=True))
    return [
        Port(number, not (config & ofp.OFPPC_PORT_DOWN or state & ofp.OFPPS_LINK_DOWN), bool(state & ofp.OFPPS_LIVE))
        for number, _, _, config, state, *_ in listed
        if number <= ofp.OFPP_MAX
    ]


def port_status(data: bytes) -> list[Port]:
    """A port that was removed has no carrier."""
    removed = unpack("!B", data)[0] == ofp.OFPPR_DELETE
    return [Port(port.number, False, False) if removed else port for port in ports(data[8:])]


def port_counters(data: bytes) -> list[PortCounters]:
    found = []
    for item in _items(data, ofp.OFP_PORT_STATS_SIZE, fixed=True):
        number, _, _, _, sent, _, _, bad_in, bad_out, *_, seconds, nano = struct.unpack(
            ofp.OFP_PORT_STATS_PACK_STR, item
        )
        errors = sum(count for count in (bad_in, bad_out) if count != _UNSUPPORTED_64)
        found.append(PortCounters(number, sent, errors, None if seconds == _UNSUPPORTED_32 else seconds + nano / 1e9))
    return found


def packet_in(data: bytes) -> tuple[int, bytes]:
    """The port on which a frame came in, and the frame."""
    match, end = _fields(data, struct.calcsize(ofp.OFP_PACKET_IN_PACK_STR))
    port = next((field[4:] for field in match if field[:4] == wire.in_port(0)[:4]), b"")
    return int.from_bytes(port), data[end + 2 :]


def error(data: bytes) -> str:
    """The specification's name for it, such as OFPFMFC_TABLE_FULL."""
    type, code = unpack("!HH", data)
    name = str(ofp.ofp_error_code_to_str(type, code))
    return name.partition("(")[0] if name.startswith("OFP") else f"error {type}/{code}"
