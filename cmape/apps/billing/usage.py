"""What one slice has used in the open period, and the lines of the invoice for it."""

from dataclasses import dataclass, field, replace
from typing import Any

from cmape.apps.billing import rating
from cmape.apps.billing.periods import NEVER, milliseconds, written
from cmape.apps.billing.terms import Settings, Tariff

Line = dict[str, str]
Advice = list[dict[str, str]]


@dataclass
class Usage:
    """It runs from `since`, and at most `until`. Traffic is counted `upto` a time, from which on it flows at `rate`.

    `prices` are each a time and the price a minute from then on; there is none while the admission may still be undone.
    `deal` is what the last of them was worked out from, and `base` the rate of which a commitment is a share.
    `samples` are the bits in each sample that is over, and `bits` those of the present one.
    """

    tenant: str
    sst: int
    tariff: Tariff
    since: int
    upto: int
    until: int = NEVER
    base: int = 0
    prices: list[tuple[int, float]] = field(default_factory=list)
    deal: list[float | None] = field(default_factory=list)
    rate: int = 0
    bits: int = 0
    samples: list[int] = field(default_factory=list)

    def count(self, time: int, settings: Settings) -> None:
        """Counts the traffic up to a time. Counting to the same time again adds nothing."""
        sample, time = milliseconds(settings.sample), min(time, self.until)
        while self.upto < time:
            over = self.since + sample * (len(self.samples) + 1)
            self.bits += self.rate * (min(over, time) - self.upto) // 1000
            self.upto = min(over, time)
            if self.upto == over:
                self.samples.append(self.bits)
                self.bits = 0

    def end_at(self, until: int, now: int, settings: Settings) -> None:
        """Time that was held is never given back, and no traffic is known of time that is added afterwards."""
        if self.until < min(now, until):
            self.count(now, settings)
            self.rate = 0
        self.until = max(until, min(now, self.until)) if self.prices else until

    def traffic(self, settings: Settings) -> rating.Traffic:
        length = self.upto - self.since
        begun = length > milliseconds(settings.sample) * len(self.samples)
        return rating.Traffic([*self.samples, *[self.bits] * begun], length)

    def entry(self, slice: str, advice: Advice, time: int, settings: Settings) -> dict[str, Any]:
        """Its part of an invoice, once it has counted up to a time."""
        self.count(time, settings)
        return {"lines": self._lines(slice, settings), "advice": advice}

    def _lines(self, slice: str, settings: Settings) -> list[Line]:
        end = min(self.upto, self.until)
        if not self.prices or end <= self.since:
            return []
        ends = [*(min(start, end) for start, _ in self.prices[1:]), end]
        lines = [
            _line(slice, "", start, stop, rating.reservation(stop - start, price, settings))
            for (start, price), stop in zip(self.prices, ends, strict=True)
            if start < stop
        ]
        charges = rating.carriage(self.traffic(settings), self.tariff, self.base, settings)
        return lines + [_line(slice, self.tariff.name, self.since, end, charge) for charge in charges]

    def json(self) -> dict[str, Any]:
        """All but the samples, which change far less often."""
        return {**vars(self), "tariff": list(self.tariff), "prices": [*map(list, self.prices)], "samples": []}

    @classmethod
    def of(cls, json: dict[str, Any], samples: list[int]) -> "Usage":
        usage = cls(**json)
        return replace(usage, tariff=Tariff(*usage.tariff), samples=[*samples])


def _line(slice: str, tariff: str, start: int, end: int, charge: rating.Charge) -> Line:
    return {
        "slice": slice,
        "item": charge.item,
        "tariff": tariff,
        "from": written(start),
        "to": written(end),
        "quantity": f"{charge.quantity:f}",
        "unit": charge.unit,
        "price": f"{charge.price:f}",
        "amount": f"{charge.amount:f}",
    }
