import subprocess
import sys

import pytest

from cmape.apps.routing.app import APP
from cmape.errors import InputError
from tests.apps.networks import M, cut, delivered, network, ways
from tests.rig import Rig

TRIANGLE = "A-B:10:1 A-C:10:1 C-B:10:1"


def flow(**more):
    return {**network(TRIANGLE), "flows": [{"name": "f", "from": "A", "to": "B", "rate": "1M", **more}]}


def test_a_flow_starts_on_its_via_and_stays_there(tmp_path):
    assert ways(Rig(tmp_path, flow(via=["A-C", "C-B"])).run(100), "f") == {"ACB": 1}


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (flow(via=["C-B"]), "does not start there"),
        (flow(via=["A-C"]), "ends at C"),
        (flow(via=["A-C", "A-C"]), "back to A"),
        (flow(via=["A-BB"]), "did you mean 'A-B'"),
        (flow(to="Z"), "unknown node 'Z'"),
        (flow(to="A"), "starts and ends"),
        (network(TRIANGLE, "f:A-B:1:0 f:A-C:1:0"), "a second flow"),
        (network("A-B:1:1 A-B:1:1"), "a second link"),
        (network(TRIANGLE, nodes=[{"name": "Z"}]), "unknown node 'Z'"),
        ({"topology": {"name": "sndlib/nobel-uss"}}, "did you mean"),
        ({"topology": {"file": "absent.csv"}}, "No such file"),
        ({"topology": {"capacity": "1G"}}, "exactly one of"),
        ({**network(TRIANGLE), "flows": {"gravity": 3}}, "total"),
    ],
)
def test_a_mistake_in_the_network_is_named_with_its_place(tmp_path, scenario, cause):
    with pytest.raises(InputError, match=rf"all\.yaml:\d+:\d+: .*{cause}"):
        Rig(tmp_path, scenario)


def test_files_are_read_beside_the_scenario(tmp_path):
    (tmp_path / "links.csv").write_text("from,to,capacity\nA,B,10M\n")
    (tmp_path / "flows.csv").write_text("from,to,rate\nA,B,3M\n")
    rig = Rig(tmp_path, {"topology": {"file": "links.csv"}, "flows": {"file": "flows.csv"}})
    assert delivered(rig.run(1)) == {"A-B": 3}


def test_an_overloaded_link_is_shared_by_priority_and_then_fairly_each_way(tmp_path):
    rig = Rig(tmp_path, network("A-B:10:1 B-C:20:1", "top:A-B:3:1 big:A-C:9:0 small:A-B:2:0 back:B-A:7:0")).run(1)
    assert delivered(rig) == {"top": 3, "big": 5, "small": 2, "back": 7}
    assert rig.true("Link", "B-C", "utilisation") == 0.25


def test_gauges_count_what_is_down_limited_and_delivered(tmp_path):
    rig = Rig(tmp_path, network(TRIANGLE, "one:A-B:6:1 two:A-C:6:2", cut("A-B"))).run(6)
    read = {gauge.name: gauge.read(rig.loop.facts) for gauge in APP.gauges}
    assert read["links_down"] == {(): 1}
    assert read["flows"] == {("served",): 1, ("limited",): 1, ("disconnected",): 0}
    assert read["traffic_bps"] == {("offered",): 12 * M, ("delivered",): 10 * M}


def test_loading_the_demo_does_not_import_numba():
    code = "import sys; from cmape import assembly; assembly.load(None); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
