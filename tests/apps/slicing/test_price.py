import pytest

from cmape.apps.slicing import market
from cmape.apps.slicing.app import APP
from cmape.apps.slicing.rents import market_of
from cmape.apps.slicing.traces import Rollout
from cmape.experiments.studies.slice_admission.setting import Setting, draw
from tests.apps.networks import check_bookings
from tests.apps.slicing.cases import PAPER, loop_scenario, placements, play
from tests.apps.slicing.requests import ask, slices
from tests.rig import Rig


def crowded(folder):
    rig = Rig(folder, loop_scenario(PAPER))
    play(rig.simulation, draw(Setting(8, priced=True), 2))
    return rig.run(rig.now + 1)


@pytest.mark.parametrize("together", [True, False])
def test_the_whole_loop_makes_the_decisions_of_the_kernels_on_one_trace(tmp_path, together):
    trace = draw(Setting(16, priced=True), 1)
    if not together:
        trace = trace._replace(at=trace.at + (trace.at == trace.at[:, None]).cumsum(axis=1).diagonal() / 64)
    rig = Rig(tmp_path, loop_scenario(PAPER))
    admitted = play(rig.simulation, trace)
    rollout = Rollout.of(PAPER.network(shared=False), trace)
    book = rollout.decide(market.Market())
    assert {request: hosts for request, (hosts, _) in admitted.items()} == {
        request: hosts for request, (hosts, _) in placements(rollout).items()
    }
    assert [profit for _, profit in admitted.values()] == pytest.approx(book.profit[list(admitted)])
    assert sum("is kept for requests that pay more" in slice["reason"] for slice in slices(rig).values()) > 20
    check_bookings(rig.loop.facts)


def test_the_price_is_the_same_after_a_crash(tmp_path):
    rig = crowded(tmp_path)
    before = market.prices(rig.loop.facts, market_of(rig.loop.facts))
    assert before["edge"] > 1
    facts = rig.restart().run(rig.now).loop.facts
    assert market.prices(facts, market_of(facts)) == pytest.approx(before, rel=1e-4)


@pytest.mark.parametrize(("sst", "price"), [(1, 34), (2, 140), (3, 26)])
def test_the_price_that_a_refusal_names_is_accepted_and_a_lower_one_is_not(tmp_path, sst, price):
    rig = crowded(tmp_path)
    asking = ask(rig, "low", sst, 20.0, price)["asking_price"]
    assert ask(rig, "lower", sst, 20.0, asking * 0.9)["status"] == "refused"
    asking = ask(rig, "again", sst, 20.0, price)["asking_price"]
    assert ask(rig, "named", sst, 20.0, asking)["status"] == "admitted"


def test_the_latest_requests_are_remembered_however_old_they_are(tmp_path):
    rig = crowded(tmp_path)
    count = len(slices(rig))
    APP.tidy(rig.run(10_000).loop.facts)
    assert len(slices(rig)) == count
    assert ask(rig, "thin", 3, 20.0, 25.01)["status"] == "admitted"
