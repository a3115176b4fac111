"""Counters that are read when the probes say."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from cmape.apps.probing.model import wishes
from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.meters import Counters, Send
from cmape.backends.simulated.stage import Stage
from cmape.language.writes import Write
from cmape.monitor.pacing import Pacer, Volatility, Wish


class Polls:
    """A probe with the name of a node reads the flows that start there. Any other has a rate of its own."""

    def __init__(self, stage: Stage, send: Send) -> None:
        self._stage, self._send = stage, send
        self._own, self._flows = Counters(stage, "Probe", "rate"), Counters(stage, "Flow", "rate")
        self._pacer, self._volatilities = Pacer(), defaultdict[str, Volatility](Volatility)
        self._next = math.inf
        self._starting: tuple[object, Mapping[str, Sequence[int]]] = (None, {})
        if self.active:
            self._pacer.budget, _ = self._wanted()
            self._pacer.resume(stage.agenda.time, float(stage.facts["Channel"]["used"].array.sum()))
        self.review()

    @property
    def active(self) -> bool:
        """A reload may bring the app in, or take it away."""
        return any(app.name == "probing" for app in self._stage.world.apps)

    def intercept(self, write: Write) -> Write:
        return self._flows.intercept(self._own.intercept(write))

    def review(self) -> None:
        """Polls soon if the world has changed in a way that may make one due."""
        if self.active and (self._count_flows() or self._wanted() != (self._pacer.budget, self._pacer.wishes)):
            self._poll_at(self._stage.agenda.time)

    def _poll_at(self, time: float) -> None:
        if time < self._next:
            self._next = time
            self._stage.agenda.add(time, Turn.REPORT, self._poll)

    def _wanted(self) -> tuple[float, Mapping[str, Wish]]:
        facts = self._stage.facts
        channels = facts["Channel"]
        for channel in channels.members:
            budget = channels["budget"].data[channel] if channels["enforced"].data[channel] else math.inf
            return budget, wishes(facts, channel)
        return math.inf, {}

    def _count_flows(self) -> bool:
        """Brings the entries of the nodes' probes up to date, and says whether flows have come or gone."""
        facts = self._stage.facts
        if "Flow" not in facts.tables:
            return False
        flows, nodes, probes = facts["Flow"], facts["Node"], facts["Probe"]
        if (version := (flows, flows.exists.version, flows["source"].version)) == self._starting[0]:
            return False
        starting: dict[str, list[int]] = {nodes.names[node]: [] for node in nodes.members}
        for flow in flows.members:
            starting[nodes.names[flows["source"].data[flow]]].append(flow)
        for name, own in starting.items():
            if probe := probes.find(name):
                probes["entries"].write(probe, len(own))
        self._starting = version, starting
        return True

    def _poll(self) -> None:
        facts, time, pacer = self._stage.facts, self._stage.agenda.time, self._pacer
        if time < self._next:
            return
        self._next = math.inf
        if not self.active:
            return
        self._count_flows()
        pacer.budget, pacer.wishes = self._wanted()
        self._send([write for name in pacer.take(time) for write in self._read(name)])
        for channel in facts["Channel"].members:
            facts["Channel"]["used"].write(channel, pacer.used(time))
        self._poll_at(pacer.due(time))

    def _read(self, name: str) -> list[Write]:
        facts, volatility = self._stage.facts, self._volatilities[name]
        probe, flows = facts["Probe"].id(name), self._starting[1].get(name)
        if flows is None:
            found = {name: self._own.read(probe)}
        else:
            found = {facts["Flow"].names[flow]: self._flows.read(flow) for flow in flows}
        rates = {key: rate for key, rate in found.items() if rate is not None}
        volatility.read(self._stage.agenda.time, rates)
        if volatility.value is not None:
            facts["Probe"]["volatility"].write(probe, volatility.value)
        writes = [Write("set", "Flow", flow, {"rate": rate}) for flow, rate in rates.items()] if flows else []
        if rates or not found:
            writes.append(Write("set", "Probe", name, {"rate": sum(rates.values(), 0.0)}))
        return writes
