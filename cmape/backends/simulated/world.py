"""The true state of the simulated network, and what of its changes the loop should hear."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cmape.contracts import App
from cmape.errors import InputError, Place
from cmape.language import codec
from cmape.language.facts import Delta, Facts
from cmape.language.schema import Field, Schema
from cmape.language.writes import Write

log = logging.getLogger(__name__)
# An object's type and name.
Key = tuple[str, str]


class World:
    """`foreign` objects are someone else's: the loop never hears of them. `errors` has the first from each place.

    `due` is when a model is to run again even if nothing is written.
    """

    def __init__(self, facts: Facts, apps: Sequence[App]) -> None:
        """It begins as a copy of some facts."""
        self.foreign: set[Key] = set()
        self.errors: dict[Place | None, InputError] = {}
        self.revision, self.due = 0, math.inf
        self.facts, self.apps = Facts.from_snapshot(facts.schema, facts.snapshot()), apps
        self._announced: Delta = {}
        self._rebuilt = True

    def rebuild(self, schema: Schema, apps: Sequence[App]) -> None:
        """Carries its objects over to another schema."""
        objects, self.facts, self.apps = codec.dump(self.facts), Facts(schema), apps
        codec.apply(self.facts, objects)
        self.facts.commit()
        self._announced, self._rebuilt = {}, True

    @property
    def unsettled(self) -> bool:
        return self._rebuilt or bool(self.facts.log) or self.due == -math.inf

    def ring(self, due: float) -> None:
        """Says that a time which was `due` has come. The models may have asked for another since."""
        if due == self.due:
            self.due = -math.inf

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Skips, with all that it wrote, a part of the scenario whose expression has no value."""
        mark = self.facts.mark()
        try:
            yield
        except InputError as error:
            self.facts.rollback(mark)
            if self.errors.setdefault(error.place, error) is error:
                log.warning("%s; this part of the scenario is skipped whenever that happens", error)

    def announce(self, mark: int) -> None:
        """The loop is to hear of all that was written since a mark, desired state included."""
        for column, rows in self.facts.written(mark).items():
            self._announced.setdefault(column, {}).update(rows)

    def prepare(self, mark: int) -> list[Write]:
        """Gives the objects created since a mark their starting state, and lists them."""
        created = [write for write in codec.writes_of(self.facts, self.facts.changed(mark)) if write.op == "create"]
        for app in self.apps:
            if app.prepare:
                app.prepare(self.facts, created)
        return created

    def exists(self, key: Key) -> bool:
        return key[0] in self.facts.tables and bool(self.facts[key[0]].find(key[1]))

    def settle(self) -> list[Write]:
        """Runs the models if anything changed, and gives the news: what was announced, and changed measurements."""
        facts = self.facts
        if self._rebuilt or self.due == -math.inf or facts.changed():
            self.revision += 1
            asked = [app.model.settle(facts) for app in self.apps if app.model]
            self.due = min((time for time in asked if time is not None), default=math.inf)
        news = {column: rows for column, rows in facts.commit().items() if _measured(column.field)}
        for column, rows in self._announced.items():
            news.setdefault(column, {}).update(rows)
        self._announced, self._rebuilt = {}, False
        writes = [write for write in codec.writes_of(facts, news) if (write.type, write.name) not in self.foreign]
        self.foreign = set(filter(self.exists, self.foreign))
        return writes

    def read(self, key: Key, attributes: Sequence[str]) -> Write:
        """How some attributes of an object are now. With `_exists` among them, that is the whole object."""
        if not self.exists(key):
            return Write("delete" if "_exists" in attributes else "set", *key, {})
        table = self.facts[key[0]]
        row = codec.row(self.facts, table, table.find(key[1]))
        if "_exists" in attributes:
            return Write("create", *key, row)
        return Write("set", *key, {name: row[name] for name in attributes if name in row})

    def observed(self, type: str) -> list[str]:
        return [column.field.name for column in self.facts[type].stored if _measured(column.field)]

    def measure_all(self) -> list[Write]:
        """Every observed attribute of every object but the foreign ones."""
        return [self.read(key, self.observed(key[0])) for key in keys_of(self.facts) if key not in self.foreign]


def _measured(field: Field) -> bool:
    return field.kind == "observed" and not field.declared.update


def keys_of(facts: Facts) -> list[Key]:
    return [(table.name, table.names[id]) for table in facts.tables.values() for id in table.members]
