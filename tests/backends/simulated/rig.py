"""The simulated backend with a listener in place of the loop."""

import json
import math
from itertools import count
from textwrap import dedent

from cmape import catalogue
from cmape.backends.simulated.backend import create
from cmape.contracts import Order, Start
from cmape.language import codec
from cmape.language.documents.files import read_one
from cmape.language.documents.runbooks import DomainSpec
from cmape.language.writes import Write
from tests.language.texts import text_of

DOMAIN = """
types:
  Service:
    healthy: bool = true
    load: float = 0
    tickets: int = 0
    traffic: rate = 0
    replicas: {type: int, kind: desired, default: 1}
    zone: {type: int, kind: desired, default: 1}
  Job:
    size: int
    weight: float = 0
    state: {type: str, kind: desired, default: new}
actions:
  restart:
    params: {service: Service}
    when: service.load < 2
    set: {service.healthy: true}
  open_ticket:
    params: {service: Service}
    set: {service.tickets: service.tickets + 1}
  scale:
    params: {service: Service, replicas: int}
    set: {service.replicas: replicas}
"""
SERVICES = "objects: {Service: {web: {}, mail: {}, db: {}}}\n"
RING = """
topology:
  links:
    - {name: A-B, between: [A, B], capacity: 10M}
    - {name: B-C, between: [B, C], capacity: 10M}
    - {name: C-A, between: [C, A], capacity: 10M}
flows:
  - {name: video, from: A, to: B, rate: 4M, priority: 2}
  - {name: backup, from: B, to: C, rate: 2M}
"""
_ids = count(1)


def document(path, kind, spec):
    path.write_text(text_of(kind, spec))
    return path


class Rig:
    """`facts` and `memory` are what a loop would have stored, and `heard` has every write with its time."""

    def __init__(self, folder, scenario, seed=0, base=SERVICES):
        self.folder, self.seed, self.base = folder, seed, base
        self.now, self.memory, self.heard, self.outcomes, self._seen = 0.0, {}, [], {}, {}
        self._load(scenario)
        self.facts = self.domain.facts()
        self.backend.declare(self.domain, self.apps, self.facts, {})
        for app in self.apps:
            if app.prepare:
                app.prepare(self.facts, codec.dump(self.facts))
        self.facts.commit()
        self.attach()

    def _load(self, scenario, domain=DOMAIN):
        self.scenario = scenario
        path = document(self.folder / "scenario.yaml", "Scenario", self.base + dedent(scenario))
        self.backend = create({"scenario": str(path)}, self.seed)
        self.compile(domain)

    def compile(self, domain):
        own = read_one(document(self.folder / "domain.yaml", "Domain", domain), DomainSpec)
        self.domain, self.apps = catalogue.runbooks([own], self.backend.uses)

    def attach(self, edits=()):
        self.backend.attach(Start(self.now, self.seed, self.domain, self.apps, self.facts, edits, dict(self.memory)))

    def restart(self, scenario=None, now=None):
        """A new process, in which objects get other ids."""
        self._load(self.scenario if scenario is None else scenario)
        stored, self.facts = codec.dump(self.facts), self.domain.facts()
        codec.apply(self.facts, stored[::-1])
        self.now = self.now if now is None else now
        self.attach()

    def poll(self, now):
        self.now, self.report = now, self.backend.poll(now)
        for at, writes in self.report.observations:
            self.heard += [(at, write) for write in writes]
            codec.apply(self.facts, [self._latest(at, write) for write in writes])
        self.facts.commit()
        self.outcomes |= {outcome.order: outcome for outcome in self.report.outcomes}
        stored = self.memory | json.loads(json.dumps(self.report.memory, allow_nan=False))
        self.memory = {key: value for key, value in stored.items() if value is not None}
        return self.report

    def _latest(self, at, write):
        fresh = {k: v for k, v in write.values.items() if at >= self._seen.get((*write[1:3], k), -math.inf)}
        if write.op == "create" or self.facts[write.type].find(write.name):
            self._seen |= {(*write[1:3], name): at for name in fresh}
        return write._replace(values=fresh)

    def run(self, until):
        while (due := self.backend.due()) <= until:
            self.poll(max(due, self.now))
        self.poll(until)
        return self

    def order(self, action, *args, writes=()):
        order = Order(f"order-{next(_ids)}", action, args, writes)
        codec.apply(self.facts, writes)
        self.backend.apply([order], self.now)
        return order.id

    def scale(self, name, replicas):
        return self.order("scale", name, replicas, writes=[Write("set", "Service", name, {"replicas": replicas})])

    def known(self, name, attribute, type="Service"):
        return codec.row(self.facts, self.facts[type], self.facts[type].id(name))[attribute]

    def true(self, name, attribute, type="Service"):
        world = self.backend.world
        return codec.row(world, world[type], world[type].id(name))[attribute]

    def history(self, attribute, name=None):
        """(time, value) for one object, or (time, name, value) for all."""
        found = [(at, write.name, write.values[attribute]) for at, write in self.heard if attribute in write.values]
        return [(at, value) for at, other, value in found if other == name] if name else found

    def agrees(self):
        return sorted(codec.dump(self.facts), key=_name) == sorted(codec.dump(self.backend.world), key=_name)


def _name(write):
    return write.type, write.name
