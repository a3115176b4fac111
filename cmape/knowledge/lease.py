"""One writer at a time: who it is, and the fence that keeps every earlier one out."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Connection, Double, bindparam, or_, select, update

from cmape.knowledge import schema
from cmape.knowledge.database import Database
from cmape.knowledge.errors import Fenced, Unavailable
from cmape.knowledge.rows import key
from cmape.knowledge.tables import lease

# The share of a lease that we count on, since our clock and the database's may run at different speeds.
_TRUSTED = 0.9


def uptime() -> float:
    """Seconds on a clock that never steps and, where there is one such, also runs while the machine is suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def claim(database: Database, connection: Connection, holder: str, token: str, seconds: float) -> bool:
    """Takes the lease with a new epoch, unless another holds it. The caller has its turn."""
    driver = database.driver
    take = update(lease).values(
        holder=key(holder), token=token, epoch=lease.c.epoch + 1, expires=driver.clock + seconds
    )
    if not driver.locks:
        free = or_(lease.c.expires <= driver.clock, lease.c.token == token)
        # Looking first takes no lock, so a standby never waits for the leader or holds it up.
        if not connection.scalar(select(free)):
            return False
        driver.evict(connection)
        take = take.where(free)
    return bool(connection.execute(take).rowcount)


class Lease:
    """This process's right to write."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # An epoch alone could come round again in a database restored from a backup.
        self._token = secrets.token_hex(16)
        self._epoch: int | None = None
        self._seconds = 0.0
        self._until = 0.0
        ours = (lease.c.token == self._token) & (lease.c.epoch == bindparam("held"))
        self._extend = update(lease).where(ours).values(expires=database.driver.clock + bindparam("span", type_=Double))

    def acquire(self, holder: str, seconds: float) -> Mapping[Any, Any] | None:
        """Takes the lease and migrates the schema. Gives the lease's row, or None while another holds it."""
        database, started = self._database, uptime()
        self._epoch = None
        behind = schema.peek(database) != schema.NEWEST
        database.driver.lock()
        with database.transaction(write=True, patient=behind) as connection:
            if not database.driver.take_turn(connection, seconds):
                return None
            found = schema.revision(connection, database.label)
            if found is None:
                schema.migrate(connection)
            # An older release that still leads must keep the schema that it knows.
            if not claim(database, connection, holder, self._token, seconds):
                return None
            if found not in (None, schema.NEWEST):
                schema.migrate(connection)
            row = connection.execute(select(lease)).mappings().one()
        self._epoch, self._seconds, self._until = row["epoch"], seconds, started + _TRUSTED * seconds
        return row

    @contextmanager
    def transaction(self, **marks: int) -> Iterator[Connection]:
        """A transaction that no takeover can overlap. It extends the lease, and sets these columns of its row."""
        if self._epoch is None:
            raise Fenced(f"this process is not the writer of {self._database.label}")
        started = uptime()
        with self._database.transaction(write=True) as connection:
            if not connection.execute(self._extend, {"held": self._epoch, "span": self._seconds, **marks}).rowcount:
                self._epoch = None
                holder = connection.scalar(select(lease.c.holder))
                raise Fenced(f"{holder!r} has taken over {self._database.label}")
            yield connection
        self._until = started + _TRUSTED * self._seconds

    def running(self) -> bool:
        """True only if nobody else can have taken the lease."""
        return self._epoch is not None and (self._database.driver.locks or uptime() < self._until)

    def release(self) -> None:
        """Lets a standby take over at once. If the database is away, the lease runs out by itself."""
        epoch, self._epoch = self._epoch, None
        if epoch is not None and not self._database.driver.locks:
            with suppress(Unavailable), self._database.transaction(write=True) as connection:
                connection.execute(self._extend.values(expires=0), {"held": epoch})
