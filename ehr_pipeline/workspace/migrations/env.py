"""Alembic runs this on the connection that `ledger/database.py` hands it."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="ehr_ledger_format")
context.run_migrations()
