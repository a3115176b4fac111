"""Erasure-code repair: the kernels against plain Python, and the whole loop on larger trees and more repairs."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks._timing import cpu_seconds
from cmape.apps.erasure_repair import growth, schemes
from cmape.network.sharing import drain
from tests.apps.erasure_repair import plain
from tests.apps.erasure_repair.fabrics import job_among, on_fat_tree
from tests.rig import Rig


def _compare(what: str, kernel: Callable[[], Any], oracle: Callable[[], Any]) -> None:
    ours, theirs = cpu_seconds(kernel, 30), cpu_seconds(oracle, 3)
    print(f"{what}: {ours * 1e3:.2f} ms, {theirs / ours:,.0f} times plain Python (target 50)")


def _kernels(ports: int, repairs: int) -> None:
    random = np.random.default_rng(0)
    fabric, jobs, _ = on_fat_tree(ports, random, repairs)
    burdens = fabric.burdens(stream for job in jobs for stream in schemes.ecmp(fabric, job))
    lists = [each.arcs.tolist() for each in burdens], [each.bits for each in burdens], fabric.room.tolist()
    arrays = np.array(lists[1]), np.cumsum([0, *map(len, lists[0])]), np.concatenate(lists[0]), fabric.room
    where = f"fat-tree/{ports}, {repairs} repairs"
    _compare(f"{where}, transfers to their end", partial(drain, *arrays), partial(plain.ends, *lists))
    wish, load = growth.Wish(jobs[0].requester, np.array(jobs[0].survivors), 6, 1e9, True, 12), fabric.load(burdens)
    blur = (1 + growth.BLUR * random.random(len(load) + wish.tries)).tolist()
    oracle = partial(plain.grow, plain.entering(fabric), load.tolist(), wish, blur)
    _compare(f"{where}, one more tree", lambda: growth.grow(fabric, load.copy(), wish, random), oracle)


def _loop(ports: int, count: int) -> None:
    """Striped repairs that begin at once, with the journal in SQLite in memory."""
    random, repairs = np.random.default_rng(0), {}
    for number in range(count):
        job = job_among(ports**3 // 4, random, 6, 3)
        survivors = [f"host{host - 1}" for host in job.survivors]
        repairs[f"r{number}"] = {"requester": f"host{job.requester - 1}", "survivors": survivors, "pipelining": True}
    scenario = {"uses": ["erasure-repair"], "topology": {"name": f"fat-tree/{ports}"}, "objects": {"Repair": repairs}}
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), scenario)
    spent = cpu_seconds(partial(rig.run, 600))
    last = max(rig.true("Repair", name, "seconds") for name in repairs)
    print(f"the loop, fat-tree/{ports}, {count} at once: {spent:.2f} CPU-seconds for {last:.2f} simulated")


def main() -> None:
    logging.disable(logging.INFO)
    schemes.warm()
    for ports, repairs in ((8, 10), (16, 30)):
        _kernels(ports, repairs)
    for ports, count in ((8, 1), (16, 1), (32, 1), (8, 10), (16, 10), (16, 100)):
        _loop(ports, count)


if __name__ == "__main__":
    main()
