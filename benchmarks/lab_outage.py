"""How long a flow is cut off when a link in the middle of its path fails, beside FRR's OSPF with the same BFD timers.

Each side has five copies of one ring, so that a ring has long recovered when its turn comes again: OSPF answers more
slowly to a failure that follows another within 5 s.
"""

import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from cmape.lab.bench import Bench, topology_of
from cmape.lab.cabling import Cabling
from cmape.lab.run import BFD_INTERVAL
from cmape.lab.sandbox import wait_until
from cmape.lab.traffic import Traffic
from cmape.network.topology import Topology
from tests.lab.frr import PROGRAMS, Routers, routed
from tests.lab.rig import flow, require_lab, write_scenario

COPIES, ROUNDS, REST = 5, 4, 14.0
DELAYS = {"A-B": 1, "B-C": 1, "C-D": 2, "D-A": 2}
LINKS = [{"name": n, "between": n.split("-"), "capacity": "10 Mbit/s", "delay": f"{d} ms"} for n, d in DELAYS.items()]
# A packet each millisecond while a failure is measured, and a few in between.
BUSY, IDLE, SIZE = 1e6, 1e4, 125


def outage(cabling: Cabling, traffic: Traffic, link: str, silently: bool, rate: float = BUSY) -> Callable[[], float]:
    """Fails a link and heals it. The result is read later, since a packet takes a while to count as lost."""
    traffic.send("probe", "A", "C", 5001, rate, SIZE)
    # The failure must not fall on the same moment of a BFD interval each time.
    time.sleep(0.15 + random.random() * BFD_INTERVAL)
    began = time.monotonic()
    cabling.set_links([link], False, silently)
    wait_until(partial(traffic.flowing, "probe", time.monotonic() + 0.1), "the flow to come back")
    ended = time.monotonic()
    traffic.send("probe", "A", "C", 5001, IDLE, SIZE)
    cabling.set_links([link], True, silently)
    return lambda: traffic.tally("probe", began - 0.05, ended - 0.02).longest_outage


def as_shipped(topology: Topology) -> float:
    with routed(topology) as (routers, traffic):
        wait_until(lambda: time.sleep(1) or routers.converged(), "OSPF", 90)
        time.sleep(10 + 10 * random.random())
        return outage(routers.cabling, traffic, "B-C", True, IDLE)()


def protected_link(bench: Bench) -> str | None:
    """The second link of the flow, once it has a backup on the other side of the ring."""
    probe = bench.daemon.facts("Flow")["probe"]
    routes = [path["links"] for path in (*probe["paths"], *probe["backup"])]
    ready = sorted(routes) == [["A-B", "B-C"], ["D-A", "C-D"]]
    return routes[0][1] if ready and all(each["ended"] for each in bench.daemon.items("changes")) else None


def on_first_path(routers: Routers) -> bool:
    return bool(routers.next_hops("A", "C") == {routers.cabling.links["A-B"][0].interface})


def main() -> None:
    require_lab()
    require_lab(PROGRAMS)
    # Each failure would double the time for which the link is not trusted again.
    objects = {"Link": {name: {"hold_down": 0} for name in DELAYS}}
    samples: dict[tuple[str, bool], list[float]] = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        flows = [flow("probe", rate=IDLE)]
        path, setup = write_scenario(folder, topology={"links": LINKS}, flows=flows, objects=objects)
        topology, pool = topology_of(setup), stack.enter_context(ThreadPoolExecutor(1 + COPIES))
        shipped = pool.submit(as_shipped, topology)
        peers = [stack.enter_context(routed(topology, hello=1, bfd=BFD_INTERVAL)) for _ in range(COPIES)]
        started = pool.map(lambda _: Bench(setup, path, BFD_INTERVAL), range(COPIES))
        benches = [stack.enter_context(closing(bench)) for bench in started]
        for bench, (routers, _) in zip(benches, peers, strict=True):
            bench.wait_until_forwarding()
            # A flow that went home just as its link failed would seem to have had no outage.
            bench.daemon.call("POST", "/api/v1/pause", {"intent": "flows-home"})
            wait_until(routers.converged, "OSPF")
        time.sleep(6)
        for silently in [False, True] * ROUNDS:
            began, results = time.monotonic(), []
            for bench, (routers, traffic) in zip(benches, peers, strict=True):
                wait_until(partial(on_first_path, routers), "OSPF")
                results.append(("FRR", outage(routers.cabling, traffic, "B-C", silently)))
                link = wait_until(partial(protected_link, bench), "a backup")
                results.append(("cmape", outage(bench.cabling, bench.traffic, link, silently)))
            time.sleep(max(0.0, began + REST - time.monotonic()))
            for name, result in results:
                samples.setdefault((name, silently), []).append(result())
        slow = shipped.result()
    median = {key: statistics.median(values) for key, values in samples.items()}
    for (name, silently), values in samples.items():
        spread = f"{min(values) * 1e3:.0f} to {max(values) * 1e3:.0f}"
        kind = "silent failure" if silently else "carrier lost"
        print(f"{kind}, {name}: median of {len(values)}: {median[name, silently] * 1e3:.1f} ms ({spread})")
    for silently in (False, True):
        allowed = 1.2 * median["FRR", silently] + 0.01
        print(f"{'silent' if silently else 'carrier'}: {median['cmape', silently] / allowed:.2f} of 1.2 x FRR + 10 ms")
    print(f"silent failure, FRR as shipped, once: {slow:.1f} s, {slow / median['cmape', True]:.0f} times cmape's")
