"""Bulk load of a tier into a schema of PostgreSQL, with a role that can read that schema and nothing else."""

import re
import secrets

from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import CODED_TABLES, FACTS, PATIENT_TABLES, RECORD_TABLES
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import facts, schema_text
from ehr_pipeline.stores.limits import MIB
from ehr_pipeline.stores.sql.postgres import Connection, Server

BATCH_ROWS = 1_000_000

NOTE_WORDS = "to_tsvector('english', left(text, 100000))"
"""PostgreSQL refuses to index a text with more than a megabyte of words."""

_SEARCHED = {
    "patients.name": ("to_tsvector('simple', name)", "simple"),
    "concepts.description": ("to_tsvector('english', description)", "english"),
    "notes.text": (NOTE_WORDS, "english"),
}
"""The columns with a full-text index, each with what is indexed and its language."""

INDEXES = (
    *(f"ALTER TABLE {table} ADD PRIMARY KEY (id)" for table in FACTS if table not in RECORD_TABLES),
    "ALTER TABLE concepts ADD PRIMARY KEY (kind, concept)",
    *(f"CREATE INDEX ON {table} (patient_id)" for table in PATIENT_TABLES),
    *(f"CREATE INDEX ON {table} ({name})" for table in CODED_TABLES for name in ("code", "concept", "encounter_id")),
    *(f"CREATE INDEX ON {name.partition('.')[0]} USING gin ({words})" for name, (words, _) in _SEARCHED.items()),
)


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
            for table in facts.TABLES:
                # A vacuum would cut off the empty pages that COPY leaves, and for a moment that looks like damage.
                connection.execute(f"CREATE TABLE {definition(db, table)} WITH (vacuum_truncate = false)")
                _copy(db, table, connection)
        for statement in (*INDEXES, f"ANALYZE {', '.join(facts.TABLES)}"):
            connection.execute(statement)
        _add_reader(connection, schema)


def drop(connection: Connection, schema: str) -> None:
    connection.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE; DROP ROLE IF EXISTS {_reader(connection, schema)}")


def describe(tier: Tier) -> str:
    """The tables and columns that have values, as text for a prompt."""
    with facts.connect(tier) as db:
        filled = {table: engine.filled_columns(db, f"FROM {table}") for table in facts.TABLES}
        tables = "\n".join(definition(db, table, ", ".join(columns)) for table, columns in filled.items() if columns)
    tables = re.sub(r"(?<=\w) text(?=[,)])", "", tables)
    searches = ""
    for name, (words, language) in _SEARCHED.items():
        table, _, column = name.partition(".")
        if column in filled[table]:
            searches += f"\n{table}: {words} @@ plainto_tsquery('{language}', 'words')"
    return f"Tables:\n{tables}\n\nFull-text search:{searches}\n\n{schema_text.sql_notes(tier)}"


def definition(db: engine.Connection, table: str, chosen: str = "*") -> str:
    kinds = engine.columns(db, f"SELECT {chosen} FROM {table}")
    columns = ", ".join(f"{name} {kind.lower()}" for name, kind in kinds.items())
    return f"{table} ({columns.replace('varchar', 'text').replace(' double', ' double precision')})"


def as_text(db: engine.Connection, table: str) -> str:
    """A query for the table's rows as PostgreSQL reads them from CSV, which differs from DuckDB's way only in lists."""
    lists = [name for name, kind in engine.columns(db, table).items() if kind.endswith("[]")]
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
