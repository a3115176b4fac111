"""Reads the counters of ports and flows, and reports them as rates."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from statistics import fmean

from os_ken.ofproto import ofproto_v1_3_parser as parser

from cmape.backends.openflow import replies, wire
from cmape.backends.openflow.channel import Channel, Lost, Refused
from cmape.backends.openflow.news import News
from cmape.backends.openflow.options import Options
from cmape.backends.openflow.replies import Malformed
from cmape.backends.openflow.rules import COUNTED, EGRESS, KIND_MASK
from cmape.backends.openflow.switches import Switches
from cmape.backends.openflow.tables import Tables
from cmape.backends.openflow.wire import Key
from cmape.backends.openflow.wiring import End, Wiring
from cmape.monitor.counters import Reading, rate_between
from cmape.monitor.pacing import SHORTEST

# A switch brings its rules' counters up to date only now and then, so a flow's rate is the mean of this many.
SAMPLES = 3
# Reading more counters than this would take over a twentieth of a core.
_RULES_A_SECOND = 5000
_LABEL_BYTES = 4
_PORTS, _ENDS_OF_FLOWS = wire.encoded(parser.OFPPortStatsRequest), wire.rules_request(COUNTED)

# The bit/s of each counter of a switch that has one.
Rates = dict[str, float]


class Sampler:
    """A counter that was reset gives no rate, so the last one stands. Set `moved` when traffic has been moved."""

    def __init__(self, options: Options, wiring: Wiring, tables: Tables, switches: Switches, news: News) -> None:
        self.moved = asyncio.Event()
        self._options, self._wiring, self._tables, self._switches, self._news = options, wiring, tables, switches, news
        self._ports: dict[End, tuple[Reading, Reading]] = {}
        # What a port sends in bit/s, and its errors a second.
        self._rates: dict[End, tuple[float, float]] = {}
        self._rules: dict[str, dict[Key, Reading]] = {}
        self._samples: dict[str, dict[tuple[str, str], deque[float]]] = {}
        self._reading: dict[tuple[object, Channel], asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Reads all switches every `measure_every`, and their ports soon after traffic was moved."""
        await asyncio.gather(self._links(), self._flows())

    async def _links(self) -> None:
        previous = -float("inf")
        while True:
            self.moved.clear()
            began = time.monotonic()
            await self.read(self.read_ports, self._switches.channels)
            self.report_links()
            self._news.measured(previous)
            previous = began
            await asyncio.sleep(began + SHORTEST - time.monotonic())
            if not self._news.awaits_measurement:
                with suppress(TimeoutError):
                    async with asyncio.timeout(began + self._options.measure_every - time.monotonic()):
                        await self.moved.wait()

    async def _flows(self) -> None:
        while True:
            await self.read(self.read_rules, self._switches.channels)
            rules = sum(map(len, self._rules.values()))
            await asyncio.sleep(max(self._options.measure_every, rules / _RULES_A_SECOND))

    async def read(self, read: Callable[[str, Channel], Awaitable[object]], switches: Iterable[str]) -> None:
        """A slow switch is not waited for, nor asked again before it has answered."""

        async def attempt(switch: str, channel: Channel) -> None:
            try:
                with suppress(Lost, Refused):
                    await read(switch, channel)
            except Malformed as error:
                channel.end(str(error))
            finally:
                del self._reading[read, channel]

        connected = [(name, self._switches.channels[name]) for name in switches if name in self._switches.channels]
        new = [pair for pair in connected if (read, pair[1]) not in self._reading]
        tasks = {(read, channel): asyncio.create_task(attempt(switch, channel)) for switch, channel in new}
        self._reading.update(tasks.items())
        if tasks:
            await asyncio.wait(tasks.values(), timeout=SHORTEST)

    async def read_ports(self, switch: str, channel: Channel) -> Rates:
        counters, now = replies.port_counters(await channel.ask(_PORTS)), time.monotonic()
        for port, sent, errors, age in counters:
            # The switch's own clock leaves out the time that its answer spent on the way.
            at = age or now
            readings = Reading(at, sent, age), Reading(at, errors, age)
            earlier, self._ports[switch, port] = self._ports.get((switch, port), readings), readings
            rate, errors_times_8 = map(rate_between, earlier, readings)
            if rate is not None and errors_times_8 is not None:
                self._rates[switch, port] = rate, errors_times_8 / 8
        ends = [(switch, each.number) for each in counters]
        return {str(end[1]): self._rates[end][0] / self._options.scale for end in ends if end in self._rates}

    def report_links(self) -> None:
        for name, cable in self._wiring.cables.items():
            rates = [self._rates.get(end) for end in cable.ports.items() if end[0] in self._switches.channels]
            if len(known := [rate for rate in rates if rate]) == 2:
                busier = max(sent for sent, _ in known) / self._options.scale
                self._news.measure("Link", name, "utilisation", round(min(1.0, busier / max(cable.capacity, 1.0)), 2))
                self._news.measure("Link", name, "errors", round(sum(errors for _, errors in known), 3))

    async def read_rules(self, switch: str, channel: Channel, latest: int = SAMPLES) -> Rates:
        """A flow's rate is the mean of so many `latest` samples."""
        rules, now = replies.rules(await channel.ask(_ENDS_OF_FLOWS)), time.monotonic()
        earlier = self._rules.get(switch, {})
        readings, rates, unknown = {}, defaultdict[tuple[str, str], float](float), set()
        for key, body, age, packets, count in rules:
            egress = int.from_bytes(body[:8]) & KIND_MASK == EGRESS
            reading = readings[key] = Reading(now, count - egress * _LABEL_BYTES * packets, age)
            if not (owner := self._tables.wanted[switch].get(key)):
                continue
            what = owner[1], "delivered" if egress else "rate"
            # A sample that misses a part of the flow, as one from the time of a reroute does, is no sample.
            if (rate := rate_between(earlier.get(key, reading), reading)) is None:
                unknown.add(what)
            rates[what] += rate or 0.0
        self._rules[switch] = readings
        samples = self._samples.get(switch, {})
        samples = self._samples[switch] = {what: samples.get(what, deque(maxlen=SAMPLES)) for what in rates}
        means = {}
        for what in rates.keys() - unknown:
            samples[what].append(rates[what] / self._options.scale)
            if len(samples[what]) >= latest:
                mean = means[" ".join(what)] = fmean(list(samples[what])[-latest:])
                self._report_flow(*what, mean)
        return means

    def _report_flow(self, name: str, attribute: str, rate: float) -> None:
        """A slice's rate is what it was promised, however little of that it sends."""
        flow = self._tables.flows.get(name)
        if flow and not (attribute == "rate" and flow.get("slice")):
            self._news.measure("Flow", name, attribute, float(round(rate)))
