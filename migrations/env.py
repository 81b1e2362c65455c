"""Alembic's entry point. `foreseal.store.migrations` passes in a connection that holds the log's lock."""

from alembic import context

from foreseal.store.tables import Base

context.configure(connection=context.config.attributes["connection"], target_metadata=Base.metadata)
context.run_migrations()
