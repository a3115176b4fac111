"""Any object, with its history; and how the other routes find and list objects."""

from collections.abc import Callable
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Response

from cmape.errors import unknown
from cmape.language import codec
from cmape.language.facts import Facts, Table
from cmape.loop import Loop
from cmape.service.api.wire import LONGEST_NAME, Cursor, Limit, Page, page, reply
from cmape.service.driver import Driver

# The types that have routes of their own.
_APPS = {"Slice": "slicing", "Flow": "routing", "Link": "routing", "Node": "routing"}


def table_of(facts: Facts, type: str) -> Table:
    if type in facts.tables:
        return facts[type]
    if app := _APPS.get(type):
        raise HTTPException(404, f"this daemon has no {type.lower()}s, since none of its domains uses the app {app}")
    raise HTTPException(404, str(unknown("type", type, facts.tables)))


def id_of(facts: Facts, type: str, name: str) -> int:
    """Looks for no similar name, which would hold up the loop, but for a link's with its ends the other way round."""
    if id := table_of(facts, type).find(name):
        return id
    dashes = [at for at, sign in enumerate(name[:LONGEST_NAME]) if sign == "-" and type == "Link"]
    turned = next(filter(facts[type].find, (f"{name[at + 1 :]}-{name[:at]}" for at in dashes)), None)
    hint = f"; did you mean {turned!r}?" if turned else ""
    raise HTTPException(404, f"there is no {type} named {name[:80]!r}{hint}")


def attributes(facts: Facts, type: str, id: int, *names: str) -> dict[str, Any]:
    """An object's name and these attributes, or all that have a column."""
    table = facts[type]
    columns = [table[name] for name in names] or [c for name, c in table.columns.items() if not name.startswith("_")]
    return {"name": table.names[id]} | {c.field.name: codec.encode(facts, c.field.type, c.data[id]) for c in columns}


def listing(facts: Facts, type: str, cursor: int | None, limit: int, show: Callable[[int], Any]) -> dict[str, Any]:
    """A page of objects in the order of their rows. Its cost hardly depends on how many there are."""
    exists = table_of(facts, type).exists.array
    first = min((cursor or 0) + 1, len(exists))
    return page((np.flatnonzero(exists[first:])[: limit + 1] + first).tolist(), limit, show, int)


def add_routes(api: APIRouter, driver: Driver) -> None:
    @api.get("/api/v1/facts", response_model=Page)
    async def list_types() -> Response:
        """The types, and how many objects each has."""

        def read(loop: Loop) -> list[dict[str, Any]]:
            tables = loop.facts.tables.values()
            return [{"name": table.name, "objects": int(np.count_nonzero(table.exists.array))} for table in tables]

        return reply({"items": await driver.desk.ask(read), "next": None})

    @api.get("/api/v1/facts/{type}", response_model=Page)
    async def list_objects(type: str, cursor: Cursor = None, limit: Limit = 100) -> Response:
        def read(loop: Loop) -> dict[str, Any]:
            return listing(loop.facts, type, cursor, limit, lambda id: attributes(loop.facts, type, id))

        return reply(await driver.desk.ask(read))

    @api.get("/api/v1/facts/{type}/{name:path}")
    async def get_object(type: str, name: str) -> Response:
        return reply(await driver.desk.ask(lambda loop: attributes(loop.facts, type, id_of(loop.facts, type, name))))

    @api.get("/api/v1/history/{type}/{name:path}", response_model=Page)
    def list_writes(type: str, name: str, cursor: Cursor = None, limit: Limit = 100) -> Response:
        """The writes to an object, newest first. They outlive it."""
        rows = driver.knowledge.history(type, name, before=cursor, limit=limit + 1)
        return reply(
            page(
                rows,
                limit,
                lambda row: {"at": row.at, "op": row.write.op, "values": row.write.values},
                lambda row: row.id,
            )
        )
