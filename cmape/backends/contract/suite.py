"""The contract of `cmape.contracts.Backend` as tests. A subclass named `Test...` gives them a fixture `network`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pytest

from cmape.backends.contract.bench import PATIENCE, Bench, Network
from cmape.language import codec


class BackendContract:
    @pytest.fixture
    def bench(self, network: Network) -> Iterator[Bench]:
        bench = Bench(network)
        # A standby closes a backend that it never attached.
        bench.backend.close()
        with closing(bench.backend):
            bench.start()
            assert not network.has_step()
            yield bench

    def test_an_order_is_in_the_network_once_done_and_can_be_repeated_and_taken_back(self, bench: Bench) -> None:
        order = bench.ordering()
        for each in (order, replace(order)):
            bench.carry_out(each)
            assert bench.network.has_step()
        bench.catch_up()
        bench.carry_out(bench.restoring(order.inverse))
        bench.until(lambda: not bench.network.has_step(), "the step is out of the network")

    def test_a_refused_order_is_never_done(self, bench: Bench) -> None:
        bench.network.refuse()
        assert bench.outcome(bench.send(bench.ordering())).result != "done"
        assert not bench.network.has_step()

    def test_no_call_waits_for_a_stalled_network_and_what_happens_later_is_reported(self, bench: Bench) -> None:
        resume = bench.network.stall()
        try:
            id = bench.send(bench.ordering())
            bench.backend.drift(bench.facts)
            bench.backend.follow([])
            bench.poll()
            # Had one of these calls waited for an answer or for its time-out, the order would have an outcome by now.
            assert id not in bench.outcomes
        finally:
            resume()
        assert bench.outcome(id).result != "done" or bench.network.has_step()
        _, type, name, values = bench.network.happen()
        table = bench.facts[type]
        bench.until(lambda: values.items() <= codec.row(bench.facts, table, table.id(name)).items(), "it is reported")

    def test_what_another_hand_took_out_is_found_and_repaired(self, bench: Bench) -> None:
        bench.carry_out(bench.ordering())
        bench.network.tamper()
        for _ in range(2):
            drift = bench.look(PATIENCE / 2)
            assert drift, "it is found"
            assert not bench.network.has_step(), "only an order repairs"
            bench.carry_out(bench.restoring(drift))
            # A backend that reads the network in the background may first have told of something older.
            if bench.network.has_step():
                return
        pytest.fail("its own repairs did not bring the step back")

    def test_a_restart_leaves_the_network_as_it_is_and_so_does_shadow_mode(self, bench: Bench) -> None:
        backend, network = bench.backend, bench.network
        backend.close()
        bench.attach()
        assert not (drift := bench.look()), f"nothing has changed, and yet it found {drift}"
        id = bench.carry_out(bench.ordering())
        backend.close()
        assert network.has_step()

        network.tamper()
        bench.attach(shadow=True)
        assert backend.recall(id) in ("done", "unknown"), "an order that ran is never said not to have"
        bench.look()
        bench.catch_up()
        assert not network.has_step()
