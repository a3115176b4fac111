"""The loop on a virtual clock that jumps to the next thing due."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cmape import assembly
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.contracts import Change
from cmape.errors import InputError
from cmape.language import codec
from cmape.language.documents.scenario import EventSpec
from cmape.language.facts import Facts
from cmape.language.types import Type

if TYPE_CHECKING:
    from cmape.knowledge.store import KnowledgeBase
    from cmape.loop import Cycle

MAX_CYCLES_AT_ONCE = 10_000
# With no duration, a run ends after this long a quiet, and no later than this long after the script's end.
QUIET_SECONDS, MAX_SETTLING_SECONDS = 600.0, 3600.0


@dataclass(frozen=True)
class Result:
    """The end of a simulation, measured on the world. Every part is JSON."""

    flows: dict[str, dict[str, Any]]
    links: dict[str, dict[str, Any]]
    changes: list[dict[str, Any]]
    objects: dict[str, dict[str, dict[str, Any]]]
    summary: dict[str, Any]
    metrics: list[dict[str, Any]]

    def json(self) -> dict[str, Any]:
        return dict(vars(self))


class Simulation:
    """A loop on a simulated backend. `now` is the time reached, and `changes` has every change so far, by id.

    Without `outages`, the time for which flows are cut off is not measured.
    """

    def __init__(
        self, setup: assembly.Setup, knowledge: KnowledgeBase | None = None, now: float = 0.0, outages: bool = True
    ) -> None:
        if not isinstance(setup.backend, SimulatedBackend):
            raise InputError("a simulation needs a Scenario, or a Config whose backend is `type: simulated`")
        self.backend, self.now = setup.backend, now
        self.loop = assembly.start(setup, now, knowledge)
        self.changes: dict[int, Change] = {}
        self.cycles = 0
        self._errors: dict[str, None] = {}
        self._domain = setup.domain
        self._routed = any(app.name == "routing" for app in setup.apps)
        asked = self.backend.scenario.spec.uses or ()
        self._gauges = [gauge for app in setup.apps if app.name in asked for gauge in app.gauges]
        cut_off = "[flow.name for flow in Flow if flow.rate > 0 and not (flow.connected and flow.delivered > 0)]"
        self._cut_off = setup.domain.scope.expression(cut_off) if self._routed and outages else None
        self._down: tuple[int, tuple[str, ...]] = (-1, ())
        self._outages: dict[str, float] = {}
        self._due = now
        self._at_once = 0

    def step(self, until: float = math.inf) -> Cycle:
        """Runs one cycle, when the next thing is due or at `until` if that is sooner."""
        self._wait(min(self._due, until))
        self._at_once += 1
        if self._at_once > MAX_CYCLES_AT_ONCE:
            intents = sorted({change.intent for change in list(self.changes.values())[-20:]})
            cause = f"the loop never rests at {self.now:g}s: it ran {MAX_CYCLES_AT_ONCE:,} cycles at that instant"
            raise InputError(cause + (f"; look at the intents {', '.join(intents)}" if intents else ""))
        cycle = self.loop.cycle(self.now)
        if errors := self.backend.errors:
            raise errors[0]
        self.cycles += 1
        self._errors |= dict.fromkeys(map(str, cycle.errors))
        self.changes.update((change.id, change) for change in cycle.changes)
        self._due = min(cycle.due, self.backend.due())
        return cycle

    def wake(self) -> None:
        """Makes a cycle due now, after something was asked of the loop from outside."""
        self._due = self.now

    def run(self, until: float | None = None) -> Iterator[Cycle]:
        """Each cycle up to and at `until`, which is by default the scenario's end."""
        duration = self.backend.scenario.spec.duration
        if until is None and duration is None:
            yield from self._run_until_settled()
            return
        end = until if until is not None else max(self.now, self.now + (duration or 0.0) - self.backend.elapsed)
        while self._due <= end or self.now < end:
            yield self.step(end)

    def _run_until_settled(self) -> Iterator[Cycle]:
        spec = self.backend.scenario.spec
        for event in [*spec.events, *spec.faults]:
            if isinstance(event, EventSpec) and event.every and event.until == math.inf:
                cause = "this repeats for ever; give it `until`, or give the scenario a `duration`"
                raise InputError(cause, event.place)
        end, limit = self.now + QUIET_SECONDS, self.now + MAX_SETTLING_SECONDS
        while (scripted := self.backend.scripted) or self._due <= end or self.now < end:
            cycle = self.step(math.inf if scripted else end)
            if scripted:
                limit = self.now + MAX_SETTLING_SECONDS
            if scripted or cycle.changes:
                end = min(self.now + QUIET_SECONDS, limit)
            yield cycle

    def _wait(self, until: float) -> None:
        """Moves the clock on. The world changes only in a cycle, so who is cut off now stays so until then."""
        if not self.now < until < math.inf:
            return
        if self._cut_off and self._down[0] != self.backend.revision:
            self._down = self.backend.revision, self._cut_off.call(self.backend.world)
        for name in self._down[1]:
            self._outages[name] = self._outages.get(name, 0.0) + until - self.now
        self.now, self._at_once = until, 0

    def result(self) -> Result:
        world = self.backend.world
        flows = self._measure("Flow", "rate", "delivered", "paths") if self._routed else {}
        links = self._measure("Link", "up", "utilisation") if self._routed else {}
        for name, flow in flows.items():
            flow["outage_seconds"] = self._outages.get(name, 0.0)
        offered = sum(max(0.0, float(flow["rate"])) for flow in flows.values())
        summary = {
            "seconds": self.now,
            "cycles": self.cycles,
            "changes": dict(sorted(Counter(change.status for change in self.changes.values()).items())),
            "outage_seconds": sum(self._outages.values(), 0.0),
            "delivered": sum(flow["delivered"] for flow in flows.values()) / offered if offered else None,
            "errors": list(self._errors),
        }
        others = [type for type in world.tables if not (self._routed and type in ("Flow", "Link"))]
        objects = {type: self._measure(type, *_attributes(world, type)) for type in others}
        metrics = [
            {"name": name, "labels": labels, "value": float(value)}
            for name, labels, value in self._metrics()
            if not isinstance(value, InputError) and math.isfinite(value)
        ]
        changes = [_show(self.changes[id]) for id in sorted(self.changes)]
        return Result(flows, links, changes, objects, summary, metrics)

    def _metrics(self) -> Iterator[tuple[str, dict[str, str], Any]]:
        for gauge in self._gauges:
            for labels, value in gauge.read(self.loop.facts).items():
                yield gauge.name, dict(zip(gauge.labels, labels, strict=True)), value
        for name, expression in self._domain.gauges.items():
            yield "domain_gauge", {"name": name}, expression.attempt(self.loop.facts)

    def _measure(self, type: str, *attributes: str) -> dict[str, dict[str, Any]]:
        """Attributes by object. They are read as expressions, since an app may derive any of them."""
        world, scope = self.backend.world, self._domain.scope.with_variables({"it": Type("object", type)})
        readers = {attribute: scope.expression(f"it.{attribute}") for attribute in attributes}
        return {
            name: {key: codec.encode(world, read.type, read.call(world, id)) for key, read in readers.items()}
            for name, id in sorted((world[type].names[id], id) for id in world[type].members)
        }

    def close(self) -> None:
        self.loop.close(self.now)


def _attributes(facts: Facts, type: str) -> list[str]:
    names = [column.field.name for column in facts[type].stored if not column.field.declared.update]
    return [name for name in names if name != "last_seen" and not name.startswith("_")]


def _show(change: Change) -> dict[str, Any]:
    return {
        "id": change.id,
        "at": change.at,
        "intent": str(change.intent),
        "subject": list(change.subject),
        "status": change.status,
        "reason": change.reason,
        "steps": [{"action": step.action, "args": list(step.args)} for step in change.plan.actions],
    }


def opened(scenario: str | Path, app: str, seed: int = 0) -> closing[Simulation]:
    """A simulation of a file or a shipped scenario, for a `with` block that needs its `app`."""
    setup = assembly.load(None, Path(scenario), seed)
    if not any(each.name == app for each in setup.apps):
        raise InputError(f"{scenario} does not say `uses: [{app}]`")
    return closing(Simulation(setup, outages=False))


def simulate(setup: assembly.Setup, until: float | None = None, knowledge: KnowledgeBase | None = None) -> Result:
    """Runs a scenario to its end, or to `until`."""
    simulation = Simulation(setup, knowledge)
    try:
        for _ in simulation.run(until):
            pass
        return simulation.result()
    finally:
        simulation.close()
