"""Numbers with units, as people type them. Rates come out in bit/s, durations in seconds, percentages as fractions."""

import math
import re
from decimal import Context, Decimal
from typing import Literal, NamedTuple

from cmape.errors import InputError, unknown

Dimension = Literal["rate", "duration"]


class Quantity(NamedTuple):
    """A value in base units. A bare number or a percentage has no dimension, and a bare whole number is an `int`."""

    value: int | float
    dimension: Dimension | None


# Atomic groups keep matching linear. Possessive quantifiers would too, but on groups they misbehave in Python 3.11.2.
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_NUMBER = rf"(?>(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?[0-9]+)?)"
_KEYWORD = r"(?:and|or|not|in|is|if|else|for)\b"
_GAP = r"(?>[ \t]*)"
# In `10G/s.rate` the slash divides by a variable, so it is no part of the unit.
_UNIT = rf"(?>%|(?!{_KEYWORD})[^\W\d]+(?:/(?i:s|sec)(?![\w.\[(]))?)"

# One unsigned number in an expression, with its unit if it has one. Any word but a keyword counts as a unit here.
QUANTITY = re.compile(rf"(?<![\w.]){_NUMBER}(?:{_GAP}{_UNIT}(?:{_GAP}{_NUMBER}{_GAP}{_UNIT})*[0-9]*)?")
_TERM = re.compile(rf"({_NUMBER}){_GAP}({_UNIT})?")
_TERMS = re.compile(rf"{_NUMBER}|(?:{_NUMBER}{_GAP}{_UNIT}{_GAP})+")

_LONGEST = 100
_EXACT = Context(prec=_LONGEST, traps=[])
_PREFIXES = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_BITS = ("b", "bit", "bits", "bps", "b/s", "bit/s", "bits/s", "b/sec", "bit/sec", "bits/sec")
_BYTES = ("B/s", "Bps", "B/sec", "byte/s", "bytes/s", "byte/sec", "bytes/sec")
_SECONDS = {
    "1e-9": "ns",
    "1e-6": "us µs μs microsecond microseconds",
    "1e-3": "ms msec millisecond milliseconds",
    "1": "s sec secs second seconds",
    "60": "m min mins minute minutes",
    "3600": "h hr hrs hour hours",
    "86400": "d day days",
    "604800": "w week weeks",
}
_UNITS: dict[str, tuple[Decimal, Dimension | None]] = {
    **{prefix + name: (Decimal(8 * size), "rate") for prefix, size in _PREFIXES.items() for name in _BYTES},
    **{prefix + name: (Decimal(size), "rate") for prefix, size in _PREFIXES.items() for name in _BITS},
    **{prefix: (Decimal(size), "rate") for prefix, size in _PREFIXES.items() if prefix},
    **{name: (Decimal(size), "duration") for size, names in _SECONDS.items() for name in names.split()},
    "%": (Decimal("0.01"), None),
}
# Letter case matters only where it tells two units apart: bits from bytes, and minutes from mega.
_ANY_CASE = {name.lower(): unit for name, unit in _UNITS.items()}
_EXAMPLES = {"rate": "a rate such as 10 Gbit/s", "duration": "a duration such as 30s", "float": "a plain number"}


def quantity(text: str) -> Quantity:
    """The value and dimension of `10 Gbit/s`, `1h30m`, `80%` or `-3`."""
    written = " ".join(text.split())
    body = written[1:] if written.startswith(("+", "-")) else written
    if len(written) > _LONGEST or not _TERMS.fullmatch(body):
        raise InputError(f"{written[:80]!r} is not a number with an optional unit, such as 2.5, 10G, 30s or 80%")
    sign = -1 if written.startswith("-") else 1
    if re.fullmatch(_DIGITS, body):
        return Quantity(sign * int(body), None)
    terms = [(number, *_unit(unit)) for number, unit in _TERM.findall(body)]
    if len(terms) > 1 and any(dimension != "duration" for _, _, dimension in terms):
        raise InputError(f"{written!r} has several units; only a duration may, as in 1h30m")
    total = Decimal(0)
    for number, size, _ in terms:
        total = _EXACT.fma(_EXACT.create_decimal(number.replace("_", "")), size, total)
    if not math.isfinite(value := float(total)):
        raise InputError(f"{written!r} is too large to be a finite number")
    return Quantity(sign * value, terms[0][2])


def parse(text: str, expected: Literal["rate", "duration", "float"]) -> float:
    """The value of a quantity of the expected kind. A bare number fits any kind, and a percentage only `float`."""
    value, dimension = quantity(text)
    found = dimension or ("float" if "%" in text else expected)
    if found != expected:
        raise InputError(f"{text.strip()!r} is a {dimension or 'percentage'}; expected {_EXAMPLES[expected]}")
    return float(value)


def show_rate(rate: float) -> str:
    """A rate in bit/s to three digits, such as `2.5 Gbit/s`."""
    rounded = float(f"{rate:.3g}")
    prefix = next((prefix for prefix, size in reversed(_PREFIXES.items()) if abs(rounded) >= size), "")
    return f"{rounded / _PREFIXES[prefix]:g} {prefix}bit/s"


def show_duration(seconds: float) -> str:
    """A time in seconds to three digits, such as `12 ms` or `1.5 h`."""
    rounded = abs(float(f"{seconds:.3g}")) or 1.0
    name = next((name for name in ("d", "h", "min", "s", "ms") if rounded >= float(_UNITS[name][0])), "us")
    return f"{float(f'{seconds / float(_UNITS[name][0]):.3g}'):g} {name}"


def counted(number: int, thing: str) -> str:
    """Such as `1 link` or `1,200 links`."""
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _unit(name: str) -> tuple[Decimal, Dimension | None]:
    if not name:
        return Decimal(1), None
    if name.endswith("B"):
        rates = f"write {name}/s for bytes or {name[:-1]}bit/s for bits"
        raise InputError(f"{name!r} is a size, not a rate; {rates}. An amount is a plain number, with no B")
    if unit := _UNITS.get(name):
        return unit
    if bytes_per_second := re.fullmatch(r"((?i:[kmgt]?))B(?:ps|/(?i:s|sec))", name):
        return _ANY_CASE[f"{bytes_per_second[1].lower()}byte/s"]
    if unit := _ANY_CASE.get(name.lower()):
        return unit
    raise unknown("unit", name, _UNITS)
