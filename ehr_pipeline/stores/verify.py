"""Checks that both stores hold exactly the tier's Parquet, and that tiers are nested. Each returns its problems.

A store writes its rows out and DuckDB hashes both sides, so one wrong value in one row is found.
"""

import tempfile
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.records.schema import PATIENT_TABLES
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import facts
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.graph import layout
from ehr_pipeline.stores.sql import load as sql_load
from ehr_pipeline.stores.sql.postgres import Error
from ehr_pipeline.workspace.quoting import cypher_string

_LONGEST_ROW = 32_000_000
"""In bytes. A note may be longer than the rows that DuckDB expects."""

_JOIN = """
    SELECT count(*) AS n FROM conditions c
    JOIN encounters e ON e.id = c.encounter_id AND e.patient_id = c.patient_id
    JOIN organizations o ON o.id = e.organization_id"""
_GRAPH_JOIN = """
    MATCH (p:Patient)-[c:HAS_CONDITION]->(:ConceptCondition)
    WITH p.id AS patient, c.encounter_id AS visit
    MATCH (q:Patient)-[:HAD_ENCOUNTER]->(e:Encounter)-[:AT_ORGANIZATION]->(:Organization)
    WHERE visit IS NOT NULL AND e.id = visit AND q.id = patient
    RETURN count(*) AS n"""


def check_graph(stores: Stores) -> list[str]:
    problems = []
    with facts.connect(stores.tier) as db, tempfile.TemporaryDirectory(prefix="ehr-verify-") as scratch:
        path = Path(scratch, "stored_rows.parquet")
        try:
            for table in layout.TABLES:
                columns = engine.columns(db, table.query())
                stores.graph.query(f"COPY ({_match(table, list(columns))}) TO {cypher_string(path)}")
                engine.view(db, path)
                typed = ", ".join(f"c{number}::{kind}" for number, kind in enumerate(columns.values()))
                problems += _compare(db, f"Kuzu's {table.name}", table.query(), f"SELECT {typed} FROM stored_rows")
            return problems + _compare_join(db, "Kuzu", stores.graph.query(_GRAPH_JOIN)[0]["n"])
        except RuntimeError as error:
            return [*problems, f"Kuzu cannot read its tables: {error}"]


def check_sql(stores: Stores) -> list[str]:
    problems = []
    with (
        facts.connect(stores.tier) as db,
        stores.server.transaction() as admin,
        tempfile.TemporaryDirectory(prefix="ehr-verify-") as scratch,
    ):
        path = Path(scratch, "stored.csv")
        try:
            admin.execute(f"SET LOCAL search_path = {stores.schema}; SET LOCAL statement_timeout = 0")
            for table in facts.TABLES:
                columns = engine.columns(db, table)
                chosen = ", ".join(f"to_json({name})" if "[]" in kind else name for name, kind in columns.items())
                _write_out(admin, f"SELECT {chosen} FROM {table}", path)
                typed = ", ".join(f"{name}::JSON::{kind}" if "[]" in kind else name for name, kind in columns.items())
                read = {name: "VARCHAR" if "[]" in kind else kind for name, kind in columns.items()}
                stored = f"""
                    SELECT {typed} FROM read_csv({engine.exact_path(path)}, columns = {read}, auto_detect = false,
                        header = false, delim = ',', quote = '"', escape = '"', allow_quoted_nulls = false,
                        new_line = '\\n', max_line_size = {_LONGEST_ROW})"""
                problems += _compare(db, f"PostgreSQL's {table}", f"FROM {table}", stored)
            return problems + _compare_join(db, "PostgreSQL", admin.execute(_JOIN).fetchall()[0][0])
        except (Error, engine.EngineError) as error:
            admin.rollback()
            return [*problems, f"PostgreSQL's tables cannot be read: {str(error).splitlines()[0]}"]


def check_nested(smaller: Tier, larger: Tier) -> list[str]:
    """Each patient of the smaller tier is in the larger, with the same records."""
    smaller.check_schema()
    problems = []
    with engine.connect(smaller.folder) as db:
        for table in ("patients", *PATIENT_TABLES):
            owner = "id" if table == "patients" else "patient_id"
            theirs = f"FROM {engine.parquet(larger.parquet(table))} WHERE {owner} IN (SELECT id FROM patients)"
            if _fingerprint(db, f"FROM {table}") != _fingerprint(db, theirs):
                problems.append(f"Tier {larger.size:,} does not hold the {table} of tier {smaller.size:,}.")
    return problems


def _write_out(admin: sql_load.Connection, query: str, path: Path) -> None:
    with path.open("wb") as file, admin.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)") as rows:
        file.writelines(rows)


def _match(table: layout.GraphTable, columns: list[str]) -> str:
    if table.ends is None:
        pattern, values = f"(r:{table.name})", [f"r.`{name}`" for name in columns]
    else:
        tail, head = table.ends
        pattern = f"(a:{tail})-[r:{table.name}]->(b:{head})"
        values = [f"a.{layout.node_key(tail)}", f"b.{layout.node_key(head)}"]
        values += [f"r.`{name}`" for name in columns[2:]]
    return f"MATCH {pattern} RETURN {', '.join(f'{value} AS c{number}' for number, value in enumerate(values))}"


def _fingerprint(db: engine.Connection, query: str) -> tuple[int, int]:
    return db.execute(f"SELECT count(*), sum(hash(*COLUMNS(*))) FROM ({query})").fetchall()[0]


def _compare(db: engine.Connection, name: str, expected: str, stored: str) -> list[str]:
    (rows, content), (stored_rows, stored_content) = _fingerprint(db, expected), _fingerprint(db, stored)
    if rows != stored_rows:
        return [f"{name} has {stored_rows:,} rows and the Parquet {rows:,}."]
    return [] if content == stored_content else [f"{name} has a row that differs from the Parquet."]


def _compare_join(db: engine.Connection, store: str, joined: int) -> list[str]:
    [(expected,)] = db.execute(_JOIN).fetchall()
    said = f"{store} joins {joined:,} conditions to their visit and organization, and the Parquet {expected:,}."
    return [] if joined == expected else [said]
