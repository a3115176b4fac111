"""The shape of a Config."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from cmape.errors import InputError
from cmape.language.documents.fields import (
    Count,
    Duration,
    Flag,
    Many,
    Objects,
    Period,
    Spec,
    Whole,
    Word,
    number,
    one_of,
)
from cmape.language.documents.policies import ModeName
from cmape.language.documents.servers import SecretSpec, ServerSpec
from cmape.language.documents.text import place_of
from cmape.language.types import DURATION


def host_and_port(address: str) -> tuple[str, int]:
    """The parts of `HOST:PORT` or `[IPv6]:PORT`. With no host, that is loopback."""
    match = re.fullmatch(r"(?:\[(.+)]|([^:]*)):([0-9]{1,5})", address)
    if not match or int(match[3]) > 65535:
        raise InputError(f"{address[:80]!r} is not an address such as 127.0.0.1:9464", place_of(address))
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _address(address: str) -> str:
    host_and_port(address)
    return address


class BreakerSpec(Spec):
    """The loop pauses when one intent's changes fail this often in a row, within this time."""

    failures: Count = 20
    within: Period = 300.0


class ModelsSpec(Spec):
    """How the daemon looks after its learners. A `retrain_every` of 0 is never."""

    retrain_every: Duration = 86400.0
    keep: Count = 10
    fall_back: Flag = True


class TokenSpec(SecretSpec):
    access: Annotated[Literal["read", "write"], one_of("read", "write")] = "read"


class TlsSpec(Spec):
    certificate: Word
    key: Word


class ApiSpec(Spec):
    """`max_body` is in bytes, and `max_rate` in requests a second for each token."""

    tokens: dict[Word, TokenSpec] = Field(default_factory=dict)
    tls: TlsSpec | None = None
    max_body: Count = 65_536
    max_rate: Count = 10_000


NOTICES = ("approval", "failure", "breaker")


class WebhookSpec(ServerSpec):
    events: Many[Annotated[str, one_of(*NOTICES)]] = Field(default_factory=lambda: list(NOTICES))


def _url_or_secret(node: Any) -> str | SecretSpec:
    return node if isinstance(node, str) else SecretSpec.model_validate(node)


class ConfigSpec(Spec):
    mode: ModeName | None = None
    # `type` names the backend, which reads the other keys itself.
    backend: dict[Word, Any] = Field(default_factory=dict)
    database: Annotated[str | SecretSpec | None, PlainValidator(_url_or_secret)] = None
    lease: Annotated[float, number(DURATION, 3, 3600)] = 10.0
    listen: Annotated[Word, AfterValidator(_address)] | None = None
    api: ApiSpec = Field(default_factory=ApiSpec.model_construct)
    webhooks: dict[Word, WebhookSpec] = Field(default_factory=dict)
    objects: Objects = Field(default_factory=dict)
    uses: Many[Word] | None = None
    domains: Many[Word] | None = None
    policies: Many[Word] | None = None
    seed: Whole = 0
    stale_after: Period = 60.0
    approve_within: Period = 900.0
    reconcile_every: Period = 60.0
    retention: Period = 7 * 86400.0
    breaker: BreakerSpec = Field(default_factory=BreakerSpec.model_construct)
    models: ModelsSpec = Field(default_factory=ModelsSpec.model_construct)
