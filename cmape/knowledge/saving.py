"""Writes a batch in one transaction, in such a way that writing it again changes nothing."""

from collections.abc import Mapping, Sequence
from operator import is_
from typing import Any

from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select

from cmape.knowledge import rows, tables
from cmape.knowledge.batch import LAGGING, Batch, Take, Version
from cmape.knowledge.database import Driver
from cmape.knowledge.lease import Lease
from cmape.knowledge.rows import Row, dump, key


class _Numbering:
    """Ids for entries that bring none. Entries that are offered again keep the ids that they had."""

    def __init__(self, last: int) -> None:
        self.last = last
        self._offered: Sequence[object] = ()

    def first(self, entries: Sequence[object]) -> int:
        """The id of the first entry. Entries are told apart by identity, because equal ones can truly recur."""
        again = len(entries) >= len(self._offered) and all(map(is_, entries, self._offered))
        first = self.last + 1 - (len(self._offered) if again else 0)
        self.last, self._offered = first + len(entries) - 1, list(entries)
        return first


class _Statements:
    """SQL compiled once, so that rows go to the driver as they are, with no work by SQLAlchemy for each."""

    def __init__(self, driver: Driver) -> None:
        def put(table: Table, *updated: str) -> str:
            statement = driver.insert(table).inline()
            if updated:
                values = {name: statement.excluded[name] for name in updated}
                statement = statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values)
            else:
                statement = statement.on_conflict_do_nothing()
            return str(statement.compile(dialect=driver.dialect))

        def drop(table: Table) -> str:
            statement = delete(table).where(*(column == bindparam(column.name) for column in table.primary_key))
            return str(statement.compile(dialect=driver.dialect))

        self.create_fact = put(tables.facts, "created", "body")
        self.set_fact = put(tables.facts, "body")
        self.drop_fact = drop(tables.facts)
        self.history = put(tables.history)
        self.change = put(tables.changes, "status", "ended", "body")
        self.subject = put(tables.subjects)
        self.plan = put(tables.plans, "cost", "score", "body")
        self.wave = put(tables.waves, "at", "deadline", "body")
        self.experience = put(tables.experience)
        self.model = put(tables.models, "upto", "at", "body", "data")
        self.model_version = put(tables.model_versions)
        self.drop_model_version = drop(tables.model_versions)
        self.act = put(tables.acts)
        self.usage = put(tables.usage)
        self.invoice = put(tables.invoices)
        self.checkpoint = put(tables.checkpoints)
        self.cycles = put(tables.cycles)
        self.set_memory = put(tables.memory, "body")
        self.drop_memory = drop(tables.memory)
        self.version = put(tables.versions, "last_set")


class Saver:
    """The writer's side of one term of the lease. It goes on from the ids in the lease's row, `marks`."""

    def __init__(self, driver: Driver, lease: Lease, marks: Mapping[Any, Any]) -> None:
        self._sql = _Statements(driver)
        self._lease = lease
        self._history = _Numbering(marks["last_history"])
        self._acts = _Numbering(marks["last_act"])
        self._takes: _Numbering | None = None
        self._last_change: int = marks["last_change"]
        self._last_experience: int = marks["last_experience"]
        self._last_created: int = marks["last_created"]

    def save(self, batch: Batch) -> None:
        # Rows are made before the transaction starts, to hold its locks for as short a time as possible.
        work = self._facts(batch) | self._journal(batch) | self._others(batch)
        self._last_change = max([self._last_change, *batch.changes])
        self._last_experience = max([self._last_experience, *(item.id for item in batch.experience)])
        with self._lease.transaction(
            last_change=self._last_change,
            last_experience=self._last_experience,
            last_history=self._history.last,
            last_act=self._acts.last,
            last_created=self._last_created,
        ) as connection:
            for statement, values in work.items():
                if values:
                    connection.exec_driver_sql(statement, values)
            if batch.recording:
                self._save_recording(connection, batch.recording)
            if batch.versions is not None:
                self._save_versions(connection, *batch.versions)

    def _facts(self, batch: Batch) -> dict[str, list[Row]]:
        """An object that the history creates goes last in the order of creation, even if its name was in use."""
        history: list[Row] = []
        births: dict[tuple[str, str], int] = {}
        first = self._history.first(batch.history)
        if batch.lagging:
            batch.memory[LAGGING] = first
        for number, (at, (op, kind, name, values)) in enumerate(batch.history, first):
            history.append((number, at, key(kind), key(name), dump((op, kind, name, values))))
            if op == "create":
                births[kind, name] = number
        created: list[Row] = []
        changed: list[Row] = []
        gone: list[Row] = []
        in_order = sorted(batch.objects, key=lambda which: births.get(which, 0))
        for place, which in enumerate(in_order, self._last_created + 1):
            kind, name = which
            if (stored := batch.objects[which]) is None:
                gone.append((key(kind), key(name)))
            else:
                row = key(kind), key(name), place, dump(("create", kind, name, stored))
                (created if which in births else changed).append(row)
        self._last_created += len(in_order)
        sql = self._sql
        return {sql.history: history, sql.drop_fact: gone, sql.create_fact: created, sql.set_fact: changed}

    def _journal(self, batch: Batch) -> dict[str, list[Row]]:
        planned = [change for change in batch.changes.values() if change.id in batch.plans]
        return {
            self._sql.change: [*map(rows.change_row, batch.changes.values())],
            self._sql.plan: [rows.plan_row(change.id, change.plan) for change in planned],
            self._sql.subject: [(change.id, key(name)) for change in planned for name in change.subject],
            self._sql.wave: [rows.wave_row(change, wave) for (change, _), wave in batch.waves.items()],
        }

    def _others(self, batch: Batch) -> dict[str, list[Row]]:
        acts, memory = enumerate(batch.acts, self._acts.first(batch.acts)), batch.memory.items()
        return {
            self._sql.experience: [*map(rows.experience_row, batch.experience)],
            self._sql.model: [*map(rows.model_row, batch.models.values())],
            self._sql.model_version: [*map(rows.model_version_row, filter(None, batch.model_versions.values()))],
            self._sql.drop_model_version: [(key(i), n) for (i, n), kept in batch.model_versions.items() if not kept],
            self._sql.act: [rows.act_row(number, act) for number, act in acts],
            self._sql.usage: [*map(rows.bill_row, batch.usage)],
            self._sql.invoice: [*map(rows.bill_row, batch.invoices)],
            self._sql.set_memory: [(key(name), dump((name, value))) for name, value in memory if value is not None],
            self._sql.drop_memory: [(key(name),) for name, value in memory if value is None],
        }

    def _save_recording(self, connection: Connection, takes: Sequence[Take]) -> None:
        """Checkpoints and cycles are numbered in one series. Retention always leaves its end."""
        if self._takes is None:
            ends = [connection.scalar(select(func.max(table.c.id))) for table in (tables.checkpoints, tables.cycles)]
            self._takes = _Numbering(max(end or 0 for end in ends))
        for number, (at, restart, data) in enumerate(takes, self._takes.first(takes)):
            if restart is None:
                connection.exec_driver_sql(self._sql.cycles, (number, at, data))
            else:
                connection.exec_driver_sql(self._sql.checkpoint, (number, at, restart, data))

    def _save_versions(self, connection: Connection, at: float, files: list[Version]) -> None:
        sets = tables.version_sets
        body = dump(sorted({(file.path, file.digest) for file in files}))
        latest = connection.execute(select(sets).order_by(sets.c.id.desc()).limit(1)).first()
        if latest and latest.body == body:
            return
        number = latest.id + 1 if latest else 1
        connection.execute(insert(sets), {"id": number, "at": at, "body": body})
        if files:
            connection.exec_driver_sql(self._sql.version, [(file.digest, number, dump(file.text)) for file in files])
