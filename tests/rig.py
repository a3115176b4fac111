"""A whole loop on the virtual clock, from documents given as text, that can be asked, crashed and restarted."""

from dataclasses import replace

import yaml

from cmape import assembly
from cmape.experiments.simulate import Simulation
from cmape.knowledge.store import KnowledgeBase
from cmape.language import codec
from cmape.language.documents.files import envelope

SERVICES = """
types:
  Service: {healthy: bool = true, load: float = 0, tickets: int = 0, drained: bool = false}
actions:
  restart: {params: {service: Service}, set: {service.healthy: true}}
  fail_over: {params: {service: Service}, set: {service.healthy: true}, cost: 3}
  open_ticket: {params: {service: Service}, set: {service.tickets: service.tickets + 1}}
  drain: {params: {service: Service}, set: {service.drained: true}, undo: undrain(service)}
  undrain: {params: {service: Service}, when: service.drained, set: {service.drained: false}, undo: drain(service)}
tasks:
  heal:
    params: {service: Service}
    goal: service.healthy
    methods:
      by_restart: {do: [restart(service), {wait: service.healthy, within: 20s}]}
      by_failing_over: {do: [fail_over(service), {wait: service.healthy, within: 20s}]}
  heal_gently:
    params: {service: Service}
    methods:
      drained: {do: [drain(service), restart(service), {wait: service.healthy, within: 20s}, undrain(service)]}
"""
HEALTHY = "{for: {service: Service}, ensure: service.healthy, by: heal(service)}"

DIALS = """
types:
  Dial:
    wanted: int = 0
    value: {type: int, default: 0, kind: desired}
    note: {type: str, default: none, kind: desired}
actions:
  turn: {params: {dial: Dial, to: int}, set: {dial.value: to}}
"""
FOLLOW = "{for: {dial: Dial}, ensure: dial.value == dial.wanted, by: 'turn(dial, dial.wanted)'}"


def merged(*specs):
    """Specs as YAML text or as mappings; the later ones add to the earlier."""
    whole = {}
    for spec in specs:
        for key, value in (yaml.safe_load(spec) if isinstance(spec, str) else spec).items():
            both = isinstance(value, dict) and isinstance(whole.get(key), dict)
            whole[key] = merged(whole[key], value) if both else value
    return whole


def document(kind, name, spec):
    return envelope(kind, name, merged(spec))


class Rig:
    """`intents` and `guards` are specs by name. With no `domain`, the shipped domains and policies apply."""

    def __init__(self, folder, scenario, domain=None, intents=None, guards=None, config="{}", url="sqlite://"):
        self.folder = folder
        self.files = {"scenario": scenario, "domain": domain, "intents": intents, "guards": guards, "config": config}
        self.knowledge = KnowledgeBase(url)
        assert self.knowledge.acquire("test", lease=3600)
        self.news = []
        self.simulation = Simulation(self._load(), self.knowledge)

    def _load(self):
        files = self.files
        documents = [document("Intent", name, spec) for name, spec in (files["intents"] or {}).items()]
        documents += [document("Guard", name, spec) for name, spec in (files["guards"] or {}).items()]
        config = {"backend": {"scenario": "all.yaml"}, **({"policies": ["all.yaml"]} if documents else {})}
        if files["domain"]:
            documents.append(document("Domain", "own", files["domain"]))
            config |= {"domains": ["all.yaml"]}
        documents.append(document("Scenario", "test", files["scenario"]))
        documents.append(document("Config", "test", merged(config, files["config"])))
        (self.folder / "all.yaml").write_text(yaml.safe_dump_all(documents, sort_keys=False))
        return assembly.load(self.folder / "all.yaml")

    @property
    def loop(self):
        return self.simulation.loop

    @property
    def now(self):
        return self.simulation.now

    def run(self, until):
        self.news += [cycle.news for cycle in self.simulation.run(until)]
        return self

    def step_until(self, condition):
        for _ in range(10_000):
            if condition():
                return self
            self.news.append(self.simulation.step().news)
        raise AssertionError("it never happened")

    def ask(self, request):
        future = self.loop.monitor.inbox.ask(request)
        self.simulation.wake()
        self.step_until(future.done)
        return future.result()

    def restart(self, clean=False, same_network=True, after=0.0, **files):
        """Without `clean` it is a crash. With `same_network` the simulated world goes on, as a real one would."""
        if clean:
            self.simulation.close()
        self.files |= files
        setup = self._load()
        if same_network:
            setup = replace(setup, backend=self.simulation.backend)
        self.simulation = Simulation(setup, self.knowledge, self.now + after)
        return self

    def changes(self, **filters):
        """As the knowledge base has them, oldest first."""
        return self.knowledge.changes(limit=100_000, **filters)[::-1]

    def story(self, **filters):
        """Each change as its time, status and actions."""
        return [(c.at, c.status, *(step.action for step in c.plan.actions)) for c in self.changes(**filters)]

    def waves(self, id):
        return [[order.action for order in wave.orders] for wave in self.knowledge.change(id).waves]

    def events(self):
        return [event for news in self.news for event in news.events]

    def true(self, type, name, attribute):
        return _value(self.simulation.backend.world, type, name, attribute)

    def believed(self, type, name, attribute):
        return _value(self.loop.facts, type, name, attribute)


def _value(facts, type, name, attribute):
    column = facts[type][attribute]
    return codec.encode(facts, column.field.type, column.data[facts[type].id(name)])


def fails(*names, at=10, **more):
    """A scenario in which these services, which are all there are, fail at once."""
    events = [{"at": at, "for": {"service": "Service"}, "set": {"healthy": False}}]
    return {"objects": {"Service": {name: {} for name in names}}, "events": events, **more}


def wants(*names, at=10, value=1, **more):
    """A scenario in which another value is wanted of these dials."""
    events = [{"at": at, "for": {"dial": "Dial"}, "set": {"wanted": value}}]
    return {"objects": {"Dial": {name: {} for name in names}}, "events": events, **more}


def never_works(action):
    return {"action": action, "set": {"service.healthy": "old(service.healthy)"}}
