"""The traffic lost in the minute after a failure whose shortest detour lacks room, beside FRR's OSPF."""

import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from cmape.lab.bench import Bench, topology_of
from cmape.lab.run import BFD_INTERVAL
from cmape.lab.sandbox import wait_until
from tests.lab.frr import PROGRAMS, routed
from tests.lab.rig import flow, require_lab, write_scenario

SECONDS = 60.0
# From A to C: by B, by D (where another flow already is), or the long way by E and F.
DELAYS = {"A-B": 1, "B-C": 1, "A-D": 2, "D-C": 2, "A-E": 2, "E-F": 2, "F-C": 2}
LINKS = [{"name": n, "between": n.split("-"), "capacity": "5 Mbit/s", "delay": f"{d} ms"} for n, d in DELAYS.items()]
FLOWS = [flow("moved", rate=3e6, ends="AC"), flow("resident", rate=3e6, ends="DC")]


def main() -> None:
    require_lab()
    require_lab(PROGRAMS)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        path, setup = write_scenario(folder, topology={"links": LINKS}, flows=FLOWS)
        routers, traffic = stack.enter_context(routed(topology_of(setup), hello=1, bfd=BFD_INTERVAL))
        bench = stack.enter_context(closing(Bench(setup, path, BFD_INTERVAL)))
        for port, each in enumerate(FLOWS, 5001):
            traffic.send(each["name"], each["from"], each["to"], port, each["rate"])
        bench.wait_until_forwarding()
        wait_until(routers.converged, "OSPF")
        time.sleep(8)
        labs, began = {"FRR": (routers.cabling, traffic), "cmape": (bench.cabling, bench.traffic)}, time.monotonic()
        for cabling, _ in labs.values():
            cabling.set_links(["B-C"], False)
        lost = {}
        for name, (_, sender) in labs.items():
            tallies = [sender.tally(each["name"], began, began + SECONDS) for each in FLOWS]
            lost[name] = sum(tally.lost for tally in tallies)
            print(f"{name}: lost {lost[name]:,} of {sum(tally.sent for tally in tallies):,} packets")
    print(f"cmape lost {lost['cmape'] / lost['FRR']:.4f} of what FRR did")
