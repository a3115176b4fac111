"""A network's nodes and links, from topohub or from a file, and the demands on it from a file."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar
from unicodedata import normalize

import topohub

from cmape.errors import InputError, unknown
from cmape.network.table import Row, read_table

DEFAULT_CAPACITY = 10e9
DEFAULT_DELAY = 1e-3
_KM_PER_SECOND = 200_000
_ENDS = {
    "from": ("source", "src", "origin", "start", "nodea", "node1", "aend", "fromnode", "sourcenode"),
    "to": ("target", "dst", "dest", "destination", "end", "nodeb", "node2", "zend", "tonode", "targetnode"),
}
_LINK_COLUMNS = _ENDS | {
    "name": ("link", "label", "id", "linkname", "linkid"),
    "capacity": ("bandwidth", "bw", "speed", "rate", "linkspeed"),
    "delay": ("latency",),
}
_DEMAND_COLUMNS = _ENDS | {
    "rate": ("demand", "traffic", "bandwidth", "bw", "volume"),
    "name": ("flow", "label", "id", "flowname", "flowid"),
    "priority": ("prio",),
}
_Reader = TypeVar("_Reader")


class Link(NamedTuple):
    """A full-duplex link between the nodes `a` and `b`, with capacity each way in bit/s and delay in seconds."""

    name: str
    a: str
    b: str
    capacity: float
    delay: float


class Demand(NamedTuple):
    """Traffic between two nodes, in bit/s. A greater priority is served first; None leaves it to the caller."""

    name: str
    source: str
    target: str
    rate: float
    priority: int | None = None


@dataclass(frozen=True)
class Topology:
    """Nodes and links, each with a distinct name."""

    nodes: tuple[str, ...]
    links: tuple[Link, ...]


def distinct(labels: Sequence[str]) -> list[str]:
    """The labels with `#2`, `#3` and so on after each repeat. The first use of a label keeps it."""
    taken = set(labels)
    numbers: dict[str, count[int]] = {}
    names = []
    for label in labels:
        if label in numbers:
            names.append(next(name for number in numbers[label] if (name := f"{label}#{number}") not in taken))
        else:
            numbers[label] = count(2)
            names.append(label)
    return names


def from_links(links: Sequence[Link], nodes: Iterable[str] = ()) -> Topology:
    """The topology of these links and any further nodes. Self-loops are dropped, and a link with no name is `a-b`."""
    kept = [link for link in links if link.a != link.b]
    names = distinct([link.name or f"{link.a}-{link.b}" for link in kept])
    return Topology(
        tuple(dict.fromkeys([*nodes, *(end for link in links for end in (link.a, link.b))])),
        tuple(link._replace(name=name) for link, name in zip(kept, names, strict=True)),
    )


def from_topohub(name: str, capacity: float = DEFAULT_CAPACITY) -> Topology:
    """A topology of topohub, such as `sndlib/nobel-us`. It gives no speeds, so every link has `capacity`."""
    folder = Path(topohub.__file__).parent / "data"
    known = {file.relative_to(folder).as_posix().removesuffix(".json") for file in folder.rglob("*.json")}
    if name not in known:
        raise unknown("topology", name, sorted(known))
    graph = topohub.get(name)
    labels = distinct([str(node.get("name") or node["id"]) for node in graph["nodes"]])
    nodes = {node["id"]: label for node, label in zip(graph["nodes"], labels, strict=True)}
    links = [
        Link("", nodes[edge["source"]], nodes[edge["target"]], capacity, edge["dist"] / _KM_PER_SECOND)
        for edge in graph["edges"]
    ]
    return from_links(links, labels)


def read_topology(path: Path | str, capacity: float = DEFAULT_CAPACITY) -> Topology:
    """The topology in a file. A link with no speed has `capacity`, and one with no delay has `DEFAULT_DELAY`."""
    topology = _reader(Path(path), _TOPOLOGY_READERS, "topology")(Path(path), capacity)
    if not topology.links:
        raise InputError(f"{path}: the file has no link between two different nodes")
    return topology


def read_demands(path: Path | str, nodes: Collection[str] | None = None) -> list[Demand]:
    """The demands in a file, with distinct names (`source-target` by default). Ends must be in `nodes`, if given."""
    demands = _reader(Path(path), _DEMAND_READERS, "demand")(Path(path), None if nodes is None else set(nodes))
    names = distinct([demand.name or f"{demand.source}-{demand.target}" for demand in demands])
    return [demand._replace(name=name) for demand, name in zip(demands, names, strict=True)]


def _reader(path: Path, readers: Mapping[str, _Reader], what: str) -> _Reader:
    suffix = path.suffix.lower()
    if suffix not in readers:
        kind = f"{suffix} files" if suffix else "files with no extension"
        raise InputError(f"{path}: {kind} are not supported; a {what} file is CSV ({', '.join(readers)})")
    return readers[suffix]


def _csv_topology(path: Path, capacity: float) -> Topology:
    rows = list(read_table(path, _LINK_COLUMNS, required=("from", "to")))
    _check_spellings(rows)
    return from_links([_csv_link(row, capacity) for row in rows])


def _check_spellings(rows: Iterable[Row]) -> None:
    """Refuses `Oslo` beside `OSLO`: as two nodes they would silently cut the network."""
    spellings: dict[str, str] = {}
    for row in rows:
        for end in _ENDS:
            node = row.text(end)
            if (first := spellings.setdefault(normalize("NFKC", node).casefold(), node)) != node:
                cause = f"node {node!r} differs from {first!r} only in letter case or form; spell them the same"
                raise InputError(cause, row.place(end))


def _csv_link(row: Row, default_capacity: float) -> Link:
    capacity = row.amount("capacity", "rate") if row.text("capacity") else default_capacity
    delay = row.amount("delay", "duration") if row.text("delay") else DEFAULT_DELAY
    if capacity == 0:
        raise InputError("capacity is 0; give the link's speed, or leave the link out", row.place("capacity"))
    if delay >= 1 and not row.has_unit("delay"):
        raise InputError(f"delay {delay:g} has no unit and would be seconds; write {delay:g} ms", row.place("delay"))
    return Link(row.text("name"), row.text("from"), row.text("to"), capacity, delay)


def _csv_demands(path: Path, nodes: set[str] | None) -> list[Demand]:
    return [_csv_demand(row, nodes) for row in read_table(path, _DEMAND_COLUMNS, required=("from", "to", "rate"))]


def _csv_demand(row: Row, nodes: set[str] | None) -> Demand:
    for end in _ENDS:
        if nodes is not None and row.text(end) not in nodes:
            raise unknown("node", row.text(end), nodes, row.place(end))
    if row.text("from") == row.text("to"):
        raise InputError(f"the demand starts and ends at {row.text('to')!r}", row.place("to"))
    priority = row.amount("priority", "float") if row.text("priority") else None
    if priority is not None and not priority.is_integer():
        raise InputError(f"priority {row.text('priority')!r} is not a whole number", row.place("priority"))
    rate = row.amount("rate", "rate")
    return Demand(row.text("name"), row.text("from"), row.text("to"), rate, None if priority is None else int(priority))


_CSV = (".csv", ".tsv", ".txt")
_TOPOLOGY_READERS: dict[str, Callable[[Path, float], Topology]] = dict.fromkeys(_CSV, _csv_topology)
_DEMAND_READERS: dict[str, Callable[[Path, set[str] | None], list[Demand]]] = dict.fromkeys(_CSV, _csv_demands)
