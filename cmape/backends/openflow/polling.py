"""Reads each switch's counters when its probes say, within the control channel's budget.

A switch has two probes: one with its name for its flows, and one for its ports. Nothing else waits for them: a port's
status and the end of a connection are heard at once.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from os_ken.ofproto import ofproto_v1_3 as ofp

from cmape.backends.openflow.channel import Channel
from cmape.backends.openflow.inventory import PORTS_PROBE
from cmape.backends.openflow.news import NOTABLE, News
from cmape.backends.openflow.rules import COUNTED
from cmape.backends.openflow.sampler import SAMPLES, Rates, Sampler
from cmape.backends.openflow.switches import Switches
from cmape.backends.openflow.tables import Tables
from cmape.backends.openflow.wire import COOKIE, COOKIE_MASK, Key
from cmape.backends.openflow.wiring import Rows, Wiring
from cmape.language.writes import Write
from cmape.monitor.pacing import SHORTEST, Pacer, Volatility, Wish, asked

# The bytes of a request, and of the header of a reply's part, which holds nearly 64 KiB.
_ASKING_RULES, _ASKING_PORTS, _PART_HEADER, _PART = 56, 24, 16, 60_000
# After traffic was moved, this is enough to read the ports twice. If the budget has no room, the loop goes on without.
_PATIENCE = 2.5 * SHORTEST
# A switch that has connected is noticed this soon.
_REST = 1.0
_COUNTED = COOKIE | COUNTED


def _entry_bytes(key: Key, body: bytes) -> int:
    """A rule in a reply: the fixed part, its match with a header and padding, and its body less the cookie."""
    match = 4 + len(key[2])
    return int(ofp.OFP_FLOW_STATS_0_SIZE) + match + -match % 8 + len(body) - 8


def _bits(request: int, entries: int) -> float:
    return 8.0 * (request + entries + _PART_HEADER * (1 + entries // _PART))


class Poller:
    """`settings` has the rows of the types Probe and Channel."""

    def __init__(
        self,
        settings: Mapping[str, Rows],
        sampler: Sampler,
        wiring: Wiring,
        tables: Tables,
        switches: Switches,
        news: News,
    ) -> None:
        self._sampler, self._wiring, self._tables, self._switches, self._news = sampler, wiring, tables, switches, news
        self._probes = {name: dict(row) for name, row in settings["Probe"].items()}
        ((self._channel_name, channel),) = settings["Channel"].items()
        self._channel = dict(channel)
        self._pacer, self._volatilities = Pacer(), defaultdict[str, Volatility](Volatility)
        # By switch, the revision of its table, and the bits of a poll of its flows.
        self._sizes: dict[str, tuple[int, float]] = {}

    def edit(self, writes: Iterable[Write]) -> None:
        rows = {"Probe": self._probes, "Channel": {self._channel_name: self._channel}}
        if own := [write for write in writes if write.name in rows.get(write.type, ())]:
            for _, type, name, values in own:
                rows[type][name].update(values)
            self._wish()
            self._sampler.moved.set()

    async def run(self) -> None:
        sampler, pacer, news = self._sampler, self._pacer, self._news
        self._wish()
        pacer.resume(time.monotonic(), float(self._channel["used"]) * (1 + NOTABLE))
        while True:
            sampler.moved.clear()
            now = time.monotonic()
            self._wish()
            taken = set(pacer.take(now))
            news.measure("Channel", self._channel_name, "used", pacer.used(now))
            ports = [switch for switch in self._switches.channels if switch + PORTS_PROBE in taken]
            await asyncio.gather(sampler.read(self._read_ports, ports), sampler.read(self._read_rules, taken))
            if ports:
                sampler.report_links()
            news.measured(now - _PATIENCE)
            rest = SHORTEST / 2 if news.awaits_measurement else _REST
            with suppress(TimeoutError):
                async with asyncio.timeout(min(pacer.due(now), now + rest) - time.monotonic()):
                    await sampler.moved.wait()

    def _flows_bits(self, switch: str) -> float:
        """A reply's size is known before it is asked for, since the tables follow our own writes."""
        revision = self._switches.revisions[switch]
        if switch not in self._sizes or self._sizes[switch][0] != revision:
            rules = [
                _entry_bytes(key, body)
                for key, body in self._tables.found[switch].items()
                if key[0] >= 0 and int.from_bytes(body[:8]) & (COOKIE_MASK | COUNTED) == _COUNTED
            ]
            self._sizes[switch] = revision, _bits(_ASKING_RULES, sum(rules))
            self._news.tell("Probe", switch, entries=len(rules))
        return self._sizes[switch][1]

    def _ports_bits(self, switch: str) -> float:
        """The switch also answers for its local port."""
        ports = len(self._wiring.ports[switch]) + 1
        self._news.tell("Probe", switch + PORTS_PROBE, entries=ports)
        return _bits(_ASKING_PORTS, ports * ofp.OFP_PORT_STATS_SIZE)

    def _wish(self) -> None:
        """Links are measured at once after traffic was moved, since the change is judged by them."""
        pacer, channel, switches = self._pacer, self._channel, self._switches.channels
        sizes = {switch + PORTS_PROBE: self._ports_bits(switch) for switch in switches}
        sizes |= {switch: self._flows_bits(switch) for switch in switches}
        wishes = {name: Wish(float(self._probes[name]["interval"]), bits) for name, bits in sizes.items()}
        self._news.tell("Channel", self._channel_name, asked=asked(wishes))
        if self._news.awaits_measurement:
            wishes |= {name: Wish(SHORTEST, wish.bits) for name, wish in wishes.items() if name.endswith(PORTS_PROBE)}
        pacer.budget, pacer.wishes = float(channel["budget"]) if channel["enforced"] else math.inf, wishes

    async def _read_ports(self, switch: str, channel: Channel) -> None:
        self._tell(switch + PORTS_PROBE, await self._sampler.read_ports(switch, channel))

    async def _read_rules(self, switch: str, channel: Channel) -> None:
        """A long interval is smooth enough alone."""
        samples = math.ceil(SAMPLES / max(float(self._probes[switch]["interval"]), 1.0))
        self._tell(switch, await self._sampler.read_rules(switch, channel, samples))

    def _tell(self, probe: str, rates: Rates) -> None:
        volatility = self._volatilities[probe]
        volatility.read(time.monotonic(), rates)
        self._news.measure("Probe", probe, "rate", float(round(sum(rates.values()))))
        if volatility.value is not None:
            self._news.measure("Probe", probe, "volatility", round(volatility.value, 4))
