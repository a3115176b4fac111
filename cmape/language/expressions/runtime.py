"""All that compiled expressions can reach, and the limits that keep them from running without bound."""

import math
import time
from collections.abc import Callable, Sized
from operator import itemgetter
from typing import Any, NoReturn, TypeVar

from cmape.errors import InputError
from cmape.language import codec
from cmape.language.documents.text import place_of
from cmape.language.expressions.syntax import brief
from cmape.language.facts import Facts
from cmape.language.runbook import OutOfTime

MAX_ITEMS_VISITED = 10_000_000
MAX_SEQUENCE = 1_000_000
S = TypeVar("S", bound=Sized)


class EvaluationError(InputError):
    """An expression of the right type that has no value on these facts, as when it divides by zero."""


def _fault(error: Exception, text: str) -> Exception:
    if isinstance(error, EvaluationError):
        return error
    cause = str(error)
    if isinstance(error, IndexError):
        cause = "the list has no such item"
    elif "empty sequence" in cause or "iterable argument is empty" in cause:
        cause = "min or max of an empty list; give it a default="
    elif isinstance(error, RecursionError):
        cause = "its derived attributes are nested too deep"
    elif cause.startswith("memoryview"):
        cause = "the number is too large to store"
    return EvaluationError(f"cannot evaluate `{brief(text)}`: {cause}", place_of(text))


def _absent(what: str) -> NoReturn:
    raise ValueError(f"{what} is None")


def _some(value: Any, what: str) -> Any:
    return _absent(what) if value is None else value


def _spend(facts: Facts, items: S) -> S:
    before = facts.fuel
    facts.fuel = fuel = before - len(items)
    # The clock is read once in about 4,000 items.
    if fuel < 0 or (before ^ fuel) >> 12:
        if fuel < 0:
            raise ValueError(f"it visits too many items; the limit is {MAX_ITEMS_VISITED:,}, or less if it is long")
        if time.monotonic() >= facts.deadline:
            raise OutOfTime
    return items


def _weigh(facts: Facts, value: Any) -> Any:
    """Pays for all that a value holds, since lists that share their items can be far larger than they were to build."""
    if type(value) in (tuple, str) and _spend(facts, value) and type(value) is tuple:
        for item in value:
            if type(item) in (tuple, str):
                _weigh(facts, item)
    return value


def _join(facts: Facts, first: Any, second: Any) -> Any:
    if len(first) + len(second) > MAX_SEQUENCE:
        raise ValueError(f"the result is longer than {MAX_SEQUENCE:,}")
    return _weigh(facts, first + second)


def _whole(number: int) -> int:
    if abs(number) >> 63:
        raise ValueError("the result does not fit in 64 bits")
    return number


def _pow(base: float, exponent: float) -> float:
    return math.pow(float(base), float(exponent))


def _was(value: Any) -> Any:
    """`old(x)` is read before it is known to be needed, so its error is kept until then."""
    if isinstance(value, Exception):
        raise value
    return value


def _text(facts: Facts, type: Any, value: Any) -> str:
    json = codec.encode(facts, type, value)
    return json if isinstance(json, str) else codec.show(json)


_PYTHON: list[Callable[..., Any]] = [len, min, max, sum, any, all, abs, sorted, tuple, round, int, float, bool]
_OURS: list[Callable[..., Any]] = [_fault, _absent, _some, _spend, _weigh, _join, _whole, _pow, _was, _text]
NAMESPACE: dict[str, Any] = {
    "__builtins__": {},
    **{function.__name__: function for function in _PYTHON + _OURS},
    "ValueError": ValueError,
    "inf": math.inf,
    "_first": itemgetter(0),
    "_FAULTS": (ArithmeticError, LookupError, ValueError, RecursionError, InputError),
}
