"""PostgreSQL: a server that several daemons share, where no call may wait for long."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import URL, ColumnElement, Connection, Dialect, Engine, Table, create_engine, event, exc, literal_column
from sqlalchemy.dialects import postgresql

from cmape.errors import InputError

_TIMEOUTS = "-c lock_timeout=1s -c statement_timeout=2s -c idle_in_transaction_session_timeout=60s"
# Seconds without a word from the server: a little more than a statement may take.
_PATIENCE, _LONG_PATIENCE = 2.5, 600.0
_TICK = 0.1
_TURN = int.from_bytes(b"cmape")
_EVICT = """
    SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND relation = 'lease'::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
      AND (SELECT expires FROM lease) <= extract(epoch FROM clock_timestamp())
"""


class _Impatient(psycopg.Connection[Any]):
    """Hangs up on a server that has gone silent. A frozen one enforces no time-out, and its kernel keeps TCP alive."""

    patience = _PATIENCE

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._watch(gen), _TICK)

    def _watch(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        silence = 0.0
        try:
            wanted = next(exchange)
            while silence < self.patience:
                ready = yield wanted
                silence = 0.0 if ready else silence + _TICK
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value
        self.pgconn.finish()
        raise psycopg.OperationalError("the server does not answer")


class Postgres:
    """A `Driver`."""

    clock: ColumnElement[float] = literal_column("extract(epoch FROM clock_timestamp())::float8")
    locks = False

    def __init__(self, url: URL) -> None:
        self._writer = _engine(url, 1, "READ COMMITTED")
        self._reader = _engine(url, 8, "REPEATABLE READ")
        self.dialect: Dialect = type(self._writer.dialect)(paramstyle="format")  # type: ignore[call-arg]

    def insert(self, table: Table) -> Any:
        return postgresql.insert(table)

    @contextmanager
    def begin(self, write: bool, patient: bool) -> Iterator[Connection]:
        with (self._writer if write else self._reader).begin() as connection:
            wire: Any = connection.connection.dbapi_connection
            if patient:
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = '{_LONG_PATIENCE}s'")
                wire.patience = _LONG_PATIENCE
            try:
                yield connection
            finally:
                wire.patience = _PATIENCE

    def exists(self) -> bool:
        return True

    def lock(self) -> None:
        """The lease alone keeps other writers out."""

    def take_turn(self, connection: Connection, lease: float) -> bool:
        turn, encoding, _ = connection.exec_driver_sql(
            "SELECT pg_try_advisory_xact_lock(%s), current_setting('server_encoding'),"
            " set_config('idle_in_transaction_session_timeout', %s, true)",
            (_TURN, f"{max(lease, _PATIENCE)}s"),
        ).one()
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise InputError(f"the database's encoding is {encoding}, which cannot hold every name; create it as UTF8")
        return bool(turn)

    def evict(self, connection: Connection) -> None:
        # No time-out of the server's ends a transaction whose client froze while it was sending a pipeline.
        connection.exec_driver_sql(_EVICT)

    def lasting(self, error: exc.DBAPIError) -> bool:
        bad_option = type(error.orig) is psycopg.ProgrammingError and error.statement is None
        return bad_option or isinstance(error.orig, psycopg.errors.InsufficientPrivilege)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()


def _engine(url: URL, size: int, isolation: str) -> Engine:
    try:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            isolation_level=isolation,
            hide_parameters=True,
            use_native_hstore=False,
            pool_pre_ping=True,
            pool_size=size,
            max_overflow=0,
            pool_timeout=2,
        )
    except exc.ArgumentError:
        raise InputError("the hosts and ports in the database's URL are malformed") from None
    event.listen(engine, "do_connect", _connect)
    return engine


def _connect(dialect: Dialect, record: object, args: list[Any], given: dict[str, Any]) -> _Impatient:
    """The URL's own settings win over our defaults."""
    defaults = {"connect_timeout": 2, "application_name": "cmape", "client_encoding": "utf8"}
    options: dict[str, Any] = {**defaults, **given, "options": f"{_TIMEOUTS} {given.get('options', '')}"}
    return _Impatient.connect(*args, **options)
