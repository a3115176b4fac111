"""The OpenFlow backend. It renders the desired state of flows, and knows no action's name."""

import logging
import math
import socket
from collections.abc import Mapping, Sequence
from ipaddress import ip_address
from typing import Any

from cmape.backends.openflow.news import News
from cmape.backends.openflow.options import Options
from cmape.backends.simulated.traffic import with_traffic
from cmape.contracts import App, Order, Outcome, Report, Result, Start
from cmape.errors import InputError, missing_extra, placed
from cmape.language import codec
from cmape.language.documents.config import host_and_port
from cmape.language.documents.files import beside, read_one
from cmape.language.documents.network import refuse_invented
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.objects import Objects, add_objects
from cmape.language.writes import Write
from cmape.network.sockets import listening

try:
    from cmape.backends.openflow.controller import Controller, Network
    from cmape.backends.openflow.inventory import add_equipment, add_probes
    from cmape.backends.openflow.tables import DESIRED
except ModuleNotFoundError as missing:
    raise missing_extra("the openflow backend", str(missing.name), "openflow") from None

log = logging.getLogger(__name__)


def create(options: Mapping[str, Any], seed: int) -> "OpenFlowBackend":
    with placed(next(map(place_of, options), None)):
        return OpenFlowBackend(Options.model_validate(dict(options)), seed)


class OpenFlowBackend:
    simulated = False
    uses = ("openflow",)

    def __init__(self, options: Options, seed: int) -> None:
        self._options, self._seed = options, seed
        self._scenario = read_one(beside(options.scenario), ScenarioSpec, place_of(options.scenario)).spec
        if not options.lab:
            refuse_invented(self._scenario.flows)
        self._tls = options.tls.context() if options.tls else None
        self._controller: Controller | None = None

    def declare(self, domain: Domain, apps: Sequence[App], facts: Facts, objects: Objects) -> None:
        scenario = with_traffic(self._scenario, objects, self._seed) if self._options.lab else self._scenario
        for app in apps:
            if app.populate:
                app.populate(scenario, facts, self._seed)
        if _probed(apps):
            add_probes(facts, self._options)
        add_objects(facts, self._scenario.objects, objects)
        with placed(place_of(self._options.scenario)):
            add_equipment(facts, self._options)
        self._declared = frozenset(facts["Flow"].names[id] for id in facts["Flow"].members)

    def attach(self, start: Start) -> None:
        self.close()
        self._types, topology = start.domain.schema.types, self._scenario.topology
        links, hosts, flows = (_rows(start.facts, type) for type in ("Link", "Host", "Flow"))
        generation = 0 if start.shadow else max(1, int(start.now * 1000))
        network = Network(links, hosts, flows, self._declared, topology.capacity if topology else None, generation)
        probing = {type: _rows(start.facts, type) for type in ("Probe", "Channel")} if _probed(start.apps) else None
        controller = Controller(self._options, network, News(start.wake), probing)
        listener = self.listen()
        if not self._tls and not ip_address(listener.getsockname()[0]).is_loopback:
            log.warning("whoever can reach %s can pose as a switch; set the backend's `tls`", self._options.listen)
        controller.start(listener, self._tls)
        self._controller = controller

    def listen(self) -> socket.socket:
        """The socket that switches connect to."""
        address = self._options.listen
        host, port = host_and_port(address)
        try:
            return listening(host, port)
        except InputError as error:
            raise InputError(f"cannot listen for switches on {address}: {error}", place_of(address)) from None

    def close(self) -> None:
        if self._controller:
            self._controller.close()
        self._controller = None

    @property
    def _attached(self) -> Controller:
        assert self._controller, "the backend is not attached"
        if self._controller.failure:
            raise RuntimeError("the switches' thread has failed") from self._controller.failure
        return self._controller

    def poll(self, now: float) -> Report:
        return self._attached.news.report(now)

    def due(self) -> float:
        return math.inf

    def apply(self, orders: Sequence[Order], now: float) -> None:
        controller, why = self._attached, "it changes no desired state, which is all that switches can be given"
        if idle := {order.id for order in orders if not any(map(self._desires, order.writes))}:
            controller.news.answer(Outcome(id, "failed", why) for id in idle)
        controller.call(controller.order, [order for order in orders if order.id not in idle])

    def _desires(self, write: Write) -> bool:
        fields = self._types.get(write.type, {})
        kinds = (fields[name].kind for name in write.values if name in fields)
        return write.op != "set" or not write.values or "desired" in kinds

    def follow(self, writes: Sequence[Write]) -> None:
        self._attached.call(self._attached.follow, writes)

    def recall(self, order: str) -> Result | None:
        """The switches do not know of orders. To send one again is safe, since only what differs is written."""
        return "unknown"

    def drift(self, facts: Facts) -> list[Write]:
        """What the last survey found. This also starts the next, which hurries the loop if it finds anything new."""
        controller = self._attached
        drifted, known, flows = controller.auditor.drifted, dict(controller.tables.flows), _rows(facts, "Flow")
        controller.call(lambda: controller.auditor.ask(survey=True))
        writes = [Write("set", type, name, {}) for type, name in sorted(drifted) if type == "Node"]
        for name, flow in flows.items():
            desired = {key: flow[key] for key in DESIRED if key in flow}
            if name not in known:
                writes.append(Write("create", "Flow", name, flow))
            elif ("Flow", name) in drifted or any(known[name].get(key) != value for key, value in desired.items()):
                writes.append(Write("set", "Flow", name, desired))
        gone = {*known, *(name for type, name in drifted if type == "Flow")} - flows.keys()
        return writes + [Write("delete", "Flow", name, {}) for name in sorted(gone)]


def _probed(apps: Sequence[App]) -> bool:
    return any(app.name == "probing" for app in apps)


def _rows(facts: Facts, type: str) -> dict[str, dict[str, Any]]:
    table = facts[type]
    return {table.names[id]: codec.row(facts, table, id) for id in table.members}
