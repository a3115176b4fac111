"""Deletes what is old and no longer needed, a chunk at a time. Statements are built once, as that costs most."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Delete, Table, bindparam, delete, func, select, tuple_

from cmape.contracts import OPEN
from cmape.knowledge.tables import (
    acts,
    changes,
    checkpoints,
    cycles,
    experience,
    history,
    models,
    plans,
    subjects,
    version_sets,
    versions,
    waves,
)

# The most rows that one call deletes from one table, and the most changes.
CHUNK = 1000
_CHANGES = 200


def _chunk(table: Table, condition: ColumnElement[bool]) -> Delete:
    chunk = select(*table.primary_key).where(condition).limit(CHUNK).correlate(None)
    if "at" in table.c and table not in (waves, cycles):
        # Without an order, PostgreSQL may scan the whole table in the hope of filling the chunk early.
        chunk = chunk.order_by(table.c.at)
    return delete(table).where(tuple_(*table.primary_key).in_(chunk))


def _first(table: Table, condition: ColumnElement[bool]) -> ColumnElement[int]:
    return select(func.min(table.c.id)).where(condition).scalar_subquery()


def _last(table: Table) -> ColumnElement[int]:
    return select(func.max(table.c.id)).scalar_subquery()


_BEFORE, _KEPT = bindparam("before", type_=history.c.at.type), bindparam("kept", type_=history.c.id.type)
_NUMBERS = bindparam("numbers", type_=changes.c.id.type, expanding=True)

_LEARNED = select(models.c.upto).where(models.c.intent == experience.c.intent).correlate(experience).scalar_subquery()
_BY_AGE = (
    _chunk(history, history.c.at < _BEFORE),
    _chunk(acts, acts.c.at < _BEFORE),
    _chunk(experience, (experience.c.at < _BEFORE) & (experience.c.id <= _LEARNED)),
)

_OVER = changes.c.status.not_in(OPEN) & (func.coalesce(changes.c.ended, changes.c.at) < _BEFORE)
_OLDEST_CHANGES = select(changes.c.id).where(changes.c.at < _BEFORE, _OVER).order_by(changes.c.at).limit(_CHANGES)
_PARTS = [_chunk(table, table.c.change.in_(_NUMBERS)) for table in (subjects, waves)]
_WHOLES = delete(plans).where(plans.c.change.in_(_NUMBERS)), delete(changes).where(changes.c.id.in_(_NUMBERS))

# Each is the first id to keep, and what deletes the rows before it.
_SERIES = (
    # A set of files is in force until the next one, so the set before the first recent one stays too.
    (
        select(func.coalesce(_first(version_sets, version_sets.c.at > _BEFORE) - 1, _last(version_sets), 0)),
        (_chunk(version_sets, version_sets.c.id < _KEPT), _chunk(versions, versions.c.last_set < _KEPT)),
    ),
    # Cycles go with the checkpoint that they are replayed from. The last one stays, however old.
    (
        select(func.coalesce(_first(checkpoints, checkpoints.c.at >= _BEFORE), _last(checkpoints), 0)),
        (_chunk(checkpoints, checkpoints.c.id < _KEPT), _chunk(cycles, cycles.c.id < _KEPT)),
    ),
)


def prune(connection: Connection, before: float) -> bool:
    """Deletes one chunk of what ended before a time, and says whether more may be left."""
    more = [_delete(connection, [chunk], before=before) for chunk in _BY_AGE]
    more.append(_prune_changes(connection, before))
    more += [_delete(connection, chunks, kept=connection.scalar(kept, {"before": before})) for kept, chunks in _SERIES]
    return any(more)


def _delete(connection: Connection, chunks: Sequence[Delete], **values: Any) -> bool:
    """In turn, until one is full. Says whether one was."""
    return any(connection.execute(chunk, values).rowcount == CHUNK for chunk in chunks)


def _prune_changes(connection: Connection, before: float) -> bool:
    numbers = connection.scalars(_OLDEST_CHANGES, {"before": before}).all()
    if not numbers:
        return False
    # One change can have thousands of these, and it goes only after the last of them.
    if _delete(connection, _PARTS, numbers=numbers):
        return True
    for statement in _WHOLES:
        connection.execute(statement, {"numbers": numbers})
    return len(numbers) == _CHANGES
