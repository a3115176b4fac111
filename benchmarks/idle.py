"""What a cycle costs when nothing changed, and when one flow did, as the network grows."""

import statistics
import tempfile
import time
from pathlib import Path

from cmape import assembly
from cmape.knowledge.store import KnowledgeBase
from cmape.loop import Loop

SIZES = (100, 10_000)
SCENARIO = """
apiVersion: cmape/v1
kind: Scenario
metadata: {{name: idle}}
spec:
  topology: {{name: gabriel/400/0, capacity: 100 Gbit/s}}
  flows: {{gravity: {flows}, total: 50 Gbit/s}}
"""


def settled(folder: Path, flows: int) -> Loop:
    """The shipped domains and policies on a SQLite file, after the first cycles."""
    scenario = folder / f"{flows}.yaml"
    scenario.write_text(SCENARIO.format(flows=flows))
    knowledge = KnowledgeBase(f"sqlite:///{folder}/{flows}.db")
    knowledge.acquire("benchmark")
    loop = assembly.start(assembly.load(None, scenario), 0.0, knowledge)
    while loop.cycle(0.0).due <= 0:
        pass
    assert len(loop.facts["Flow"].members) == flows
    return loop


def edit_one_flow(loop: Loop) -> None:
    rate = loop.facts["Flow"]["rate"]
    rate.write(1, rate.data[1] + 1000)


def cycle_seconds(loop: Loop, busy: bool, repeats: int = 200) -> float:
    began = time.process_time()
    for _ in range(repeats):
        if busy:
            loop.monitor.inbox.ask(edit_one_flow)
        loop.cycle(loop.facts.now + 0.001)
    return (time.process_time() - began) / repeats


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        loops = [settled(Path(folder), flows) for flows in SIZES]
        for busy, name in ((False, "nothing changed"), (True, "one flow changed")):
            rounds = [[cycle_seconds(loop, busy) for loop in loops] for _ in range(9)]
            medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
            for flows, seconds in zip(SIZES, medians, strict=True):
                print(f"{name}, {flows:>7,} flows: {seconds * 1e6:6.0f} us, ratio {seconds / medians[0]:.2f}")
