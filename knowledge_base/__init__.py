"""The knowledge base's Alembic migrations."""
