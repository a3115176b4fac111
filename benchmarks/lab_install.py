"""Installing 10,000 paths over four switches, from the orders to the last barrier, beside `ovs-ofctl add-flows`."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cmape.contracts import Order
from cmape.language.writes import Write
from tests.lab.rig import Rig, links, require_lab, rules
from tests.servers import wait_for

PATHS, ROUNDS = 10_000, 3
FLOW = {
    "source": "A",
    "target": "D",
    "rate": 0.0,
    "limit": "inf",
    "paths": [{"nodes": list("ABCD"), "links": ["A-B", "B-C", "C-D"], "share": 1.0}],
}
OURS = "cookie=0xc3a0000000000000/0xfff0000000000000"


def seconds_for(rig: Rig, round: int) -> float:
    names = [f"{round}/{number}" for number in range(PATHS)]
    orders = [Order(name, "", [], [Write("create", "Flow", name, FLOW)]) for name in names]
    results: list[str] = []
    began = time.perf_counter()
    rig.backend.apply(orders, time.time())
    wait_for(lambda: results.extend(o.result for o in rig.backend.poll(time.time()).outcomes) or len(results) == PATHS)
    assert set(results) == {"done"}
    return time.perf_counter() - began


def peer(rig: Rig, option: str) -> float:
    """One `ovs-ofctl` for each switch, all at once."""
    add = f"ovs-ofctl -O OpenFlow13 {option} add-flows"
    script = "".join(f"{add} {rig.switches.bridge(node)} /run/{node} & " for node in rig.nodes)
    began = time.perf_counter()
    rig.switches.run("sh", "-c", f"{script} wait")
    seconds = time.perf_counter() - began
    assert count(rig) > 4 * PATHS
    for node in rig.nodes:
        rig.ofctl("del-flows", node, OURS)
    return seconds


def count(rig: Rig) -> int:
    return sum(int(rig.ofctl("dump-aggregate", node).rpartition("=")[2]) for node in rig.nodes)


def main() -> None:
    require_lab()
    times: dict[str, list[float]] = {"cmape": [], "ovs-ofctl add-flows": [], "ovs-ofctl --bundle add-flows": []}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Rig(Path(folder), topology=links("A-B", "B-C", "C-D"))) as rig,
    ):
        rig.config["policies"] = []
        rig.config["backend"]["measure_every"] = 2
        for round in range(ROUNDS):
            rig.start().until(lambda: not rig.loop.executor.journal.runs)
            times["cmape"].append(seconds_for(rig, round))
            rig.stop()
            found = [rule for rule in rules(rig.switches, *rig.nodes) if "mpls" in rule[1]]
            for node in rig.nodes:
                rig.sandbox.file(f"/run/{node}").write_text("".join(f"{text}\n" for at, text in found if at == node))
                rig.ofctl("del-flows", node, OURS)
            times["ovs-ofctl add-flows"].append(peer(rig, ""))
            times["ovs-ofctl --bundle add-flows"].append(peer(rig, "--bundle"))
    ours = statistics.median(times["cmape"])
    print(f"{PATHS:,} paths, {len(found):,} rules, the median of {ROUNDS}")
    for name, seconds in times.items():
        print(f"{name}: {statistics.median(seconds):.2f} s, {statistics.median(seconds) / ours:.2f} times cmape's")
