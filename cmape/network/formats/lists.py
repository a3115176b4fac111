"""CSV lists of links and of demands."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from unicodedata import normalize

from cmape.errors import InputError, unknown
from cmape.network import topology as model
from cmape.network.table import Row
from cmape.network.topology import Demand, Link, Topology

ENDS = {
    "from": ("source", "src", "origin", "start", "nodea", "sitea", "node1", "aend", "fromnode", "sourcenode"),
    "to": ("target", "dst", "dest", "destination", "end", "nodeb", "siteb", "node2", "zend", "tonode", "targetnode"),
}
LINK_COLUMNS = ENDS | {
    "name": ("link", "label", "id", "linkname", "linkid"),
    "capacity": ("bandwidth", "bw", "speed", "rate", "linkspeed", "linkcapacity"),
    "delay": ("latency",),
    "weight": ("metric", "igpmetric", "igpweight", "igpcost", "ospfcost", "isismetric"),
    "risks": ("risk", "srlg", "srlgs", "riskgroup", "riskgroups"),
}
DEMAND_COLUMNS = ENDS | {
    "rate": ("demand", "traffic", "bandwidth", "bw", "volume"),
    "name": ("flow", "label", "id", "flowname", "flowid"),
    "priority": ("prio",),
    "maxdelay": ("delaybound", "maxlatency"),
    "pinned": ("pin",),
    "protect": ("protected",),
    "time": ("timestamp", "datetime", "date", "at"),
}
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "1"), True) | dict.fromkeys(("false", "no", "n", "0", ""), False)


def topology_of(table: Iterable[Row], capacity: float | None) -> Topology:
    rows = list(table)
    _check_spellings(rows)
    topology = model.from_links([_link(row, capacity or model.DEFAULT_CAPACITY) for row in rows])
    unstated = sum(not row.text("capacity") for row in rows if row.text("from") != row.text("to"))
    notes, ways = model.no_speed(unstated, capacity), Counter((link.a, link.b) for link in topology.links)
    if all(ways[b, a] == count for (a, b), count in ways.items()):
        notes.append("every link is listed both ways; a row is a full-duplex link, so each pair counts as two links")
    return replace(topology, notes=(*notes, *topology.notes), unstated=unstated)


def demands_of(table: Iterable[Row], nodes: Collection[str]) -> list[Demand]:
    """Without the zeros of the diagonal, which a matrix that was unrolled into a list has."""
    return [demand(row, nodes) for row in table if row.text("from") != row.text("to") or row.amount("rate", "rate")]


def demand(row: Row, nodes: Collection[str]) -> Demand:
    source, target = row.text("from"), row.text("to")
    if source not in nodes or target not in nodes:
        end = "from" if source not in nodes else "to"
        raise unknown("node", row.text(end), nodes, row.place(end))
    if source == target:
        raise InputError(f"the demand starts and ends at {target!r}", row.place("to"))
    plain = Demand(row.text("name"), source, target, row.amount("rate", "rate"))
    if row.columns.keys().isdisjoint(("priority", "maxdelay", "pinned", "protect")):
        return plain
    terms = _whole(row, "priority", 0, 2**31 - 1), _delay(row, "maxdelay"), _flag(row, "pinned"), _flag(row, "protect")
    return Demand(*plain[:4], *terms)


def _check_spellings(rows: Iterable[Row]) -> None:
    """Refuses `Oslo` beside `OSLO`: as two nodes they would silently cut the network."""
    spellings: dict[str, str] = {}
    for row in rows:
        for end in ENDS:
            node = row.text(end)
            if (first := spellings.setdefault(normalize("NFKC", node).casefold(), node)) != node:
                cause = f"node {node!r} differs from {first!r} only in letter case or form; spell them the same"
                raise InputError(cause, row.place(end))


def _link(row: Row, default_capacity: float) -> Link:
    capacity = row.amount("capacity", "rate") if row.text("capacity") else default_capacity
    if capacity == 0:
        raise InputError("capacity is 0; give the link's speed, or leave the link out", row.place("capacity"))
    delay, weight = _delay(row, "delay"), _whole(row, "weight", 1, model.HIGHEST_WEIGHT)
    ends, risks = (row.text("from"), row.text("to")), model.split_risks(row.text("risks"))
    return Link(row.text("name"), *ends, capacity, model.DEFAULT_DELAY if delay is None else delay, weight, risks)


def _delay(row: Row, name: str) -> float | None:
    if not row.text(name):
        return None
    if (delay := row.amount(name, "duration")) >= 1 and not row.has_unit(name):
        raise InputError(f"delay {delay:g} has no unit and would be seconds; write {delay:g} ms", row.place(name))
    return delay


def _whole(row: Row, name: str, least: int, most: int) -> int | None:
    if not row.text(name):
        return None
    if not ((value := row.amount(name, "float")).is_integer() and least <= value <= most):
        raise InputError(f"{name} {row.text(name)!r} is not a whole number from {least} to {most:,}", row.place(name))
    return int(value)


def _flag(row: Row, name: str) -> bool:
    if (flag := _FLAGS.get(row.text(name).lower())) is None:
        raise InputError(f"{name} {row.text(name)[:40]!r} is neither yes nor no", row.place(name))
    return flag
