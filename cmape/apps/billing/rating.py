"""From usage to money, in whole numbers and decimals. An amount is its quantity times its price, rounded half up."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache, reduce
from typing import NamedTuple

from cmape.apps.billing.periods import milliseconds
from cmape.apps.billing.terms import Settings, Tariff

# Wide enough that no sum or product is ever rounded.
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_QUANTITY_DECIMALS = 6
_MINUTE, _HOUR = 60_000, 3_600_000


class Traffic(NamedTuple):
    """The bits in each sample of `length` milliseconds in all. Only the last sample may be shorter than the rest."""

    bits: Sequence[int]
    length: int

    @property
    def mean(self) -> int:
        return sum(self.bits) * 1000 // self.length

    def rates(self, settings: Settings) -> list[int]:
        """Of each sample, in bit/s."""
        sample = milliseconds(settings.sample)
        last = self.length - sample * (len(self.bits) - 1)
        return [bits * 1000 // sample for bits in self.bits[:-1]] + [self.bits[-1] * 1000 // last]


class Charge(NamedTuple):
    item: str
    quantity: Decimal
    unit: str
    price: Decimal
    amount: Decimal


@lru_cache(1024)
def exact(number: float) -> Decimal:
    """The decimal that was typed, which a float holds to 15 digits."""
    return Decimal(f"{number:.15g}")


def total(amounts: Iterable[Decimal | str], settings: Settings) -> Decimal:
    return reduce(_EXACT.add, map(Decimal, amounts), Decimal(0).scaleb(-settings.decimals))


def _rounded(number: Decimal, decimals: int) -> Decimal:
    return _EXACT.quantize(number, Decimal(1).scaleb(-decimals))


def _charge(item: str, used: int, per: int, unit: str, price: float, settings: Settings) -> Charge:
    """The quantity is rounded first, so that a reader can check the line from what it shows."""
    quantity = _EXACT.scaleb((2 * used * 10**_QUANTITY_DECIMALS + per) // (2 * per), -_QUANTITY_DECIMALS)
    amount = _rounded(_EXACT.multiply(quantity, exact(price)), settings.decimals)
    return Charge(item, _EXACT.normalize(quantity), unit, exact(price), amount)


def reservation(length: int, price: float, settings: Settings) -> Charge:
    """For holding a slice for some milliseconds, at its price a minute."""
    return _charge("reservation", length, _MINUTE, "min", price, settings)


def rank(percentile: float, count: int) -> int:
    """The place, from 1, of a percentile among ascending samples, by the nearest-rank rule."""
    above, below = exact(percentile).as_integer_ratio()
    return max(1, -(-above * count // below))


def carriage(traffic: Traffic, tariff: Tariff, base: int, settings: Settings) -> list[Charge]:
    """What a tariff charges for traffic. A commitment is a share of the rate `base`."""
    above, below = exact(tariff.commit).as_integer_ratio()
    committed, sample, bits = base * above // below, milliseconds(settings.sample), traffic.bits
    # Quantities are in bit/s times milliseconds.
    included, last = committed * sample, committed * (traffic.length - sample * (len(bits) - 1))
    beyond = sum([each * 1000 - included for each in bits[:-1] if each * 1000 > included])
    beyond += max(0, bits[-1] * 1000 - last)
    burstable = (
        sorted(traffic.rates(settings))[rank(tariff.percentile, len(bits)) - 1] if tariff.percentile_price else 0
    )
    parts = (
        ("commitment", committed * traffic.length, tariff.commit_price),
        (f"percentile {tariff.percentile * 100:g}", burstable * traffic.length, tariff.percentile_price),
        ("overage" if tariff.commit else "traffic", beyond, tariff.price),
    )
    per, unit = round(settings.unit) * _HOUR, f"{settings.unit / 1e6:.15g} Mbit/s-h".removeprefix("1 ")
    return [_charge(item, used, per, unit, price, settings) for item, used, price in parts if used]


def bill(traffic: Traffic, tariff: Tariff, base: int, settings: Settings) -> Decimal:
    return total((charge.amount for charge in carriage(traffic, tariff, base, settings)), settings)
