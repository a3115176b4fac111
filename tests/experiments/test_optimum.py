import pytest

from cmape.experiments.optimum import least_mlu, most_throughput
from cmape.network.paths import Graph
from cmape.network.problem import Flows, Network


def test_the_optimum_is_what_can_be_worked_out_by_hand():
    # On a line of two links, the long flow takes room from both short ones. All can send half of their rates together.
    network = Network.build(Graph.build([0, 1], [1, 2], [True] * 2), [10] * 4)
    flows = Flows.build([0, 1, 0], [1, 2, 2], [10, 10, 10])
    assert least_mlu(network, flows) == pytest.approx(2)
    assert [most_throughput(network, flows, floor) for floor in (0, 0.8, 1)] == pytest.approx([20, 16, 15])
    assert most_throughput(network.without([1]), flows) == pytest.approx(10)
