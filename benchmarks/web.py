"""What the web page's polling costs a daemon with 300 nodes, beside the least request that goes through the loop."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.service.daemons import Daemon, configure

REQUESTS = 200
PEER = "facts"
ROUTES = (PEER, "status", "web/overview", "web/profit", "web/timeline", "web/map")


def _cost(daemon: Daemon, route: str) -> tuple[float, float, int]:
    """The daemon's CPU seconds for one request, the least time that one took, and the bytes of its answer."""
    before, least = daemon.metric("cmape_process_cpu_seconds_total"), float("inf")
    for _ in range(REQUESTS):
        began = time.perf_counter()
        answer = daemon.http.get(f"/api/v1/{route}").raise_for_status()
        least = min(least, time.perf_counter() - began)
    return (daemon.metric("cmape_process_cpu_seconds_total") - before) / REQUESTS, least, len(answer.content)


def _fail_busiest(daemon: Daemon) -> None:
    """So that the timeline has a change that is as large as the network makes them."""
    busiest = max(daemon.items("facts/Link", limit=1000), key=lambda link: link["utilisation"])
    daemon.post("simulation", kind="link", name=busiest["name"], up=False).raise_for_status()
    daemon.wait_for(lambda: not any(intent["broken"] for intent in daemon.get("status")["intents"]))


def main() -> None:
    for flows in (1_000, 10_000):
        scenario = {
            "topology": {"name": "gabriel/300/0", "capacity": "10G"},
            "flows": {"gravity": flows, "total": "60G"},
        }
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Daemon(folder, configure(Path(folder), scenario))) as daemon,
        ):
            _fail_busiest(daemon.start())
            costs = {route: _cost(daemon, route) for route in ROUTES}
        print(f"{flows:,} flows")
        for route, (cpu, least, size) in costs.items():
            ratio = cpu / costs[PEER][0]
            print(f"  {route:13} {cpu * 1e3:5.2f} ms of CPU, {ratio:.1f}x {PEER}; {least * 1e3:.2f} ms; {size:,} bytes")
