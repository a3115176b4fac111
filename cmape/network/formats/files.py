"""The topology or the traffic in a file, by the file's kind."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from cmape.errors import InputError
from cmape.network import table
from cmape.network.formats import lists, matrix, repetita, series
from cmape.network.formats.gml import read_gml
from cmape.network.formats.graphml import read_graphml
from cmape.network.topology import Demand, Topology, distinct
from cmape.network.traffic import Series, Traffic
from cmape.network.units import counted

_CSV = (".csv", ".tsv", ".txt")
_NEEDED = ("from", "to", "rate")


def _read_links(path: Path, capacity: float | None) -> Topology:
    return lists.topology_of(table.read_table(path, lists.LINK_COLUMNS, required=("from", "to")), capacity)


_TOPOLOGY_READERS: dict[str, Callable[[Path, float | None], Topology]] = {
    ".graphml": read_graphml,
    ".xml": read_graphml,
    ".gml": read_gml,
    ".graph": lambda path, _: repetita.read_graph(path),
    **dict.fromkeys(_CSV, _read_links),
}


def read_topology(path: Path | str, capacity: float | None = None) -> Topology:
    """The topology in a file. `capacity` is for the links that state none."""
    topology = _TOPOLOGY_READERS[_suffix(Path(path), _TOPOLOGY_READERS, "topology")](Path(path), capacity)
    if not topology.links:
        raise InputError(f"{path}: the file has no link between two different nodes")
    if (islands := len(set(topology.islands().values()))) > 1:
        return replace(topology, notes=(*topology.notes, f"the network is in {counted(islands, 'island')}"))
    return topology


def read_traffic(path: Path | str, nodes: Sequence[str]) -> Traffic:
    """The demands between these nodes, with distinct names (`source-target` by default), at their rates of time 0."""
    if _suffix(Path(path), (".demands", *_CSV), "demand") == ".demands":
        demands, timed = repetita.read_demands(Path(path), nodes), None
    else:
        demands, timed = _read_csv(Path(path), set(nodes))
    given = [demand.name for demand in demands]
    names = distinct([demand.name or f"{demand.source}-{demand.target}" for demand in demands])
    if names != given:
        demands = [Demand(name, *demand[1:]) for demand, name in zip(demands, names, strict=True)]
    return Traffic(demands, timed).at(0.0)


def has_times(path: Path, nodes: Collection[str]) -> bool:
    """Whether a demand file is a time series, by its header alone."""
    sheet = _sheet(path, nodes) if path.suffix.lower() in _CSV else None
    return sheet is not None and "time" in table.columns_of(sheet.header, lists.DEMAND_COLUMNS)


def _sheet(path: Path, nodes: Collection[str]) -> table.Sheet | None:
    return table.find_sheet(
        path, lambda cells: _is_list(cells) or series.is_header(cells, nodes) or matrix.is_header(cells, nodes)
    )


def _is_list(header: list[str]) -> bool:
    return table.columns_of(header, lists.DEMAND_COLUMNS).keys() >= set(lists.ENDS)


def _read_csv(path: Path, nodes: set[str]) -> tuple[list[Demand], Series | None]:
    sheet = _sheet(path, nodes)
    if sheet and not _is_list(sheet.header):
        if series.is_header(sheet.header, nodes):
            return series.from_columns(sheet, nodes)
        return matrix.demands_of(sheet, nodes), None
    try:
        if has_times(path, nodes):
            return series.from_rows(table.read_table(path, lists.DEMAND_COLUMNS, (*_NEEDED, "time")), nodes)
        return lists.demands_of(table.read_table(path, lists.DEMAND_COLUMNS, _NEEDED), nodes), None
    except InputError as error:
        others = "" if sheet else ", or a matrix's header of the topology's nodes, or one such as time,A->B,A->C"
        raise InputError(error.cause + others, error.place) from None


def _suffix(path: Path, known: Collection[str], what: str) -> str:
    if (suffix := path.suffix.lower()) not in known:
        kind = f"{suffix} files" if suffix else "files with no extension"
        raise InputError(f"{path}: {kind} are not supported; a {what} file ends in one of {', '.join(known)}")
    return suffix
