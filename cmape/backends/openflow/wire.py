"""OpenFlow 1.3 on the way out. os-ken encodes each kind of part once, and the numbers that vary are filled in."""

import struct
from collections.abc import Callable, Iterable
from functools import cache
from ipaddress import IPv4Network
from typing import Any

from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser
from os_ken.ofproto.ofproto_protocol import ProtocolDesc

PROTOCOL = ProtocolDesc(ofp.OFP_VERSION)
HEADER = struct.Struct(ofp.OFP_HEADER_PACK_STR)
IPV4, ARP, MPLS, LLDP = 0x0800, 0x0806, 0x8847, 0x88CC
# Our rules have these first 12 bits in their cookie, and our groups these first 11 in their id.
COOKIE, COOKIE_MASK = 0xC3A << 52, 0xFFF << 52
GROUPS, GROUPS_MASK = 0xC3A << 20, 0x7FF << 21

# What identifies an entry on a switch: a rule's table, priority and match fields in the order of their numbers; or
# GROUP or METER, the id, and nothing. Its body is the rest of it, and a rule's begins with its cookie.
Key = tuple[int, int, bytes]
GROUP, METER = -1, -2
# A message's type, and what follows its header.
Message = tuple[int, bytes]

_FLOW_MOD = struct.Struct("!8s" + ofp.OFP_FLOW_MOD_PACK_STR0[2:] + "HH")
_OUR_COOKIE = COOKIE.to_bytes(8)


def encoded(message: Callable[..., Any], *args: Any, **keys: Any) -> Message:
    made = message(PROTOCOL, *args, **keys)
    made.serialize()
    return made.cls_msg_type, bytes(made.buf[HEADER.size :])


def _part(part: Any) -> bytes:
    buffer = bytearray()
    part.serialize(buffer, 0)
    return bytes(buffer)


def _stencil(sample: bytes, number: int) -> Callable[[int], bytes]:
    """Encodes what `sample` does, with another 32-bit number in the place of this one."""
    before, after = sample.split(number.to_bytes(4))
    return lambda value: before + value.to_bytes(4) + after


def fields(**values: Any) -> bytes:
    """Match fields, by os-ken's names. They come out in the order of their numbers."""
    match = _part(parser.OFPMatch(**values))
    return match[4 : int.from_bytes(match[2:4])]


field = cache(fields)


@cache
def prefix(name: str, network: IPv4Network) -> bytes:
    """As a switch reads it back: with no mask for one address, and with no field for all."""
    address = str(network.network_address)
    if not network.prefixlen:
        return b""
    return fields(**{name: address if network.prefixlen == 32 else (address, str(network.netmask))})


def transport_port(name: str, port: int) -> bytes:
    return field(**{name: 0})[:-2] + port.to_bytes(2)


_SAMPLE = 0xABCDE
_label = _stencil(fields(eth_type=MPLS, mpls_label=_SAMPLE), _SAMPLE)
set_label = _stencil(_part(parser.OFPActionSetField(mpls_label=_SAMPLE)), _SAMPLE)
to_group = _stencil(_part(parser.OFPActionGroup(_SAMPLE)), _SAMPLE)
through_meter = _stencil(_part(parser.OFPInstructionMeter(_SAMPLE)), _SAMPLE)
PUSH_LABEL, POP_LABEL = _part(parser.OFPActionPushMpls(MPLS)), _part(parser.OFPActionPopMpls(IPV4))
TO_CONTROLLER = _part(parser.OFPActionOutput(ofp.OFPP_CONTROLLER, ofp.OFPCML_NO_BUFFER))
BARRIER = encoded(parser.OFPBarrierRequest)


@cache
def in_port(port: int) -> bytes:
    return fields(in_port=port)


def labelled(port: int, label: int) -> bytes:
    return in_port(port) + _label(label)


@cache
def output(port: int) -> bytes:
    return _part(parser.OFPActionOutput(port, 0))


def set_fields(**values: Any) -> bytes:
    return b"".join(_part(parser.OFPActionSetField(**{name: value})) for name, value in values.items())


def apply(actions: bytes) -> bytes:
    return struct.pack(ofp.OFP_INSTRUCTION_ACTIONS_PACK_STR, ofp.OFPIT_APPLY_ACTIONS, 8 + len(actions)) + actions


def goto(table: int) -> bytes:
    return _part(parser.OFPInstructionGotoTable(table))


def failover_group(*buckets: tuple[int, bytes]) -> bytes:
    """Runs the actions of the first bucket whose port is live."""
    return _group(ofp.OFPGT_FF, [(0, port, actions) for port, actions in buckets])


def select_group(buckets: Iterable[tuple[int, bytes]]) -> bytes:
    """Shares connections among the buckets by their weights."""
    return _group(ofp.OFPGT_SELECT, [(weight, ofp.OFPP_ANY, actions) for weight, actions in buckets])


def _group(type: int, buckets: Iterable[tuple[int, int, bytes]]) -> bytes:
    return bytes([type]) + b"".join(
        struct.pack(ofp.OFP_BUCKET_PACK_STR, ofp.OFP_BUCKET_SIZE + len(actions), weight, port, ofp.OFPG_ANY) + actions
        for weight, port, actions in buckets
    )


def meter(kbps: int, burst_kbit: int) -> bytes:
    band = struct.pack(ofp.OFP_METER_BAND_DROP_PACK_STR, ofp.OFPMBT_DROP, 16, kbps, burst_kbit)
    return int(ofp.OFPMF_KBPS | ofp.OFPMF_BURST).to_bytes(2) + band


def change(key: Key, body: bytes | None, exists: bool) -> Message:
    """The message that gives an entry this body, or with None deletes it. A rule is deleted only if it is ours."""
    table, number, match = key
    if table >= 0:
        cookie, mask, command = (
            (body, 0, ofp.OFPFC_ADD) if body else (_OUR_COOKIE, COOKIE_MASK, ofp.OFPFC_DELETE_STRICT)
        )
        size, any = 4 + len(match), ofp.OFPP_ANY
        head = _FLOW_MOD.pack(cookie, mask, table, command, 0, 0, number, ofp.OFP_NO_BUFFER, any, any, 0, 1, size)
        return ofp.OFPT_FLOW_MOD, head + match + bytes(-size % 8) + cookie[8:]
    # Groups and meters number their commands alike.
    command = ofp.OFPGC_DELETE if body is None else ofp.OFPGC_MODIFY if exists else ofp.OFPGC_ADD
    body = body or bytes(1 if table == GROUP else 2)
    if table == GROUP:
        return ofp.OFPT_GROUP_MOD, struct.pack(ofp.OFP_GROUP_MOD_PACK_STR, command, body[0], number) + body[1:]
    return ofp.OFPT_METER_MOD, struct.pack("!H2sI", command, body, number) + body[2:]


def rules_request(cookie: int = 0) -> Message:
    """Asks for those of our rules that have these further bits in their cookie."""
    return encoded(parser.OFPFlowStatsRequest, cookie=COOKIE | cookie, cookie_mask=COOKIE_MASK | cookie)


def packet_out(port: int, frame: bytes) -> Message:
    head = struct.pack(ofp.OFP_PACKET_OUT_PACK_STR, ofp.OFP_NO_BUFFER, ofp.OFPP_CONTROLLER, len(output(port)))
    return ofp.OFPT_PACKET_OUT, head + output(port) + frame
