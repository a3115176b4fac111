import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.errors import InputError
from cmape.network.units import QUANTITY, parse, quantity, show_duration, show_rate

RATES = {
    "10G": 1e10, "500k": 5e5, "10M": 1e7, "10 Gbit/s": 1e10, "10Gbps": 1e10, "10 Gb/s": 1e10, "10 mbps": 1e7,
    "10 MB/s": 8e7, "1 KB/s": 8e3, "1 MBps": 8e6, "1 MBPS": 1e6, "1.1G": 1.1e9, "10g": 1e10, "1\xa0Kbit/s": 1e3,
}  # fmt: skip
DURATIONS = {
    "30s": 30, "5 ms": 0.005, "2 min": 120, "10m": 600, "24h": 86400, "7d": 604800, "1h30m": 5400, "1 h 30 min": 5400,
    "2 Hours": 7200, "-1h30m": -5400, ".5s": 0.5, "3 µs": 3e-6,
}  # fmt: skip
NUMBERS = {"1e9": 1e9, "1_000": 1000, "80%": 0.8, "70 %": 0.7, "-3": -3, "010": 10, "2.0": 2.0}


@pytest.mark.parametrize(("forms", "dimension"), [(RATES, "rate"), (DURATIONS, "duration"), (NUMBERS, None)])
def test_quantities_are_read_exactly(forms, dimension):
    assert {text: quantity(text) for text in forms} == {text: (value, dimension) for text, value in forms.items()}


def test_only_plain_whole_numbers_stay_integers():
    assert [type(quantity(text).value) for text in ("-3", "1_000", "2.0", "1e3", "1G")] == [int, int, *[float] * 3]


@pytest.mark.parametrize(
    ("text", "expected", "cause"),
    [
        ("10 Gbot/s", "rate", "did you mean 'Gbit/s'"),
        ("10 ms", "rate", "is a duration; expected a rate"),
        ("10M", "duration", "is a rate"),
        ("80%", "rate", "is a percentage"),
        ("10 GB", "rate", "is a size"),
        ("1G 2M", "rate", "several units"),
        ("1e999", "float", "finite"),
        ("1e99999999999999999999999", "float", "finite"),
        *[(text, "float", "not a number") for text in ("nan", "inf", "", "1,5", "1 000", "1.2.3", "1h30", "9" * 9999)],
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_quantity_gets_its_cause(text, expected, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, expected)


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("s1.rate > 10 Gbit/s and x2 < 80%", ["10 Gbit/s", "80%"]),
        ("1 if a else 2 or 3 in b for c in 4 not in 5 is 6 and 7", list("1234567")),
        ("now -1h30m < 10 Gbot/s", ["1h30m", "10 Gbot/s"]),
        ("10G/s.rate + 2 inches + 1e9/size", ["10G", "2 inches", "1e9"]),
    ],
)
def test_quantities_are_found_inside_expressions(expression, found):
    assert QUANTITY.findall(expression) == found


@settings(derandomize=True)
@given(st.floats(1e-6, 1e13))
def test_what_is_shown_reads_back_to_three_digits(value):
    assert parse(show_rate(value), "rate") == pytest.approx(value, rel=0.005)
    assert parse(show_duration(value), "duration") == pytest.approx(value, rel=0.005)


def test_log_lines_get_the_natural_unit():
    assert [show_rate(rate) for rate in (0, 999.9e6, 2.5e6)] == ["0 bit/s", "1 Gbit/s", "2.5 Mbit/s"]
    assert [show_duration(time) for time in (0, 0.012, 5400)] == ["0 s", "12 ms", "1.5 h"]
