"""Runs the migrations on the connection that `cmape.knowledge.schema.migrate` hands over, in its transaction."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
context.run_migrations()
