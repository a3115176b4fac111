"""The contract suite on each backend that is shipped, and on the one that the docs build."""

import signal
import threading
from contextlib import closing

import pytest

from cmape import assembly
from cmape.backends.contract.bench import Network
from cmape.backends.contract.suite import BackendContract
from cmape.contracts import Step
from cmape.language.writes import Write
from examples.backend.test_pools import TestPools  # noqa: F401
from tests.backends.external.rig import DOMAIN, Web, vector, write_config
from tests.backends.openflow.test_switches import NORTH, RING, SOUTH, limit_table, path
from tests.lab.rig import Rig, flow, require_lab

SCENARIO = """
---
apiVersion: cmape/v1
kind: Config
metadata: {name: test}
spec: {backend: {scenario: all.yaml}, domains: [all.yaml]}
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: test}
spec:
  objects: {Service: {web: {}}}
  events:
    - {at: 4000s, for: {service: Service}, set: {service.healthy: false}}
  faults:
    - {kind: refused-step, from: 2000s, until: 2900s}
    - {kind: slow-step, from: 3000s, until: 3900s, delay: 5s}
"""
SCALE, SICK = Step("scale", ["web", 3]), Write("set", "Service", "web", {"healthy": False})


class Simulation(Network):
    """It disturbs the network by moving the clock to a fault."""

    step = SCALE

    def __init__(self, folder):
        self.file, self.time = folder / "all.yaml", 0.0

    def load(self):
        self.file.write_text(DOMAIN + SCENARIO)
        setup = assembly.load(self.file)
        self.backend = setup.backend
        return setup

    def now(self):
        self.time += 0.5
        return self.time

    def has_step(self):
        return self.backend.world["Service"]["replicas"].data[1] == 3

    def tamper(self):
        self.backend.follow([Write("set", "Service", "web", {"replicas": 9})])
        self.backend._drift.suspect_everything()

    def refuse(self):
        self.time = 2001

    def stall(self):
        self.time = 3001
        return lambda: None

    def happen(self):
        self.time = 4001
        return SICK


class Switches(Network):
    step = Step("reroute", ["video", [path(SOUTH)]])

    def __init__(self, rig):
        self.rig, self.load = rig, rig.load
        # A host that answered ARP late would show as drift.
        for node, host in rig.config["backend"]["hosts"].items():
            host["mac"] = rig.mac(node)

    def connect(self):
        self.rig.switches.connect(self.rig.nodes)

    def has_step(self):
        return "mpls_label" in self.rig.ofctl("dump-flows", "D")

    def tamper(self):
        self.rig.ofctl("del-flows", "D", "mpls")

    def refuse(self):
        limit_table(self.rig, "D", 0)

    def stall(self):
        self.rig.switches.process.signal(signal.SIGSTOP)
        return lambda: self.rig.switches.process.signal(signal.SIGCONT)

    def happen(self):
        self.rig.cabling.set_links(["A-B"], up=False)
        return Write("set", "Link", "A-B", {"up": False})


class Api(Network):
    step = SCALE
    backend = """
    servers: {prometheus: &own {url: "%s"}, api: *own}
    queries: {Service.healthy: {query: up, labels: {job: "${self}"}}}
    state:
      Service:
        do: {server: api, put: "/${self}", json: {replicas: "${self.replicas}"}}
        check: {server: api, get: "/${self}", field: replicas, equals: "${self.replicas}"}
    """

    def __init__(self, folder, web):
        self.folder, self.web, web.answer = folder, web, self.answer
        self.state, self.up, self.refusing, self.lock = {"replicas": 1}, 1, False, threading.Lock()

    def answer(self, call):
        with self.lock:
            if call.method == "PUT":
                if self.refusing:
                    return 409
                self.state = call.json
            return vector(({"job": "web"}, self.up)) if call.method == "POST" else self.state

    def load(self):
        return assembly.load(write_config(self.folder, self.backend % self.web.url))

    def has_step(self):
        return self.state == {"replicas": 3}

    def tamper(self):
        self.state = {"replicas": 9}

    def refuse(self):
        self.refusing = True

    def stall(self):
        self.lock.acquire()
        return self.lock.release

    def happen(self):
        self.up = 0
        return SICK


class TestSimulated(BackendContract):
    @pytest.fixture
    def network(self, tmp_path):
        return Simulation(tmp_path)


class TestOpenFlow(BackendContract):
    @pytest.fixture
    def network(self, tmp_path):
        require_lab()
        with closing(Rig(tmp_path, topology=RING, flows=[flow("video", *NORTH)])) as rig:
            yield Switches(rig)


class TestExternal(BackendContract):
    @pytest.fixture
    def network(self, tmp_path):
        with closing(Web()) as web:
            yield Api(tmp_path, web)
