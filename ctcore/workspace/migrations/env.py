"""Alembic's entry point. `database.connect` hands it an open transaction, with foreign keys off."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
