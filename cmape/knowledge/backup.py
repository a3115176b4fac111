"""Backups, which are SQLite files whatever they were taken from and whatever they are restored to."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile

from sqlalchemy import URL, Connection, MetaData, Table, delete, insert, select, update

from cmape.errors import InputError
from cmape.knowledge import schema, tables
from cmape.knowledge.database import Database
from cmape.knowledge.lease import claim

_ROWS_AT_ONCE = 2000
_TURN_SECONDS = 60.0


def backup(url: str, file: str | Path) -> None:
    """Writes one moment of a knowledge base to a new file, while its daemon goes on."""
    source, path = Database(url), Path(file)
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a backup never overwrites a file; choose another name")
    try:
        with closing(source.driver), NamedTemporaryFile(dir=path.parent, prefix=".cmape-", suffix=".part") as part:
            _copy(source, _file(part.name, wal=False))
            # Unlike renaming, linking fails if the name was taken in the meantime.
            os.link(part.name, path)
        _sync(path.parent)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def restore(file: str | Path, url: str) -> None:
    """Fills an empty database, or a SQLite file that is missing, from a backup: wholly or not at all."""
    source, target = _file(file), Database(url)
    with closing(source.driver), closing(target.driver):
        _revision(source)
        schema.peek(target)
        target.driver.lock()
        _copy(source, target)


def _file(path: str | Path, wal: bool = True) -> Database:
    return Database(URL.create("sqlite", database=os.path.abspath(path)), wal=wal)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _revision(source: Database) -> str:
    if (found := schema.peek(source)) is None:
        raise InputError(f"there is no knowledge base at {source.label}")
    return found


def _copy(source: Database, target: Database) -> None:
    """Keeps the source's revision, so that an older release's data is migrated by the daemon that opens it."""
    revision = _revision(source)
    with (
        closing(target.driver),
        source.transaction(patient=True) as reading,
        target.transaction(write=True, patient=True) as writing,
    ):
        _clear(target, writing)
        schema.migrate(writing, revision)
        writing.execute(delete(tables.lease))
        for table in _tables(writing):
            if table.name != schema.VERSION_TABLE:
                found = reading.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
                statement = str(insert(table).inline().compile(dialect=target.driver.dialect))
                for chunk in found.partitions():
                    writing.exec_driver_sql(statement, [*map(tuple, chunk)])
        writing.execute(update(tables.lease).values(holder="a restore", token="", expires=0))


def _clear(target: Database, connection: Connection) -> None:
    """Drops a schema that holds no data and has no writer. Anything else is refused."""
    held = InputError(f"a daemon is writing to {target.label}; restore into an empty database")
    if not target.driver.take_turn(connection, _TURN_SECONDS):
        raise held
    if schema.revision(connection, target.label) is None:
        return
    if not claim(target, connection, "a restore", "restore", 0):
        raise held
    for table in _tables(connection):
        bookkeeping = table.name in (schema.VERSION_TABLE, tables.lease.name)
        if not bookkeeping and connection.execute(select(table).limit(1)).first():
            raise InputError(f"{target.label} is not empty (it has {table.name}); restore into an empty database")
        table.drop(connection)


def _tables(connection: Connection) -> list[Table]:
    found = MetaData()
    found.reflect(connection)
    return found.sorted_tables
