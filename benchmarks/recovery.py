"""Recovery through the whole loop and its journal on rf1239, against one NetworkX shortest path for each flow cut off.

It needs CMAPE_DATA. Times are CPU seconds. Each size runs in a process of its own, so that its memory can be read.
"""

import csv
import resource
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random
from time import process_time
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import orjson

import tests.data
from cmape import assembly
from cmape.apps.routing.room import both_ways
from cmape.experiments.simulate import Simulation
from cmape.knowledge.store import KnowledgeBase
from cmape.language.documents.files import envelope
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.network.formats.files import read_topology, read_traffic

# How many flows, how many links fail one after the other, and whether the network is as full as with all demands.
CASES = (10_000, 5, False), (10_000, 1, True), (97_438, 1, True)


class Failure(NamedTuple):
    """`restored` is the loop's time from the report to the last order, and `recorded` its time until the change ends.

    The simulated network's own time until it has made the last step is `simulator`.
    """

    flows: int
    restored: float
    simulator: float
    recorded: float
    networkx: float


class _Timed:
    """Adds up the time spent in the simulated network, which stands for the switches. Its last call `ended` then."""

    def __init__(self, backend: Any) -> None:
        self.seconds = self.ended = 0.0
        for name in ("poll", "apply"):
            setattr(backend, name, self._timing(getattr(backend, name)))

    def _timing(self, call: Any) -> Any:
        def timed(*args: Any) -> Any:
            began = process_time()
            result = call(*args)
            self.ended = process_time()
            self.seconds += self.ended - began
            return result

        return timed


def _scenario(folder: Path, size: int, full: bool) -> Path:
    """A seeded sample of the demands: at their own rates or, if `full`, scaled to the total of all."""
    data = tests.data.folder("routing")
    demands = read_traffic(data / "rf1239.demands", read_topology(data / "rf1239.graph").nodes).demands
    with (folder / "demands.csv").open("w", newline="") as file:
        chosen = Random(0).sample(demands, size)
        scale = sum(demand.rate for demand in demands) / sum(demand.rate for demand in chosen) if full else 1
        rows = [(*demand[:3], demand.rate * scale) for demand in chosen]
        csv.writer(file).writerows([("name", "from", "to", "rate"), *rows])
    spec = {"topology": {"file": str(data / "rf1239.graph")}, "flows": {"file": "demands.csv"}}
    document = envelope("Scenario", "rf1239", spec)
    (folder / "scenario.yaml").write_bytes(orjson.dumps(document))
    return folder / "scenario.yaml"


def _networkx(facts: Facts, failed: int, cut_off: list[int]) -> float:
    links, flows = facts["Link"], facts["Flow"]
    graph = nx.Graph()
    for link in links.members:
        if links["alive"].data[link] and link != failed:
            graph.add_edge(links["a"].data[link], links["b"].data[link], delay=links["delay"].data[link])
    ends = [(flows["source"].data[flow], flows["target"].data[flow]) for flow in cut_off]
    began = process_time()
    for source, target in ends:
        nx.shortest_path(graph, source, target, weight="delay")
    return process_time() - began


def _fail_busiest(simulation: Simulation, timed: _Timed) -> Failure:
    world = simulation.backend.world
    link = int(both_ways(world, "booked").argmax()) >> 1
    cut_off = sorted(world["Flow"]["paths"].index("Link")[link])
    peer = _networkx(world, link, cut_off)
    timed.seconds, began = 0.0, process_time()
    simulation.backend.follow([Write("set", "Link", world["Link"].names[link], {"up": False})])
    timed.seconds += process_time() - began
    simulation.wake()
    while not world["Flow"]["connected"].array[cut_off].all():
        simulation.step()
    restored, simulator = timed.ended - began - timed.seconds, timed.seconds
    while simulation.loop.executor.journal.runs:
        simulation.step()
    return Failure(len(cut_off), restored, simulator, process_time() - began - timed.seconds - restored, peer)


def _settle(simulation: Simulation) -> str:
    """Runs for a minute, in which the loop relieves and balances."""
    began, earlier = process_time(), len(simulation.changes)
    before = _peak(simulation.backend.world)
    list(simulation.run(simulation.now + 60))
    changes = list(simulation.changes.values())[earlier:]
    moves = f"{len(changes)} changes of {sum(len(change.plan.steps) for change in changes)} steps"
    seconds, after = process_time() - began, _peak(simulation.backend.world)
    return f"{seconds:.2f} s for {moves}; busiest link {before:.1%} to {after:.1%}"


def _peak(facts: Facts) -> float:
    return float((both_ways(facts, "booked") / np.maximum(facts["Link"]["capacity"].array, 1).repeat(2)).max())


def measure(size: int, failures: int, full: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        scenario = _scenario(Path(name), size, full)
        knowledge = KnowledgeBase(f"sqlite:///{name}/cmape.db")
        knowledge.acquire("benchmark", lease=3600)
        for app in assembly.load(None).apps:
            if app.warm:
                app.warm()
        began, memory = process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        simulation = Simulation(assembly.load(None, scenario), knowledge)
        list(simulation.run(0))
        seconds = process_time() - began
        print(f"{size:,} flows{' with the load of all' * full}")
        print(f"  start: {seconds:.2f} s, {1e6 * seconds / size:.0f} us a flow")
        print(f"  first balancing: {_settle(simulation)}")
        timed, results = _Timed(simulation.backend), []
        for _ in range(failures):
            results.append(failure := _fail_busiest(simulation, timed))
            times = ", ".join(f"{name} {1e3 * value:.1f}" for name, value in list(failure._asdict().items())[1:])
            print(f"  {failure.flows} flows cut off; ms: {times}\n    balancing after it: {_settle(simulation)}")
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
        knowledge.close()
    alone = statistics.median(each.networkx / each.restored for each in results)
    whole = statistics.median(each.networkx / (each.restored + each.simulator) for each in results)
    print(f"  restoring: {statistics.median(1e6 * each.restored / each.flows for each in results):.0f} us a flow")
    print(f"  times faster than NetworkX: {alone:.1f} (target: at least 3), or {whole:.1f} with the simulator")
    print(f"  memory: {grown / 1024:.0f} MiB more, {grown / size:.1f} KiB a flow", flush=True)


def main() -> None:
    tests.data.folder("routing")
    for case in CASES:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(measure, *case).result()
