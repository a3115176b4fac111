from datetime import datetime
from fractions import Fraction
from math import floor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.apps.billing import rating
from cmape.apps.billing.advice import _expected_cost
from cmape.apps.billing.periods import around, written
from cmape.apps.billing.terms import Settings, Tariff

MONTHLY = Settings("credits", 2, None, 3600.0, 1e6)
BURSTABLE, COMMITTED = Tariff("", 0.2, 0, 0, 0.95, 0.75), Tariff("", 1.3, 1.25, 0.6, 0.95, 0)


def hours(*megabits):
    return rating.Traffic([int(rate * 3600e6) for rate in megabits], len(megabits) * 3_600_000)


def charged(traffic, tariff, base=0):
    return [(c.item, f"{c.quantity:f}", f"{c.amount:f}") for c in rating.carriage(traffic, tariff, base, MONTHLY)]


def test_a_commitment_is_paid_in_full_and_each_sample_above_it_as_overage():
    assert charged(hours(4, 10, 13), COMMITTED, 8_000_000) == [("commitment", "30", "18.00"), ("overage", "3", "3.90")]


def test_the_top_twentieth_of_the_samples_is_free_of_the_burstable_rate():
    assert charged(hours(*[1] * 19, 81), BURSTABLE) == [("percentile 95", "20", "15.00"), ("traffic", "100", "20.00")]
    assert charged(hours(*[1] * 18, 41, 41), BURSTABLE)[0] == ("percentile 95", "820", "615.00")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(1, 10**10), st.integers(0, 10**14), st.integers(0, 8), st.integers(0, 9))
def test_an_amount_is_the_shown_quantity_times_the_typed_price_rounded_half_up(length, digits, places, decimals):
    price = Fraction(digits, 10**places)
    charge = rating.reservation(length, float(price), MONTHLY._replace(decimals=decimals))
    assert abs(Fraction(charge.quantity) - Fraction(length, 60_000)) <= Fraction(1, 2_000_000)
    assert Fraction(charge.amount) * 10**decimals == floor(
        Fraction(charge.quantity) * price * 10**decimals + Fraction(1, 2)
    )


def test_half_a_cent_rounds_up_where_a_float_would_round_down():
    assert str(rating.reservation(60_000, 1.005, MONTHLY).amount) == "1.01"


@pytest.mark.parametrize(("day", "end"), [("2028-02-29T23:59:59Z", "2028-03-01"), ("2030-12-01T00:00Z", "2031-01-01")])
def test_a_period_is_a_calendar_month(day, end):
    period = around(int(datetime.fromisoformat(day).timestamp()) * 1000, MONTHLY)
    assert (period.name, written(period.end)) == (day[:7], f"{end}T00:00:00Z")


def test_the_planner_expects_the_percentile_that_new_samples_have_in_the_mean():
    samples = np.sort(np.random.default_rng(0).lognormal(0, 0.5, (400, 720)))
    only_percentile = BURSTABLE._replace(price=0, percentile_price=1)
    expected = np.mean([_expected_cost(rates, only_percentile, 0.1) for rates in samples])
    assert expected == pytest.approx(samples[:, 683].mean(), rel=0.02)
