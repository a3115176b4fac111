"""Plays a Scenario's events on a bench. The simulated backend decides what happens when, and this makes it real."""

import logging
import math
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from cmape.assembly import Setup
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.contracts import Start
from cmape.lab.bench import Bench
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.monitor.inventory import edits_between

log = logging.getLogger(__name__)
_REQUESTS = {
    "Slice": ("slices", {name: name for name in ("tenant", "sst", "duration", "price", "priority")}),
    "Flow": ("flows", {"source": "from", "target": "to", "rate": "rate", "priority": "priority"}),
}
_DRAIN = {"drain_from", "drain_until"}


class Stagehand:
    """`down` are the links that are cut, and `skipped` is what the scenario does that the lab cannot."""

    def __init__(self, setup: Setup, script: SimulatedBackend, bench: Bench, silent: bool) -> None:
        self.down: set[str] = set()
        self.skipped = {key: None for key in ("hidden", "faults") if getattr(script.scenario.spec, key)}
        self._script, self._bench, self._silent = script, bench, silent
        self._began = time.time()
        self._dead: set[str] = set()
        self._modelled = {output for app in setup.apps if app.model for output in app.model.outputs}
        # A request is answered once it is carried out, and the next event does not wait for that.
        self._requests = ThreadPoolExecutor(8)
        self._asked: list[tuple[str, Future[tuple[int, Any]]]] = []
        facts = Facts(setup.domain.schema)
        codec.apply(facts, writes := edits_between({}, setup.inventory))
        for app in setup.apps:
            if app.prepare:
                app.prepare(facts, writes)
        facts.commit()
        self._known = {(write.type, write.name): dict(write.values) for write in codec.dump(facts)}
        script.scenario = replace(
            script.scenario, spec=script.scenario.spec.model_copy(update={"faults": [], "hidden": []})
        )
        # The daemon polls the real switches. The script must tell each new rate at once.
        apps = [app for app in setup.apps if app.name != "probing"]
        script.attach(Start(0.0, setup.seed, setup.domain, apps, facts, [], {}))

    def close(self) -> None:
        self._requests.shutdown(cancel_futures=True)

    def show(self, flows: Mapping[str, Mapping[str, Any]]) -> None:
        """Tells the script where the daemon has put the flows, since its events may choose by that."""
        self._script.follow([Write("set", "Flow", name, {"paths": flow["paths"]}) for name, flow in flows.items()])

    def play(self, now: float) -> bool:
        """Makes all that is due by this scenario time happen. True if the flows have changed."""
        writes = [write for observation in self._script.poll(now).observations for write in observation.writes]
        if errors := self._script.errors:
            raise errors[0]
        changed = [write for write in writes if self._take(write)]
        self._set_power()
        for what, answer in [each for each in self._asked if each[1].done()]:
            self._asked.remove((what, answer))
            if answer.result()[0] in (404, 422, 503):
                log.warning("the daemon did not take %s: %s", what, answer.result()[1].get("detail"))
        return any(write.type == "Flow" for write in changed)

    def _take(self, write: Write) -> bool:
        op, type, name, values = write
        known = self._known.setdefault((type, name), {})
        new = {k: v for k, v in values.items() if known.get(k) != v and f"{type}.{k}" not in self._modelled}
        known.update(new)
        if op != "set":
            self._come_or_go(write)
            return True
        if type == "Flow" and "rate" in new:
            self._bench.rates[name] = max(0.0, float(new.pop("rate")))
        if type == "Flow" and new.pop("withdrawn", False):
            self._ask("DELETE", "flows", name=name)
        if type in ("Link", "Node") and new.keys() & _DRAIN:
            self._drain(type.lower(), name, float(known["drain_from"]), float(known["drain_until"]))
        played = {"up", *_DRAIN} if type in ("Link", "Node") else set()
        self.skipped.update(dict.fromkeys(f"{type}.{key}" for key in new.keys() - played))
        return "rate" in values

    def _come_or_go(self, write: Write) -> None:
        op, type, name, values = write
        if type not in _REQUESTS:
            self.skipped[f"{op} {type}"] = None
        elif op == "delete":
            self._ask("DELETE", _REQUESTS[type][0], name=name)
        else:
            path, keys = _REQUESTS[type]
            body = {key: values[attribute] for attribute, key in keys.items() if values[attribute] is not None}
            self._bench.rates.update({name: float(values["rate"])} if type == "Flow" else {})
            body |= {"tenant": values["tenant"] or "lab"} if "tenant" in body else {}
            self._ask("POST", path, {"name": name, **body})

    def _drain(self, kind: str, name: str, start: float, end: float) -> None:
        times = {key: self._began + at for key, at in (("from", start), ("until", end)) if at < math.inf}
        if "from" not in times or self._began + end <= time.time():
            self._ask("DELETE", f"drains/{kind}", name=name)
        else:
            window = {key: datetime.fromtimestamp(at, UTC).isoformat() for key, at in times.items()}
            self._ask("PUT", f"drains/{kind}", window, name)

    def _ask(self, method: str, path: str, body: Any = None, name: str = "") -> None:
        answer = self._requests.submit(self._bench.daemon.call, method, f"/api/v1/{path}", body, name)
        self._asked.append((f"{method} {path} {name or body['name']}", answer))

    def _set_power(self) -> None:
        """A node that is down loses its links, its controller and its rules."""
        cabling, switches = self._bench.cabling, self._bench.switches
        dead = {node for node in cabling.sites if not self._known["Node", node]["up"]}
        down = {k.name for k in cabling.topology.links if not self._known["Link", k.name]["up"] or {k.a, k.b} & dead}
        cabling.set_links(down - self.down, False, self._silent)
        cabling.set_links(self.down - down, True, self._silent)
        for node in dead - self._dead:
            switches.disconnect(node)
        if revived := self._dead - dead:
            switches.connect(revived)
        self.down, self._dead = down, dead
