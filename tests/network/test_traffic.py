import pytest

from cmape.network.topology import from_topohub
from cmape.network.traffic import DAY, daily_factor, gravity_demands

NOBEL = from_topohub("sndlib/nobel-us")


@pytest.mark.parametrize("flows", [1, 2, 7, 60])
@pytest.mark.parametrize("seed", range(5))
def test_gravity_demands_are_the_largest_pairs_of_the_whole_matrix(flows, seed):
    every, some = gravity_demands(NOBEL, 10**6, 1e9, seed), gravity_demands(NOBEL, flows, 1e9, seed)
    assert len({(demand.source, demand.target) for demand in every}) == len(every) == 14 * 13
    assert [demand.name for demand in some] == [demand.name for demand in every[:flows]]
    assert sum(demand.rate for demand in some) == pytest.approx(1e9)


def test_the_seed_decides_the_demands():
    assert gravity_demands(NOBEL, 9, 1, 1) == gravity_demands(NOBEL, 9, 1, 1) != gravity_demands(NOBEL, 9, 1, 2)


def test_the_daily_cycle_peaks_when_told_and_keeps_the_mean():
    factors = [daily_factor(3 * DAY + hour * 3600, 0.4, peak=9 * 3600) for hour in range(24)]
    assert (factors[9], factors[21], sum(factors)) == pytest.approx((1.4, 0.6, 24))
