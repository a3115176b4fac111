"""Reads metered usage and closed invoices. Their rows are only ever added, and no retention applies to them."""

from typing import Any

import orjson
from sqlalchemy import Connection, select

from cmape.knowledge.rows import key
from cmape.knowledge.tables import invoices, usage


def closed(
    connection: Connection, tenant: str | None, period: str | None, before: int | None, limit: int
) -> list[dict[str, Any]]:
    query = select(invoices.c.body).order_by(invoices.c.id.desc()).limit(limit)
    if tenant is not None:
        query = query.where(invoices.c.tenant == key(tenant))
    if period is not None:
        query = query.where(invoices.c.period == key(period))
    if before is not None:
        query = query.where(invoices.c.id < before)
    return [*map(orjson.loads, connection.scalars(query))]


def entries(connection: Connection, tenant: str, period: str, upto: int | None) -> list[dict[str, Any]]:
    query = select(usage.c.body).where(usage.c.tenant == key(tenant), usage.c.period == key(period))
    if upto is not None:
        query = query.where(usage.c.id <= upto)
    return [*map(orjson.loads, connection.scalars(query.order_by(usage.c.id)))]
