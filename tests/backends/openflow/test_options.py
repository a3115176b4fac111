import re
from pathlib import Path

import pytest

from cmape import assembly
from cmape.errors import InputError
from cmape.lab.bench import config_for
from tests.cli.terminal import cmape
from tests.lab.rig import document, write_scenario

pytest.importorskip("os_ken")
PAGE = (Path(__file__).parents[3] / "docs" / "openflow.md").read_text()
EXAMPLE = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]


def check(folder, text):
    (folder / "cmape.yaml").write_text(text)
    return cmape("check", folder / "cmape.yaml")


def test_the_example_in_the_manual_is_valid(tmp_path):
    assert check(tmp_path, EXAMPLE).status == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("switches:", "swiches:", "did you mean 'switches'"),
        (", C: 3}", "}", "needs the datapath id of C"),
        ("C: 3}", "C: 2}", "'C' has the same datapath id as 'B'"),
        ("C: 3}", "C: br0}", "'br0' is not a datapath id"),
        ("A-B: [2, 2]", "B-A: [2, 2]", "did you mean 'A-B'"),
        ("A-B: [2, 2]", "A-B: [1, 2]", "'A-B' has the same port as 'office'"),
        ("A-B: [2, 2]", "A-B: [2]", "a link has two ports"),
        ("10.0.3.2/24", "10.0.3.2", "needs a `gateway`"),
        ("10.0.3.2/24", "10.0.1.2/24", "has the same address"),
        ("10.0.3.2/24", "2001:db8::1", "is not an IPv4 address"),
        ("node: C", "node: B", "ends at C, which has no `hosts`"),
        ("{protocol: udp, port: 5004}", "{}", "tell them apart under `matches`"),
        ("protocol: udp", "protocol: icmp", "icmp has no ports"),
        ("between: [A, C]", "between: [B, C]", "LLDP cannot tell which is which"),
        ("type: openflow", "type: openflow\n    tls: {certificate: a, key: b, ca: c}", "cannot read"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, cause):
    assert old in EXAMPLE
    run = check(tmp_path, EXAMPLE.replace(old, new, 1).replace("mode: shadow", "domains: []\n  policies: []"))
    assert run.status == 2
    assert cause in run.err + run.out
    assert re.search(r"cmape\.yaml:\d+:\d+", run.err + run.out)


def test_invented_traffic_is_refused_though_a_flow_has_matches(tmp_path):
    run = check(
        tmp_path, EXAMPLE.partition("  flows:")[0].replace("video:", "A-C:") + "  flows: {gravity: 6, total: 1G}"
    )
    assert run.status == 2
    assert "gravity traffic is invented" in run.err + run.out


def test_only_the_lab_gives_a_backbone_with_no_flows_the_traffic_of_its_simulation(tmp_path):
    path, simulated = write_scenario(tmp_path, topology={"name": "sndlib/nobel-us"})
    config = config_for(simulated, path, 1.0)
    (tmp_path / "lab.yaml").write_text(document("Config", config))
    config["backend"] |= {"lab": False, "matches": {}}
    (tmp_path / "live.yaml").write_text(document("Config", config))
    assert assembly.load(tmp_path / "lab.yaml").inventory["Flow"].keys() == simulated.inventory["Flow"].keys()
    assert not assembly.load(tmp_path / "live.yaml").inventory.get("Flow")


def test_a_host_name_that_cannot_be_encoded_is_refused_with_its_place(tmp_path):
    (tmp_path / "cmape.yaml").write_text(
        re.sub(r"( +)type: openflow\n", r'\g<0>\1listen: "é..x:6653"\n', EXAMPLE), "utf-8"
    )
    with pytest.raises(InputError, match=r"cmape.yaml:\d+:\d+: cannot listen for switches .* there is no such host"):
        assembly.load(tmp_path / "cmape.yaml").backend.listen()
