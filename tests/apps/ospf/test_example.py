"""The ISP example drains a link only on counters that show the network as it is now."""

import json
import subprocess

import pytest
import yaml

from cmape import assembly
from cmape.language import codec
from cmape.language.writes import Write
from cmape.monitor.inventory import edits_between
from tests.cli.terminal import EXAMPLES
from tests.servers import require

CONFIG = EXAMPLES / "ospf" / "cmape.yaml"
NOW = 1e9


@pytest.fixture(scope="module")
def isp():
    return assembly.load(CONFIG)


@pytest.mark.parametrize(
    ("events", "catching_up"),
    [
        pytest.param([{"up": False, "sent_ab": 9e9}], {"sent_ab": 0}, id="failed"),
        pytest.param([{"up": False}, {"up": True}], {}, id="healed"),
        pytest.param([{"returned_at": NOW}], {}, id="was put back"),
    ],
)
def test_no_link_is_drained_before_the_counters_show_that_another_has_just(isp, events, catching_up):
    facts = isp.domain.facts()
    facts.now = NOW

    def may_drain(*writes):
        assert not codec.apply(facts, writes)
        facts.commit()
        action, variables = isp.domain.ground(facts, "cost_out", ["A-B"])
        allowed = action.effect.run(facts, variables) is not None
        facts.rollback(0)
        return allowed

    chord = Write("create", "Link", "A-C", {"a": "A", "b": "C", "capacity": 10e9, "weight": 10})
    assert may_drain(*edits_between({}, isp.inventory), chord)
    for values in events:
        allowed = may_drain(Write("set", "Link", "A-C", values))
    assert not allowed
    facts.now += 300
    assert may_drain(Write("set", "Link", "A-C", catching_up))


def test_a_gap_in_the_scrapes_does_not_make_a_link_look_emptier(tmp_path):
    query = yaml.safe_load(CONFIG.read_text())["spec"]["backend"]["queries"]["Link.sent_ab"]["query"]
    series = {"series": "node_network_transmit_bytes_total", "values": "15000+1500x8 _x10 45000+1500x8"}
    # The last moment with two samples before the gap, and the first after it.
    checks = [{"expr": query, "eval_time": at, "exp_samples": [{"value": 800}]} for at in ("160s", "301s")]
    tests = [{"interval": "15s", "input_series": [series], "promql_expr_test": checks}]
    (tmp_path / "tests.json").write_text(json.dumps({"tests": tests}))
    run = subprocess.run(
        [require("promtool"), "test", "rules", tmp_path / "tests.json"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
