"""GraphML. It is read with expat and not NetworkX, which knows no line numbers and expands entities."""

from collections import ChainMap
from pathlib import Path
from xml.parsers import expat

from cmape.errors import InputError, Place
from cmape.network.formats.drawing import Element, topology_of
from cmape.network.table import read_bytes
from cmape.network.topology import Topology

_DEEPEST = 100
_CUT_OFF = {
    expat.errors.codes[cause] for cause in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)
}


class _Reader:
    def __init__(self, file: str) -> None:
        self.file, self.parser, self.directed = file, expat.ParserCreate(namespace_separator=" "), False
        self.elements: dict[str, list[Element]] = {"node": [], "edge": []}
        self._keys: dict[str, str] = {}  # by id, the attribute's name
        self._defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
        self._open: list[tuple[str, dict[str, str], Element | None]] = []
        self._text: list[str] = []
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler, self.parser.EntityDeclHandler = self._text.append, self._refuse_entity

    def _place(self) -> Place:
        return Place(self.file, self.parser.CurrentLineNumber, self.parser.CurrentColumnNumber + 1)

    def _refuse_entity(self, *_: object) -> None:
        raise InputError("the file declares an XML entity, which GraphML has no use for; remove it", self._place())

    def _start(self, name: str, given: dict[str, str]) -> None:
        tag, element = name.rpartition(" ")[2], None
        parent = self._open[-1][0] if self._open else ""
        if not parent and tag != "graphml":
            raise InputError(f"this is not GraphML: it starts with <{tag[:40]}>", self._place())
        if len(self._open) > _DEEPEST:
            raise InputError(f"elements are nested more than {_DEEPEST} deep", self._place())
        if tag == "hyperedge":
            raise InputError("a hyperedge is not a link; use edges between two nodes", self._place())
        if tag == "graph" and parent == "graphml":
            if self.elements["node"]:
                raise InputError("a second graph; the file must hold just one", self._place())
            self.directed = given.get("edgedefault") == "directed"
        elif tag == "key":
            self._keys[given.get("id", "")] = given.get("attr.name", "").lower()
        elif tag in self.elements and parent == "graph":
            element = Element(self._place(), given, ChainMap({}, self._defaults[tag]))
            self.elements[tag].append(element)
        if tag in ("data", "default"):
            self._text.clear()
        self._open.append((tag, given, element))

    def _end(self, _: str) -> None:
        tag, given, _element = self._open.pop()
        if tag == "data" and (owner := self._open[-1][2]):
            key = given.get("key", "")
            owner.attributes[self._keys.get(key, key.lower())] = "".join(self._text)
        elif tag == "default" and self._open[-1][0] == "key":
            declared = self._open[-1][1]
            for kind, defaults in self._defaults.items():
                if declared.get("for", "all") in (kind, "all"):
                    defaults[declared.get("attr.name", "").lower()] = "".join(self._text)
        if tag in ("data", "default"):
            self._text.clear()


def read_graphml(path: Path, capacity: float | None) -> Topology:
    reader = _Reader(str(path))
    try:
        reader.parser.Parse(read_bytes(path), True)
    except expat.ExpatError as error:
        cause = "the file ends too early; is it cut off?" if error.code in _CUT_OFF else expat.ErrorString(error.code)
        raise InputError(f"not XML: {cause}", Place(str(path), error.lineno, error.offset + 1)) from None
    except (LookupError, ValueError) as error:
        raise InputError(f"its encoding cannot be read ({error}); save it as UTF-8", Place(str(path), 1, 1)) from None
    edges = reader.elements["edge"]
    # An edge's id names it, unless ids only number the edges between each pair of nodes, as NetworkX's do.
    ids = {edge.keys.get("id", "") for edge in edges}
    if len(ids) == len(edges) and not all(id.isdecimal() for id in ids):
        for edge in edges:
            edge.attributes.setdefault("name", edge.keys.get("id", ""))
    return topology_of(reader.elements["node"], edges, reader.directed, capacity)
