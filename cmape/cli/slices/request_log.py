"""An operator's log of slice requests, as CSV or JSON lines, with the fields of the API's request and a time."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from cmape.apps.slicing.terms import Profile, Terms
from cmape.errors import InputError, Place, unknown
from cmape.experiments.admission import Asked
from cmape.language.types import INT
from cmape.language.values import read_value
from cmape.network.formats.series import Times
from cmape.network.table import Column, Row, columns_of, heading, read_table, read_text
from cmape.service.api.slice_bodies import Amendment

_PROFILE = {field.lower(): field for field in Profile._fields if field != "serviceProfileId"}
_COLUMNS = {
    "time": ("at", "timestamp", "arrival"),
    "sst": ("type", "template"),
    "duration": ("lifetime",),
    "price": (),
    "priority": (),
    **dict.fromkeys(_PROFILE, ()),
}
_REQUIRED = ("time", "sst", "duration")
_LONGEST = 1e12


def read_log(path: Path, types: Mapping[str, int]) -> list[Asked]:
    """The requests in the file's order. `types` gives the sst for each template's name."""
    text, times, numbers = read_text(path), Times(), {name.lower(): sst for name, sst in types.items()}
    is_json = text.lstrip()[:1] in ("{", "[") or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    log = []
    for row in _json_rows(text, str(path)) if is_json else read_table(path, _COLUMNS, _REQUIRED):
        kind, duration = row.text("sst"), row.amount("duration", "duration")
        if kind.lower() not in numbers and not kind[0].isdigit():
            raise unknown("slice type", kind, types, row.place("sst"))
        if not 0 < duration <= _LONGEST:
            raise InputError(f"duration must be above 0 and at most {_LONGEST:g} s", row.place("duration"))
        terms = Terms(duration, row.amount("price", "float") if row.text("price") else None, _profile(row))
        sst = numbers[kind.lower()] if kind.lower() in numbers else _whole(row, "sst")
        log.append(Asked(row.line, times.moment(row), sst, _whole(row, "priority"), terms))
    if not log:
        raise InputError(f"{path}: there are no requests in it")
    return log


def _json_rows(text: str, file: str) -> Iterator[Row]:
    """Each line as if it were a row below a header of its own keys."""
    for line, content in enumerate(io.StringIO(text), 1):
        if not content.strip():
            continue
        try:
            given = orjson.loads(content)
            if not isinstance(given, dict):
                raise InputError("each line must be one JSON object")
            cells = {key: _cell(value) for key, value in given.items() if value not in (None, "")}
            yield Row(file, line, list(cells.values()), _keyed(tuple(cells)))
        except orjson.JSONDecodeError as error:
            raise InputError(
                f"each line must be one JSON object: {error.msg}", Place(file, line, error.colno)
            ) from None
        except InputError as error:
            raise InputError(error.cause, Place(file, line, 1)) from None


def _cell(value: Any) -> str:
    try:
        return value.strip() or '""' if isinstance(value, str) else orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        raise InputError("a value is nested too deeply") from None


@lru_cache(maxsize=256)
def _keyed(keys: tuple[str, ...]) -> dict[str, Column]:
    """Other keys are skipped, unless they look like a slip."""
    columns = columns_of(keys, _COLUMNS)
    absent, used = [name for name in _COLUMNS if name not in columns], {column.position for column in columns.values()}
    for key in (key for position, key in enumerate(keys) if position not in used):
        if nearest := get_close_matches(heading(key)[0], absent, n=1, cutoff=0.8):
            raise InputError(f"unknown field {key[:80]!r}; did you mean {_PROFILE.get(nearest[0], nearest[0])!r}?")
    if missing := [name for name in _REQUIRED if name in absent]:
        raise InputError(f"no {missing[0]!r}; each request needs {', '.join(_REQUIRED)}")
    return columns


def _whole(row: Row, name: str) -> int:
    try:
        return _integer(row.text(name) or "0", name)
    except InputError as error:
        raise InputError(error.cause, row.place(name)) from None


@lru_cache(maxsize=256)
def _integer(text: str, name: str) -> int:
    return int(read_value(text, INT, name))


def _profile(row: Row) -> Profile | None:
    given = tuple(
        (
            _PROFILE[name],
            f"{row.text(name)} {column.unit}" if column.unit and row.text(name)[-1].isdigit() else row.text(name),
        )
        for name, column in row.columns.items()
        if name in _PROFILE and row.text(name)
    )
    try:
        return _checked(given)
    except ValidationError as error:
        field, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"{field}: {cause}", row.place(field.lower())) from None


@lru_cache(maxsize=4096)
def _checked(cells: tuple[tuple[str, str], ...]) -> Profile | None:
    """As the API checks them. A throughput alone is the guarantee, and an area alone is a list of one."""
    fields: dict[str, Any] = dict(cells)
    for field, text in cells:
        with suppress(orjson.JSONDecodeError):
            fields[field] = orjson.loads(text.removesuffix(".0"))
        if "Thpt" in field and not isinstance(fields[field], dict):
            fields[field] = {"guaThpt": fields[field]}
        elif field == "coverageAreas" and not isinstance(fields[field], list):
            fields[field] = [text]
    return Amendment.model_validate(fields).applied_to(Terms(0.0)).profile
