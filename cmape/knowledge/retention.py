"""Deletes what is old and no longer needed, a chunk at a time."""

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, tuple_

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


def prune(connection: Connection, before: float) -> bool:
    """Deletes one chunk of what ended before a time, and says whether more may be left."""
    upto = select(models.c.upto).where(models.c.intent == experience.c.intent).correlate(experience).scalar_subquery()
    more = [
        _delete(connection, history, history.c.at < before),
        _delete(connection, acts, acts.c.at < before),
        _delete(connection, experience, (experience.c.at < before) & (experience.c.id <= upto)),
        _prune_changes(connection, before),
        _prune_versions(connection, before),
        _prune_recording(connection, before),
    ]
    return any(more)


def _delete(connection: Connection, table: Table, condition: ColumnElement[bool]) -> bool:
    chunk = select(*table.primary_key).where(condition).limit(CHUNK).correlate(None)
    if "at" in table.c and table not in (waves, cycles):
        # Without an order, PostgreSQL may scan the whole table in the hope of filling the chunk early.
        chunk = chunk.order_by(table.c.at)
    return connection.execute(delete(table).where(tuple_(*table.primary_key).in_(chunk))).rowcount == CHUNK


def _prune_changes(connection: Connection, before: float) -> bool:
    over = changes.c.status.not_in(OPEN) & (func.coalesce(changes.c.ended, changes.c.at) < before)
    oldest = select(changes.c.id).where(changes.c.at < before, over).order_by(changes.c.at).limit(_CHANGES)
    numbers = connection.scalars(oldest).all()
    if not numbers:
        return False
    # One change can have thousands of these, and it goes only after the last of them.
    if any(_delete(connection, table, table.c.change.in_(numbers)) for table in (subjects, waves)):
        return True
    connection.execute(delete(plans).where(plans.c.change.in_(numbers)))
    connection.execute(delete(changes).where(changes.c.id.in_(numbers)))
    return len(numbers) == _CHANGES


def _prune_recording(connection: Connection, before: float) -> bool:
    """Cycles go with the checkpoint that they are replayed from. The last one stays, however old."""
    first_recent = select(func.min(checkpoints.c.id)).where(checkpoints.c.at >= before).scalar_subquery()
    kept = connection.scalar(
        select(func.coalesce(first_recent, select(func.max(checkpoints.c.id)).scalar_subquery(), 0))
    )
    return _delete(connection, checkpoints, checkpoints.c.id < kept) or _delete(connection, cycles, cycles.c.id < kept)


def _prune_versions(connection: Connection, before: float) -> bool:
    """A set of files is in force until the next one, so the set before the first recent one stays too."""
    first_recent = select(func.min(version_sets.c.id)).where(version_sets.c.at > before).scalar_subquery()
    latest = select(func.max(version_sets.c.id)).scalar_subquery()
    kept = connection.scalar(select(func.coalesce(first_recent - 1, latest, 0)))
    return _delete(connection, version_sets, version_sets.c.id < kept) or _delete(
        connection, versions, versions.c.last_set < kept
    )
