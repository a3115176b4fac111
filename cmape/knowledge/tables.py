"""The tables, as the newest migration leaves them.

A `body` is JSON and holds the exact text of every name. The other text columns are keys to search by (`rows.key`).
The writer gives out all ids, so that saving a batch again meets the rows that it made the first time.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text
from sqlalchemy.types import TypeEngine

metadata = MetaData()

# SQLite keeps rows in the order of their key only if its type is spelt INTEGER, which has 64 bits there.
_Id = BigInteger().with_variant(Integer, "sqlite")


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _columns(**kinds: TypeEngine[Any] | type[TypeEngine[Any]]) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


facts = Table("facts", metadata, _key("type", Text), _key("name", Text), *_columns(created=_Id, body=Text))
history = Table(
    "history",
    metadata,
    _key("id", _Id),
    *_columns(at=Double, type=Text, name=Text, body=Text),
    Index("history_by_object", "type", "name", "id"),
    Index("history_by_time", "at"),
)

# A text is kept for as long as `last_set`, the newest set of files that holds it.
versions = Table("versions", metadata, _key("digest", Text), *_columns(last_set=_Id, body=Text))
version_sets = Table("version_sets", metadata, _key("id", _Id), *_columns(at=Double, body=Text))

changes = Table(
    "changes",
    metadata,
    _key("id", _Id),
    *_columns(at=Double, intent=Text, status=Text),
    Column("ended", Double),
    *_columns(body=Text),
    Index("changes_by_intent", "intent", "id"),
    Index("changes_by_status", "status", "id"),
    Index("changes_by_both", "intent", "status", "id"),
    Index("changes_by_time", "at", "id"),
)
subjects = Table(
    "subjects",
    metadata,
    _key("change", _Id),
    _key("name", Text),
    Index("subjects_by_name", "name", "change"),
    sqlite_with_rowid=False,
)
plans = Table("plans", metadata, _key("change", _Id), *_columns(cost=Double, score=Double, body=Text))
waves = Table(
    "waves", metadata, _key("change", _Id), _key("number", _Id), *_columns(at=Double, deadline=Double, body=Text)
)

experience = Table(
    "experience",
    metadata,
    _key("id", _Id),
    *_columns(at=Double, intent=Text, reward=Double, body=Text),
    Index("experience_by_time", "at"),
)
models = Table("models", metadata, _key("intent", Text), *_columns(upto=_Id, at=Double, body=Text, data=LargeBinary))
model_versions = Table(
    "model_versions",
    metadata,
    _key("intent", Text),
    _key("number", _Id),
    *_columns(at=Double, body=Text, data=LargeBinary),
)

# The recording. The ids of the two tables are one series.
checkpoints = Table("checkpoints", metadata, _key("id", _Id), *_columns(at=Double, restart=Boolean, data=LargeBinary))
cycles = Table("cycles", metadata, _key("id", _Id), *_columns(at=Double, data=LargeBinary))

# `usage` has the priced lines of one slice in one period, and `invoices` the heading and total of a closed one.
usage, invoices = (
    Table(
        name,
        metadata,
        _key("id", _Id),
        *_columns(tenant=Text, period=Text, body=Text),
        Index(f"{name}_by_tenant", "tenant", "period", "id"),
    )
    for name in ("usage", "invoices")
)

acts = Table("acts", metadata, _key("id", _Id), *_columns(at=Double, body=Text), Index("acts_by_time", "at"))
memory = Table("memory", metadata, _key("name", Text), *_columns(body=Text))

# One row, which every write updates first. It also holds the highest ids given out, so they outlive retention.
# A release takes the lease before it migrates, so no migration may rename or drop these columns.
lease = Table(
    "lease",
    metadata,
    _key("id", _Id),
    *_columns(holder=Text, token=Text, epoch=_Id, expires=Double),
    *_columns(last_change=_Id, last_experience=_Id, last_history=_Id, last_act=_Id, last_created=_Id),
)
