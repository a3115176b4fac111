"""Rates that change with time, in CSV. Each time has a row for each flow, or one row with a column for each."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

import numpy as np

from cmape.errors import InputError, Place, unknown
from cmape.network.formats import lists
from cmape.network.table import Column, Row, Sheet, heading, split_unit
from cmape.network.topology import Demand
from cmape.network.traffic import Series

_MOST_RATES = 50_000_000
_BETWEEN = re.compile(r"\s*(?:->|=>|\N{RIGHTWARDS ARROW}| to |[-_>:/])\s*")
_UNIX_TIMES_FROM = 1e9
_SHEET_DAYS = range(36_526, 55_000)  # the years 2000 to 2050, as spreadsheets count days


def is_header(cells: list[str], nodes: Collection[str]) -> bool:
    """Whether a column of times comes first, and one for a pair of nodes follows."""
    timed = bool(cells) and heading(cells[0])[0] in ("time", *lists.DEMAND_COLUMNS["time"])
    return timed and any(_pairs(split_unit(cell)[0], nodes) for cell in cells[1:])


def from_rows(rows: Iterable[Row], nodes: Collection[str]) -> tuple[list[Demand], Series | None]:
    """A flow is known by its name and ends. Its other terms are those of its first row."""
    samples, demands, numbers = _Samples(), list[Demand](), dict[tuple[str, str, str], int]()
    for row in rows:
        if row.text("from") == row.text("to") and row.text("to") in nodes:
            continue
        demand = lists.demand(row, nodes)
        if (flow := numbers.setdefault(demand[:3], len(demands))) == len(demands):
            demands.append(demand)
        samples.add(row, flow, demand.rate)
    return demands, samples.series(len(demands))


def from_columns(sheet: Sheet, nodes: Collection[str]) -> tuple[list[Demand], Series | None]:
    samples, demands, columns = _Samples(), list[Demand](), {"time": Column(0, heading(sheet.header[0])[1])}
    for position, cell in enumerate(sheet.header):
        if position and cell:
            (title, unit), place = split_unit(cell), Place(sheet.file, sheet.line, position + 1)
            if cell in columns:
                raise InputError(f"the column {cell!r} appears twice", place)
            source, target = _ends(title, nodes, place)
            if source != target:
                columns[cell] = Column(position, unit)
                demands.append(Demand("", source, target, 0.0))
    titles = list(columns)[1:]
    for line, cells in sheet.records(1 + max(column.position for column in columns.values())):
        row = Row(sheet.file, line, cells, columns)
        for flow, title in enumerate(titles):
            if row.text(title):
                samples.add(row, flow, row.amount(title, "rate"))
    return demands, samples.series(len(demands))


def _pairs(title: str, nodes: Collection[str]) -> list[tuple[str, str]]:
    cuts = [(title[: match.start()], title[match.end() :]) for match in _BETWEEN.finditer(title[:400])]
    return [(source, target) for source, target in cuts if source in nodes and target in nodes]


def _ends(title: str, nodes: Collection[str], place: Place) -> tuple[str, str]:
    if len(pairs := _pairs(title, nodes)) == 1:
        return pairs[0]
    if len(ends := _BETWEEN.split(title[:400])) == 2 and not pairs:
        raise unknown("node", ends[ends[0] in nodes], nodes, place)
    raise InputError(f"the column {title[:80]!r} does not name one pair of nodes; write it as in A->B", place)


class Times:
    """Reads the `time` column of one file. `dated` and `place` are those of the latest cell."""

    def __init__(self) -> None:
        self.dated: bool | None = None
        self.place = Place("", 1, 1)

    def moment(self, row: Row) -> float:
        """Seconds from the start or, for a date, Unix time."""
        text, self.place = row.text("time"), row.place("time")
        try:
            if dated := bool(re.match(r"\d{4}-\d\d-\d\d", text)):
                stamp = datetime.fromisoformat(text)
                moment = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
            elif clock := re.fullmatch(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?", text):
                moment = 3600.0 * int(clock[1]) + 60 * int(clock[2]) + int(clock[3] or 0)
            else:
                moment = row.amount("time", "duration")
        except (ValueError, OverflowError, InputError):
            cause = f"{text[:40]!r} is not a time such as 300, 5 min, 14:30 or 2030-01-31T14:30"
            raise InputError(cause, self.place) from None
        if self.dated is None and int(moment) in _SHEET_DAYS and not (":" in text or row.has_unit("time")):
            cause = f"{text} may be a spreadsheet's day number; write times as 2030-01-31T14:30, or as {text}s"
            raise InputError(cause, self.place)
        if self.dated not in (None, dated):
            raise InputError("times are either all dates or all counted from the start", self.place)
        self.dated = dated
        return moment


class _Samples:
    """Rates by time and flow, in any order."""

    def __init__(self) -> None:
        self._moments: dict[str, float] = {}
        self._rates: dict[float, dict[int, float]] = {}
        self._times = Times()

    def add(self, row: Row, flow: int, rate: float) -> None:
        if (moment := self._moments.get(text := row.text("time"))) is None:
            moment = self._moments[text] = self._times.moment(row)
        if flow in (rates := self._rates.setdefault(moment, {})):
            raise InputError(f"a second rate for the same flow at {text}", row.place("time"))
        rates[flow] = rate

    def series(self, flows: int) -> Series | None:
        """A flow keeps a rate until its next, and has none before its first. Dates count from the earliest."""
        if not self._rates:
            return None
        if len(self._rates) * flows > _MOST_RATES:
            raise InputError(f"times multiplied by flows must stay under {_MOST_RATES:,}", self._times.place)
        moments = sorted(self._rates)
        rates = np.zeros((len(moments), flows))
        for step, moment in enumerate(moments):
            rates[step] = rates[max(step - 1, 0)]
            rates[step, list(self._rates[moment])] = list(self._rates[moment].values())
        origin = moments[0] if self._times.dated or moments[0] >= _UNIX_TIMES_FROM else 0.0
        return Series(np.array(moments) - origin, rates)
