"""The solver on every instance, failure and stress case of the routing data, beside HiGHS on the exact LP.

It needs CMAPE_DATA. Loads are recomputed from the paths and bounds from the prices. Times are CPU seconds.
"""

import csv
import math
import multiprocessing
import resource
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import tests.data
from cmape.experiments.routing.instances import Files, from_files
from cmape.network.balance.solver import Solution, balance, warm
from cmape.network.instance import Instance
from cmape.network.problem import Flows, Network
from tests.network import oracle

PEER_FROM_NODES = 100
PEER_STOPS_AT = 75  # times our own time


def timed(call: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    began = process_time()
    return call(*args, **options), process_time() - began


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def checked(network: Network, flows: Flows, solution: Solution, reference: dict[str, str]) -> str:
    mlu, bound = oracle.peak_of(network, flows, solution.routing), oracle.bound_of(network, flows, solution.prices)
    above = mlu / float(reference["optimal_mlu"] or reference["lower_bound"]) - 1
    return f"MLU {mlu:.4f}, {above:.2%} above the reference, {mlu / bound - 1:.2%} above its own bound"


def run_highs(instance: Instance, method: str, limit: float, seconds: Any) -> None:
    """In a process of its own, which ends at the limit of CPU time. HiGHS's own limit is on the wall clock."""
    highs = oracle.mlu_program(instance.network, instance.flows)
    highs.setOptionValue("solver", method)
    highs.setOptionValue("time_limit", math.inf)
    signal.setitimer(signal.ITIMER_PROF, limit)
    seconds.value = timed(oracle.optimum, highs)[1]


def beside_highs(instance: Instance, own: float) -> str:
    """The faster of simplex and the interior point method, solving alone."""
    limit, processes = min(30.0, PEER_STOPS_AT * own), multiprocessing.get_context("fork")
    seconds = processes.Value("d", limit)
    for method in ("simplex", "ipm"):
        process = processes.Process(target=run_highs, args=(instance, method, seconds.value, seconds))
        process.start()
        process.join()
        if process.exitcode not in (0, -signal.SIGPROF):
            raise RuntimeError(f"HiGHS ended with status {process.exitcode}")
    stopped = "not finished after " * (seconds.value == limit)
    return f"HiGHS {stopped}{seconds.value:.1f} s, {seconds.value / own:.0f} times as long"


def failures(instance: Instance, before: Solution, cases: list[dict[str, str]]) -> list[float]:
    """For each case, the traffic moved over that which was on the failed link."""
    ratios = []
    for case in cases:
        link = instance.arc_names.index(case["failed_edges"].split()[0]) >> 1
        network, flows = instance.network.without([link]), instance.flows
        after, seconds = timed(balance, network, flows, before.routing, prices=before.prices)
        ratios.append(oracle.moved_traffic(flows, before.routing, after.routing) / before.load[2 * link :][:2].sum())
        moved = f"moved {ratios[-1]:.2f} times what had to"
        print(f"  without {case['failed_edges']}: {checked(network, flows, after, case)}; {seconds:.3f} s; {moved}")
    return ratios


def command(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "cmape", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    data, ratios = tests.data.folder("routing"), []
    warm()
    for folder in (data, data / "stress"):
        for reference in rows(folder / "reference.csv"):
            graph = folder / f"{reference['name']}.graph"
            instance = from_files(Files(str(graph), data / f"{graph.stem}.demands"))
            runs = [timed(balance, instance.network, instance.flows) for _ in range(3)]
            solution, seconds = runs[0][0], statistics.median(run[1] for run in runs)
            print(f"{graph.relative_to(data)}: {checked(instance.network, instance.flows, solution, reference)}")
            peer = beside_highs(instance, seconds) if len(instance.topology.nodes) >= PEER_FROM_NODES else ""
            print(f"  {seconds:.3f} s, {solution.rounds} rounds. {peer}", flush=True)
            if folder == data:
                cases = [case for case in rows(data / "failures.csv") if case["name"] == graph.stem]
                ratios += failures(instance, solution, cases)
    print(f"traffic moved over what had to: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}")
    for name in ("Abilene", "rf1239"):
        seconds = command("route", data / f"{name}.graph", data / f"{name}.demands", "--json")
        print(f"cmape route {name} --json, whole command: {seconds:.2f} s")
