"""The knowledge base, as the rest of cmape sees it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection

from cmape.contracts import Change
from cmape.errors import InputError
from cmape.knowledge import bills, queries, retention, schema
from cmape.knowledge.batch import Batch, ModelVersion, Stored, Take
from cmape.knowledge.database import Database
from cmape.knowledge.errors import Fenced
from cmape.knowledge.lease import Lease
from cmape.knowledge.queries import ActRow, HistoryRow
from cmape.knowledge.rows import Lesson
from cmape.knowledge.saving import Saver


class KnowledgeBase:
    """What outlives a restart, at a SQLAlchemy URL; `sqlite://` is in memory. `label` is the URL without secrets.

    One thread of one process writes, and any may read. While the database is locked, full or away, a call raises
    `Unavailable` within seconds and can be repeated. A write by any but the present writer raises `Fenced`.
    """

    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.label = self._database.label
        self._lease = Lease(self._database)
        self._saver: Saver | None = None
        self._readable = False

    def acquire(self, holder: str, lease: float = 10.0) -> bool:
        """Becomes the writer for `lease` seconds and creates or migrates the schema. False while another leads.

        Raises `InputError` for a SQLite file that has a writer, and for a database that is not ours or is too new.
        """
        marks = self._lease.acquire(holder, lease)
        if marks is None:
            return False
        self._saver = Saver(self._database.driver, self._lease, marks)
        self._readable = True
        return True

    def renew(self) -> None:
        """Extends the lease, as `save` and `prune` do too. One that ran out is ours again if nobody took it."""
        with self._lease.transaction():
            pass

    def leading(self) -> bool:
        """True only if the lease cannot have run out. It does not ask the database."""
        return self._lease.running()

    def close(self) -> None:
        """Gives up the lease and the connections. A database in memory keeps its data for the next `acquire`."""
        self._lease.release()
        self._database.driver.close()

    def load(self) -> Stored:
        """Where the loop stopped."""
        with self._snapshot(patient=True) as connection:
            return queries.load(connection)

    def save(self, batch: Batch) -> None:
        """Stores all of a batch or none. Saving the last batch again, even after it has grown, duplicates nothing."""
        if self._saver is None:
            raise Fenced(f"this process is not the writer of {self.label}")
        self._saver.save(batch)

    def prune(self, before: float) -> bool:
        """Deletes a bounded chunk of what ended before a time and is no longer needed. True if more may be left."""
        with self._lease.transaction() as connection:
            return retention.prune(connection, before)

    def changes(
        self,
        *,
        intent: str | None = None,
        status: str | None = None,
        subject: str | None = None,
        since: float | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[Change]:
        """Changes with their plans but no waves, newest first: from the time `since`, with ids below `before`."""
        with self._snapshot() as connection:
            return queries.find_changes(connection, intent, status, subject, since, before, limit)

    def change(self, id: int) -> Change | None:
        """A change with its plan and waves."""
        with self._snapshot() as connection:
            return queries.find_change(connection, id)

    def history(self, type: str, name: str, *, before: int | None = None, limit: int = 100) -> list[HistoryRow]:
        """The writes to an object, newest first, with ids below `before`."""
        with self._snapshot() as connection:
            return queries.history(connection, type, name, before, limit)

    def acts(self, *, before: int | None = None, limit: int = 100) -> list[ActRow]:
        """The audit trail, newest first, with ids below `before`."""
        with self._snapshot() as connection:
            return queries.acts(connection, before, limit)

    def model_versions(self, intent: str) -> list[ModelVersion]:
        """An intent's versions without their data, newest first."""
        with self._snapshot() as connection:
            return queries.model_versions(connection, intent)

    def model_version(self, intent: str, number: int) -> ModelVersion | None:
        with self._snapshot() as connection:
            return queries.model_version(connection, intent, number)

    def lessons(self, intent: str, after: int, limit: int) -> list[Lesson]:
        """An intent's latest experience with ids above `after`, oldest first."""
        with self._snapshot(patient=True) as connection:
            return queries.lessons(connection, intent, after, limit)

    def reward(self, change: Change) -> float | None:
        """What a change earned, once its learner has been taught that."""
        with self._snapshot() as connection:
            return queries.reward(connection, change)

    def recording(self, since: float, until: float) -> tuple[list[Take], list[Change]]:
        """The takes that a replay of a span needs, from a checkpoint on, and the whole changes of that time."""
        with self._snapshot(patient=True) as connection:
            return queries.recording(connection, since, until)

    def texts(self, digests: Iterable[str]) -> dict[str, str]:
        """Those of the files with these digests that are kept."""
        with self._snapshot() as connection:
            return queries.texts(connection, digests)

    def invoices(
        self, *, tenant: str | None = None, period: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[dict[str, Any]]:
        """Closed invoices without their lines, newest first, with numbers below `before`."""
        with self._snapshot() as connection:
            return bills.closed(connection, tenant, period, before, limit)

    def usage(self, tenant: str, period: str, upto: int | None = None) -> list[dict[str, Any]]:
        """The entries of a tenant's invoice, oldest first, with ids up to `upto`."""
        with self._snapshot(patient=True) as connection:
            return bills.entries(connection, tenant, period, upto)

    def sizes(self) -> dict[str, int]:
        """The number of rows in each table."""
        with self._snapshot() as connection:
            return queries.sizes(connection)

    def _snapshot(self, patient: bool = False) -> AbstractContextManager[Connection]:
        if not self._readable:
            if schema.peek(self._database) != schema.NEWEST:
                raise InputError(f"{self.label} holds no knowledge base of this release; `cmape run` creates one")
            self._readable = True
        return self._database.transaction(patient=patient)
