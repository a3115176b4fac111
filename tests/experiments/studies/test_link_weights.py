from itertools import pairwise

import pytest

from cmape.experiments.runner import Runner
from cmape.experiments.studies import link_weights
from cmape.experiments.studies.link_weights import albrl, live, planned, rsir
from cmape.experiments.studies.link_weights.setting import instance_of, on_weights
from cmape.experiments.study import Trial
from cmape.network.igp import throughput


def test_rsir_delivers_what_routers_would_with_its_costs_as_weights():
    instance = instance_of(0.5, 100)
    network, flows = instance.network, instance.flows
    delivered, (_, carried) = [], throughput(network, flows, split=False)
    for _ in range(12):
        arrived, carried = on_weights(network, flows, rsir.bandwidth_costs(network, carried))
        delivered.append(arrived)
    assert rsir.reroute(network, flows, staggered=False) == pytest.approx(sum(delivered[6:]) / 6, rel=0.01)


def test_albrl_learns_weights_that_deliver_more_than_ospf():
    instance = instance_of(0.75, 100)
    ospf, _ = throughput(instance.network, instance.flows, split=False)
    assert albrl.train(0.75, 100, 800, prioritised=True).tests[-1] > 1.03 * ospf


def test_the_loop_comes_near_local_search_and_is_never_below_ospf():
    known, life = planned.throughputs(0.75, 100, draws=1), live.live(0.75, 100)
    assert life.delivered[0] == pytest.approx(known["ECMP"])
    assert life.delivered[-1] >= 0.98 * known["local search"]
    assert min(life.delivered[1:]) >= known["OSPF"]
    assert life.changed == [before != after for before, after in pairwise(life.delivered)]


def test_the_study_finds_cmape_at_the_optimum_and_no_method_above_it(tmp_path, monkeypatch):
    monkeypatch.setattr(link_weights, "QUICK", link_weights.QUICK._replace(loads=(1.0,)))
    findings = link_weights.run(Trial(True, Runner(1), tmp_path))
    found = {(row.method, row.metric): row for row in findings.rows}
    assert 0.995 <= findings.headline == found["cmape paths", "share of the LP"].value
    assert max(row.value for row in findings.rows if row.metric == "share of the LP") <= 1.001
    assert found["cmape paths with a floor", "share of the LP with a floor"].value >= 0.995
    assert 1 - 1e-6 <= found["cmape paths", "MLU over the LP's"].value <= 1.01
    assert found["ALBRL", "throughput"].published == 121e6
    assert [plot.read_bytes()[1:4] for plot in findings.plots] == [b"PNG"] * 3
