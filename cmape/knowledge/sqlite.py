"""SQLite: a file in WAL mode that one process locks, or a database in memory."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from sqlalchemy import URL, ColumnElement, Connection, Dialect, Engine, Table, create_engine, exc, literal_column
from sqlalchemy.dialects import sqlite
from sqlalchemy.pool import QueuePool, StaticPool

from cmape.errors import InputError

_WAIT = 1.0


class SQLite:
    """A `Driver`. With `wal` off the file is only as safe as a temporary one, but whole in itself once closed."""

    clock: ColumnElement[float] = literal_column("(julianday('now') - 2440587.5) * 86400")
    locks = True

    def __init__(self, url: URL, wal: bool) -> None:
        if url.host or url.username or url.query:
            raise InputError("a SQLite URL is sqlite:///RELATIVE/FILE or sqlite:////ABSOLUTE/FILE, with no options")
        self._wal = wal
        self._held: BinaryIO | None = None
        self._path = Path(os.path.realpath(url.database)) if url.database and url.database != ":memory:" else None
        self._one_at_a_time = nullcontext() if self._path else threading.RLock()
        if self._path:
            # A connection that may write would fold the log into the file on closing, even a file that we refuse.
            self._writer = _engine(partial(self._connect_writer, f"{self._path.as_uri()}?mode=rw"), 1)
            self._reader = _engine(partial(_connect, f"{self._path.as_uri()}?mode=ro"), 8)
        else:
            memory = partial(_connect, ":memory:")
            self._writer = self._reader = create_engine("sqlite://", creator=memory, poolclass=StaticPool)
        self.dialect: Dialect = self._writer.dialect

    def _connect_writer(self, uri: str) -> sqlite3.Connection:
        connection = _connect(uri)
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # Otherwise a kill during the switch leaves a journal file, which no read-only connection can get past.
            connection.execute("PRAGMA journal_mode = MEMORY")
            if self._wal and connection.execute("PRAGMA journal_mode = WAL").fetchone() != ("wal",):
                raise InputError(f"{self._path} cannot have a write-ahead log; put it on a local disk")
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 16000000"
        )
        return connection

    def insert(self, table: Table) -> Any:
        return sqlite.insert(table)

    @contextmanager
    def begin(self, write: bool, patient: bool) -> Iterator[Connection]:
        with self._one_at_a_time, (self._writer if write else self._reader).begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def exists(self) -> bool:
        if self._path is None:
            return True
        if os.path.exists(self._path) and not (self._path.is_file() and os.access(self._path, os.R_OK)):
            raise InputError(f"{self._path} is not a file that can be read")
        return os.path.exists(self._path)

    def lock(self) -> None:
        """Locks a file beside the database, because closing a descriptor of that would drop SQLite's own locks."""
        if self._path is None or self._held:
            return
        try:
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            held = os.fdopen(os.open(f"{self._path}.lock", os.O_CREAT | os.O_RDWR, 0o600), "rb")
        except OSError as error:
            raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            held.close()
            raise InputError(f"another cmape is writing to {self._path}; stop it, or use another database") from None
        self._held = held

    def take_turn(self, connection: Connection, lease: float) -> bool:
        return True

    def evict(self, connection: Connection) -> None:
        """There is nobody to evict: this transaction has locked the whole file."""

    def lasting(self, error: exc.DBAPIError) -> bool:
        return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)

    def close(self) -> None:
        if self._path:
            # The last connection to close empties the log into the file, if it may write.
            self._reader.dispose()
            self._writer.dispose()
        if self._held:
            fcntl.flock(self._held, fcntl.LOCK_UN)
            self._held.close()
            self._held = None


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, uri=True, timeout=_WAIT, isolation_level=None, check_same_thread=False)


def _engine(connect: partial[sqlite3.Connection], size: int) -> Engine:
    pool = {"poolclass": QueuePool, "pool_size": size, "max_overflow": 0, "pool_timeout": 2 * _WAIT}
    return create_engine("sqlite://", creator=connect, hide_parameters=True, **pool)
