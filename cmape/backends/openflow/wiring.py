"""Which port leads where, and what is up: the Config's topology, checked and completed by what the switches hear."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from itertools import count
from typing import Any

from cmape.backends.openflow.news import News
from cmape.backends.openflow.options import Options
from cmape.backends.openflow.replies import Port

log = logging.getLogger(__name__)
# A switch's name and one of its ports.
End = tuple[str, int]
Rows = Mapping[str, Mapping[str, Any]]


@dataclass
class Cable:
    """A link. `ports` has both its ends or neither, and those of a `fixed` one come from the Config."""

    name: str
    nodes: tuple[str, str]
    capacity: float
    fixed: bool
    ports: dict[str, int] = field(default_factory=dict)
    miswired: bool = False


class Wiring:
    """`changed` is called when rules must follow: a link has other ports, or a host another MAC address.

    A link that the topology lacks is added with `spare_capacity`, if that is given; ports do not tell their true speed.
    """

    def __init__(self, options: Options, links: Rows, hosts: Rows, spare_capacity: float | None, news: News) -> None:
        self.changed: Callable[[], None] = lambda: None
        self.cables = {n: Cable(n, (v["a"], v["b"]), v["capacity"], n in options.ports) for n, v in links.items()}
        self.macs = {name: host.mac or hosts.get(name, {}).get("mac", "") for name, host in options.hosts.items()}
        self.hosts = {(host.node, host.port): name for name, host in options.hosts.items()}
        # The ports of each switch that is connected.
        self.ports: dict[str, dict[int, Port]] = {}
        self._options, self._spare_capacity, self._news = options, spare_capacity, news
        self._at: dict[End, Cable] = {}
        self._of: dict[str, list[Cable]] = {name: [] for name in options.switches}
        self._tell_liveness: set[str] = set()
        self._strays: set[frozenset[End]] = set()
        for cable in sorted(self.cables.values(), key=lambda cable: not cable.fixed):
            for node in cable.nodes:
                self._of.setdefault(node, []).append(cable)
            ports = options.ports.get(cable.name) or [links[cable.name][f"port_{end}"] for end in "ab"]
            ends = list(zip(cable.nodes, ports, strict=True))
            free = all(ports) and not any(end in self._at or end in self.hosts for end in ends)
            self._plug(cable, ends if free else [])

    @property
    def complete(self) -> bool:
        """Whether every switch is connected, and every link's ports are known."""
        return len(self.ports) == len(self._options.switches) and all(each.ports for each in self.cables.values())

    def _plug(self, cable: Cable, ends: Iterable[End]) -> None:
        for end in cable.ports.items():
            del self._at[end]
        cable.ports = dict(ends)
        self._at.update(dict.fromkeys(cable.ports.items(), cable))
        a, b = (cable.ports.get(node, 0) for node in cable.nodes)
        self._news.tell("Link", cable.name, port_a=a, port_b=b)

    def see(self, switch: str, ports: Iterable[Port]) -> None:
        """Takes in the state of some ports of a connected switch."""
        for port in ports:
            self.ports.setdefault(switch, {})[port.number] = port
            if port.live:
                self._tell_liveness.add(switch)
        self.ports.setdefault(switch, {})
        self.assess(switch)

    def lose(self, switch: str) -> None:
        self.ports.pop(switch, None)
        self.assess(switch)

    def assess(self, switch: str) -> None:
        """Reports a switch, its links and its neighbours."""
        for cable in self._of[switch]:
            self._assess_link(cable)
        for node in {switch}.union(*(cable.nodes for cable in self._of[switch])):
            self._assess_node(node)

    def _up(self, cable: Cable) -> bool | None:
        """None if no switch can tell. A port's LIVE bit follows BFD, on the switches that set it at all."""
        ends = [node for node in cable.nodes if node in self.ports]
        if not cable.ports:
            return False if len(ends) == 2 else None
        for node in ends:
            port = self.ports[node].get(cable.ports[node])
            if not port or not port.carrier or (not port.live and node in self._tell_liveness):
                return False
        return not cable.miswired if ends else None

    def _assess_link(self, cable: Cable) -> None:
        up = self._up(cable)
        self._news.hear("Link", cable.name, up is not None)
        if up is not None:
            self._news.tell("Link", cable.name, up=up)

    def _assess_node(self, node: str) -> None:
        """A switch that is not connected is only silent, until its neighbours have seen all its links go down."""
        links = [self._up(cable) for cable in self._of[node]]
        dead = node not in self.ports and bool(links) and all(up is False for up in links)
        self._news.hear("Node", node, node in self.ports or dead)
        if node in self.ports or dead or any(links):
            self._news.tell("Node", node, up=not dead)

    def heard_probe(self, sent: End, heard: End) -> None:
        """Our LLDP frame left one port and came in on another."""
        ends = sent, heard
        if heard in self.hosts or sent[0] == heard[0]:
            return
        known = [cable for end in ends if (cable := self._at.get(end))]
        if len(known) == 2 and known[0] is known[1]:
            if known[0].miswired:
                known[0].miswired = False
                self.assess(heard[0])
            return
        for cable in known:
            if not cable.fixed:
                self._plug(cable, [])
                self.changed()
            elif not cable.miswired:
                cable.miswired = True
                log.warning("the link %s is taken as down: LLDP shows that %s", cable.name, _joined(ends))
        if not any(cable.fixed for cable in known) and (found := self._cable_for(ends)):
            self._plug(found, ends)
            self.changed()
        for node in {sent[0], heard[0]}:
            self.assess(node)

    def _cable_for(self, ends: tuple[End, End]) -> Cable | None:
        """A link between these switches that has no ports or has been moved from its own, or else a new one."""
        a, b = sorted(node for node, _ in ends)
        between = [cable for cable in self._of[a] if b in cable.nodes]
        if free := [cable for cable in between if not cable.fixed and not self._up(cable)]:
            return min(free, key=lambda cable: bool(cable.ports))
        if self._spare_capacity is None:
            if frozenset(ends) not in self._strays:
                self._strays.add(frozenset(ends))
                log.warning("%s, but no such link is used until the topology has it or a `capacity`", _joined(ends))
            return None
        name = next(name for n in count(1) if (name := f"{a}-{b}" + f"#{n}" * (n > 1)) not in self.cables)
        cable = self.cables[name] = Cable(name, (a, b), self._spare_capacity, False)
        self._of[a].append(cable)
        self._of[b].append(cable)
        self._news.create("Link", name, a=a, b=b, capacity=cable.capacity)
        log.info("found the link %s: %s", name, _joined(ends))
        return cable

    def heard_arp(self, end: End, address: IPv4Address, mac: str) -> None:
        """Only a host's own port and address count, and a MAC address in the Config stays."""
        name = self.hosts.get(end, "")
        host = self._options.hosts.get(name)
        if host and not host.mac and host.address.ip == address and self.macs[name] != mac:
            self.macs[name] = mac
            self._news.tell("Host", name, mac=mac)
            self.changed()


def _joined(ends: tuple[End, End]) -> str:
    return " leads to ".join(f"port {port} of {switch}" for switch, port in ends)
