"""The rows of a CSV file by column name, as spreadsheets save them and people type them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from cmape.errors import InputError, Place
from cmape.network.units import parse

MAX_BYTES = 64 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_LONGEST_HEADER = 10_000
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# A heading may end in the unit of its cells: `delay (ms)`, `capacity [Gbit/s]`, `rate_mbps`.
_HEADING = re.compile(r"(.*?)(?:[(\[](.*)[)\]]|[ _-]([kmgt]?(?:bps|bit/s|b/s)|[mu]?s))?", re.IGNORECASE | re.DOTALL)


class _Column(NamedTuple):
    position: int
    unit: str


class Row(NamedTuple):
    """One record. Its places give the cell's number as the column."""

    file: str
    line: int
    cells: list[str]
    columns: Mapping[str, _Column]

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
            value = parse(f"{text} {self.columns[name].unit}" if text[-1].isdigit() else text, expected)
        except InputError as error:
            raise InputError(f"{name}: {error.cause}", self.place(name)) from None
        if value < 0:
            raise InputError(f"{name} {text!r} is negative", self.place(name))
        return value


def read_table(path: Path, synonyms: Mapping[str, Sequence[str]], required: Sequence[str]) -> Iterator[Row]:
    """The rows below the header, each with its `required` cells filled.

    `synonyms` gives each column's name and its other headings, in lower case and without spaces. Other columns, lines
    above the header, empty rows and `#` comments are skipped.
    """
    file = str(path)
    lines = io.StringIO(_read(path))
    separator, header_line, header = _find_header(file, lines, synonyms, required)
    columns = _columns(header, synonyms)
    _check_headings(header, columns, synonyms, Place(file, header_line, 1))
    needed = 1 + max(column.position for column in columns.values())
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for record in records:
            row = Row(file, header_line + records.line_num, [cell.strip() for cell in record], columns)
            if row.cells == header or (not any(row.cells[1:]) and "".join(row.cells)[:1] in ("", "#")):
                continue
            if len(record) < needed or any(row.cells[len(header) :]):
                cause = f"the row has {len(record)} cells and the header has {len(header)}"
                raise InputError(cause, Place(file, row.line, 1))
            for name in columns:
                if name in required and not row.text(name):
                    raise InputError(f"the cell {name!r} is empty", row.place(name))
                if control := _CONTROL.search(row.text(name)):
                    fault = "spans lines; is a quote left open?" if control[0] == "\n" else f"holds {control[0]!r}"
                    raise InputError(f"the cell {name!r} {fault}", row.place(name))
            yield row
    except csv.Error as error:
        raise InputError(f"not CSV: {error}", Place(file, header_line + records.line_num, 1)) from None


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as CSV UTF-8") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    return text


def _find_header(
    file: str, lines: Iterator[str], synonyms: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The separator, line number and cells of the first line that names every required column."""
    missing, nearest = list(required), 1
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            record = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
            header = [cell.strip() for cell in record]
            columns = _columns(header, synonyms)
            absent = [name for name in required if name not in columns]
            if not absent:
                return separator, number, header
            if len(absent) < len(missing):
                missing, nearest = absent, number
    cause = f"no column {missing[0]!r}; the file needs a header such as {','.join(required)}"
    raise InputError(cause, Place(file, nearest, 1))


def _heading(cell: str) -> tuple[str, str]:
    """A heading's bare name and its unit."""
    match = _HEADING.fullmatch(cell[:100])
    assert match, "the pattern fits any text"
    return re.sub(r"[\W_]", "", match[1].lower()), match[2] or match[3] or ""


def _columns(header: Sequence[str], synonyms: Mapping[str, Sequence[str]]) -> dict[str, _Column]:
    """Where each known column is. Its own name wins over a synonym, and an earlier synonym over a later one."""
    found = {word: _Column(position, unit) for position, (word, unit) in enumerate(map(_heading, header))}
    return {
        name: found[word] for name, others in synonyms.items() for word in reversed((name, *others)) if word in found
    }


def _check_headings(
    header: Sequence[str], columns: Mapping[str, _Column], synonyms: Mapping[str, Sequence[str]], place: Place
) -> None:
    """Refuses a repeated or misspelt heading, because skipping it as unknown would silently drop its values."""
    used = {_heading(header[column.position])[0]: column.position for column in columns.values()}
    absent = [word for name, others in synonyms.items() if name not in columns for word in (name, *others)]
    for position, cell in enumerate(header):
        word, here = _heading(cell)[0], place._replace(column=position + 1)
        if word in used:
            if used[word] != position:
                raise InputError(f"the column {cell!r} appears twice", here)
        elif nearest := get_close_matches(word, [other for other in absent if len(other) > 4], n=1, cutoff=0.8):
            raise InputError(f"unknown column {cell!r}; did you mean {nearest[0]!r}?", here)
