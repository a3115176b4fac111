"""GML. NetworkX refuses the Topology Zoo's files, which repeat labels and hold parallel links without saying so."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from cmape.errors import InputError, Place
from cmape.network.formats.drawing import Element, topology_of
from cmape.network.table import read_text
from cmape.network.topology import Topology

_DEEPEST = 100
_TOKEN = re.compile(r'#.*|"[^"]*"?|[\[\]]|[^\s\[\]"]+')
_KEY = re.compile(r"[A-Za-z_][\w.-]*")
_NUMBER = re.compile(r"[+-]?(?:[\d.][\d.eE+-]*|INF|NAN)", re.IGNORECASE)


def read_gml(path: Path, capacity: float | None) -> Topology:
    tokens, place = _tokens(str(path), read_text(path)), Place(str(path), 1, 1)
    found: dict[str, list[Element]] = {"graph": [], "node": [], "edge": []}
    inside: list[tuple[str, Element]] = []
    for key, place in tokens:
        if key == "]" and inside:
            inside.pop()
            continue
        if not _KEY.fullmatch(key):
            raise InputError(f"not GML: expected a key, not {key[:40]!r}", place)
        value, at = next(tokens, ("", place))
        key = key.lower()
        if value == "[":
            if len(inside) > _DEEPEST:
                raise InputError(f"lists are nested more than {_DEEPEST} deep", at)
            attributes: dict[str, str] = {}
            element = Element(place, attributes, attributes)
            if [name for name, _ in inside] == ([] if key == "graph" else ["graph"]) and key in found:
                found[key].append(element)
            inside.append((key, element))
        elif inside:
            inside[-1][1].attributes[key] = _value(key, value, at)
    if inside:
        name, element = inside[-1]
        raise InputError(f"the file ends inside the {name} of line {element.place.line}; is it cut off?", place)
    if len(graphs := found["graph"]) != 1:
        raise InputError("a GML file holds exactly one `graph [ ... ]`", graphs[1].place if graphs else place)
    return topology_of(found["node"], found["edge"], graphs[0].text("directed") == "1", capacity)


def _tokens(file: str, text: str) -> Iterator[tuple[str, Place]]:
    line, line_start, seen = 1, 0, 0
    for match in _TOKEN.finditer(text):
        start = match.start()
        if breaks := text.count("\n", seen, start):
            line, line_start = line + breaks, text.rfind("\n", seen, start) + 1
        seen = start
        if text[start] != "#":
            yield match[0], Place(file, line, start - line_start + 1)


def _value(key: str, token: str, place: Place) -> str:
    if not token.startswith('"'):
        if not _NUMBER.fullmatch(token):
            found = f"not {token[:40]!r}" if token else "but the file ends; is it cut off?"
            raise InputError(f"{key[:40]} needs a number or text in quotes, {found}", place)
        return token
    if len(token) < 2 or not token.endswith('"'):
        raise InputError("this quote is never closed; is the file cut off?", place)
    try:
        return html.unescape(token[1:-1])
    except ValueError:
        raise InputError("this text holds a character code of thousands of digits", place) from None
