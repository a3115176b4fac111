"""The first schema."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0001"
down_revision = None

Id = BigInteger().with_variant(Integer, "sqlite")


def create(table: str, key: list[str], /, **kinds: Any) -> None:
    columns = [Column(name, kind, nullable=name == "ended", autoincrement=False) for name, kind in kinds.items()]
    op.create_table(table, *columns, PrimaryKeyConstraint(*key), sqlite_with_rowid=table != "subjects")


def upgrade() -> None:
    create("facts", ["type", "name"], type=Text, name=Text, created=Id, body=Text)
    create("history", ["id"], id=Id, at=Double, type=Text, name=Text, body=Text)
    create("versions", ["digest"], digest=Text, last_set=Id, body=Text)
    create("version_sets", ["id"], id=Id, at=Double, body=Text)
    create("changes", ["id"], id=Id, at=Double, intent=Text, status=Text, ended=Double, body=Text)
    create("subjects", ["change", "name"], change=Id, name=Text)
    create("plans", ["change"], change=Id, cost=Double, score=Double, body=Text)
    create("waves", ["change", "number"], change=Id, number=Id, at=Double, deadline=Double, body=Text)
    create("experience", ["id"], id=Id, at=Double, intent=Text, reward=Double, body=Text)
    create("models", ["intent"], intent=Text, upto=Id, at=Double, body=Text, data=LargeBinary)
    create("acts", ["id"], id=Id, at=Double, body=Text)
    create("memory", ["name"], name=Text, body=Text)
    marks = dict.fromkeys(["last_change", "last_experience", "last_history", "last_act", "last_created"], Id)
    create("lease", ["id"], id=Id, holder=Text, token=Text, epoch=Id, expires=Double, **marks)
    op.execute("INSERT INTO lease VALUES (1, '', '', 0, 0, 0, 0, 0, 0, 0)")

    op.create_index("history_by_object", "history", ["type", "name", "id"])
    op.create_index("history_by_time", "history", ["at"])
    op.create_index("changes_by_intent", "changes", ["intent", "id"])
    op.create_index("changes_by_status", "changes", ["status", "id"])
    op.create_index("changes_by_both", "changes", ["intent", "status", "id"])
    op.create_index("changes_by_time", "changes", ["at", "id"])
    op.create_index("subjects_by_name", "subjects", ["name", "change"])
    op.create_index("experience_by_time", "experience", ["at"])
    op.create_index("acts_by_time", "acts", ["at"])
