"""A Scenario's network in Open vSwitch, with a daemon that runs it and traffic for every flow."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

from cmape import catalogue
from cmape.assembly import Setup
from cmape.lab import cabling, sandbox, switches
from cmape.lab.cabling import HOST_PORT, Cabling
from cmape.lab.daemon import Daemon
from cmape.lab.sandbox import LabError, Sandbox, wait_until
from cmape.lab.switches import CONTROLLER, Switches
from cmape.lab.traffic import Traffic
from cmape.language.documents.files import beside
from cmape.network.topology import Link, Topology

PROGRAMS = sandbox.PROGRAMS | cabling.PROGRAMS | switches.PROGRAMS
MOST_FLOWS = 500
# What Open vSwitch's userspace datapath forwards faithfully on a small machine, in bit/s.
_FASTEST_LINK, _ALL_TRAFFIC = 10e6, 30e6
_FIRST_PORT = 5001


def topology_of(setup: Setup) -> Topology:
    nodes, links = setup.inventory.get("Node", {}), setup.inventory.get("Link", {})
    return Topology(tuple(nodes), tuple(Link(n, v["a"], v["b"], v["capacity"], v["delay"]) for n, v in links.items()))


def _scale(topology: Topology, flows: Mapping[str, Any]) -> float:
    fastest = max((link.capacity for link in topology.links), default=0)
    offered = sum(f["rate"] for f in flows.values())
    return float(min(1.0, _FASTEST_LINK / max(fastest, 1.0), _ALL_TRAFFIC / max(offered, 1.0)))


def config_for(setup: Setup, scenario: str, scale: float) -> dict[str, Any]:
    """The `spec` of a Config that runs the Scenario in this file on the lab's switches. Each flow has a UDP port."""
    sites, links = cabling.layout(topology_of(setup))
    ports = enumerate(setup.inventory.get("Flow", ()), _FIRST_PORT)
    backend = {
        "type": "openflow",
        "scenario": scenario,
        "listen": CONTROLLER,
        "switches": {node: f"{site.number:x}" for node, site in sites.items()},
        "ports": {name: [plug.port for plug in plugs] for name, plugs in links.items()},
        "hosts": {n: {"node": n, "port": HOST_PORT, "address": f"{site.address}/24"} for n, site in sites.items()},
        "matches": {name: {"protocol": "udp", "port": port} for port, name in ports},
        "measure_every": 1,
        "scale": scale,
        "lab": True,
    }
    config = {"mode": "auto", "backend": backend, "seed": setup.seed, "objects": setup.config.objects}
    config["uses"] = [d.name for d in setup.domain.documents if d.name in catalogue.shipped_files("domains")]
    for key, names in (("domains", setup.config.domains), ("policies", setup.config.policies)):
        if names is not None:
            config[key] = [str(beside(name).absolute()) for name in names]
    return config


class Bench:
    """`setup` is the Scenario in the file `scenario`, loaded for simulation.

    `rates` are what the flows of the Scenario and its events offer. A slice's flows send what they were promised.
    """

    def __init__(self, setup: Setup, scenario: str, bfd: float | None = None, scale: float | None = None) -> None:
        topology, flows = topology_of(setup), setup.inventory.get("Flow", {})
        if len(flows) > MOST_FLOWS:
            raise LabError(f"the lab sends up to {MOST_FLOWS} flows, and this scenario has {len(flows):,}")
        sandbox.require(PROGRAMS)
        self.scale = scale or _scale(topology, flows)
        self.config = config_for(setup, scenario, self.scale)
        self.rates: dict[str, float] = {name: flow["rate"] for name, flow in flows.items()}
        self._ports = {name: match["port"] for name, match in self.config["backend"]["matches"].items()}
        with ExitStack() as stack:
            self.sandbox = stack.enter_context(closing(Sandbox()))
            self.daemon = Daemon(self.sandbox, self.config)
            self.cabling = Cabling(self.sandbox, topology, self.scale)
            self.switches = Switches(self.cabling, bfd)
            self.traffic = stack.enter_context(closing(Traffic(self.cabling)))
            for name, flow in flows.items():
                self.traffic.send(name, flow["source"], flow["target"], self._ports[name], flow["rate"] * self.scale)
            self.daemon.wait_until_ready()
            self.switches.connect(topology.nodes)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def wait_until_forwarding(self) -> None:
        """Until the daemon sees every link and host, and a packet of each flow has arrived."""

        def forwarding() -> bool:
            self.daemon.process.check()
            links, hosts, flows = (self.daemon.facts(type).values() for type in ("Link", "Host", "Flow"))
            served = [f["name"] for f in flows if f["paths"] and f["limit"] != 0 and self.rates.get(f["name"])]
            known = all(link["up"] for link in links) and all(host["mac"] for host in hosts)
            return known and all(self.traffic.flowing(name, began) for name in served)

        began = time.monotonic()
        wait_until(forwarding, "the first packets to arrive")

    def follow(self) -> dict[str, dict[str, Any]]:
        """Gives every flow that the daemon has its traffic, and returns their facts."""
        flows = self.daemon.facts("Flow")
        for name in self.traffic.streams.keys() - flows.keys():
            self.traffic.forget(name)
        for name, flow in flows.items():
            if port := self._ports.get(name) or flow["port"]:
                rate = flow["rate"] if flow.get("slice") else self.rates.setdefault(name, flow["rate"])
                self.traffic.send(name, flow["source"], flow["target"], port, rate * self.scale)
        return flows
