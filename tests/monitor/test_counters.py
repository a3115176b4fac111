import pytest

from cmape.monitor.counters import Reading, rate_between


@pytest.mark.parametrize(
    ("earlier", "later", "bits", "rate"),
    [
        ((0, 1000), (10, 2000), 64, 800),
        ((0, 2**32 - 400, 50), (10, 600, 60), 32, 800),
        ((0, 2**64 - 400, 50), (10, 600, 60), 64, 800),
        ((0, 2**32 - 400), (10, 600), 32, None),
        ((0, 5000, 50), (10, 600, 4), 32, None),
        ((0, 100, 1), (10, 600, 6), 32, None),
        ((0, 5000, 50), (10, 600, 60), 64, None),
        ((10, 1000), (10, 2000), 64, None),
    ],
    ids=["grows", "wraps", "wraps at 64", "falls, ageless", "reset", "reset, yet higher", "cleared", "same time"],
)
def test_a_counter_gives_its_true_rate_or_none(earlier, later, bits, rate):
    assert rate_between(Reading(*earlier), Reading(*later), bits) == rate
