"""What comes of a request or a command."""

from typing import Any, Literal

import orjson

MOST_BYTES = 64 * 2**20

# It never left; the other side said no; or nobody knows what became of it, and it may yet take effect.
Fate = Literal["unsent", "refused", "doubtful"]


class Failure(Exception):
    """Its text goes to the log and the history, so it quotes nothing that could hold a secret."""

    def __init__(self, cause: str, fate: Fate = "doubtful", status: int = 0) -> None:
        super().__init__(cause)
        self.fate, self.status = fate, status


def json_of(answer: bytes) -> Any:
    try:
        return orjson.loads(answer)
    except orjson.JSONDecodeError:
        raise Failure("the answer is not JSON") from None
