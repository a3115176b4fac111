"""Flow navigation: the kernels against plain Python, and the whole loop as the network and the senders grow."""

import logging
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx

from benchmarks._timing import cpu_seconds
from cmape.experiments.navigation import Course
from cmape.experiments.studies.navigation import tasks
from tests.apps.navigation.courses import compiled_times, plain_times, random_course
from tests.rig import Rig


def _kernels(name: str, course: Course) -> None:
    compiled_times(course, tasks.draw(course, 0, 1))
    ours, plain = (
        cpu_seconds(partial(train, course, tasks.draw(course, 0, flows))) / flows
        for train, flows in ((compiled_times, 20_000), (plain_times, 100))
    )
    print(f"{name}: {ours * 1e6:.0f} us to send a flow and replan, {plain / ours:.0f} times plain Python (target 50)")


def _loop(switches: int, senders: int, flows: int = 500) -> None:
    """With its journal in SQLite in memory, and the simulated network's own work."""
    edges = list(nx.random_regular_graph(4, switches, seed=0).edges)
    own = {f"from-{n}": {"source": f"s{n}", "target": f"s{switches - 1 - n}", "bytes": "10M"} for n in range(senders)}
    scenario = {
        "uses": ["navigation"],
        "topology": {"links": [{"between": [f"s{a}", f"s{b}"], "delay": (1 + a * b % 5) / 1e3} for a, b in edges]},
        "flows": [{"from": f"s{a}", "to": f"s{b}", "rate": "9G"} for a, b in edges[::3]],
        "objects": {"Sender": own},
        "events": [{"every": 1, "choose": {"sender": "Sender"}, "set": {"sent": "sender.sent + 1"}}],
    }
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), scenario)
    first, each = cpu_seconds(partial(rig.run, 0.5)) / senders, cpu_seconds(partial(rig.run, flows)) / flows
    print(f"{switches} switches, {senders} senders: {first * 1e3:.1f} ms a first steering, {each * 1e3:.1f} ms a flow")


def main() -> None:
    logging.disable(logging.INFO)
    _kernels("Evade", tasks.course(tasks.EVADE))
    _kernels("40 switches of mixed speeds", random_course(0, 40, cases=8))
    for switches, senders in ((100, 10), (1000, 10), (1000, 100)):
        _loop(switches, senders)


if __name__ == "__main__":
    main()
