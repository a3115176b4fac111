"""A traffic matrix in CSV: a row for each source and a column for each target."""

from collections.abc import Collection

from cmape.errors import InputError, Place, unknown
from cmape.network.table import Column, Row, Sheet, heading
from cmape.network.topology import Demand
from cmape.network.units import parse

_NOTHING = ("", "-", "\N{EN DASH}", "\N{EM DASH}")


def is_header(cells: list[str], nodes: Collection[str]) -> bool:
    """Whether most cells after the corner name nodes."""
    named = [cell for cell in cells[1:] if cell]
    return len(named) > 1 and 2 * sum(cell in nodes for cell in named) > len(named)


def demands_of(sheet: Sheet, nodes: Collection[str]) -> list[Demand]:
    """A demand for each cell with traffic off the diagonal. The corner may give the unit of bare numbers."""
    unit, columns = _unit(sheet.header[0]), dict[str, Column]()
    for position, target in enumerate(sheet.header):
        if position and target and _is_node(target, nodes, columns, Place(sheet.file, sheet.line, position + 1)):
            columns[target] = Column(position, unit)
    demands, sources, line = [], set[str](), sheet.line
    for line, cells in sheet.records(1 + max(column.position for column in columns.values())):
        row, source = Row(sheet.file, line, cells, columns), cells[0]
        if _is_node(source, nodes, sources, Place(sheet.file, line, 1)):
            sources.add(source)
            filled = [target for target in columns if target != source and row.text(target) not in _NOTHING]
            demands += [Demand("", source, target, rate) for target in filled if (rate := row.amount(target, "rate"))]
    if sources < columns.keys():
        absent = next(target for target in columns if target not in sources)
        cause = f"the matrix has a column for {absent!r} and no row; is it cut off? If not, add a row of zeros"
        raise InputError(cause, Place(sheet.file, line, 1))
    return demands


def _is_node(name: str, nodes: Collection[str], seen: Collection[str], place: Place) -> bool:
    """False for a spreadsheet's row or column of totals."""
    if name in seen:
        raise InputError(f"the node {name!r} appears twice", place)
    if name not in nodes and name.lower() not in ("total", "sum", "grand total"):
        raise unknown("node", name, nodes, place)
    return name in nodes


def _unit(corner: str) -> str:
    if unit := heading(corner)[1]:
        return unit
    try:
        parse(f"1 {corner}", "rate")
    except InputError:
        return ""
    return corner
