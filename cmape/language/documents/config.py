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
    failures: Count = Field(20, description="the loop pauses when one intent's changes fail this often in a row")
    within: Period = Field(300.0, description="they must do so within this time, and have done so for a fifth of it")


class ModelsSpec(Spec):
    retrain_every: Duration = Field(86400.0, description="how often each learner is retrained; 0 is never")
    keep: Count = Field(10, description="how many versions of each model are kept")
    fall_back: Flag = Field(True, description="whether the planner takes over from a learner that does worse")


class TokenSpec(SecretSpec):
    access: Annotated[Literal["read", "write"], one_of("read", "write")] = "read"


class TlsSpec(Spec):
    certificate: Word
    key: Word


class ApiSpec(Spec):
    tokens: dict[Word, TokenSpec] = Field(
        default_factory=dict,
        description="more tokens by name, each from a `file` or `env`, with `access` `read` (the default) or `write`",
    )
    tls: TlsSpec | None = Field(
        None, description="`certificate`, a PEM chain, and its unencrypted `key`. It needs a restart"
    )
    max_body: Count = Field(65_536, description="bytes in a request's body; an uploaded model may have 48 MiB")
    max_rate: Count = Field(10_000, description="requests a second for each token, with a burst of as many")


NOTICES = ("approval", "failure", "breaker")


class WebhookSpec(ServerSpec):
    events: Many[Annotated[str, one_of(*NOTICES)]] = Field(default_factory=lambda: list(NOTICES))


def _url_or_secret(node: Any) -> str | SecretSpec:
    return node if isinstance(node, str) else SecretSpec.model_validate(node)


class ConfigSpec(Spec):
    mode: ModeName | None = Field(
        None, description="`shadow`, `approve` or `auto`. By default `auto` if the backend is simulated, else `shadow`"
    )
    backend: dict[Word, Any] = Field(
        default_factory=dict,
        description="`type` names it, and the other keys are its own. By default the simulated demo",
    )
    database: Annotated[str | SecretSpec | None, PlainValidator(_url_or_secret)] = Field(
        None,
        description="a URL, or `{file: PATH}` or `{env: NAME}` that holds one. By default `cmape.db` in the state "
        "folder. It needs a restart",
    )
    lease: Annotated[float, number(DURATION, 3, 3600)] = Field(
        10.0,
        description="how long a silent leader keeps its place, and when readiness calls the loop stuck; at least "
        "3s. It needs a restart",
    )
    listen: Annotated[Word, AfterValidator(_address)] | None = Field(
        None,
        description="`HOST:PORT` or `[IPv6]:PORT`, by default `127.0.0.1:9464`; port 0 is any free one. It needs a "
        "restart",
    )
    api: ApiSpec = Field(default_factory=ApiSpec.model_construct)
    webhooks: dict[Word, WebhookSpec] = Field(
        default_factory=dict, description="by name: the `url` of a server to notify, and optionally its `events`"
    )
    objects: Objects = Field(
        default_factory=dict,
        description="more objects, as in a Problem. At a start or reload, only what was edited is written to the facts",
    )
    uses: Many[Word] | None = Field(
        None,
        description="shipped domains by name, besides those that the Scenario `uses`. If neither has this key and "
        "there are no `domains`, those for routing, slicing and billing apply",
    )
    domains: Many[Word] | None = Field(
        None,
        description="files or folders. The domains that they `use` come along, and one with the name of a shipped "
        "domain takes its place",
    )
    policies: Many[Word] | None = Field(
        None,
        description="files or folders of intents and guards; `[]` is none. By default the shipped policy of each "
        "shipped domain in use",
    )
    seed: Whole = Field(0, description="for the simulation and for exploration")
    stale_after: Period = Field(
        60.0, description="after this much silence from an object or from the backend, nothing is decided on its facts"
    )
    approve_within: Period = Field(900.0, description="when a proposal expires")
    reconcile_every: Period = Field(
        60.0,
        description="how often, besides at the start, our own state in the network is compared with the facts and "
        "repaired",
    )
    retention: Period = Field(7 * 86400.0, description="how long history is kept")
    breaker: BreakerSpec = Field(default_factory=BreakerSpec.model_construct)
    models: ModelsSpec = Field(default_factory=ModelsSpec.model_construct)
