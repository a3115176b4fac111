import numpy as np
import pytest

from cmape.network.sharing import share, warm


def test_a_higher_priority_is_served_first_and_equals_share_by_weight():
    warm()
    rates = share([6, 6, 6, 6, 5], [1, 1, 3, 1, 1], [2, 1, 1, 0, 0], [0, 1, 2, 3, 4, 4], [0, 0, 0, 0], [10])
    assert rates.tolist() == [6, 1, 3, 0, 5]


def test_no_subflows_get_no_rates():
    assert share([], [], [], [0], [], [1.0]).tolist() == []


@pytest.mark.parametrize(
    ("subflows", "arcs", "priorities", "spread"),
    [(5, 3, 1, 0), (40, 12, 3, 0), (40, 12, 40, 1), (300, 30, 2, 9), (20_000, 2_000, 3, 1)],
)
@pytest.mark.parametrize("seed", range(8))
def test_each_subflow_gets_its_demand_or_has_a_bottleneck(seed, subflows, arcs, priorities, spread):
    """Feasible rates are max-min fair exactly when this holds (Bertsekas and Gallager, Data Networks, 6.5.2)."""
    random = np.random.default_rng(seed)
    demand = random.exponential(1e9, subflows) * (random.random(subflows) < 0.9)
    weight = 10 ** random.uniform(-spread, spread, subflows)
    priority = random.integers(priorities, size=subflows)
    lengths = random.integers(0, 5, subflows)
    owner, crossed = np.repeat(np.arange(subflows), lengths), random.integers(arcs, size=lengths.sum())
    capacity = random.choice([0, 0.3, 0.3, 0.5, 1, 1, 2, np.inf], arcs) * 2e9 * subflows / arcs

    rate = share(demand, weight, priority, [0, *lengths.cumsum()], crossed, capacity)

    assert ((rate >= 0) & (rate <= demand)).all()
    assert (np.bincount(crossed, rate[owner], arcs) <= capacity * (1 + 1e-9)).all()
    for rank in np.unique(priority):
        full = np.bincount(crossed, (rate * (priority >= rank))[owner], arcs) >= capacity * (1 - 1e-9)
        level = (rate / weight * (priority == rank))[owner]
        highest = np.zeros(arcs)
        np.maximum.at(highest, crossed, level)
        at_the_top = (highest[crossed] * (1 - 1e-6) - level) * weight[owner] <= 1e-3
        limited = np.bincount(owner, full[crossed] & at_the_top, subflows) > 0
        assert (limited | np.isclose(rate, demand, rtol=1e-9))[priority == rank].all()


@pytest.mark.parametrize(("demand", "weight"), [(-1, 1), (np.nan, 1), (np.inf, 1), (1, 0)])
def test_a_demand_or_weight_that_has_no_meaning_is_refused(demand, weight):
    with pytest.raises(ValueError, match="positive weight"):
        share([demand], [weight], [0], [0, 1], [0], [1])
