"""What a recommendation rests on: a review of a slice's usage, and what each tariff is expected to save on the next."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cmape.apps.billing import rating
from cmape.apps.billing.terms import Settings, Tariff, setting, tariff_of
from cmape.apps.billing.usage import Advice
from cmape.language.facts import Facts
from cmape.language.vocabulary import Function

# Five-point Gauss-Hermite quadrature for the standard normal distribution.
_POINTS = np.array([-2.85697, -1.355626, 0.0, 1.355626, 2.85697])
_WEIGHTS = np.array([0.011257, 0.222076, 0.533334, 0.222076, 0.011257])
# Busy hours come together, so this many samples tell only as much about a percentile as one independent one.
_ALIKE = 4
# Savings are shares, which rounding to the currency would blur for a small slice.
_FINE_DECIMALS = 12


def review(facts: Facts, slice: str, sst: int, traffic: rating.Traffic, settings: Settings, prices: Facts) -> None:
    """Notes what the last advice would have saved on this traffic by the tariffs in `prices`, and asks for more."""
    subscriptions = facts["Subscription"]
    id = subscriptions.find(slice) or facts.create("Subscription", slice, {"sst": sst})
    if advice := subscriptions["advice"].data[id]:
        earlier, fine = subscriptions["_rates"].data[id] or (0.0,), settings._replace(decimals=_FINE_DECIMALS)
        advised, usual = (
            rating.bill(traffic, tariff_of(prices, tariff), int(sum(earlier)) // len(earlier), fine)
            for tariff in (advice, setting(prices, "tariff"))
        )
        subscriptions["saving"].write(id, _saving(float(advised), float(usual)))
    subscriptions["_rates"].write(id, tuple(map(float, sorted(traffic.rates(settings)))))
    subscriptions["samples"].write(id, len(traffic.bits))
    subscriptions["reviews"].write(id, subscriptions["reviews"].data[id] + 1)


def advice_for(facts: Facts, slice: str, paid: Tariff) -> Advice:
    """The recommendation for a slice as an invoice shows it, if there is one."""
    subscriptions = facts["Subscription"]
    if not (advice := subscriptions["advice"].data[subscriptions.find(slice)]):
        return []
    return [{"slice": slice, "tariff": paid.name, "recommended": facts["TrafficTariff"].names[advice]}]


def _saving(cost: float, usual: float) -> float:
    return 1 - cost / usual if usual else -float(cost > 0)


@lru_cache(64)
def _chances(count: int, percentile: float) -> NDArray[np.float64]:
    """For each of some ascending samples, the chance that it is the first above the percentile of as many new ones.

    For independent samples of any distribution, that place is negative hypergeometric. So a slice whose bursts only
    just missed the percentile is seen to be at risk.
    """
    rank, below = rating.rank(percentile, count), np.arange(count)
    factorials = np.log(np.arange(2 * count + 1).clip(1)).cumsum()
    logarithms = factorials[below + rank - 1] - factorials[below]
    logarithms += factorials[2 * count - rank - below] - factorials[count - below]
    chances: NDArray[np.float64] = np.exp((logarithms - logarithms.max()) / _ALIKE)
    return chances / float(chances.sum())


def _expected_cost(rates: NDArray[np.float64], tariff: Tariff, drift: float) -> float:
    """For each second of a period whose samples are like these, all scaled by one lognormal factor."""
    mean = float(rates.sum()) / len(rates)
    committed, beyond, burstable = tariff.commit * mean, mean, 0.0
    if committed:
        factors = np.exp(drift * _POINTS - drift * drift / 2)
        beyond = float(_WEIGHTS @ np.maximum(np.outer(factors, rates) - committed, 0).sum(axis=1)) / len(rates)
    if tariff.percentile_price:
        burstable = float(_chances(len(rates), tariff.percentile) @ rates)
    return committed * tariff.commit_price + beyond * tariff.price + burstable * tariff.percentile_price


def expected_saving(facts: Facts, subscription: int, tariff: int) -> float:
    """Remembered for the latest samples, since one decision asks several times for each tariff."""
    samples: Sequence[float] = facts["Subscription"]["_rates"].data[subscription]
    if facts.cache.get("billing.costs", (None,))[0] is not samples:
        facts.cache["billing.costs"] = samples, np.array(samples or [0.0]), {}
    _, rates, known = facts.cache["billing.costs"]
    keys = [(tariff_of(facts, id), setting(facts, "drift")) for id in (tariff, setting(facts, "tariff"))]
    known.update({key: _expected_cost(rates, *key) for key in keys if key not in known})
    return round(_saving(known[keys[0]], known[keys[1]]), 9)


FUNCTIONS = [
    Function(
        "expected_saving",
        {"subscription": "Subscription", "tariff": "TrafficTariff"},
        "float",
        expected_saving,
        ["subscription.reviews", "Billing.tariff", "Billing.drift", *(f"tariff.{name}" for name in Tariff._fields[1:])],
        "the share of the usual tariff's bill that this one would save, if the next period is like the last",
    )
]
