"""The frames that we send and hear: LLDP between switches, and ARP with hosts."""

import hmac
import secrets
import struct
from ipaddress import IPv4Address

from cmape.backends.openflow import wire

# The source of our probes and the gateway of every host: a locally administered address.
OUR_MAC = "02:c3:a0:00:00:01"
_OURS = bytes.fromhex(OUR_MAC.replace(":", ""))
_NEAREST_BRIDGE = bytes.fromhex("0180c200000e")
_LOCALLY_ASSIGNED = b"\x07"
_ARP = struct.Struct("!6s6sHHHBBH6s4s6s4s")
_SHORTEST_FRAME = 60


def _tlv(type: int, value: bytes) -> bytes:
    return (type << 9 | len(value)).to_bytes(2) + value


class Probes:
    """LLDP frames that carry a secret of this run, so that nobody can make up a link."""

    def __init__(self) -> None:
        self._secret = secrets.token_bytes(32)
        self._origins: dict[bytes, tuple[str, int]] = {}

    def frame(self, switch: str, datapath: int, port: int) -> bytes:
        names = _tlv(1, _LOCALLY_ASSIGNED + b"dpid:%016x" % datapath) + _tlv(2, _LOCALLY_ASSIGNED + b"%d" % port)
        proof = hmac.digest(self._secret, names, "sha256")[:12].hex().encode()
        body = names + _tlv(3, (120).to_bytes(2)) + _tlv(6, b"cmape " + proof) + _tlv(0, b"")
        self._origins[frame := _NEAREST_BRIDGE + _OURS + wire.LLDP.to_bytes(2) + body] = switch, port
        return frame

    def origin(self, frame: bytes) -> tuple[str, int] | None:
        """The switch and port from which we sent this frame, if we did."""
        return self._origins.get(frame)


def arp_request(gateway: IPv4Address, host: IPv4Address) -> bytes:
    frame = _ARP.pack(b"\xff" * 6, _OURS, wire.ARP, 1, wire.IPV4, 6, 4, 1, _OURS, gateway.packed, b"", host.packed)
    return frame.ljust(_SHORTEST_FRAME, b"\0")


def arp_sender(frame: bytes) -> tuple[IPv4Address, str] | None:
    """The address and the unicast MAC address of whoever sent this, if it is ARP."""
    if len(frame) < _ARP.size:
        return None
    _, _, type, _, protocol, _, _, _, mac, address, _, _ = _ARP.unpack_from(frame)
    return (
        (IPv4Address(address), mac.hex(":")) if (type, protocol) == (wire.ARP, wire.IPV4) and not mac[0] & 1 else None
    )
