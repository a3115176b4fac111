"""`cmape lab`: plays a Scenario with real packets, and reports what they saw."""

import logging
import math
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from typing import Any

from cmape.assembly import Setup
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.errors import missing_extra
from cmape.lab.bench import Bench
from cmape.lab.sandbox import LabError
from cmape.lab.stagehand import Stagehand
from cmape.network.units import show_duration

log = logging.getLogger(__name__)
BFD_INTERVAL = 0.1
# Rates are measured over this much of the end, and a scenario with no duration runs this long past its last event.
_LAST_SECONDS, _AFTERMATH = 3.0, 20.0
_FOLLOW_EVERY = 0.5


def run(setup: Setup, duration: float | None, silent: bool, echo: Callable[[str], None]) -> dict[str, Any]:
    """The same JSON as a simulation gives. `echo` is handed the daemon's log as it grows."""
    script = setup.backend
    assert isinstance(script, SimulatedBackend)
    if not find_spec("os_ken"):
        raise missing_extra("the lab", "os-ken", "openflow")
    spec, path = script.scenario.spec, os.path.abspath(script.scenario.source.path)
    duration = duration or spec.duration
    if not duration and any(event.every and event.until == math.inf for event in spec.events):
        raise LabError("an event of this scenario repeats for ever; give it a `duration`, or give --duration")
    with closing(Bench(setup, path, BFD_INTERVAL if silent else None)) as bench:
        bench.wait_until_forwarding()
        length = f" for {show_duration(duration)}" if duration else ""
        log.info("the lab is up, at %g of the scenario's rates; playing %s%s", bench.scale, path, length)
        with closing(Stagehand(setup, script, bench, silent)) as stagehand:
            return _Run(bench, script, stagehand, echo).play(duration)


class _Run:
    def __init__(
        self, bench: Bench, script: SimulatedBackend, stagehand: Stagehand, echo: Callable[[str], None]
    ) -> None:
        self._bench, self._script, self._stagehand, self._echo = bench, script, stagehand, echo
        self._began, self._began_at = time.monotonic(), time.time()
        self._followed, self._echoed = -math.inf, 0
        self._overruns = bench.switches.overruns()
        bench.traffic.reset()

    def _now(self) -> float:
        return time.monotonic() - self._began

    def _step(self, until: float) -> None:
        bench, now = self._bench, self._now()
        if self._stagehand.play(min(now, until)) or now >= self._followed + _FOLLOW_EVERY:
            for process in (bench.daemon.process, bench.switches.process):
                process.check()
            self._stagehand.show(bench.follow())
            self._followed, output = now, bench.daemon.process.output
            self._echo(output[self._echoed :])
            self._echoed = len(output)
        time.sleep(max(0.01, min(self._script.due(), until, self._followed + _FOLLOW_EVERY) - self._now()))

    def play(self, duration: float | None) -> dict[str, Any]:
        while not duration and self._script.scripted:
            self._step(math.inf)
        end = duration or self._now() + _AFTERMATH
        while self._now() < end - _LAST_SECONDS:
            self._step(end)
        since, before = time.monotonic(), self._bench.cabling.sent()
        while self._now() < end:
            self._step(end)
        after, until = self._bench.cabling.sent(), time.monotonic()
        overruns = self._bench.switches.overruns() - self._overruns
        rates = {name: 8 * max(a - b for a, b in zip(after[name], before[name], strict=True)) for name in after}
        links = {
            link.name: {
                "up": link.name not in self._stagehand.down,
                "utilisation": min(1.0, rates[link.name] / (until - since) / max(link.capacity * self._bench.scale, 1)),
            }
            for link in sorted(self._bench.cabling.topology.links)
        }
        changes = [self._change(change) for change in reversed(self._bench.daemon.items("changes"))]
        flows = self._flows(since, until)
        offered, delivered = (sum(flow[key] for flow in flows.values()) for key in ("rate", "delivered"))
        summary = {
            "seconds": end,
            "scale": self._bench.scale,
            "changes": dict(sorted(Counter(change["status"] for change in changes).items())),
            "outage_seconds": sum((flow["outage_seconds"] for flow in flows.values()), 0.0),
            "delivered": delivered / offered if offered else None,
            "skipped": list(self._stagehand.skipped),
            "overruns": overruns,
        }
        if overruns:
            log.warning("this machine was too busy and dropped %d packets itself, which count as lost", overruns)
        if summary["skipped"]:
            log.warning("only `cmape simulate` can play these: %s", ", ".join(self._stagehand.skipped))
        return {"flows": flows, "links": links, "changes": changes, "summary": summary}

    def _flows(self, since: float, until: float) -> dict[str, dict[str, Any]]:
        bench, flows = self._bench, {}
        for name, facts in sorted(bench.daemon.facts("Flow").items()):
            if stream := bench.traffic.streams.get(name):
                tally, rate = bench.traffic.tally(name, since, until), stream.rate / bench.scale
                flows[name] = {
                    "rate": rate,
                    "delivered": rate * (1 - tally.lost / tally.sent) if tally.sent else 0.0,
                    "outage_seconds": stream.outage,
                    "paths": facts["paths"],
                    "packets": stream.sent,
                    "lost": stream.lost,
                }
        return flows

    def _change(self, change: dict[str, Any]) -> dict[str, Any]:
        """Those that set the lab up come before time 0."""
        shown = {key: change[key] for key in ("id", "at", "intent", "subject", "status", "reason", "steps")}
        return shown | {"at": change["at"] - self._began_at}
