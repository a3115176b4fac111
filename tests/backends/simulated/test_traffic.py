"""Invented and replayed traffic, and a Scenario's routing terms."""

import pytest

from tests.rig import Rig

BACKBONE = {"topology": {"name": "sndlib/nobel-us"}}


def test_a_backbone_with_no_flows_gets_gravity_traffic_that_fits_and_says_so(tmp_path, caplog):
    facts = Rig(tmp_path, BACKBONE).run(1).loop.facts
    assert len(facts["Flow"].members) == 100
    assert facts["Link"]["utilisation"].array.max() == pytest.approx(0.5, abs=0.01)
    assert "gravity matrix with seed" in caplog.text


@pytest.mark.parametrize(
    "scenario",
    [
        {**BACKBONE, "flows": []},
        {**BACKBONE, "nodes": [{"name": "Seattle"}]},
        {"topology": {"links": [{"between": ["A", "B"]}]}},
    ],
)
def test_no_traffic_is_invented_where_there_is_none_on_purpose(tmp_path, scenario):
    assert not Rig(tmp_path, scenario).run(1).loop.facts["Flow"].members


def test_no_traffic_is_invented_beside_the_flows_of_the_config(tmp_path):
    config = "{objects: {Flow: {own: {source: Seattle, target: Boulder, rate: 1M}}}}"
    assert len(Rig(tmp_path, BACKBONE, config=config).run(1).loop.facts["Flow"].members) == 1


def test_a_time_series_drives_the_rates_and_goes_on_after_a_restart(tmp_path):
    (tmp_path / "day.csv").write_text("time,A-B\n0,1M\n10,3M\n20,0\n30,2M\n")
    rig = Rig(tmp_path, {"topology": {"links": [{"between": ["A", "B"]}]}, "flows": {"file": "day.csv"}})
    assert [rig.run(time).believed("Flow", "A-B", "rate") for time in (9, 11, 21)] == [1e6, 3e6, 0]
    rig.restart(clean=True, same_network=False)
    assert [rig.run(time).believed("Flow", "A-B", "rate") for time in (25, 99)] == [0, 2e6]


def test_a_scenario_gives_weights_risks_bounds_and_pins(tmp_path):
    links = [{"between": ["A", "B"], "weight": 7, "risks": ["duct"]}]
    flows = [{"from": "A", "to": "B", "rate": "1M", "max_delay": "5ms", "pinned": True}]
    facts = Rig(tmp_path, {"topology": {"links": links}, "flows": flows}).run(1).loop.facts
    assert [facts["Link"][name].data[1] for name in ("weight", "risks")] == [7, ("duct",)]
    assert [facts["Flow"][name].data[1] for name in ("max_delay", "pinned")] == [0.005, True]
