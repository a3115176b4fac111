"""Results go to standard output, and the log to standard error."""

import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from cmape.errors import InputError


def escaped(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [[escaped(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def filled_table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Without the columns that are empty under their headings."""
    columns = [column for column in zip(*rows, strict=True) if any(cell != "" for cell in column[1:])]
    return table(list(zip(*columns, strict=True)))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_error(error: InputError) -> None:
    print(error if error.place else f"cmape: {error}", file=sys.stderr)


class _Line(logging.Formatter):
    def __init__(self, virtual: bool) -> None:
        super().__init__()
        self._virtual = virtual

    def formatMessage(self, record: logging.LogRecord) -> str:
        if self._virtual:
            minutes, milliseconds = divmod(round(getattr(record, "at", 0.0) * 1000), 60_000)
            at = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        else:
            at = when(record.created)
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return f"{at} {level}{record.message}"


class _JsonLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": at, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | getattr(record, "fields", {}) | trace)


def log_to_stderr(*, virtual: bool = False, as_json: bool = False, level: int = logging.INFO) -> None:
    """Shows our log from `level`, and the libraries' warnings. With `virtual`, a line's time is its record's `at`."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLine() if as_json else _Line(virtual))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(as_json)
    logging.getLogger("cmape").setLevel(level)
