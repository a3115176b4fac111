"""What the files say about billing, as values that can be stored with the usage that they apply to."""

import math
from typing import Any, NamedTuple

from cmape.errors import InputError
from cmape.language.facts import Facts, Table

_MOST_SAMPLES, _MOST_DECIMALS, _HIGHEST_PRICE = 10_000, 9, 1e15
_DAY = 86_400.0
_LONGEST_PERIOD = 92 * _DAY


class Settings(NamedTuple):
    """The attributes of the `Billing` object that hold for a whole period, under the same names."""

    currency: str
    decimals: int
    period: float | None
    sample: float
    unit: float


class Tariff(NamedTuple):
    """A `TrafficTariff`, with its attributes under the same names."""

    name: str
    price: float
    commit: float
    commit_price: float
    percentile: float
    percentile_price: float


def _values(table: Table, id: int, attributes: tuple[str, ...]) -> list[Any]:
    return [table[attribute].data[id] for attribute in attributes]


def setting(facts: Facts, attribute: str) -> Any:
    billing = facts["Billing"]
    return billing[attribute].data[billing.members[0]]


def settings_of(facts: Facts) -> Settings:
    return Settings._make(setting(facts, attribute) for attribute in Settings._fields)


def tariff_of(facts: Facts, id: int) -> Tariff:
    tariffs = facts["TrafficTariff"]
    return Tariff(tariffs.names[id], *_values(tariffs, id, Tariff._fields[1:]))


def contracted(facts: Facts, tenant: str, slice: str) -> Tariff:
    """The tariff that a slice is to be billed by, if its period begins now."""
    contracts, subscriptions = facts["Contract"], facts["Subscription"]
    own = contracts.find(f"{tenant}/{slice}") or contracts.find(tenant) or contracts.find("*")
    advice = subscriptions["advice"].data[subscriptions.find(slice)] if contracts["follow_advice"].data[own] else 0
    return tariff_of(facts, advice or contracts["tariff"].data[own] or setting(facts, "tariff"))


def check(facts: Facts) -> None:
    billing = facts["Billing"]
    if len(billing.members) != 1:
        names = ", ".join(billing.names[id] for id in billing.members) or "none"
        raise InputError(f"there must be exactly one Billing object, such as the shipped `standard`; found {names}")
    name, settings = f"Billing {billing.names[billing.members[0]]!r}", settings_of(facts)
    period = 31 * _DAY if settings.period is None else settings.period
    _within(name, "decimals", settings.decimals, 0, _MOST_DECIMALS)
    _within(name, "period in seconds", period, 1, _LONGEST_PERIOD)
    _within(name, "sample in seconds", settings.sample, max(0.1, period / _MOST_SAMPLES), _DAY)
    _within(name, "unit in bit/s", settings.unit, 1, 1e15)
    _within(name, "drift", setting(facts, "drift"), 0, 2)
    for tariff in (tariff_of(facts, id) for id in facts["TrafficTariff"].members):
        for attribute, value in zip(Tariff._fields[1:], tariff[1:], strict=True):
            most = {"percentile": 1.0, "commit": 100.0}.get(attribute, _HIGHEST_PRICE)
            _within(f"TrafficTariff {tariff.name!r}", attribute, value, 0, most)


def _within(owner: str, what: str, value: float, least: float, most: float) -> None:
    if not (math.isfinite(value) and least <= value <= most):
        raise InputError(f"{owner}: its {what} must be from {least:.10g} to {most:.10g}, not {value:.10g}")
