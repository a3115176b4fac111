"""The solver's answers, which in a large network come from the worker process."""

from tests.apps.networks import network
from tests.service.daemons import configure
from tests.service.test_worker import searchers


def test_a_large_network_is_balanced_by_the_worker_while_its_rates_keep_changing(daemons, tmp_path):
    flows = " ".join(f"m{n}:A-B:0.0095:0" for n in range(1010))
    jitter = {"every": "2s", "for": {"flow": "Flow"}, "set": {"rate": "uniform(9.2k, 9.8k)"}}
    daemon = daemons(configure(tmp_path, network("A-B:10:1 A-C:10:1 C-B:10:1", flows, jitter)))
    daemon.wait_for(lambda: searchers(daemon.process.pid))
    (change,) = daemon.wait_for(lambda: daemon.items("changes", status="done"), 300)
    assert change["intent"] == "network-balanced"
    assert 0.6 < daemon.get("facts/Link/A-B")["utilisation"] < 0.85
