"""Bulk load of a tier into a schema of PostgreSQL, with a role that can read that schema and nothing else."""

import secrets

from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import CODED_TABLES
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import facts, schema_text
from ehr_pipeline.stores.limits import MIB
from ehr_pipeline.stores.sql.postgres import Connection, Server

BATCH_ROWS = 1_000_000

_SEARCHES = """\
Full-text search:
patients: to_tsvector('simple', name) @@ plainto_tsquery('simple', 'words')
concepts: to_tsvector('english', description) @@ plainto_tsquery('english', 'words')"""

NOTE_WORDS = "to_tsvector('english', left(text, 100000))"
"""PostgreSQL refuses to index a text with more than a megabyte of words."""


def indexes(tier: Tier) -> list[str]:
    keyed = ("patients", "encounters", "providers", "organizations")
    statements = [
        *(f"ALTER TABLE {table} ADD PRIMARY KEY (id)" for table in keyed),
        f"ALTER TABLE concepts ADD PRIMARY KEY (kind, {tier.key})",
        "CREATE INDEX ON encounters (patient_id)",
        "CREATE INDEX ON patients USING gin (to_tsvector('simple', name))",
        "CREATE INDEX ON concepts USING gin (to_tsvector('english', description))",
    ]
    columns = ["patient_id", "code", "encounter_id"]
    if tier.extended:
        columns.append("concept")
        statements += ["CREATE INDEX ON notes (patient_id)", f"CREATE INDEX ON notes USING gin ({NOTE_WORDS})"]
    return statements + [f"CREATE INDEX ON {table} ({column})" for table in CODED_TABLES for column in columns]


def exists(connection: Connection, schema: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]).fetchone())


def load(tier: Tier, server: Server, schema: str) -> None:
    """One transaction makes the schema whole or not at all. A schema that is there already is left alone."""
    with server.transaction() as connection:
        connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [schema])
        if exists(connection, schema):
            return
        connection.execute(f"CREATE SCHEMA {schema}; SET LOCAL search_path = {schema}")
        connection.execute("SET LOCAL maintenance_work_mem = '256MB'; SET LOCAL statement_timeout = 0")
        with facts.connect(tier) as db:
            for table in facts.tables(tier):
                # A vacuum would cut off the empty pages that COPY leaves, and for a moment that looks like damage.
                connection.execute(f"CREATE TABLE {definition(db, table)} WITH (vacuum_truncate = false)")
                _copy(db, table, connection)
        for statement in (*indexes(tier), f"ANALYZE {', '.join(facts.tables(tier))}"):
            connection.execute(statement)
        _add_reader(connection, schema)


def drop(connection: Connection, schema: str) -> None:
    connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE; DROP ROLE IF EXISTS {_reader(connection, schema)}")


def describe(tier: Tier) -> str:
    """The statements that make the tables, as text for a prompt."""
    with facts.connect(tier) as db:
        tables = "\n".join(definition(db, table) for table in facts.tables(tier))
    searches = _SEARCHES
    if tier.rows.get("notes"):
        searches += f"\nnotes: {NOTE_WORDS} @@ plainto_tsquery('english', 'words')"
    return f"Tables:\n{tables}\n\n{searches}\n\n{schema_text.sql_notes(tier)}"


def definition(db: engine.Connection, table: str) -> str:
    columns = ", ".join(f"{name} {kind.lower()}" for name, kind in facts.columns(db, table).items())
    return f"{table} ({columns.replace('varchar', 'text').replace(' double', ' double precision')})"


def as_text(db: engine.Connection, table: str) -> str:
    """A query for the table's rows as PostgreSQL reads them from CSV, which differs from DuckDB's way only in lists."""
    lists = [name for name, kind in facts.columns(db, table).items() if kind.endswith("[]")]
    arrays = ", ".join(f"'{{' || (to_json({name})::VARCHAR)[2:-2] || '}}' AS {name}" for name in lists)
    return f"SELECT * REPLACE ({arrays}) FROM {table}" if lists else f"SELECT * FROM {table}"


def _copy(db: engine.Connection, table: str, connection: Connection) -> None:
    queries = [f"{as_text(db, table)} WHERE {batch}" for batch in facts.batches(db, table, BATCH_ROWS)]
    with engine.exported(db, queries, "HEADER false", ahead=1) as files:
        for path in files:
            with (
                path.open("rb") as rows,
                connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, FREEZE)") as to,
            ):
                while block := rows.read(MIB):
                    to.write(block)


def _reader(connection: Connection, schema: str) -> str:
    """Roles belong to the whole server, so the name tells its databases apart."""
    [(database,)] = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
    return f"{schema}_{database}"


def _add_reader(connection: Connection, schema: str) -> None:
    role, password = _reader(connection, schema), secrets.token_hex(24)
    connection.execute(
        f"""DROP ROLE IF EXISTS {role};
            CREATE ROLE {role} LOGIN PASSWORD '{password}';
            GRANT USAGE ON SCHEMA {schema} TO {role};
            GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role};
            CREATE TABLE reader AS SELECT '{role}' AS name, '{password}' AS password"""
    )
