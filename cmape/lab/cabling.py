"""A topology as shaped veth pairs in a sandbox, with one host on each node. What forwards is for others to add."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from cmape.lab.sandbox import LabError, Sandbox
from cmape.network.topology import Topology

PROGRAMS = {"tc": "iproute2", "ss": "iproute2", "ethtool": "ethtool"}
MOST_NODES = 250
HOST_PORT = 1
# Room for a label on a full packet.
_MTU = "mtu 1504"
# All of Open vSwitch's ports share one socket's buffer, so a long queue on one link would hold up the others.
_QUEUE_PACKETS = 6
# A busy machine sends in bursts, which a link must let through.
_BURST_SECONDS = 0.15
# What a link serves first: MPLS traffic classes from 4 up, LLDP, and IP of precedence 6 or 7, such as OSPF and BFD.
_URGENT = (
    "protocol mpls_uc prio 1 u32 match u32 0x800 0x800 at 0",
    "protocol 0x88cc prio 2 u32 match u32 0 0",
    "protocol ip prio 3 u32 match ip tos 0xc0 0xc0",
    "protocol ip prio 3 u32 match ip protocol 17 0xff match ip dport 3784 0xffff",
)


@dataclass(frozen=True)
class Site:
    """A node. Names in the sandbox go by its number, from 1, since a node's own may be any text."""

    number: int
    namespace: str | None

    @property
    def host(self) -> str:
        """The namespace of its host, whose interface is eth0."""
        return f"h{self.number}"

    @property
    def address(self) -> str:
        """Its host's, in a /24."""
        return f"10.{self.number}.0.2"

    @property
    def gateway(self) -> str:
        return f"10.{self.number}.0.1"

    def user(self, number: int) -> str:
        """One of 4,096 more addresses that its host sends from, so that a flow is many connections."""
        return f"10.{self.number}.{16 + number // 256 % 16}.{number % 256}"

    def interface(self, port: int) -> str:
        return f"n{self.number}p{port}"


@dataclass(frozen=True)
class Plug:
    """One end of a link."""

    site: Site
    port: int

    @property
    def interface(self) -> str:
        return self.site.interface(self.port)


def layout(topology: Topology, apart: bool = False) -> tuple[dict[str, Site], dict[str, list[Plug]]]:
    """Each node's site, and the ends of each link."""
    if not 0 < len(topology.nodes) <= MOST_NODES:
        raise LabError(f"the lab needs a topology of 1 to {MOST_NODES} nodes, and this has {len(topology.nodes):,}")
    sites = {name: Site(number, f"r{number}" if apart else None) for number, name in enumerate(topology.nodes, 1)}
    ports = {name: count(HOST_PORT + 1) for name in topology.nodes}
    return sites, {k.name: [Plug(sites[end], next(ports[end])) for end in (k.a, k.b)] for k in topology.links}


class Cabling:
    """Real rates are the topology's times `scale`. With `apart`, each node has a namespace, as routers need."""

    def __init__(self, sandbox: Sandbox, topology: Topology, scale: float = 1.0, apart: bool = False) -> None:
        self.sandbox, self.topology, self.scale = sandbox, topology, scale
        self.sites, self.links = layout(topology, apart)
        self._lay()
        for link in topology.links:
            self._batch("tc", [(p, line) for p in self.links[link.name] for line in _shaping(p, link.capacity * scale)])
        for site in self.sites.values():
            self._set_up_host(site)

    def plugs(self, site: Site) -> list[Plug]:
        """The ends of links at a node."""
        return [plug for plugs in self.links.values() for plug in plugs if plug.site == site]

    def _lay(self) -> None:
        def placed(plug: Plug) -> str:
            return f"name {plug.interface}" + (f" netns {plug.site.namespace}" if plug.site.namespace else "")

        hosts = [Plug(site, HOST_PORT) for site in self.sites.values()]
        lines = [f"netns add {name}" for site in self.sites.values() for name in (site.host, site.namespace) if name]
        lines += [f"link add {placed(a)} {_MTU} type veth peer {placed(b)} {_MTU}" for a, b in self.links.values()]
        lines += [f"link add {placed(plug)} type veth peer name eth0 netns {plug.site.host}" for plug in hosts]
        self.sandbox.run("ip", "-batch", "-", input="\n".join(lines))
        plugs = [*hosts, *(plug for plugs in self.links.values() for plug in plugs)]
        steps = "addrgenmode none", "up"
        self._batch("ip", [(plug, f"link set {plug.interface} {step}") for plug in plugs for step in steps])

    def _set_up_host(self, site: Site) -> None:
        lines = [
            "link set lo up",
            "link set eth0 addrgenmode none",
            "link set eth0 up",
            f"address add {site.address}/24 dev eth0",
            f"route add default via {site.gateway}",
            f"route add local {site.user(0)}/20 dev lo",
        ]
        self.sandbox.run("ip", "-n", site.host, "-batch", "-", input="\n".join(lines))
        # With offloading, checksums are left to a network card that is not there. ARP must name the host's own address.
        script = "ethtool -K eth0 tx off && echo 2 >/proc/sys/net/ipv4/conf/eth0/arp_announce"
        self.sandbox.run("sh", "-c", script, namespace=site.host)

    def _batch(self, program: str, lines: Sequence[tuple[Plug, str]]) -> None:
        for namespace in dict.fromkeys(plug.site.namespace for plug, _ in lines):
            own = "\n".join(line for plug, line in lines if plug.site.namespace == namespace)
            self.sandbox.run(program, *(["-n", namespace] if namespace else []), "-batch", "-", input=own)

    def set_links(self, links: Iterable[str], up: bool, silently: bool = False) -> None:
        """A link that fails `silently` keeps its carrier and loses every frame. It must be healed in the same way."""
        plugs = [plug for link in links for plug in self.links[link]]
        if silently:
            self._batch("tc", [(p, line) for p in plugs for line in _queues(p, up)])
        else:
            self._batch("ip", [(plug, f"link set {plug.interface} {'up' if up else 'down'}") for plug in plugs[::2]])

    def sent(self) -> dict[str, list[int]]:
        """The bytes that have left each end of each link."""
        counts = {}
        for namespace in {site.namespace for site in self.sites.values()}:
            for line in self.sandbox.run("cat", "/proc/net/dev", namespace=namespace).splitlines()[2:]:
                interface, _, numbers = line.partition(":")
                counts[interface.strip()] = int(numbers.split()[8])
        return {name: [counts[plug.interface] for plug in plugs] for name, plugs in self.links.items()}


def _shaping(plug: Plug, capacity: float) -> list[str]:
    rate, burst, dev = max(8000, round(capacity)), max(3200, round(capacity / 8 * _BURST_SECONDS)), plug.interface
    limits = f"ceil {rate}bit cburst {burst} quantum 1600"
    return [
        f"qdisc add dev {dev} root handle 1: htb default 3",
        f"class add dev {dev} parent 1: classid 1:1 htb rate {rate}bit burst {burst} {limits}",
        f"class add dev {dev} parent 1:1 classid 1:2 htb rate {rate}bit burst {burst} {limits} prio 0",
        f"class add dev {dev} parent 1:1 classid 1:3 htb rate 1000bit burst 1600 {limits} prio 1",
        *_queues(plug, True),
        *(f"filter add dev {dev} parent 1: {match} flowid 1:2" for match in _URGENT),
    ]


def _queues(plug: Plug, open: bool) -> list[str]:
    """A queue that drops at its tail tells the sender so, and Open vSwitch then drops the rest of its batch too."""
    queue = f"pfifo_head_drop limit {_QUEUE_PACKETS}" if open else "pfifo limit 0"
    return [f"qdisc replace dev {plug.interface} parent 1:{number} {queue}" for number in (2, 3)]
