"""Real switches for tests: a bench with its own daemon, or a loop in this process whose cycles the test runs."""

import os
import re
import socket
import time
from contextlib import ExitStack, closing, suppress
from importlib.util import find_spec

from cmape import assembly
from cmape.knowledge.store import KnowledgeBase
from cmape.lab import bench
from cmape.lab.cabling import Cabling
from cmape.lab.daemon import document
from cmape.lab.sandbox import LabError, Sandbox, search_path
from cmape.lab.switches import Switches
from cmape.lab.traffic import Traffic
from cmape.service.driver import warm
from tests.servers import missing, require, wait_for


def require_lab(programs=bench.PROGRAMS):
    for program in programs:
        require(program, search_path().split(":"))
    if "ovs-vswitchd" in programs and not os.access("/dev/net/tun", os.R_OK | os.W_OK):
        missing("a /dev/net/tun that is open to this user")
    if not find_spec("os_ken"):
        missing("os-ken")
    try:
        Sandbox().close()
    except LabError:
        missing("a kernel that allows user namespaces")


def steadily(measure, attempts=8):
    """Repeats a measurement of a steady state until its assertions hold.

    A machine that pauses spoils the seconds in which it does, whereas a wrong rule spoils them all.
    """
    for _ in range(attempts - 1):
        with suppress(AssertionError):
            return measure()
    return measure()


def lost(traffic, name, since):
    """How many of a flow's packets since then never arrive. On a busy machine they may be very late."""
    wait_for(lambda: traffic.tally(name, since, time.monotonic(), 0).sent > 20)
    return traffic.tally(name, since, time.monotonic() + 0.2, patience=20).lost


def links(*names, capacity="2 Mbit/s"):
    """A topology whose links are named after their ends, as in A-B, or A-B2 for a second one."""
    return {"links": [{"name": name, "between": [name[0], name[2]], "capacity": capacity} for name in names]}


def flow(name, *via, rate="100 kbit/s", ends="AC", **more):
    return {"name": name, "from": ends[0], "to": ends[1], "rate": rate, **({"via": via} if via else {}), **more}


def write_scenario(folder, **spec):
    """The file, and its setup for simulation."""
    (path := folder / "scenario.yaml").write_text(document("Scenario", spec))
    return str(path), assembly.load(None, path)


def rules(switches, *nodes):
    """The age in seconds of each rule, by its switch and text; and 0 for each group and meter."""
    found = {}
    for node in nodes:
        script = 'for what in flows groups meters; do ovs-ofctl -O OpenFlow13 --no-names dump-$what "$0"; done'
        for line in switches.run("sh", "-c", script, switches.bridge(node)).replace("bands=\n", "").splitlines():
            if line.strip() and not line.startswith("OFPST"):
                age = re.search(r"duration=([\d.]+)s", line)
                found[node, re.sub(r"(duration|n_packets|n_bytes)=\S+ ", "", line.strip())] = (
                    float(age[1]) if age else 0
                )
    return found


def written_since(switches, since, *nodes):
    """The rules that were added or replaced after a time."""
    found = {}
    for node in nodes:
        elapsed = time.monotonic() - since
        found |= {rule: age for rule, age in rules(switches, node).items() if "cookie" in rule[1] and age < elapsed}
    return found


def listen_in(sandbox, backend, port=6653):
    """Makes an OpenFlow backend of this process listen inside a sandbox."""

    def listen():
        listener = sandbox.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        return listener

    backend.listen = listen


class Rig:
    """`config` may be edited before `start`. The scenario's flows are sent only when the test asks."""

    def __init__(self, folder, bfd=None, **scenario):
        self.folder, self.loop, self.changes = folder, None, {}
        path, setup = write_scenario(folder, **scenario)
        self.config = bench.config_for(setup, path, 1.0) | {"reconcile_every": 0.5}
        self.config["backend"]["measure_every"] = 0.5
        with ExitStack() as stack:
            self.sandbox = stack.enter_context(closing(Sandbox()))
            self.cabling = Cabling(self.sandbox, bench.topology_of(setup))
            self.switches = Switches(self.cabling, bfd)
            self.traffic = stack.enter_context(closing(Traffic(self.cabling)))
            self.knowledge = stack.enter_context(closing(KnowledgeBase(f"sqlite:///{folder / 'cmape.db'}")))
            stack.callback(self.stop)
            self._stack = stack.pop_all()
        self.nodes, self._connected = list(self.cabling.sites), False

    def close(self):
        self._stack.close()

    def load(self, port=6653):
        (path := self.folder / "cmape.yaml").write_text(document("Config", self.config))
        setup = assembly.load(path)
        listen_in(self.sandbox, setup.backend, port)
        # Kernels must not be compiled while a test waits for the switches.
        warm(setup)
        return setup

    def start(self, *controllers):
        """Starts a loop, in the place of any earlier one, and runs it until it has heard the switches."""
        self.stop()
        setup = self.load()
        self.backend = setup.backend
        self.knowledge.acquire("test", 600)
        self.loop = assembly.start(setup, time.time(), self.knowledge)
        if not self._connected:
            self.switches.connect(self.nodes, *controllers)
            self._connected = True
        self.until(lambda: not self.loop.blind)
        return self

    def stop(self):
        if self.loop:
            self.loop.close(time.time())
            self.backend.close()
        self.loop = None

    def cycle(self):
        self.changes.update((change.id, change) for change in self.loop.cycle(time.time()).changes)

    def until(self, condition):
        return wait_for(lambda: self.cycle() or condition())

    def ask(self, request):
        """Edits the facts as the API would."""
        answer = self.loop.monitor.inbox.ask(request)
        self.until(answer.done)
        return answer.result()

    def set(self, type, name, **values):
        def write(loop):
            for attribute, value in values.items():
                loop.facts[type][attribute].write(loop.facts[type].id(name), value)

        self.ask(write)

    def get(self, type, name, attribute):
        table = self.loop.facts[type]
        return table[attribute].data[table.id(name)]

    def route(self, flow, attribute="paths"):
        names = self.loop.facts["Link"].names
        return [[names[link] for link in path.links] for path in self.get("Flow", flow, attribute)]

    def send(self, name, rate=100e3, ends="AC"):
        self.traffic.send(name, *ends, self.config["backend"]["matches"][name]["port"], rate)

    def flows(self, name):
        """Runs the loop until a new packet of this flow has arrived."""
        since = time.monotonic()
        self.until(lambda: self.traffic.flowing(name, since))

    def mac(self, node):
        return self.sandbox.run("cat", "/sys/class/net/eth0/address", namespace=self.cabling.sites[node].host).strip()

    def rules(self):
        return set(rules(self.switches, *self.nodes))

    def ofctl(self, command, node, *words):
        return self.switches.run("ovs-ofctl", "-O", "OpenFlow13", command, self.switches.bridge(node), *words)
