"""A whole backend, for a load balancer that keeps its pools in an SQLite table `pool(name, size, healthy)`."""

import math
import sqlite3
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from cmape.contracts import Observation, Outcome, Report
from cmape.errors import InputError
from cmape.language.documents.fields import Period, Spec, Word
from cmape.language.documents.files import beside
from cmape.language.objects import add_objects
from cmape.language.writes import Write


class Options(Spec):
    file: Word
    read_every: Period = 1.0


def create(options, seed):
    return Pools(Options.model_validate(dict(options)))


class Pools:
    simulated = False
    uses = ()

    def __init__(self, options):
        self._options, self._thread = options, None

    def declare(self, domain, apps, facts, objects):
        if not {"size", "healthy"} <= domain.schema.types.get("Pool", {}).keys():
            raise InputError("this backend needs a type Pool, with `size` and `healthy`", self._options.place)
        add_objects(facts, objects)

    def attach(self, start):
        self._wake, self._news, self._thread = start.wake, deque(), ThreadPoolExecutor(1)
        self._as_of = self._due = -math.inf
        self._sizes, self._reading = {}, None

    def close(self):
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)

    def _sql(self, statement, *values):
        with closing(sqlite3.connect(beside(self._options.file), timeout=10)) as database, database:
            return database.execute(statement, values).fetchall()

    def _later(self, job, *args):
        """Jobs run one at a time, so a reading that follows an order has seen what it did."""
        future = self._thread.submit(job, *args)
        future.add_done_callback(lambda _: self._wake())
        return future

    def _read(self, now):
        rows = self._sql("SELECT name, size, healthy FROM pool")
        self._sizes = {name: size for name, size, _ in rows}
        return Observation(now, [Write("set", "Pool", name, {"healthy": bool(up)}) for name, _, up in rows])

    def _write(self, order):
        try:
            for write in (write for write in order.writes if "size" in write.values):
                size = write.values["size"]
                stored = self._sql("UPDATE pool SET size = ? WHERE name = ? RETURNING size", size, write.name)
                if stored != [(size,)]:
                    raise sqlite3.Error(f"there is no pool named {write.name!r}")
                self._sizes[write.name] = size
        except sqlite3.Error as error:
            self._news.append(Outcome(order.id, "unknown", str(error)))
        else:
            self._news.append(Outcome(order.id, "done"))

    def poll(self, now):
        observations = []
        if self._reading and self._reading.done():
            # After a reading that failed, `as_of` stays behind, and so the facts grow stale.
            if not self._reading.exception():
                observations.append(self._reading.result())
                self._as_of = observations[0].at
            self._reading = None
        if not self._reading and now >= self._due:
            self._reading, self._due = self._later(self._read, now), now + self._options.read_every
        return Report(self._as_of, observations, [self._news.popleft() for _ in range(len(self._news))])

    def due(self):
        return math.inf if self._reading else self._due

    def apply(self, orders, now):
        for order in orders:
            self._later(self._write, order)

    def follow(self, writes):
        """An edit to a size shows as drift."""

    def recall(self, order):
        return "unknown"

    def drift(self, facts):
        pools = facts["Pool"]
        desired = {pools.names[id]: pools["size"].data[id] for id in pools.members}
        wrong = {name: size for name, size in desired.items() if self._sizes.get(name, size) != size}
        return [Write("set", "Pool", name, {"size": size}) for name, size in wrong.items()]
