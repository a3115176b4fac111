"""The facts as a slotted fabric and its schedulers. It loads no kernel."""

from collections.abc import Mapping
from typing import NamedTuple

from cmape.apps.scheduling.schedulers import FEATURES, Scheduler, Weights, weights_of
from cmape.apps.scheduling.wiring import Fabric, Port, Route
from cmape.errors import InputError
from cmape.language.facts import Facts

# Past this many sends in a burst, slots get shorter, so that a burst holds less traffic.
MOST_SENDS = 200_000
MOST_BURSTS = 2000
# On a fabric of a greater size, samples of bursts shrink in proportion.
_FULL_SIZE = 1000
_LIMITS: Mapping[str, Mapping[str, tuple[int, int]]] = {
    "Fabric": {"slots": (1, 1000), "bursts": (1, MOST_BURSTS), "fairness": (0, 10**6), "windows": (0, 2**63)},
    "Scheduler": {"rounds": (0, 1000), "futures": (0, 1000), "most_sends": (0, MOST_SENDS)},
    "Flow": {"burst_start": (0, 1000), "burst_slots": (0, 1000), "initial_age": (0, 10**6)},
}
_FIFO = Scheduler(weights_of({"wait": 1}))


class Slotted(NamedTuple):
    """A port is known by its node's name and its arc. `flows` has the id of each route's flow."""

    fabric: Fabric
    flows: tuple[int, ...]
    slot_rate: float


def setting(facts: Facts, type: str, id: int, name: str) -> int:
    """A number that sizes the work, held within its limits, since events and the API may set anything."""
    least, most = _LIMITS[type][name]
    return int(min(max(facts[type][name].data[id], least), most))


def check_limits(facts: Facts) -> None:
    for type, limits in _LIMITS.items():
        table = facts[type]
        for name, (least, most) in limits.items():
            for id in table.members:
                if not least <= (value := table[name].data[id]) <= most:
                    whose = f"{type} {table.names[id]!r}"
                    raise InputError(f"{whose} has {name}: {value}, which must be from {least} to {most:,}")


def slotted(facts: Facts, fabric: int) -> Slotted:
    """Each live path of a flow is a route, which sends no faster than its narrowest port.

    A slot is the time that the narrowest port in use takes for a packet, and a port twice as fast sends two.
    """
    flows, links, nodes = facts["Flow"], facts["Link"], facts["Node"]
    tails, capacities, legs = (links["a"].data, links["b"].data), dict[Port, float](), []
    for flow in flows.members:
        target = flows["target"].data[flow]
        for arcs, _, amount in flows["_legs"].data[flow]:
            own = {Port(nodes.names[tails[arc & 1][arc >> 1]], arc): links["capacity"].data[arc >> 1] for arc in arcs}
            own[Port(nodes.names[target], None)] = nodes["exit_capacity"].data[target]
            if arcs and (rate := min(amount, *own.values())) >= 1:
                capacities |= own
                legs.append((flow, tuple(own), rate))
    slots = setting(facts, "Fabric", fabric, "slots")
    sent = sum(rate * len(ports) for _, ports, rate in legs)
    slot_rate = max(min(capacities.values(), default=0.0), sent * slots / MOST_SENDS)
    routes = []
    for flow, ports, rate in legs:
        start, span, age = (setting(facts, "Flow", flow, name) for name in _LIMITS["Flow"])
        ingress = flows["ingress"].data[flow] or flow
        routes.append(Route(ports, ingress, round(rate * slots / slot_rate, 9), start, span or slots, age))
    widths = {port: capacity / slot_rate for port, capacity in capacities.items()}
    return Slotted(Fabric.of(routes, widths), tuple([flow for flow, _, _ in legs]), slot_rate)


def sample_size(fabric: Fabric, full: int, least: int = 1) -> int:
    """How many bursts take about as long as `full` do on a small fabric."""
    return min(full, max(least, int(full * _FULL_SIZE / max(fabric.size, 1.0))))


def scheduler_of(facts: Facts, owner: int, id: int, fabric: Fabric, weights: Weights = ()) -> Scheduler:
    """With its own weights, unless others are given. `owner` is the id of the Fabric, and an `id` of 0 is FIFO."""
    if not id:
        return _FIFO
    table = facts["Scheduler"]
    if len(weights) != len(FEATURES):
        weights = tuple([table[name].data[id] for name in FEATURES])
    futures = setting(facts, "Scheduler", id, "futures")
    if not futures or fabric.sends > setting(facts, "Scheduler", id, "most_sends"):
        return Scheduler(weights)
    return Scheduler(weights, futures, table["margin"].data[id], facts["Fabric"]["fairness"].data[owner])


def installed(facts: Facts, owner: int, fabric: Fabric) -> Scheduler:
    table = facts["Fabric"]
    return scheduler_of(facts, owner, table["scheduler"].data[owner], fabric, table["weights"].data[owner])
