"""Transactions on the database at a URL, with every failure turned into an error of ours."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

from sqlalchemy import URL, ColumnElement, Connection, Dialect, Table, exc, make_url

from cmape.errors import InputError, missing_extra, unknown
from cmape.knowledge.errors import Unavailable

_SCHEMES = ("sqlite", "sqlite+pysqlite", "postgresql", "postgresql+psycopg", "postgres")


class Driver(Protocol):
    """Everything that differs between SQLite and PostgreSQL."""

    # Renders parameters by position, for rows that are tuples.
    dialect: Dialect
    # The database's own time, in seconds.
    clock: ColumnElement[float]
    # Whether an operating system's lock keeps other writers out, so that the lease never runs out.
    locks: bool

    def insert(self, table: Table) -> Any:
        """An INSERT that takes ON CONFLICT clauses."""

    def begin(self, write: bool, patient: bool) -> AbstractContextManager[Connection]:
        """A transaction. One that only reads sees one snapshot, and a patient one may run long statements."""

    def exists(self) -> bool:
        """False if it is known that there is nothing to connect to yet."""

    def lock(self) -> None:
        """Takes the writer's lock until `close`, where there is one, or raises `InputError`."""

    def take_turn(self, connection: Connection, lease: float) -> bool:
        """Whether this transaction is now the only one that may change the schema or the lease's holder."""

    def evict(self, connection: Connection) -> None:
        """Ends any transaction that still locks a lease that has run out."""

    def lasting(self, error: exc.DBAPIError) -> bool:
        """Whether only a person can cure this error."""

    def close(self) -> None:
        """Gives up the connections and the lock."""


class Database:
    """Connects only when it is used. `label` is the URL without secrets."""

    def __init__(self, url: str | URL, *, wal: bool = True) -> None:
        parsed = _parse(url) if isinstance(url, str) else url
        query = {name: value for name, value in parsed.query.items() if "password" not in name.lower()}
        public = URL.create(parsed.drivername, parsed.username, None, parsed.host, parsed.port, parsed.database, query)
        self.label = public.render_as_string()
        self.driver = _driver(parsed, wal)

    @contextmanager
    def transaction(self, *, write: bool = False, patient: bool = False) -> Iterator[Connection]:
        """Commits when the block ends, and rolls back if it raises."""
        try:
            with self.driver.begin(write, patient) as connection:
                yield connection
        except exc.TimeoutError:
            raise Unavailable(f"{self.label} is unavailable: all its connections are busy") from None
        except exc.DBAPIError as error:
            # Only the first line: the others can quote the data.
            cause = str(error.orig).partition("\n")[0]
            if self.driver.lasting(error):
                raise InputError(f"cannot use {self.label}: {cause}") from None
            if isinstance(error, exc.IntegrityError | exc.DataError | exc.ProgrammingError):
                raise
            raise Unavailable(f"{self.label} is unavailable: {cause}") from None


def _parse(url: str) -> URL:
    """No message here repeats the URL, since the password in a malformed one cannot be told from the rest."""
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise InputError("the database is not a URL like sqlite:///FILE or postgresql://USER@HOST/NAME") from None
    if parsed.drivername not in _SCHEMES:
        raise unknown("kind of database", parsed.drivername, _SCHEMES)
    if parsed.get_backend_name() != "sqlite" and url.count("@") > 1:
        raise InputError("the database's URL has more than one @; write the one in the user or password as %40")
    return parsed


def _driver(url: URL, wal: bool) -> Driver:
    if url.get_backend_name() == "sqlite":
        from cmape.knowledge.sqlite import SQLite

        return SQLite(url, wal)
    try:
        from cmape.knowledge.postgres import Postgres
    except ImportError as error:
        raise missing_extra("PostgreSQL", f"psycopg ({error})", "postgres") from None
    return Postgres(url)
