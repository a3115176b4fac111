"""The shape of a secret, and of a server that the daemon calls."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from cmape.errors import InputError
from cmape.language.documents.fields import Spec, Word
from cmape.language.documents.text import place_of

_CREDENTIAL = re.compile("authorization|cookie|token|secret|password|api[-_]?key", re.IGNORECASE)


class SecretSpec(Spec):
    """Where a secret is kept: in a file, or in an environment variable."""

    file: Word | None = None
    env: Word | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.env is None):
            raise InputError("a secret comes from exactly one of `file` and `env`", self.place)
        return self


class Secret(SecretSpec):
    """`prefix` is put before it, as in `Bearer `."""

    prefix: str = ""


def _text_or_secret(node: Any) -> str | Secret:
    return node if isinstance(node, str) else Secret.model_validate(node)


Setting = Annotated[str | Secret, PlainValidator(_text_or_secret)]


def check_names(settings: dict[str, Any], pattern: str, what: str) -> None:
    for name, value in settings.items():
        if not re.fullmatch(pattern, name):
            raise InputError(f"{name[:80]!r} cannot name {what}", place_of(name))
        if isinstance(value, str) and _CREDENTIAL.search(name) and not name.lower().endswith("file"):
            cause = f"{name} is a secret, which a Config must not hold; write {{file: PATH}} or {{env: NAME}}"
            raise InputError(cause, place_of(name))


class ServerSpec(Spec):
    url: Setting
    headers: dict[Word, Setting] = Field(default_factory=dict)
    user: Word | None = None
    password: Annotated[SecretSpec | None, PlainValidator(lambda node: Secret.model_validate(node))] = None
    ca: Word | None = None

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        check_names(self.headers, r"[A-Za-z0-9_.-]+", "a header")
        if (self.user is None) != (self.password is None):
            raise InputError("`user` and `password` go together", self.place)
        return self
