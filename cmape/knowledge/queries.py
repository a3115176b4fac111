"""Everything that is read from the knowledge base. Each function runs in one snapshot."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Column, ColumnElement, Connection, func, null, select

from cmape.contracts import OPEN, Change
from cmape.errors import InputError
from cmape.knowledge import rows, tables
from cmape.knowledge.batch import LAGGING, Act, ModelVersion, Stored, Take
from cmape.knowledge.rows import Lesson, key
from cmape.knowledge.tables import changes, experience, models, plans, subjects, waves
from cmape.language.writes import Write

_LARGEST = 2**63 - 1
_MOST_REPLAYED = 64 * 2**20
_CHANGES = select(changes, plans.c.cost, plans.c.score, plans.c.body).outerjoin(plans, plans.c.change == changes.c.id)


class HistoryRow(NamedTuple):
    """One write to an object. Its `id` pages through the history."""

    id: int
    at: float
    write: Write


class ActRow(NamedTuple):
    """One entry of the audit trail. Its `id` pages through them."""

    id: int
    act: Act


def load(connection: Connection) -> Stored:
    bodies = connection.scalars(select(tables.facts.c.body).order_by(tables.facts.c.created)).all()
    objects = [*map(rows.read_write, bodies)]
    memory = dict(sorted(map(orjson.loads, connection.scalars(select(tables.memory.c.body)))))
    replayed = _replay(connection, objects, memory[LAGGING]) if LAGGING in memory else ()
    unlearned = (
        select(experience)
        .outerjoin(models, models.c.intent == experience.c.intent)
        .where(models.c.upto.is_(None) | (experience.c.id > models.c.upto))
        .order_by(experience.c.id)
    )
    marks = connection.execute(select(tables.lease)).one()
    return Stored(
        objects=objects,
        changes=_whole_changes(connection, changes.c.status.in_(OPEN)),
        models=sorted(map(rows.read_model, connection.execute(select(models)))),
        experience=[*map(rows.read_experience, connection.execute(unlearned))],
        memory=memory,
        last_change=marks.last_change,
        last_experience=marks.last_experience,
        replayed=replayed,
    )


def _replay(connection: Connection, objects: list[Write], first: int) -> tuple[Write, ...]:
    """Makes the writes of the history from an id on in the list of objects, and gives those that it wrote."""
    later = select(tables.history.c.body).where(tables.history.c.id >= first).order_by(tables.history.c.id)
    places, written = {(each.type, each.name): place for place, each in enumerate(objects)}, set()
    for _, type, name, values in map(rows.read_write, connection.scalars(later)):
        if (place := places.get((type, name))) is not None:
            objects[place] = objects[place]._replace(values={**objects[place].values, **values})
            written.add(place)
    return tuple([objects[place] for place in sorted(written)])


def find_changes(
    connection: Connection,
    intent: str | None,
    status: str | None,
    subject: str | None,
    since: float | None,
    before: int | None,
    limit: int,
) -> list[Change]:
    query, number = _CHANGES, changes.c.id
    if subject is not None:
        query = query.join(subjects, subjects.c.change == number).where(subjects.c.name == key(subject))
        number = subjects.c.change
    if intent is not None:
        query = query.where(changes.c.intent == key(intent))
    if status is not None:
        query = query.where(changes.c.status == key(status))
    if since is not None:
        # The lowest id stops the scan from the newest change. `+ 0` keeps each query off the other's index.
        lowest = connection.scalar(select(func.min(changes.c.id + 0)).where(changes.c.at >= since))
        if lowest is None:
            return []
        query = query.where(number >= lowest, changes.c.at + 0 >= since)
    return [*map(rows.read_change, connection.execute(_page(query, number, before, limit)))]


def find_change(connection: Connection, number: int) -> Change | None:
    return next(iter(_whole_changes(connection, changes.c.id == _fit(number))), None)


def history(connection: Connection, kind: str, name: str, before: int | None, limit: int) -> list[HistoryRow]:
    table = tables.history
    query = select(table.c.id, table.c.at, table.c.body).where(table.c.type == key(kind), table.c.name == key(name))
    found = connection.execute(_page(query, table.c.id, before, limit))
    return [HistoryRow(number, at, rows.read_write(body)) for number, at, body in found]


def acts(connection: Connection, before: int | None, limit: int) -> list[ActRow]:
    found = connection.execute(_page(select(tables.acts), tables.acts.c.id, before, limit))
    return [ActRow(row.id, rows.read_act(row)) for row in found]


def model_versions(connection: Connection, intent: str) -> list[ModelVersion]:
    table = tables.model_versions
    query = select(table.c.number, table.c.at, table.c.body).where(table.c.intent == key(intent))
    found = connection.execute(query.order_by(table.c.number.desc()))
    return [ModelVersion(intent, number, at, orjson.loads(body), b"") for number, at, body in found]


def model_version(connection: Connection, intent: str, number: int) -> ModelVersion | None:
    table = tables.model_versions
    row = connection.execute(select(table).where(table.c.intent == key(intent), table.c.number == _fit(number))).first()
    return ModelVersion(intent, number, row.at, orjson.loads(row.body), row.data) if row else None


def lessons(connection: Connection, intent: str, after: int, limit: int) -> list[Lesson]:
    query = select(experience.c.id, experience.c.at, experience.c.reward, experience.c.body)
    query = query.where(experience.c.intent == key(intent), experience.c.id > after)
    found = [Lesson(*row) for row in connection.execute(_page(query, experience.c.id, None, limit))][::-1]
    numbers = [orjson.loads(lesson.body)[1] for lesson in found]
    theirs = changes.c.intent == key(intent), changes.c.id >= min(filter(None, numbers), default=_LARGEST)
    bodies = {row.id: row.body for row in connection.execute(select(changes.c.id, changes.c.body).where(*theirs))}
    return [lesson._replace(change_body=bodies.get(number)) for lesson, number in zip(found, numbers, strict=True)]


def reward(connection: Connection, change: Change) -> float | None:
    """The body of its experience starts with its intent and its id."""
    start = rows.dump((change.intent, change.id))[:-1] + ","
    later = experience.c.at >= change.at, func.substr(experience.c.body, 1, len(start)) == start
    return connection.scalars(select(experience.c.reward).where(*later).order_by(experience.c.at).limit(1)).first()


def recording(connection: Connection, since: float, until: float) -> tuple[list[Take], list[Change]]:
    points, cycles = tables.checkpoints, tables.cycles
    first = connection.scalar(select(func.max(points.c.id)).where(points.c.at < since)) or 0
    last = connection.scalar(select(func.min(points.c.id)).where(points.c.at > until)) or _LARGEST
    first = connection.scalar(select(func.min(points.c.id)).where(points.c.id >= first)) or _LARGEST
    spans = [
        (points, (points.c.id == first) | ((points.c.id > first) & points.c.restart), points.c.restart),
        (cycles, cycles.c.id > first, null()),
    ]
    found, size = list[Any](), 0
    for table, wanted, restart in spans:
        within = wanted, table.c.id < last, table.c.at <= until
        size += connection.scalar(select(func.sum(func.length(table.c.data))).where(*within)) or 0
        if size > _MOST_REPLAYED:
            raise InputError(f"the recording of this span has over {_MOST_REPLAYED >> 20} MiB; replay a shorter one")
        found += connection.execute(select(table.c.id, table.c.at, restart, table.c.data).where(*within)).all()
    takes = [Take(*row[1:]) for row in sorted(found, key=lambda row: row[0])]
    if not takes:
        return [], []
    alive = changes.c.ended.is_(None) | (changes.c.ended >= takes[0].at)
    return takes, _whole_changes(connection, (changes.c.at <= until) & alive)


def texts(connection: Connection, digests: Iterable[str]) -> dict[str, str]:
    table = tables.versions
    found = connection.execute(select(table.c.digest, table.c.body).where(table.c.digest.in_(list(digests))))
    return {digest: orjson.loads(body) for digest, body in found}


def sizes(connection: Connection) -> dict[str, int]:
    count = select(func.count())
    return {name: connection.scalars(count.select_from(table)).one() for name, table in tables.metadata.tables.items()}


def _whole_changes(connection: Connection, condition: ColumnElement[bool]) -> list[Change]:
    found = {row.id: rows.read_change(row) for row in connection.execute(_CHANGES.where(condition))}
    theirs = select(waves).where(waves.c.change.in_(select(changes.c.id).where(condition))).order_by(waves.c.number)
    for row in connection.execute(theirs):
        found[row.change].waves.append(rows.read_wave(row))
    return [found[number] for number in sorted(found)]


def _page(query: Any, number: Column[Any], before: int | None, limit: int) -> Any:
    if before is not None:
        query = query.where(number < _fit(before))
    return query.order_by(number.desc()).limit(min(max(limit, 0), 2**31 - 1))


def _fit(number: int) -> int:
    """A number from a user, brought into the range that both databases take."""
    return min(max(number, -1), _LARGEST)
