import pytest

from cmape.experiments.studies.rerouting.baselines import Spell, clairvoyant, ecmp, greedy
from cmape.experiments.studies.rerouting.week import compare
from cmape.network.paths import Graph
from cmape.network.problem import Flows, Network


def test_the_baselines_lose_what_can_be_worked_out_by_hand():
    # From 0 to 1 there are 10 directly and 6 by way of 2. Then the direct link dies.
    network = Network.build(Graph.build([0, 0, 2], [1, 2, 1], [True] * 3), [10, 10, 6, 6, 6, 6], delay=[1] * 6)
    flows = Flows.build([0, 0], [1, 1], [8, 8])
    spells = [Spell(1, network, flows), Spell(1, network.without([0]), flows)]
    lost = [32 * score(spells).lost for score in (ecmp, greedy, clairvoyant)]
    assert lost == pytest.approx([6 + 10, 2 + 10, 0 + 10], abs=0.01)


def test_over_a_day_the_loop_loses_at_most_a_hundred_thousandth_more_than_the_optimum():
    loop, *baselines, optimum = compare("sndlib/nobel-us", seed=100, days=1)
    assert all(score.lost >= optimum.lost - 1e-9 for score in (loop, *baselines))
    assert loop.lost - optimum.lost <= 1e-5
    assert 0 < loop.changes < loop.moves
