"""Desired state as the rules, groups and meters that each switch should hold. Nothing here sends anything.

Each path of a flow is a tunnel with an MPLS label of its own. A packet that meets a dead link is sent back the way it
came, under the same label, and the ingress puts it on the backup: the port that it comes in on tells these apart.
"""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from os_ken.ofproto import ofproto_v1_3 as ofp

from cmape.backends.openflow import wire
from cmape.backends.openflow.frames import OUR_MAC
from cmape.backends.openflow.numbers import IDENTITY_BITS, Exhausted, Numbers, identity
from cmape.backends.openflow.options import Options
from cmape.backends.openflow.selectors import EVERYTHING, Selectors
from cmape.backends.openflow.wire import Key
from cmape.backends.openflow.wiring import Wiring

# What a rule is for, as two bits of its cookie. The counters of both ends of a flow are read together.
TRANSIT, INGRESS, EGRESS = (wire.COOKIE | kind << IDENTITY_BITS for kind in (1, 2, 3))
KIND_MASK, COUNTED = wire.COOKIE_MASK | 3 << IDENTITY_BITS, 2 << IDENTITY_BITS
SLICE_CLASS = 5
_LABELS, _PORTS = range(1024, 2**20), range(10_000, 32_768)
_LOCAL_PRIORITY, _LABEL_PRIORITY, _CONTROL_PRIORITY = 30_000, 45_000, 50_000
_HOSTS_TABLE, _SPLIT = 1, 2**20
_BURST_SECONDS, _LEAST_BURST_KBIT = 0.25, 32
_PLAIN = wire.COOKIE.to_bytes(8)
_DELIVER = wire.goto(_HOSTS_TABLE)
_LEAVE_TUNNEL = wire.apply(wire.POP_LABEL) + _DELIVER
_MARK_SLICE = wire.set_fields(mpls_tc=SLICE_CLASS)
_TURN_BACK = wire.output(ofp.OFPP_IN_PORT)
_METERED = wire.through_meter(0)[:4]
_PUNT = _PLAIN + wire.apply(wire.TO_CONTROLLER)
# It hands us our own probes and no other frame, so even shadow mode may install it.
PROBE_RULE = (0, _CONTROL_PRIORITY, wire.fields(eth_src=OUR_MAC, eth_type=wire.LLDP)), _PUNT


class Stage(IntEnum):
    """The order of installing. Nothing before POLICY can move traffic."""

    FAILOVER = 0
    TUNNEL = 1
    POLICY = 2
    ENTRANCE = 3


class Entry(NamedTuple):
    """A `spare` one serves only a backup, and may wait for its switch to come back."""

    switch: str
    key: Key
    body: bytes
    stage: Stage
    spare: bool = False


class Rendering(NamedTuple):
    """`trouble` says what had to be left out, and `port` is the one that a flow was given."""

    entries: Sequence[Entry] = ()
    leases: Sequence[tuple[Numbers, int]] = ()
    trouble: str = ""
    port: int = 0


class _Hop(NamedTuple):
    """A switch on a path, with the port towards the source and the one towards the target; 0 at the path's ends."""

    switch: str
    back: int
    on: int


class Rules:
    """Flows that are not among the `declared` have no match in the Config, so each is given a port of its own."""

    def __init__(self, options: Options, wiring: Wiring, declared: frozenset[str], flows: Mapping[str, Any]) -> None:
        self.meters = Numbers("meter ids", range(options.meter_ids[0], options.meter_ids[1] + 1))
        self._labels = Numbers("labels", _LABELS)
        self._ports = Numbers("ports for flows", _PORTS, (each.port or 0 for each in options.matches.values()))
        self._options, self._wiring, self._declared = options, wiring, declared
        self._selectors = Selectors(options.hosts)
        for name, flow in flows.items():
            self._ports.adopt(identity(name), flow["port"])

    def adopt(self, found: Mapping[Key, bytes]) -> None:
        """Takes over the labels and meters that a switch's rules already use."""
        for (table, _, match), body in found.items():
            cookie = int.from_bytes(body[:8]) if table >= 0 else 0
            if cookie & KIND_MASK in (TRANSIT, EGRESS):
                self._labels.adopt(cookie & ~KIND_MASK, int.from_bytes(match[-4:]))
            elif cookie & KIND_MASK == INGRESS and body[8:12] == _METERED:
                self.meters.adopt(cookie & ~KIND_MASK, int.from_bytes(body[12:16]))

    def node(self, switch: str) -> Rendering:
        """Delivery to a switch's hosts, and ARP. The switch answers that itself, so hosts outlast the daemon."""
        rules = [PROBE_RULE]
        for name, host in self._options.hosts.items():
            if host.node != switch:
                continue
            rules.append(((0, _CONTROL_PRIORITY, wire.field(in_port=host.port, eth_type=wire.ARP)), _PUNT))
            if not (mac := self._wiring.macs[name]):
                continue
            own, gateway = str(host.address.ip), str(host.router)
            asking = wire.field(in_port=host.port, eth_type=wire.ARP, arp_op=1, arp_tpa=gateway)
            to_host = wire.set_fields(eth_src=OUR_MAC, eth_dst=mac)
            reply = wire.set_fields(arp_op=2, arp_spa=gateway, arp_tpa=own, arp_sha=OUR_MAC, arp_tha=mac)
            answer = wire.apply(wire.TO_CONTROLLER + to_host + reply + _TURN_BACK)
            rules.append(((0, _CONTROL_PRIORITY + 1, asking), _PLAIN + answer))
            for prefix in host.prefixes:
                key = (
                    _LOCAL_PRIORITY + prefix.prefixlen,
                    wire.field(eth_type=wire.IPV4) + wire.prefix("ipv4_dst", prefix),
                )
                rules.append(((0, *key), _PLAIN + _DELIVER))
                rules.append(((_HOSTS_TABLE, *key), _PLAIN + wire.apply(to_host + wire.output(host.port))))
        return Rendering([Entry(switch, key, body, Stage.ENTRANCE) for key, body in rules])

    def flow(self, name: str, flow: Mapping[str, Any]) -> Rendering:
        """A flow with no path is counted and dropped at its ingress."""
        entries: list[Entry] = []
        leases: list[tuple[Numbers, int]] = []
        source, target, own = flow["source"], flow["target"], identity(name)
        if lacking := self._selectors.without_hosts(source, target):
            return Rendering(trouble=f"{lacking} has no host")
        try:
            port = 0 if name in self._declared else _lease(self._ports, own, leases)
            forward, trouble = self._forward(name, flow, entries, leases)
            rate = min(float(flow["limit"]), float(flow["rate"]) if flow.get("slice") else math.inf)
            if rate <= 0:
                forward = b""
            elif rate < math.inf and forward:
                meter, kbps = _lease(self.meters, own, leases), min(math.ceil(rate * self._options.scale / 1e3), 2**31)
                body = wire.meter(kbps, max(_LEAST_BURST_KBIT, round(kbps * _BURST_SECONDS)))
                entries.append(Entry(source, (wire.METER, meter, b""), body, Stage.POLICY))
                forward = wire.through_meter(meter) + forward
        except Exhausted as error:
            return Rendering(leases=leases, trouble=str(error))
        body, match = (INGRESS | own).to_bytes(8) + forward, self._options.matches.get(name, EVERYTHING)
        entries += [Entry(source, key, body, Stage.ENTRANCE) for key in self._selectors.of(source, target, match, port)]
        return Rendering(entries, leases, trouble, port)

    def _forward(
        self, name: str, flow: Mapping[str, Any], entries: list[Entry], leases: list[tuple[Numbers, int]]
    ) -> tuple[bytes, str]:
        """The instructions that put a packet on one of the flow's paths, and what is wrong with any of them."""
        if flow["source"] == flow["target"]:
            return _DELIVER, ""
        mark, trouble, buckets = _MARK_SLICE if flow.get("slice") else b"", "", []
        for path in flow["paths"]:
            if not (hops := self._hops(flow, path)):
                trouble = f"the path {'>'.join(path['nodes'])} does not join the flow's ends over known ports"
                continue
            backup = next(
                (each for each in flow.get("backup", ()) if set(each["links"]).isdisjoint(path["links"])), None
            )
            spare = self._hops(flow, backup) if backup else []
            tunnel = identity(name, *map(tuple, hops), *map(tuple, spare))
            label = _lease(self._labels, tunnel, leases)
            enter = wire.PUSH_LABEL + wire.set_label(label) + mark + _tunnel(tunnel, label, hops, spare, entries)
            buckets.append((label, min(max(1, round(1000 * path["share"])), 0xFFFF), enter))
        if len(buckets) < 2:
            return (wire.apply(buckets[0][2]) if buckets else b""), trouble
        group, body = wire.GROUPS | _SPLIT | buckets[0][0], wire.select_group(each[1:] for each in buckets)
        entries.append(Entry(flow["source"], (wire.GROUP, group, b""), body, Stage.POLICY))
        return wire.apply(wire.to_group(group)), trouble

    def _hops(self, flow: Mapping[str, Any], path: Mapping[str, Any]) -> list[_Hop]:
        """Nothing, unless the path joins the flow's ends over links whose ports are known."""
        nodes, cables, hops, back = path["nodes"], self._wiring.cables, [], 0
        if len(nodes) != len(path["links"]) + 1 or (nodes[0], nodes[-1]) != (flow["source"], flow["target"]):
            return []
        try:
            for link, tail, head in zip(path["links"], nodes, nodes[1:], strict=False):
                ports = cables[link].ports
                hops.append(_Hop(tail, back, ports[tail]))
                back = ports[head]
        except KeyError:
            return []
        return [*hops, _Hop(nodes[-1], back, 0)]


def _lease(numbers: Numbers, identity: int, leases: list[tuple[Numbers, int]]) -> int:
    leases.append((numbers, identity))
    return numbers.lease(identity)


def _tunnel(tunnel: int, label: int, hops: list[_Hop], backup: list[_Hop], entries: list[Entry]) -> bytes:
    """Adds a tunnel's entries, and gives the action that sends a labelled packet into it."""
    transit, leave = (TRANSIT | tunnel).to_bytes(8), (EGRESS | tunnel).to_bytes(8) + _LEAVE_TUNNEL

    def relay(switch: str, port: int, action: bytes | None, spare: bool = False) -> None:
        key, body = (0, _LABEL_PRIORITY, wire.labelled(port, label)), transit + wire.apply(action) if action else leave
        entries.append(Entry(switch, key, body, Stage.TUNNEL, spare))

    group = wire.GROUPS | label
    onward = [wire.to_group(group) if backup else wire.output(hop.on) for hop in hops[:-1]]
    for hop, action in zip(hops[1:], [*onward[1:], None], strict=True):
        relay(hop.switch, hop.back, action)
    if backup:
        for hop in hops[:-1]:
            away = hop.back or backup[0].on
            buckets = (hop.on, wire.output(hop.on)), (away, _TURN_BACK if hop.back else wire.output(away))
            entries.append(Entry(hop.switch, (wire.GROUP, group, b""), wire.failover_group(*buckets), Stage.FAILOVER))
            if hop is not hops[-2]:
                relay(hop.switch, hop.on, wire.output(away))
        for hop in backup[1:]:
            relay(hop.switch, hop.back, wire.output(hop.on) if hop.on else None, spare=True)
    return onward[0]
