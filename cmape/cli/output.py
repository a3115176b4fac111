"""Results go to standard output, and the log to standard error."""

import json
import logging
import sys
import time
from datetime import UTC, datetime
from typing import Any

from cmape.errors import InputError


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
            when = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        else:
            when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return f"{when} {level}{record.message}"


class _JsonLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": when, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        trace = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(line | getattr(record, "fields", {}) | trace)


def log_to_stderr(*, virtual: bool = False, as_json: bool = False, level: int = logging.INFO) -> None:
    """Shows our log from `level`, and the libraries' warnings. With `virtual`, a line's time is its record's `at`."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLine() if as_json else _Line(virtual))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(as_json)
    logging.getLogger("cmape").setLevel(level)
