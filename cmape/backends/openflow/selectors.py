"""Which packets belong to a flow, as the keys of its rules at the ingress."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from ipaddress import IPv4Network

from cmape.backends.openflow import wire
from cmape.backends.openflow.options import HostSpec, MatchSpec
from cmape.backends.openflow.wire import Key

EVERYTHING = MatchSpec.model_construct()
_PRIORITY = 40_000
_PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17}
_IPV4 = wire.fields(eth_type=wire.IPV4)


class Selectors:
    """Of two flows that match a packet, the longer destination prefix wins, and then the one that says more."""

    def __init__(self, hosts: Mapping[str, HostSpec]) -> None:
        self._ports: defaultdict[str, list[bytes]] = defaultdict(list)
        self._prefixes: defaultdict[str, list[tuple[int, bytes]]] = defaultdict(list)
        for host in hosts.values():
            self._ports[host.node].append(wire.in_port(host.port) + _IPV4)
            self._prefixes[host.node] += map(_destination, host.prefixes)

    def without_hosts(self, source: str, target: str) -> str:
        """The first of these nodes that has no host, or nothing."""
        return source if not self._ports[source] else target if not self._ports[target] else ""

    def of(self, source: str, target: str, match: MatchSpec, port: int | None = None) -> list[Key]:
        """`port` takes the place of the match's own."""
        port = port or match.port
        said = sum(each is not None for each in (match.protocol, match.source, match.dscp))
        rank = _PRIORITY + said + 2 * bool(port) + 2 * bool(match.source_port)
        destinations = [_destination(match.destination)] if match.destination else self._prefixes[target]
        return [
            (0, rank + 100 * length, entrance + before + destination + after)
            for before, after in _around_destination(match, port)
            for entrance in self._ports[source]
            for length, destination in destinations
        ]


def _destination(prefix: IPv4Network) -> tuple[int, bytes]:
    return prefix.prefixlen, wire.prefix("ipv4_dst", prefix)


def _around_destination(match: MatchSpec, port: int | None) -> Iterator[tuple[bytes, bytes]]:
    """For each protocol, the fields whose numbers are below the destination's, and those above."""
    dscp = b"" if match.dscp is None else wire.field(ip_dscp=match.dscp)
    source = wire.prefix("ipv4_src", match.source) if match.source else b""
    ports = [(end, number) for end, number in (("src", match.source_port), ("dst", port)) if number]
    if not (match.protocol or ports):
        yield dscp + source, b""
        return
    for name in [match.protocol] if match.protocol else ["tcp", "udp"]:
        after = b"".join([wire.transport_port(f"{name}_{end}", number) for end, number in ports])
        yield dscp + wire.field(ip_proto=_PROTOCOLS[name]) + source, after
