"""The rows of a CSV file by column name, as spreadsheets save them and people type them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from cmape.errors import InputError, Place
from cmape.network.units import parse

MAX_BYTES = 64 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_LONGEST_HEADER, _LONGEST_HEADING, _MOST_COLUMNS = 1_000_000, 200, 1000
_PLAIN = re.compile(r"[0-9]{1,30}(?:\.[0-9]{1,30})?")
# `2,5` and `0,125` can only be fractions, but `1,500` may be either, and is refused.
_DECIMAL_COMMA = re.compile(r"^(0|[0-9]+(?!,[0-9]{3}(?![0-9]))),(?=[0-9][^,.]*$)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# A heading may end in the unit of its cells: `delay (ms)`, `capacity [Gbit/s]`, `rate_mbps`.
_RATE_UNIT = r"[kmgt]?(?:bps|bit/s|b/s)"
_HEADING = re.compile(rf"(.*?)(?:[(\[](.*)[)\]]|[ _-]({_RATE_UNIT}|[mu]?s))?", re.IGNORECASE | re.DOTALL)


class Column(NamedTuple):
    position: int
    unit: str


class Row(NamedTuple):
    """One record. Its places give the cell's number as the column."""

    file: str
    line: int
    cells: list[str]
    columns: Mapping[str, Column]

    def text(self, name: str) -> str:
        """The cell, or an empty string if the file has no such column."""
        return self.cells[self.columns[name].position] if name in self.columns else ""

    def place(self, name: str) -> Place:
        return Place(self.file, self.line, self.columns[name].position + 1)

    def has_unit(self, name: str) -> bool:
        return bool(self.columns[name].unit) or not self.text(name)[-1].isdigit()

    def amount(self, name: str, expected: Literal["rate", "duration", "float"]) -> float:
        """The cell as a quantity that is not negative. A bare number takes the unit in the column's heading."""
        text = self.text(name)
        try:
            value = _amount(text, self.columns[name].unit, expected)
        except InputError as error:
            raise InputError(f"{name}: {error.cause}", self.place(name)) from None
        if value < 0:
            raise InputError(f"{name} {text!r} is negative", self.place(name))
        return value


class Sheet(NamedTuple):
    """A file's header, on line `line`, and the lines below it."""

    file: str
    line: int
    header: list[str]
    separator: str
    lines: Iterator[str]

    def records(self, needed: int) -> Iterator[tuple[int, list[str]]]:
        """The line and at least `needed` cells of each row. Empty rows, `#` comments and the header are skipped."""
        reader, width = csv.reader(self.lines, delimiter=self.separator, skipinitialspace=True), len(self.header)
        try:
            for record in reader:
                cells, line = list(map(str.strip, record)), self.line + reader.line_num
                if cells == self.header or (not any(cells[1:]) and "".join(cells)[:1] in ("", "#")):
                    continue
                if len(cells) < needed or any(cells[width:]):
                    raise InputError(
                        f"the row has {len(cells)} cells and the header has {width}", Place(self.file, line, 1)
                    )
                yield line, cells
        except csv.Error as error:
            raise InputError(f"not CSV: {error}", Place(self.file, self.line + reader.line_num, 1)) from None


def read_table(path: Path, synonyms: Mapping[str, Sequence[str]], required: Sequence[str]) -> Iterator[Row]:
    """The rows below the header, each with its `required` cells filled.

    `synonyms` gives each column's name and its other headings, in lower case and without spaces. Other columns, lines
    above the header, empty rows and `#` comments are skipped.
    """
    if not (sheet := find_sheet(path, lambda cells: columns_of(cells, synonyms).keys() >= set(required))):
        missing, nearest = list(required), 1
        for line, _, cells in _candidates(io.StringIO(read_text(path))):
            if len(absent := [name for name in required if name not in columns_of(cells, synonyms)]) < len(missing):
                missing, nearest = absent, line
        cause = f"no column {missing[0]!r}; the file needs a header such as {','.join(required)}"
        raise InputError(cause, Place(str(path), nearest, 1))
    columns = columns_of(sheet.header, synonyms)
    _check_headings(sheet.header, columns, synonyms, Place(sheet.file, sheet.line, 1))
    for line, cells in sheet.records(1 + max(column.position for column in columns.values())):
        row = Row(sheet.file, line, cells, columns)
        for name in () if all(cells) and "".join(cells).isprintable() else columns:
            if name in required and not row.text(name):
                raise InputError(f"the cell {name!r} is empty", row.place(name))
            if control := _CONTROL.search(row.text(name)):
                fault = "spans lines; is a quote left open?" if control[0] == "\n" else f"holds {control[0]!r}"
                raise InputError(f"the cell {name!r} {fault}", row.place(name))
        yield row


def find_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """The file from the first of its early lines that is a header under some separator."""
    lines = io.StringIO(read_text(path))
    for line, separator, cells in _candidates(lines):
        if is_header(cells):
            return Sheet(str(path), line, cells, separator, lines)
    return None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit >> 20} MiB")
    return content


def read_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: the file is not UTF-8 text; save it as UTF-8 (in a spreadsheet, CSV UTF-8)"
        ) from None


def _amount(text: str, unit: str, expected: Literal["rate", "duration", "float"]) -> float:
    if not unit and _PLAIN.fullmatch(text):
        return float(text)
    text = _DECIMAL_COMMA.sub(r"\1.", text)
    return parse(f"{text} {unit}" if text[-1:].isdigit() else text, expected)


def _candidates(lines: Iterator[str]) -> Iterator[tuple[int, str, list[str]]]:
    """The number, separator and cells of each way to read each early line."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator in _SEPARATORS if len(line) <= _LONGEST_HEADER else "":
            with suppress(csv.Error):
                record = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                yield number, separator, [cell.strip() for cell in record]


def split_unit(cell: str) -> tuple[str, str]:
    """A heading as it is written but for its unit, and that unit."""
    match = _HEADING.fullmatch(cell[:_LONGEST_HEADING])
    assert match, "the pattern fits any text"
    return match[1].strip(), match[2] or match[3] or ""


@lru_cache(1024)
def heading(cell: str) -> tuple[str, str]:
    """A heading's bare name and its unit. One that is just a unit of rate heads a `rate`."""
    title, unit = ("rate", cell) if re.fullmatch(_RATE_UNIT, cell, re.IGNORECASE) else split_unit(cell)
    return re.sub(r"[\W_]", "", title.lower()), unit


def columns_of(header: Sequence[str], synonyms: Mapping[str, Sequence[str]]) -> dict[str, Column]:
    """Where each known column is. Its own name wins over a synonym, and an earlier synonym over a later one.

    Failing those, the `rate` is the only column with a unit of rate, such as `Peak (Mbps)`.
    """
    headings = [(word, Column(at, unit)) for at, (word, unit) in enumerate(map(heading, header[:_MOST_COLUMNS]))]
    found = dict(headings)
    columns = {
        name: found[word] for name, others in synonyms.items() for word in reversed((name, *others)) if word in found
    }
    if "rate" in synonyms and "rate" not in columns:
        rates = [column for _, column in headings if re.fullmatch(_RATE_UNIT, column.unit, re.IGNORECASE)]
        columns |= {"rate": rates[0]} if len(rates) == 1 else {}
    return columns


def _check_headings(
    header: Sequence[str], columns: Mapping[str, Column], synonyms: Mapping[str, Sequence[str]], place: Place
) -> None:
    """Refuses a repeated or misspelt heading, because skipping it as unknown would silently drop its values."""
    used = {heading(header[column.position])[0]: column.position for column in columns.values()}
    absent = [word for name, others in synonyms.items() if name not in columns for word in (name, *others)]
    for position, cell in enumerate(header[:_MOST_COLUMNS]):
        word, here = heading(cell)[0], place._replace(column=position + 1)
        if word in used:
            if used[word] != position:
                raise InputError(f"the column {cell!r} appears twice", here)
        elif nearest := get_close_matches(word, [other for other in absent if len(other) > 4], n=1, cutoff=0.8):
            raise InputError(f"unknown column {cell!r}; did you mean {nearest[0]!r}?", here)
