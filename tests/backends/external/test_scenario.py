import pytest

from cmape import assembly
from cmape.errors import InputError

FILE = """apiVersion: cmape/v1
kind: Config
metadata: {name: live}
spec: {domains: [], policies: [], backend: {type: external, scenario: cmape.yaml}}
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: live}
spec:
  topology: {name: sndlib/nobel-us}
"""


def test_a_live_network_never_gets_invented_traffic(tmp_path):
    (path := tmp_path / "cmape.yaml").write_text(FILE)
    assert not assembly.load(path).inventory.get("Flow")
    path.write_text(FILE + "  flows: {gravity: 6, total: 1G}\n")
    with pytest.raises(InputError, match=r"cmape\.yaml:11:.*gravity traffic is invented"):
        assembly.load(path)
