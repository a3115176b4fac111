"""A topology from the nodes and edges of GraphML or GML, whose attributes are named as in the Internet Topology Zoo."""

import math
import re
from collections.abc import MutableMapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from cmape.errors import InputError, Place
from cmape.network import topology as model
from cmape.network.formats.directed import paired
from cmape.network.topology import Link, Topology
from cmape.network.units import counted, parse

_EARTH_RADIUS = 6371.0
_NORTH, _EAST = ("latitude", "lat"), ("longitude", "lon")
_OC1 = 51.84e6
_SPEED_IN_WORDS = re.compile(
    r"\b(OC|STM)[- ]?(\d{1,4})c?\b|(?<![\w.,<>-])(\d{1,4}(?:\.\d{1,3})?) ?([KMGT])b(?:ps|it/s|/s)\b", re.IGNORECASE
)


class Element(NamedTuple):
    """A node, with its `id`, or an edge, with its `source` and `target`. The names of attributes are in lower case."""

    place: Place
    keys: dict[str, str]
    attributes: MutableMapping[str, str]

    def key(self, name: str) -> str:
        if not self.keys.get(name):
            raise InputError(f"this has no {name}", self.place)
        return self.keys[name]

    def text(self, *names: str) -> str:
        """The first of these attributes that it has, on one line."""
        return " ".join(next(filter(None, map(self.attributes.get, names)), "").split())

    def amount(self, text: str, kind: Literal["rate", "duration", "float"]) -> float:
        try:
            return parse(text, kind)
        except InputError as error:
            raise InputError(error.cause, self.place) from None


def topology_of(nodes: Sequence[Element], edges: Sequence[Element], directed: bool, capacity: float | None) -> Topology:
    """An edge with no speed has `capacity`; without that, the speed that its label mentions, or the default."""
    by_id: dict[str, Element] = {}
    for node in nodes:
        if by_id.setdefault(node.key("id"), node) is not node:
            raise InputError(f"a second node with the id {node.key('id')[:80]!r}", node.place)
    labels = [node.text("label", "name") or id for id, node in by_id.items()]
    names = dict(zip(by_id, model.distinct(labels), strict=True))
    links, guessed, unknown, undelayed = [], 0, 0, 0
    weights = _weights(edges)
    for edge, weight in zip(edges, weights or [None] * len(edges), strict=True):
        a, b = edge.key("source"), edge.key("target")
        if absent := [end for end in (a, b) if end not in by_id]:
            raise InputError(f"the edge ends at {absent[0][:80]!r}, and no node has that id", edge.place)
        speed, delay = _speed(edge), _delay(edge, by_id[a], by_id[b])
        worded = None if speed or capacity else _speed_in_words(edge)
        if a != b:
            guessed, unknown = guessed + bool(worded), unknown + (not (speed or worded))
            undelayed += delay is None
        speed = speed or worded or capacity or model.DEFAULT_CAPACITY
        delay = model.DEFAULT_DELAY if delay is None else delay
        risks = model.split_risks(edge.text("risks", "srlg"))
        links.append(Link(edge.text("name"), names[a], names[b], speed, delay, weight, risks))
    notes = model.no_speed(unknown, capacity)
    if guessed:
        notes.append(f"{counted(guessed, 'link')} with no speed: using the speed in the label, such as OC-192")
    if undelayed:
        notes.append(f"{counted(undelayed, 'link')} with no delay and no coordinates: assuming 1 ms")
    if repeats := len(labels) - len(set(labels)):
        notes.append(f"{counted(repeats, 'node')} with a repeated label: told apart by #2, #3 and so on")
    if weights is None:
        notes.append("the edges' weights are not all whole numbers from 1 up, so they are not taken as IGP weights")
    # Drawing programs save edges as directed even where each stands for a cable.
    if directed and len(duplex := paired(links)) < len(links):
        links = duplex
    topology = model.from_links(links, names.values())
    positions = model.positions_of((names[id], node.text(*_EAST), node.text(*_NORTH)) for id, node in by_id.items())
    return replace(topology, notes=(*notes, *topology.notes), unstated=guessed + unknown, positions=positions)


def _weights(edges: Sequence[Element]) -> list[int | None] | None:
    texts = [edge.text("metric", "weight", "cost").removesuffix(".0") for edge in edges]
    if not all(
        text.isdecimal() and len(text) < 10 and 1 <= int(text) <= model.HIGHEST_WEIGHT for text in texts if text
    ):
        return None
    return [int(text) if text else None for text in texts]


def _speed(edge: Element) -> float | None:
    text = edge.text("linkspeedraw", "capacity", "bandwidth", "speed")
    if not text and edge.text("linkspeedunits") and edge.text("linkspeed").replace(".", "", 1).isdecimal():
        text = edge.text("linkspeed") + edge.text("linkspeedunits")
    if (speed := edge.amount(text or "0", "rate")) < 0:
        raise InputError(f"the speed {text!r} is negative", edge.place)
    return speed or None


def _speed_in_words(edge: Element) -> float | None:
    for name in ("linklabel", "linktype"):
        if len(found := _SPEED_IN_WORDS.findall(edge.text(name)[:200])) == 1:
            carrier, level, number, prefix = found[0]
            return (
                int(level) * _OC1 * (3 if carrier.upper() == "STM" else 1)
                if carrier
                else parse(number + prefix.upper(), "rate")
            )
    return None


def _delay(edge: Element, a: Element, b: Element) -> float | None:
    """As stated, or that of light in a fibre along the great circle."""
    if text := edge.text("delay", "latency"):
        if (delay := edge.amount(text, "duration")) < 0 or (delay >= 1 and text[-1].isdigit()):
            raise InputError(f"the delay {text!r} is negative or has no unit; write it as in 2 ms", edge.place)
        return delay
    texts = [(node, node.text(*names)) for node in (a, b) for names in (_NORTH, _EAST)]
    if not all(text for _, text in texts):
        return None
    north, east, other_north, other_east = (math.radians(node.amount(text, "float")) for node, text in texts)
    cosine = math.sin(north) * math.sin(other_north) + math.cos(north) * math.cos(other_north) * math.cos(
        east - other_east
    )
    return _EARTH_RADIUS * math.acos(max(-1.0, min(1.0, cosine))) / model.KM_PER_SECOND
