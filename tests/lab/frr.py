"""FRR's OSPF on a cabling whose nodes are `apart`: real routers, for tests and as the peer in benchmarks."""

from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import networkx

from cmape.lab.cabling import HOST_PORT, Cabling
from cmape.lab.sandbox import Sandbox, wait_until
from cmape.lab.traffic import Traffic

FOLDER = Path("/usr/lib/frr")
PROGRAMS = dict.fromkeys([*(str(FOLDER / name) for name in ("zebra", "ospfd", "bfdd")), "vtysh"], "frr")


class Routers:
    """Each link is a point-to-point /30, with its cost from `costs` or 10.

    The timers are FRR's own, but for a `hello` interval and a `bfd` interval, in seconds.
    """

    def __init__(self, cabling, costs=None, hello=None, bfd=None):
        self.cabling, self.sandbox = cabling, cabling.sandbox
        self._costs, self._hello, self._bfd = costs or {}, hello, bfd
        # FRR wants its user in its group, and a folder of its own. Only the sandbox sees these mounts.
        self.sandbox.file("/run/group").write_text("root:x:0:\nfrrvty:x:0:root\n")
        self.sandbox.run("mount", "--bind", "/run/group", "/etc/group")
        for folder in ("/etc/frr", "/var/tmp"):
            self.sandbox.run("mount", "-t", "tmpfs", "tmpfs", folder)
        self.sandbox.file("/etc/frr/vtysh.conf").touch()
        self.processes = {node: self._start(node) for node in cabling.sites}

    def folder(self, node):
        return f"/run/frr-{self.cabling.sites[node].number}"

    def command(self, node):
        """The words of a `vtysh` for a router. They work anywhere in the sandbox."""
        return ["vtysh", "--vty_socket", self.folder(node)]

    def vtysh(self, node, *lines):
        return self.sandbox.run(*self.command(node), *(word for line in lines for word in ("-c", line)))

    def _ends(self, site):
        """A router's interfaces on links: the link's name, the interface and its address."""
        for number, (link, plugs) in enumerate(self.cabling.links.items()):
            for end, plug in enumerate(plugs, 1):
                if plug.site == site:
                    yield link, plug.interface, f"172.16.{number // 64}.{number % 64 * 4 + end}/30"

    def _ospf(self, site):
        lines = []
        for link, interface, _ in self._ends(site):
            lines += [f"interface {interface}", "ip ospf area 0", "ip ospf network point-to-point"]
            lines += [f"ip ospf cost {self._costs.get(link, 10)}"]
            if self._hello:
                lines += [f"ip ospf hello-interval {self._hello}", f"ip ospf dead-interval {4 * self._hello}"]
            if self._bfd:
                lines += ["ip ospf bfd", "ip ospf bfd profile lab"]
        lines += [f"interface {site.interface(HOST_PORT)}", "ip ospf area 0", "ip ospf passive"]
        return [*lines, "router ospf", f"ospf router-id {site.gateway}"]

    def _start(self, node):
        site, folder, sandbox = self.cabling.sites[node], self.folder(node), self.sandbox
        addresses = [*(end[1:] for end in self._ends(site)), (site.interface(HOST_PORT), f"{site.gateway}/24")]
        lines = "\n".join(f"address add {address} dev {interface}" for interface, address in addresses)
        sandbox.run("ip", "-n", site.namespace, "-batch", "-", input=f"link set lo up\n{lines}")
        # No router has a route back to the many addresses that hosts send from.
        script = "cd /proc/sys/net/ipv4 && echo 1 >ip_forward && echo 0 | tee conf/*/rp_filter"
        sandbox.run("sh", "-c", script, namespace=site.namespace)
        configs = {"zebra": [], "ospfd": self._ospf(site)}
        if self._bfd:
            timers = [f"{way}-interval {round(self._bfd * 1000)}" for way in ("transmit", "receive")]
            configs = {"zebra": [], "bfdd": ["bfd", "profile lab", *timers], **configs}
        sandbox.file(folder).mkdir()
        processes = {}
        for name, config in configs.items():
            sandbox.file(f"{folder}/{name}.conf").write_text("\n".join([*config, ""]))
            options = ["-u", "root", "-g", "root", "-P", "0", "--vty_socket", folder, "-z", f"{folder}/zserv"]
            options += ["-f", f"{folder}/{name}.conf", "-i", f"{folder}/{name}.pid", "--log", "stdout"]
            options += ["--bfdctl", f"{folder}/bfdd.sock"] if name == "bfdd" else []
            process = sandbox.spawn(str(FOLDER / name), *options, log=f"{folder}/log", namespace=site.namespace)
            wait_until(sandbox.file(f"{folder}/{name}.vty").exists, f"FRR's {name}")
            processes[name] = process
        return processes

    def next_hops(self, node, target):
        """The interfaces by which a router sends to a node's host."""
        sites = self.cabling.sites
        words = self.sandbox.run(
            "ip", "-n", sites[node].namespace, "route", "show", "match", sites[target].address
        ).split()
        return {interface for word, interface in pairwise(words) if word == "dev"}

    def converged(self):
        """Whether every adjacency is full, and every router has a route to every host that it can reach."""
        sites, graph = self.cabling.sites, networkx.Graph((link.a, link.b) for link in self.cabling.topology.links)
        for node, site in sites.items():
            routes = self.sandbox.run("ip", "-n", site.namespace, "route")
            if not all(f"10.{sites[other].number}.0.0/24" in routes for other in networkx.descendants(graph, node)):
                return False
            if self.vtysh(node, "show ip ospf neighbor").count("Full") < len(self.cabling.plugs(site)):
                return False
        return True


@contextmanager
def routed(topology, **timers):
    """Routers in a sandbox of their own, and traffic to send through them. A link's cost is its delay in ms."""
    with closing(Sandbox()) as sandbox:
        cabling = Cabling(sandbox, topology, apart=True)
        routers = Routers(cabling, {link.name: round(link.delay * 1000) for link in topology.links}, **timers)
        with closing(Traffic(cabling)) as traffic:
            yield routers, traffic
