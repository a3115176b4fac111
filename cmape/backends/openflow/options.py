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
    scenario: Word
    switches: dict[Word, Annotated[int, _read_as(_datapath, "a datapath id of up to 16 hexadecimal digits")]]
    ports: dict[Word, list[SwitchPort]] = Field(default_factory=dict)
    hosts: dict[Word, HostSpec] = Field(default_factory=dict)
    matches: dict[Word, MatchSpec] = Field(default_factory=dict)
    listen: Word = "127.0.0.1:6653"
    tls: SwitchTlsSpec | None = None
    measure_every: Annotated[float, number(DURATION, 0.5, 3600)] = 2.0
    timeout: Period = 5.0
    meter_ids: list[SwitchPort] = Field(default_factory=lambda: [32_768, 65_535])
    scale: Annotated[float, number(FLOAT, 0, above=True)] = 1.0
    lab: Flag = False

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        host_and_port(self.listen)
        if len(self.meter_ids) != 2 or self.meter_ids[0] > self.meter_ids[1]:
            raise InputError("meter_ids are the first and the last that cmape may use, as in [100, 199]", self.place)
        return self
