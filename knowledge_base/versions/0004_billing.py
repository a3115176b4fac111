"""Metered usage and closed invoices."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("usage", "invoices"):
        op.create_table(
            name,
            Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
            Column("tenant", Text, nullable=False),
            Column("period", Text, nullable=False),
            Column("body", Text, nullable=False),
        )
        op.create_index(f"{name}_by_tenant", name, ["tenant", "period", "id"])
