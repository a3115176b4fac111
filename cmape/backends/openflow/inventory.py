"""Checks the options against the network that they describe, and adds the hosts to its facts."""

from collections.abc import Hashable, Iterable
from typing import Any

from cmape.backends.openflow.options import Options
from cmape.backends.openflow.selectors import EVERYTHING, Selectors
from cmape.errors import InputError, unknown
from cmape.language.documents.text import place_of
from cmape.language.facts import Facts

# After a switch's name, that of the probe of its ports.
PORTS_PROBE = "/ports"


def add_equipment(facts: Facts, options: Options) -> None:
    nodes = facts["Node"]
    for type, names in (("Node", options.switches), ("Link", options.ports), ("Flow", options.matches)):
        _check_known(facts, type, names)
    _check_known(facts, "Node", [host.node for host in options.hosts.values()])
    if lacking := [nodes.names[id] for id in nodes.members if nodes.names[id] not in options.switches]:
        raise InputError(f"`switches` needs the datapath id of {', '.join(lacking[:10])}")
    _check_distinct("datapath id", options.switches.items())
    _check_distinct("address", [(name, prefix) for name, host in options.hosts.items() for prefix in host.prefixes])
    _check_ports(facts, options)
    _check_flows(facts, options)
    for name, host in options.hosts.items():
        facts.create("Host", name, {"node": nodes.id(host.node), "address": str(host.address.ip), "mac": host.mac})


def add_probes(facts: Facts, options: Options) -> None:
    for switch in options.switches:
        facts.create("Probe", switch + PORTS_PROBE)


def _check_known(facts: Facts, type: str, names: Iterable[str]) -> None:
    for name in names:
        if not facts[type].find(name):
            raise unknown(type.lower(), name, facts[type].ids, place_of(name))


def _check_distinct(what: str, claims: Iterable[tuple[str, Hashable]], way_out: str = "") -> None:
    first: dict[Hashable, str] = {}
    for name, claim in claims:
        if first.setdefault(claim, name) != name:
            raise InputError(f"{str(name)!r} has the same {what} as {str(first[claim])!r}{way_out}", place_of(name))


def _check_ports(facts: Facts, options: Options) -> None:
    links, names = facts["Link"], facts["Node"].names
    ends = {links.names[id]: [names[links[end].data[id]] for end in "ab"] for id in links.members}
    used: list[tuple[str, Any]] = [(name, (host.node, host.port)) for name, host in options.hosts.items()]
    for name, ports in options.ports.items():
        if len(ports) != 2:
            raise InputError(f"a link has two ports: the one on {' and the one on '.join(ends[name])}", place_of(name))
        used += [(name, end) for end in zip(ends[name], ports, strict=True)]
    _check_distinct("port", used)
    unwired = [(name, frozenset(pair)) for name, pair in ends.items() if name not in options.ports]
    _check_distinct("ends", unwired, "; LLDP cannot tell which is which, so give their `ports`")


def _check_flows(facts: Facts, options: Options) -> None:
    flows, names, selectors = facts["Flow"], facts["Node"].names, Selectors(options.hosts)
    claims = []
    for id in flows.members:
        name, source, target = flows.names[id], names[flows["source"].data[id]], names[flows["target"].data[id]]
        if lacking := selectors.without_hosts(source, target):
            raise InputError(f"the flow {name!r} ends at {lacking}, which has no `hosts`")
        claims += [(name, (source, key)) for key in selectors.of(source, target, options.matches.get(name, EVERYTHING))]
    _check_distinct("packets", claims, "; tell them apart under `matches`")
