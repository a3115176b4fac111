"""The `backend` keys of a Config for OpenFlow switches."""

import re
import ssl
from collections.abc import Callable
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from cmape.errors import InputError
from cmape.language.documents.config import TlsSpec, host_and_port
from cmape.language.documents.fields import Flag, Many, Period, Spec, Word, number, one_of
from cmape.language.documents.files import beside
from cmape.language.documents.text import Source, place_of
from cmape.language.types import DURATION, FLOAT, INT


def _read_as(read: Callable[[str], Any], example: str) -> PlainValidator:
    def validate(node: Any) -> Any:
        try:
            if isinstance(node, str):
                return read(node)
        except ValueError:
            pass
        raise InputError(f"{str(node)[:80]!r} is not {example}", place_of(node))

    return PlainValidator(validate)


def _datapath(text: str) -> int:
    if not re.fullmatch("(0x)?[0-9a-f]{1,16}", digits := text.lower().replace(":", "")):
        raise ValueError(text)
    return int(digits, 16)


def _mac(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{2}([:-][0-9a-f]{2}){5}", text.lower()):
        raise ValueError(text)
    return text.lower().replace("-", ":")


Prefix = Annotated[IPv4Network, _read_as(IPv4Network, "an IPv4 prefix such as 10.1.0.0/16")]
SwitchPort = Annotated[int, number(INT, 1, 0xFFFFFF00)]
TransportPort = Annotated[int, number(INT, 1, 0xFFFF)]


class HostSpec(Spec):
    """A host or a router on a switch's port. `routes` are the prefixes behind it."""

    node: Word
    port: SwitchPort
    address: Annotated[IPv4Interface, _read_as(IPv4Interface, "an IPv4 address such as 10.0.1.2/24")]
    gateway: Annotated[IPv4Address, _read_as(IPv4Address, "an IPv4 address such as 10.0.1.1")] | None = None
    mac: Annotated[str, _read_as(_mac, "a MAC address such as 52:54:00:12:34:56")] = ""
    routes: Many[Prefix] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_a_gateway(self) -> Self:
        if self.router == self.address.ip:
            cause = "a host needs a `gateway` other than itself, or a subnet whose first address is free for that"
            raise InputError(f"{cause}, as in 10.0.1.2/24", self.place)
        return self

    @property
    def router(self) -> IPv4Address:
        """The address for which its switch answers ARP."""
        return self.gateway or next(iter(self.address.network.hosts()))

    @property
    def prefixes(self) -> list[IPv4Network]:
        return [IPv4Network(self.address.ip), *self.routes]


class MatchSpec(Spec):
    """Narrows a flow, which is otherwise all IPv4 from the hosts of its source to those of its target."""

    protocol: Annotated[str, one_of("tcp", "udp", "icmp")] | None = None
    port: TransportPort | None = None
    source_port: TransportPort | None = None
    source: Prefix | None = None
    destination: Prefix | None = None
    dscp: Annotated[int, number(INT, 0, 63)] | None = None

    @model_validator(mode="after")
    def _has_ports(self) -> Self:
        if self.protocol == "icmp" and (self.port or self.source_port):
            raise InputError("icmp has no ports", self.place)
        return self


class SwitchTlsSpec(TlsSpec):
    """Only switches with a certificate from `ca` may connect."""

    ca: Word

    def context(self) -> ssl.SSLContext:
        names = self.certificate, self.key, self.ca
        certificate, key, ca = (Source.read(beside(name), place_of(name)).path for name in names)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(ca)
            context.load_cert_chain(certificate, key, password="")
        except OSError:
            cause = "these must be a PEM certificate, its unencrypted key, and the PEM certificate of a CA"
            raise InputError(cause, self.place) from None
        return context


class Options(Spec):
    scenario: Word = Field(
        description="a file with a Scenario, which may be the Config's own. Its topology, nodes, flows and objects "
        "are used; its events are not"
    )
    switches: dict[Word, Annotated[int, _read_as(_datapath, "a datapath id of up to 16 hexadecimal digits")]] = Field(
        description="each node's datapath id, in hexadecimal. Other switches are turned away"
    )
    ports: dict[Word, list[SwitchPort]] = Field(
        default_factory=dict,
        description="for a link, its port on its first node and on its second. Parallel links need them; LLDP finds"
        " the others",
    )
    hosts: dict[Word, HostSpec] = Field(
        default_factory=dict,
        description="by name: `node`, `port`, `address`, and optionally `gateway` (the subnet's first address), "
        "`mac` (from ARP) and `routes`, the prefixes behind it",
    )
    matches: dict[Word, MatchSpec] = Field(
        default_factory=dict,
        description="for a flow: any of `protocol` (`tcp`, `udp`, `icmp`), `port`, `source_port`, `source`, "
        "`destination` and `dscp`",
    )
    listen: Word = Field("127.0.0.1:6653", description="where switches connect. On any other address, use `tls`")
    tls: SwitchTlsSpec | None = Field(
        None, description="`certificate` and `key`, and the `ca` that must have signed each switch's certificate"
    )
    measure_every: Annotated[float, number(DURATION, 0.5, 3600)] = Field(
        2.0,
        description="how often counters are read; at least 0.5s. Those of flows are read less often beyond 5,000 "
        "rules a second. [Probing](probing.md) takes its place",
    )
    timeout: Period = Field(
        5.0,
        description="a switch that leaves a request unanswered for this long is cut off. A start waits twice as "
        "long for all switches",
    )
    meter_ids: list[SwitchPort] = Field(
        default_factory=lambda: [32_768, 65_535],
        description="the first and last meter id that cmape may use. It deletes others' meters in this range",
    )
    scale: Annotated[float, number(FLOAT, 0, above=True)] = Field(
        1.0, description="real rates over those in the files, for a model of a faster network"
    )
    lab: Flag = Field(
        False, description="set by `cmape lab`, which sends the traffic itself. Without it, invented traffic is refused"
    )

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        host_and_port(self.listen)
        if len(self.meter_ids) != 2 or self.meter_ids[0] > self.meter_ids[1]:
            raise InputError("meter_ids are the first and the last that cmape may use, as in [100, 199]", self.place)
        return self
