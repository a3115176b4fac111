"""A model as a file: one line of JSON that says what it is, and then the learner's own dump."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from cmape.errors import InputError
from cmape.network.table import read_bytes

FORMAT = 1
MAX_BYTES = 32 * 2**20


class ModelFile(NamedTuple):
    """`options` are the agent's."""

    intent: str
    strategy: str
    signature: str
    options: dict[str, Any]
    data: bytes

    @property
    def agent(self) -> str:
        return self.signature.partition("\n")[0]

    def encode(self) -> bytes:
        head = {"cmape-model": FORMAT, **self._asdict(), "data": hashlib.sha256(self.data).hexdigest()}
        return orjson.dumps(head, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS) + self.data


def decode(content: bytes, name: str) -> ModelFile:
    line, _, data = content.partition(b"\n")
    try:
        head = orjson.loads(line)
        if head["cmape-model"] != FORMAT:
            raise InputError(f"{name} is a model from a newer release; upgrade cmape")
        if head["data"] != hashlib.sha256(data).hexdigest():
            raise InputError(f"{name} is damaged or cut short")
        texts = (str(head[key]) for key in ("intent", "strategy", "signature"))
        return ModelFile(next(texts), next(texts), next(texts), dict(head["options"]), data)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{name} is not a model; `cmape train` writes one") from None


def read_model(path: Path) -> ModelFile:
    return decode(read_bytes(path, MAX_BYTES), str(path))
