import time
from contextlib import closing
from pathlib import Path

from cmape import assembly
from cmape.lab.bench import Bench
from tests.lab.rig import require_lab, rules, steadily
from tests.servers import wait_for


def test_a_rate_limit_that_the_loop_installs_on_real_switches_restores_a_flooded_flow():
    require_lab()
    setup = assembly.load(None, Path("flood-switches"))

    def share_lost(since, until):
        tally = bench.traffic.tally("call", since, until)
        return tally.lost / tally.sent

    def is_whole():
        since = time.monotonic()
        wait_for(lambda: bench.traffic.tally("call", since, time.monotonic(), 0).sent > 100)
        assert share_lost(since, time.monotonic()) < 0.02

    with closing(Bench(setup, setup.backend.scenario.source.path)) as bench:
        bench.wait_until_forwarding()
        warm_at = time.monotonic() + setup.domain.schema.baselines[0].spec.warm_up
        wait_for(lambda: time.monotonic() > warm_at)
        bench.rates["visitors"], began = 6e6, time.monotonic()
        bench.follow()
        wait_for(lambda: any(rule.startswith("meter=") for _, rule in rules(bench.switches, "outside")))
        assert share_lost(began, time.monotonic()) > 0.2
        steadily(is_whole)
        assert "floods-curbed" in [change["intent"] for change in bench.daemon.items("changes")]
        assert bench.traffic.tally("visitors", began, time.monotonic()).lost > 100
