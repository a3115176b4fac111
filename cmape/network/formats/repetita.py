"""REPETITA's `.graph` and `.demands` (Gay, Schaus and Vissicchio, arXiv:1710.08665).

The files state no unit of rate, so rates are taken as they are written. Delays are microseconds.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cmape.errors import InputError, Place
from cmape.network.formats.directed import paired
from cmape.network.table import read_text
from cmape.network.topology import HIGHEST_WEIGHT, Demand, Link, Topology, distinct, from_links, positions_of

_COLUMNS = {"NODES": "label x y", "EDGES": "label src dest weight bw delay", "DEMANDS": "label src dest bw"}


class _Reader:
    """The rows that are not empty, and the line of the latest."""

    def __init__(self, path: Path) -> None:
        self._file, self._line = str(path), 1
        self._lines = read_text(path).split("\n")
        self._rows = self._split()

    def _split(self) -> Iterator[list[str]]:
        for number, line in enumerate(self._lines, 1):
            if (cells := line.split()) and cells[0][0] != "#":
                self._line = number
                yield cells

    def fault(self, cause: str) -> InputError:
        return InputError(cause, Place(self._file, self._line, 1))

    def section(self, title: str) -> Iterator[list[str]]:
        cells, columns = next(self._rows, None), _COLUMNS[title].split()
        if cells is None:
            raise self.fault(f"the file ends before `{title} COUNT`; is it cut off?")
        if len(cells) != 2 or cells[0].upper() != title or not (cells[1].isdecimal() and len(cells[1]) < 12):
            raise self.fault(f"expected `{title} COUNT`, not {' '.join(cells)[:60]!r}")
        if [cell.lower() for cell in next(self._rows, [])] != columns:
            raise self.fault(f"expected the header `{_COLUMNS[title]}` below {title}")
        for done in range(count := int(cells[1])):
            if (cells := next(self._rows, None)) is None:
                raise self.fault(f"the file ends after {done:,} of {count:,} {title.lower()}; is it cut off?")
            if len(cells) != len(columns):
                raise self.fault(
                    f"expected `{_COLUMNS[title]}` in row {done + 1:,} of {count:,}, not {len(cells)} values"
                )
            yield cells

    def end(self, title: str) -> None:
        if next(self._rows, None):
            raise self.fault(f"there are more rows than `{title}` counts")

    def node(self, nodes: dict[str, str], cell: str) -> str:
        if cell not in nodes:
            raise self.fault(f"{cell[:40]!r} is not a node's row number, from 0 to {len(nodes) - 1}")
        return nodes[cell]

    def number(self, name: str, cell: str) -> float:
        try:
            if 0 <= (value := float(cell)) < math.inf:
                return value
        except ValueError:
            pass
        raise self.fault(f"{name} {cell[:40]!r} is not a number of 0 or more")


def read_graph(path: Path) -> Topology:
    reader, edges = _Reader(path), []
    rows = list(reader.section("NODES"))
    nodes = _by_number(distinct([cells[0] for cells in rows]))
    positions = positions_of((name, x, y) for name, (_, x, y) in zip(nodes.values(), rows, strict=True))
    for label, source, target, weight, bw, delay in reader.section("EDGES"):
        metric, capacity = reader.number("weight", weight), reader.number("bw", bw)
        if not (metric.is_integer() and 1 <= metric <= HIGHEST_WEIGHT):
            raise reader.fault(f"weight {weight} is not a whole number from 1 to {HIGHEST_WEIGHT:,}")
        if not capacity:
            raise reader.fault("bw is 0; give the edge's speed, or leave the edge out")
        ends = reader.node(nodes, source), reader.node(nodes, target)
        edges.append(Link(label, *ends, capacity, reader.number("delay", delay) * 1e-6, int(metric)))
    reader.end("EDGES")
    names = distinct([edge.name for edge in edges])
    links = paired(edge._replace(name=name) for edge, name in zip(edges, names, strict=True))
    return replace(from_links(links, nodes.values()), positions=positions)


def read_demands(path: Path, names: Sequence[str]) -> list[Demand]:
    """Those with traffic between two different nodes. A node is given by its place among the `names`."""
    reader, nodes, demands = _Reader(path), _by_number(names), []
    for label, source, target, bw in reader.section("DEMANDS"):
        demand = Demand(label, reader.node(nodes, source), reader.node(nodes, target), reader.number("bw", bw))
        if demand.rate and source != target:
            demands.append(demand)
    reader.end("DEMANDS")
    return demands


def _by_number(names: Sequence[str]) -> dict[str, str]:
    return {str(number): name for number, name in enumerate(names)}
