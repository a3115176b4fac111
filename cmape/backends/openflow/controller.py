"""The thread that talks to the switches. It never waits for the loop, and the loop never waits for it."""

import asyncio
import logging
import socket
import ssl
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from cmape.backends.openflow import frames, replies, wire
from cmape.backends.openflow.auditor import Auditor
from cmape.backends.openflow.channel import Channel, Lost, Refused
from cmape.backends.openflow.installer import Installer
from cmape.backends.openflow.news import News
from cmape.backends.openflow.options import Options
from cmape.backends.openflow.polling import Poller
from cmape.backends.openflow.replies import Malformed
from cmape.backends.openflow.rules import PROBE_RULE, Rules
from cmape.backends.openflow.sampler import Sampler
from cmape.backends.openflow.sweeper import Sweeper
from cmape.backends.openflow.switches import Switches
from cmape.backends.openflow.tables import Tables
from cmape.backends.openflow.wiring import Rows, Wiring
from cmape.contracts import Order
from cmape.language.writes import Write

log = logging.getLogger(__name__)
# How long a start waits for all switches and links, in time-outs. Open vSwitch tries again at least every 8 s.
_PATIENCE = 2
_PROBE_EVERY, _PROBE_SOON = 5.0, 0.25
_FEATURES, _PORTS = wire.encoded(parser.OFPFeaturesRequest), wire.encoded(parser.OFPPortDescStatsRequest)

_GROUP_FEATURES = wire.encoded(parser.OFPGroupFeaturesStatsRequest)


class Network(NamedTuple):
    """What is known at a start. `declared` are the flows that the files name. A `generation` of 0 claims no switch."""

    links: Rows
    hosts: Rows
    flows: Rows
    declared: frozenset[str]
    spare_capacity: float | None
    generation: int


class Controller:
    """Other threads may use `call`, `close`, `news.report`, `auditor.drifted` and the values of `tables.flows`."""

    def __init__(self, options: Options, network: Network, news: News, probing: Mapping[str, Rows] | None) -> None:
        self.news, self._options, self._generation = news, options, network.generation
        self._wiring = Wiring(options, network.links, network.hosts, network.spare_capacity, news)
        rules = Rules(options, self._wiring, network.declared, network.flows)
        self.tables = Tables(rules, network.flows, news)
        self._switches = Switches(self.tables, rules)
        sweeper = Sweeper(self.tables, self._switches)
        self._installer = Installer(self.tables, self._switches, sweeper, news)
        self.auditor = Auditor(self.tables, self._switches, sweeper, self._installer, news)
        self._sampler = Sampler(options, self._wiring, self.tables, self._switches, news)
        self._poller = probing and Poller(probing, self._sampler, self._wiring, self.tables, self._switches, news)
        self._wiring.changed = partial(self.auditor.ask, render=True, hurry=True)
        self._installer.idle = self._after_orders
        self._names = {datapath: str(name) for name, datapath in options.switches.items()}
        self._probes = frames.Probes()
        self._open: dict[Channel, str] = {}
        self._complaints: dict[str, str] = {}
        # Orders and edits that came before the switches did; None from then on.
        self._early: list[Callable[[], None]] | None = []
        self._stop, self._probe_now = asyncio.Event(), asyncio.Event()
        self.failure: BaseException | None = None

    def start(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._events = asyncio.new_event_loop()
        self._events.set_exception_handler(self._crashed)
        self._thread = threading.Thread(target=self._run, args=(listener, tls), name="openflow", daemon=True)
        self._thread.start()

    def call(self, function: Callable[..., None], *args: Any) -> None:
        with suppress(RuntimeError):
            self._events.call_soon_threadsafe(function, *args)

    def close(self) -> None:
        self.call(self._stop.set)
        self._thread.join()

    def _run(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        try:
            with listener, asyncio.Runner(loop_factory=lambda: self._events) as runner:
                runner.run(self._serve(listener, tls))
        except BaseException as error:
            self.failure = error

    def _crashed(self, events: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """After a bug, nothing that we believe can be trusted: the loop is built again, and surveys the switches."""
        if isinstance(error := context.get("exception"), Exception) and not isinstance(error, OSError):
            self.failure = error
            self._stop.set()

    async def _serve(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        tasks: set[asyncio.Task[None]] = set()

        def spawn(work: Coroutine[None, None, None]) -> None:
            tasks.add(task := group.create_task(work))
            task.add_done_callback(tasks.discard)

        def opened(channel: Channel) -> None:
            if self._stop.is_set():
                channel.end("the daemon is stopping")
            else:
                spawn(self._attend(channel))

        timeout = self._options.timeout
        async with asyncio.TaskGroup() as group:
            server = await self._events.create_server(
                partial(Channel, timeout, opened),
                sock=listener,
                ssl=tls,
                ssl_handshake_timeout=timeout if tls else None,
            )
            for work in (self._begin(), self._probe(), (self._poller or self._sampler).run()):
                spawn(work)
            try:
                await self._stop.wait()
            finally:
                self._stop.set()
                server.close()
                for channel in list(self._open):
                    channel.end("the daemon is stopping")
                for task in tasks:
                    task.cancel()

    async def _begin(self) -> None:
        """Labels are leased only once the switches have told which are in use."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE * self._options.timeout):
                while not self._wiring.complete:
                    await asyncio.sleep(0.02)
        if away := self._options.switches.keys() - self._switches.channels.keys():
            log.warning("going on without the switches %s", ", ".join(sorted(away)[:20]))
        for switch in self._options.switches:
            self._wiring.assess(switch)
        early, self._early = self._early or [], None
        for work in early:
            work()
        self.auditor.audit()
        self.news.open()
        await self.auditor.run()

    def order(self, orders: Sequence[Order]) -> None:
        if self._early is None:
            self._pace([write for order in orders for write in order.writes])
            self._installer.start(orders)
        else:
            self._early.append(partial(self.order, orders))

    def follow(self, writes: Sequence[Write]) -> None:
        if self._early is None:
            self._pace(writes)
            self.tables.edit(writes)
        else:
            self._early.append(partial(self.follow, writes))

    def _pace(self, writes: Sequence[Write]) -> None:
        if self._poller:
            self._poller.edit(writes)

    def _after_orders(self) -> None:
        self.auditor.review()
        if self.news.awaits_measurement:
            self._sampler.moved.set()
        if not all(self._wiring.macs.values()):
            self._probe_now.set()

    async def _attend(self, channel: Channel) -> None:
        """Serves one connection to its end."""
        self._open[channel], switch = "", ""
        try:
            datapath, *_ = replies.unpack("!Q", await channel.ask(_FEATURES))
            if not (switch := self._names.get(datapath, "")):
                raise Refused(f"its datapath id {datapath:016x} is not among `switches`")
            await self._admit(switch, channel)
            await asyncio.shield(channel.ended)
        except (Lost, Malformed, Refused) as error:
            channel.end(str(error))
        del self._open[channel]
        if self._switches.channels.get(switch) is channel:
            del self._switches.channels[switch]
            self._wiring.lose(switch)
        # A switch that keeps trying is named once, and so is any number of strangers with the same fault.
        if self._complaints.get(switch) != (why := channel.ended.result()):
            self._complaints[switch] = why
            log.warning("%s is cut off: %s", f"the switch {switch}" if switch else f"a peer at {channel.peer}", why)

    async def _admit(self, switch: str, channel: Channel) -> None:
        for other, name in list(self._open.items()):
            if name == switch:
                other.end("it has connected again")
        self._open[channel] = switch
        if self._generation:
            await self._claim(channel)
        await self._switches.survey(switch, channel)
        group_types = 0
        with suppress(Refused):
            group_types, *_ = replies.unpack("!I", await channel.ask(_GROUP_FEATURES))
        self.news.tell("Node", switch, fails_over=bool(group_types >> ofp.OFPGT_FF & 1))
        # No status is lost between the list of ports and its use: those that come first are taken again after it.
        statuses: list[tuple[int, bytes]] = []
        channel.listener = lambda type, body: statuses.append((type, body)) if type == ofp.OFPT_PORT_STATUS else None
        ports = replies.ports(await channel.ask(_PORTS))
        self._switches.channels[switch], channel.listener = channel, partial(self._hear, switch)
        self._wiring.see(switch, ports)
        for status in statuses:
            self._hear(switch, *status)
        if self.tables.found[switch].get(PROBE_RULE[0]) != PROBE_RULE[1]:
            self._switches.write(switch, [[PROBE_RULE]], lambda _: self._probe_now.set())
        if self._complaints.pop(switch, None):
            log.info("the switch %s is connected", switch)
        self._probe_now.set()
        self.auditor.ask(hurry=True)

    async def _claim(self, channel: Channel) -> None:
        """The switch then refuses the writes of every earlier leader. One that has no roles fences nobody."""
        try:
            await channel.ask(wire.encoded(parser.OFPRoleRequest, ofp.OFPCR_ROLE_MASTER, self._generation))
        except Refused as error:
            if str(error) == "OFPRRFC_STALE":
                raise Refused("a daemon that started later is its master") from None

    def _hear(self, switch: str, type: int, body: bytes) -> None:
        if type == ofp.OFPT_PORT_STATUS:
            self._wiring.see(switch, replies.port_status(body))
            self._probe_now.set()
            return
        port, frame = replies.packet_in(body)
        if origin := self._probes.origin(frame):
            self._wiring.heard_probe(origin, (switch, port))
        elif sender := frames.arp_sender(frame):
            self._wiring.heard_arp((switch, port), *sender)

    async def _probe(self) -> None:
        """LLDP on every port but the hosts', and ARP to the hosts whose answer we need and would be handed."""
        while True:
            self._probe_now.clear()
            for switch, channel in self._switches.channels.items():
                for port in self._wiring.ports[switch].values():
                    if port.carrier and (frame := self._frame(switch, port.number)):
                        channel.send(wire.packet_out(port.number, frame))
            await asyncio.sleep(_PROBE_SOON)
            if self._early is None:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_PROBE_EVERY):
                        await self._probe_now.wait()

    def _frame(self, switch: str, port: int) -> bytes | None:
        if (name := self._wiring.hosts.get((switch, port))) is None:
            return self._probes.frame(switch, self._options.switches[switch], port)
        host, listening = self._options.hosts[name], not self.tables.lacking(("Node", switch))
        wanted = listening and ("Node", switch) in self.tables.renderings and not self._wiring.macs[name]
        return frames.arp_request(host.router, host.address.ip) if wanted else None
