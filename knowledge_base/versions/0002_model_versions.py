"""The model registry."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "model_versions",
        Column("intent", Text, primary_key=True),
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        Column("body", Text, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
