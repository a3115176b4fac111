"""What the loop was given, cycle by cycle, so that it can be run again."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    number = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "checkpoints",
        Column("id", number, primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        Column("restart", Boolean, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "cycles",
        Column("id", number, primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
