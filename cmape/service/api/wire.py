"""The values that requests may hold, and the form of answers."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import orjson
from fastapi import Query, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, StrictInt, StrictStr, WithJsonSchema

from cmape.errors import InputError
from cmape.network import units

T = TypeVar("T")

LONGEST_NAME, LARGEST_PAGE = 200, 1000
_LARGEST_AMOUNT, _LARGEST_ID = 10**15, 2**63 - 1
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def _text(text: str) -> str:
    if _UNWRITABLE.search(text):
        raise ValueError("must hold no control characters or lone surrogates")
    return text


def _amount(kind: Literal["rate", "duration", "float"], *, zero: bool) -> Any:
    def read(given: Any) -> float:
        try:
            amount = units.parse(given, kind) if isinstance(given, str) else given
        except InputError as error:
            raise ValueError(error.cause) from None
        if type(amount) not in (int, float):
            raise ValueError("must be a number, or text with a number and its unit")
        if not 0 <= amount <= _LARGEST_AMOUNT or not (amount or zero):
            raise ValueError(f"must be {'at least' if zero else 'above'} 0 and at most {_LARGEST_AMOUNT:g}")
        return float(amount)

    return PlainValidator(read)


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["number", "string"]})
Name = Annotated[StrictStr, Field(min_length=1, max_length=LONGEST_NAME), AfterValidator(_text)]
Remark = Annotated[StrictStr, Field(max_length=1000), AfterValidator(_text)]
Whole = Annotated[StrictInt, Field(ge=-(2**31), lt=2**31)]
Amount = Annotated[float, _amount("float", zero=True), _NUMBER_OR_TEXT]
Rate = Annotated[float, _amount("rate", zero=True), _NUMBER_OR_TEXT]
Period = Annotated[float, _amount("duration", zero=False), _NUMBER_OR_TEXT]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE)]
Cursor = Annotated[int | None, Query(ge=0, le=_LARGEST_ID, description="The `next` of the page before.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Page(BaseModel):
    """Send `next` as `cursor` for the following page. It is null on the last."""

    items: list[dict[str, Any]]
    next: str | None


class Problem(BaseModel):
    detail: str


class Answer(NamedTuple):
    """What the loop's thread makes of a request."""

    body: Any
    status: int = 200


def reply(body: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    if status == 204:
        return Response(None, status)
    content = orjson.dumps(body, list, orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY)
    return Response(content, status, headers, "application/json")


def page(found: Sequence[T], limit: int, show: Callable[[T], Any], cursor: Callable[[T], int]) -> dict[str, Any]:
    """`found` has more than `limit` items if there is another page."""
    following = str(cursor(found[limit - 1])) if len(found) > limit else None
    return {"items": [show(item) for item in found[:limit]], "next": following}


def time_or_none(moment: float) -> float | None:
    return moment if math.isfinite(moment) else None


def who(request: Request) -> str:
    return str(request.scope["caller"].name)
