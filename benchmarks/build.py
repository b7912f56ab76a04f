"""Both stores from CSV at 20,000 patients, beside the engines' bare bulk load and beside 2,000 patients.

    uv run python benchmarks/build.py [--source EXPORT]

The data is multiplied. The workspace is left in --work for benchmarks/tools.py.
"""

import argparse
import shutil
from contextlib import closing
from pathlib import Path

from measuring import Measured, measured, verdict
from multiply import multiply

from ehr_pipeline.quoting import cypher_string, sql_string
from ehr_pipeline.records import engine
from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.settings import Settings
from ehr_pipeline.stores import facts
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.graph import load as graph_load
from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase
from ehr_pipeline.stores.graph.layout import EDGES, NODES, TEXT_INDEXES
from ehr_pipeline.stores.sql import load as sql_load
from ehr_pipeline.suites.ehr.steps import CHECKS, Builder


def both_stores(work: Path, source: Path, patients: int, tiers: list[int]) -> tuple[Builder, Measured]:
    multiply(source, work / f"csv-{patients}", patients)
    builder = Builder(Settings(home=work / f"home-{patients}", data=work / f"csv-{patients}", tiers=tiers))
    with measured(f"{patients:,} multiplied patients, CSV to both stores") as whole:
        with measured("  records"):
            print(" ", builder.records.rows)
        with measured("  tier"):
            stores = builder.stores(patients)
        with stores:
            with measured("  Kuzu"):
                stores.build_graph()
            with measured("  PostgreSQL"):
                stores.build_sql()
    return builder, whole


def bare(stores: Stores, scratch: Path) -> float:
    """One COPY for each table from a prepared file, and the same indexes. Kuzu may take all the memory it wants."""
    scratch.mkdir()
    with facts.connect(stores.tier) as db:
        definitions = [graph_load.definition(db, table) for table in (*NODES, *EDGES)]
        tables = {table: sql_load.definition(db, table) for table in facts.TABLES}
        for table in (*NODES, *EDGES):
            engine.save(db, table.query(), scratch / f"{table.name}_rows.parquet")
        for name in tables:
            db.execute(f"COPY ({sql_load.as_text(db, name)}) TO {sql_string(scratch / name)} (HEADER false)")
    with (
        measured("bare Kuzu") as kuzu,
        closing(KuzuDatabase(scratch / "graph", buffer_mb=12_000, writable=True)) as graph,
    ):
        for table, definition in zip((*NODES, *EDGES), definitions, strict=True):
            graph.query(definition)
            graph.query(f"COPY {table.name} FROM {cypher_string(scratch / f'{table.name}_rows.parquet')}")
        for node, index, column, stemmer in TEXT_INDEXES:
            graph.query(f"CALL CREATE_FTS_INDEX('{node}', '{index}', ['{column}'], stemmer := '{stemmer}')")
    stores.is_loaded()
    with measured("bare PostgreSQL") as postgres, stores.server.transaction() as admin:
        admin.execute("CREATE SCHEMA bare; SET search_path = bare; SET maintenance_work_mem = '256MB'")
        for name, definition in tables.items():
            admin.execute(f"CREATE TABLE {definition}")
            admin.execute(f"COPY {name} FROM {sql_string(scratch / name)} (FORMAT csv, FREEZE)")
        for statement in sql_load.INDEXES:
            admin.execute(statement)
    with stores.server.transaction() as admin:
        admin.execute("DROP SCHEMA bare CASCADE")
    shutil.rmtree(scratch)
    return kuzu.seconds + postgres.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=sample_folder())
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/build"))
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    for made in (*work.glob("home-*"), work / "bare"):
        shutil.rmtree(made, ignore_errors=True)
    _, small = both_stores(work, arguments.source, 2_000, [2_000])
    builder, large = both_stores(work, arguments.source, 20_000, [200, 2_000, 20_000])
    with measured("questions and gold") as bank:
        builder.questions(20_000)
    with builder.stores(20_000) as stores:
        verdict("both stores ÷ bare load", large.seconds / bare(stores, work / "bare"), 2)
    verdict("peak GiB", large.gib, 4)
    verdict("20,000 ÷ 2,000", large.seconds / small.seconds, 12)
    verdict("questions ÷ both stores", bank.seconds / large.seconds, 0.25)
    with measured("snapshots"):
        builder.snapshots(20_000)
    for check in CHECKS:
        with measured(f"check {check}"):
            print(*builder.check(check, 20_000), sep="\n", end="")
    for size in builder.sizes:
        with builder.stores(size) as stores:
            stores.build_graph()
            stores.build_sql()
            builder.publish(size)


if __name__ == "__main__":
    main()
