"""A network's nodes and links, and the demands on it, by name."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from cmape.errors import unknown
from cmape.network.units import counted, show_rate

DEFAULT_CAPACITY = 10e9
DEFAULT_DELAY = 1e-3
KM_PER_SECOND = 200_000
HIGHEST_WEIGHT = 2**24 - 1  # of IS-IS's wide metrics


class Back(NamedTuple):
    """A link's way from `b` to `a`, where a file lists the two ways apart. A one-way link has no capacity there."""

    name: str
    capacity: float
    delay: float
    weight: int | None


class Link(NamedTuple):
    """A full-duplex link between the nodes `a` and `b`, with capacity each way in bit/s and delay in seconds."""

    name: str
    a: str
    b: str
    capacity: float
    delay: float
    weight: int | None = None  # the IGP's
    risks: tuple[str, ...] = ()  # its shared-risk groups
    back: Back | None = None


class Demand(NamedTuple):
    """Traffic between two nodes, in bit/s. A greater priority is served first; None leaves it to the caller."""

    name: str
    source: str
    target: str
    rate: float
    priority: int | None = None
    max_delay: float | None = None
    pinned: bool = False
    protect: bool = False


@dataclass(frozen=True)
class Topology:
    """Nodes and links, each with a distinct name. `notes` tell the user what was assumed or left out."""

    nodes: tuple[str, ...]
    links: tuple[Link, ...]
    notes: tuple[str, ...] = field(default=(), compare=False)
    unstated: int = field(default=0, compare=False)  # how many links have an assumed capacity
    positions: Mapping[str, tuple[float, float]] = field(default_factory=dict, compare=False)  # east and north

    def islands(self) -> dict[str, str]:
        """For each node, one that stands for all that it is connected to."""
        leader = {node: node for node in self.nodes}

        def find(node: str) -> str:
            while leader[node] != node:
                leader[node] = leader[leader[node]]
                node = leader[node]
            return node

        for link in self.links:
            leader[find(link.a)] = find(link.b)
        return {node: find(node) for node in self.nodes}


def distinct(labels: Sequence[str]) -> list[str]:
    """The labels with `#2`, `#3` and so on after each repeat. The first use of a label keeps it."""
    taken = set(labels)
    if len(taken) == len(labels):
        return list(labels)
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
        (f"{counted(len(links) - len(kept), 'self-loop')} left out",) if len(kept) < len(links) else (),
    )


def from_topohub(name: str, capacity: float | None = None) -> Topology:
    """A topology of topohub, such as `sndlib/nobel-us`. It gives no speeds, so every link has `capacity`."""
    import topohub

    folder = Path(topohub.__file__).parent / "data"
    known = {file.relative_to(folder).as_posix().removesuffix(".json") for file in folder.rglob("*.json")}
    if name not in known:
        raise unknown("topology", name, sorted(known))
    graph = topohub.get(name)
    labels = distinct([str(node.get("name") or node["id"]) for node in graph["nodes"]])
    nodes = {node["id"]: label for node, label in zip(graph["nodes"], labels, strict=True)}
    links = [
        Link(
            "", nodes[edge["source"]], nodes[edge["target"]], capacity or DEFAULT_CAPACITY, edge["dist"] / KM_PER_SECOND
        )
        for edge in graph["edges"]
    ]
    positions = {nodes[node["id"]]: tuple(node["pos"]) for node in graph["nodes"] if "pos" in node}
    notes = tuple(no_speed(len(links), capacity))
    return replace(from_links(links, labels), notes=notes, unstated=len(links), positions=positions)


def positions_of(coordinates: Iterable[tuple[str, str, str]]) -> dict[str, tuple[float, float]]:
    """From each node's name, east and north. They only serve the map, so those that make no sense are left out."""
    positions = {}
    for name, *texts in coordinates:
        with suppress(ValueError):
            east, north = map(float, texts)
            # Files give 0, 0 for a node whose place is not known.
            if (east or north) and math.isfinite(east + north):
                positions[name] = east, north
    return positions


def no_speed(links: int, capacity: float | None) -> list[str]:
    """The note on that many links that state no speed, if there are any."""
    taken = f"using {show_rate(capacity)}" if capacity else f"assuming the default of {show_rate(DEFAULT_CAPACITY)}"
    return [f"{counted(links, 'link')} with no speed: {taken} as the capacity"] if links else []


def split_risks(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, re.split("[,;|]", text)))))
